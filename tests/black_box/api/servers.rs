//! MCP servers and their secrets.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::*;

#[tokio::test]
async fn an_omitted_secret_is_kept_and_null_clears_it() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let team = oa.team().await;
    let sent =
        || ["authorization", "x-a", "x-b"].map(|name| mcp.hits().last().unwrap().header(name).to_owned());
    let secrets =
        json!({"name": "s", "url": mcp.url, "token": "t1\r\n", "headers": {"X-A": "a1", "X-B": "b1"}});
    let created = team.post("mcp-servers", secrets).await.expect(201);
    assert_eq!(created["secrets_set"], json!(["token", "headers.X-A", "headers.X-B"]));

    team.put("mcp-servers/s", json!({"name": "s", "url": mcp.url, "headers": {"x-a": "a2"}}))
        .await
        .expect(200);
    assert_eq!(sent(), ["Bearer t1", "a2", "b1"]);
    let cleared = json!({"name": "s", "url": mcp.url, "token": null, "headers": {"X-B": null}});
    assert_eq!(team.put("mcp-servers/s", cleared).await.expect(200)["secrets_set"], json!(["headers.x-a"]));
    assert_eq!(sent(), ["", "a2", ""]);
}

#[tokio::test]
async fn a_secret_does_not_follow_its_server_to_a_new_url() {
    let (oa, old, new) = (Oa::start().await, Mcp::builder().start().await, Mcp::builder().start().await);
    let team = oa.team().await;
    team.post("mcp-servers", json!({"name": "s", "url": old.url, "token": "t", "headers": {"X-A": "a"}}))
        .await
        .expect(201);
    team.put("mcp-servers/s", json!({"name": "s", "url": new.url})).await.refused(422, "token: this secret");
    team.put("mcp-servers/s", json!({"name": "s", "url": new.url, "token": "u"}))
        .await
        .refused(422, "headers.X-A");
    assert!(new.hits().is_empty());
    let moved = json!({"name": "s", "url": new.url, "token": "u", "headers": null});
    assert_eq!(team.put("mcp-servers/s", moved).await.expect(200)["secrets_set"], json!(["token"]));
}

#[tokio::test]
async fn tools_change_only_when_the_server_is_discovered_again() {
    let count = Arc::new(AtomicUsize::new(1));
    let listed = count.clone();
    let tool = |n| json!({"name": format!("t{n}"), "inputSchema": {"type": "object"}});
    let mcp = Mcp::builder()
        .pages(move |_| json!({"tools": Vec::from_iter((0..listed.load(Ordering::SeqCst)).map(tool))}));
    let (oa, mcp) = (Oa::start().await, mcp.start().await);
    let team = oa.team().await;
    team.add_server("s", &mcp).await;
    count.store(3, Ordering::SeqCst);
    assert_eq!(each(&team.list("mcp-servers/s/tools").await, "name"), ["t0"]);
    assert_eq!(team.post("mcp-servers/s/discover", json!({})).await.expect(200)["tool_count"], 3);
    assert_eq!(each(&team.list("mcp-servers/s/tools?limit=2").await, "name"), ["t0", "t1", "t2"]);
}

#[tokio::test]
async fn a_server_that_fails_is_not_registered_but_its_secret_can_still_be_cleared() {
    let refusal = |hit: &Hit| {
        hit.header("authorization").is_empty().then(|| StatusCode::SERVICE_UNAVAILABLE.into_response())
    };
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().intercept(refusal).start().await);
    let team = oa.team().await;
    team.post("mcp-servers", json!({"name": "s", "url": mcp.url})).await.refused(502, "could not be listed");
    team.post("mcp-servers", json!({"name": "s", "url": mcp.url, "token": "t"})).await.expect(201);
    let cleared =
        team.put("mcp-servers/s", json!({"name": "s", "url": mcp.url, "token": null})).await.expect(200);
    assert_eq!((&cleared["secrets_set"], &cleared["tool_count"]), (&json!([]), &json!(1)));
    assert_contains(text(&cleared["warnings"][0]), "could not be listed");
}

#[tokio::test]
async fn a_bad_request_names_the_field_and_quotes_no_secret() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().start().await);
    let (team, url) = (oa.team().await, &mcp.url);
    for (body, words) in [
        (json!({"name": "s"}), "`url` or `command`"),
        (json!({"name": "s", "url": url.replace("http://", "")}), "http://"),
        (json!({"name": "s", "url": url.replace("//", "//me:hush@")}), "password"),
        (json!({"name": "s", "url": url, "token": "hush\nhush"}), "token: holds a line break"),
        (json!({"name": "s", "url": url, "token": " "}), "cannot be empty"),
        (json!({"name": "s", "url": url, "headers": "X-Key: hush"}), "headers: expected a mapping"),
        (json!({"name": "s", "url": url, "headers": {"Host": "hush"}}), "headers.Host"),
        (json!({"name": "s", "url": url, "token": "hush", "headers": {"Authorization": "hush"}}), "both"),
    ] {
        assert!(!team.post("mcp-servers", body).await.refused(422, words).to_string().contains("hush"));
    }
    assert!(mcp.hits().is_empty());
}

#[tokio::test]
async fn only_the_operator_may_register_a_command() {
    let oa = Oa::dev().await;
    let admin = oa.team().await.member("admin", "admin").await;
    admin.post("mcp-servers", json!({"name": "s", "command": ["true"]})).await.refused(403, "operator");
}
