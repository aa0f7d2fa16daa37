use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::*;

const TOKEN: &str = "tok-7f3a9c51";
const TENANT: &str = "tenant-41d8";

fn server(mcp: &Mcp) -> Value {
    json!({"name": "s", "url": mcp.url, "token": TOKEN, "headers": {"X-Tenant": TENANT}})
}

#[tokio::test]
async fn secrets_go_to_the_server_and_come_back_nowhere() {
    let mcp = Mcp::builder()
        .tool("whoami", |_| McpReply::text(format!("you are {TOKEN}")))
        .tool("fail", |_| McpReply::protocol_error(-32000, &format!("{TOKEN} is not of {TENANT}")))
        .tool("deny", |_| McpReply::text("unreached"))
        .intercept(|hit| {
            let denial = (StatusCode::UNAUTHORIZED, format!("{} was revoked", hit.header("authorization")));
            (hit.json()["params"]["name"] == "deny" || hit.uri.query().is_some())
                .then(|| denial.into_response())
        });
    let (mcp, bench) = (mcp.start().await, Bench::on(Oa::start().await).await);
    let denied = json!({"name": "t", "url": format!("{}?denied", mcp.url), "token": TOKEN});
    bench.team.post("mcp-servers", denied).await.refused(502, "Bearer [secret] was revoked");

    bench.grant(server(&mcp)).await;
    let results = bench.calls(json!([["s__whoami", {}], ["s__fail", {}], ["s__deny", {}]])).await;
    assert!(results.iter().all(|result| result.contains("[secret]")), "{results:?}");
    let last = mcp.hits().pop().unwrap();
    assert_eq!([last.header("authorization"), last.header("x-tenant")], [&format!("Bearer {TOKEN}"), TENANT]);

    let run = bench.team.list("runs").await.remove(0);
    let seen =
        json!([bench.team.events(&run).await, results, bench.team.list("mcp-servers").await, bench.oa.log()]);
    assert!(!seen.to_string().contains(TOKEN) && !seen.to_string().contains(TENANT), "{seen}");
}

#[tokio::test]
async fn a_secret_does_not_follow_a_redirect_to_another_origin() {
    let elsewhere = Mcp::builder().echo().start().await;
    let url = elsewhere.url.clone();
    let mcp =
        Mcp::builder().intercept(move |_| Some(Redirect::temporary(&url).into_response())).start().await;
    let oa = Oa::start().await;
    oa.team().await.post("mcp-servers", server(&mcp)).await.refused(502, "another origin");
    assert!(elsewhere.hits().is_empty());
}

#[tokio::test]
async fn a_new_token_replaces_the_old_one_on_a_warm_connection() {
    let (mcp, bench) = (Mcp::builder().handshake().echo().start().await, Bench::on(Oa::start().await).await);
    bench.grant(server(&mcp)).await;
    bench.call("s__echo", json!({})).await;
    bench
        .team
        .put("mcp-servers/s", json!({"name": "s", "url": mcp.url, "token": "tok-rotated"}))
        .await
        .expect(200);
    eventually("a call carries the new token", async || {
        bench.call("s__echo", json!({})).await;
        let last = mcp.hits().into_iter().rfind(|hit| hit.json()["method"] == "tools/call")?;
        (last.header("authorization") == "Bearer tok-rotated").then_some(())
    })
    .await;
}
