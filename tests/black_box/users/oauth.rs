//! Signing in: as the team, as each user, and as a machine.

use axum::http::StatusCode;

use super::authority::{Authority, CLIENT, CLIENT_SECRET, ISSUED, come_back, query_of};
use super::disk::Disk;
use super::*;

const RETURN_URL: &str = "https://shop.example/back?from=oa";

/// A team whose server `s` acts for each user. Its stored token only lists the tools.
pub async fn per_user(oa: &Oa) -> (Model, Authority, Team) {
    let (model, authority) = (Model::scripted(obey).await, Authority::start().await);
    let team = oa.team_with(&model).await;
    grant_server(&team, &authority.mcp, json!({"auth": "oauth_user", "token": authority.token_of("lister")}))
        .await;
    (model, authority, team)
}

/// A new user, and the sign-in that their first call waits for.
async fn first_call(team: &Team, id: &str) -> (Team, Value, Value) {
    let user = team.end_user(id, &["a"]).await;
    let run = begin(&user, &echoing(id), json!({})).await;
    let wait = user.waiting_for(&run, "sign_in").await;
    (user, run, wait)
}

async fn sign_ins(team: &Team, user: &str) -> Value {
    team.get(&format!("users/{user}")).await.expect(200)["sign_ins"].take()
}

#[tokio::test]
async fn a_users_first_call_waits_for_their_sign_in_and_then_goes_on_as_them() {
    let mut oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    team.patch("settings", json!({"end_users": {"return_url": RETURN_URL}})).await.expect(200);
    let (one, run, wait) = first_call(&team, "one").await;
    assert_eq!((text(&wait["server"]), &query_of(text(&wait["url"]))["resource"]), ("s", &authority.mcp.url));
    let second = begin(&one, &delegating("a", &echoing("child")), json!({})).await;
    one.waiting_for(&second, "sign_in").await;

    let landing = come_back(&oa, &authority.consent(&wait["url"], "first-account").await).await.unwrap();
    let query = query_of(&landing);
    assert!(landing.starts_with(RETURN_URL) && query["wait"] == text(&wait["id"]), "{landing}");
    assert_eq!((sign_ins(&team, "one").await, authority.callers().len()), (json!([]), 0));
    oa.restart_if_local().await;
    one.resolve(&wait, json!({"code": query["code"]})).await.expect(200);
    assert_eq!(
        [&one.finished(&run).await["output"], &one.finished(&second).await["output"]],
        ["one", "child"]
    );
    assert_eq!(sign_ins(&team, "one").await, json!(["s"]));

    let (two, run, _) = first_call(&team, "two").await;
    authority.sign_in(&two, &run, "second-account").await;
    two.finished(&run).await;
    output(&one, &echoing("again"), json!({})).await;
    assert_eq!(authority.callers(), ["first-account", "first-account", "second-account", "first-account"]);
    authority.assert_no_faults();
}

#[tokio::test]
async fn a_code_attaches_nothing_unless_it_is_posted_to_the_wait_of_the_user_whose_link_it_was() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    let (one, run, ones_wait) = first_call(&team, "one").await;
    let (two, _, twos_wait) = first_call(&team, "two").await;

    // The second user opens the first one's link, and their app posts the code to their own wait.
    let code = json!({"code": authority.code_for(&oa, &ones_wait["url"], "second-account").await});
    two.resolve(&twos_wait, code.clone()).await.expect(422);
    team.resolve(&twos_wait, code.clone()).await.expect(422);
    two.resolve(&ones_wait, code.clone()).await.expect(404);
    team.post("mcp-servers/s/login/complete", code).await.expect(422);
    one.resolve(&ones_wait, json!({"code": "made-up"})).await.expect(422);
    assert_eq!([sign_ins(&team, "one").await, sign_ins(&team, "two").await], [json!([]), json!([])]);
    assert_eq!((team.list("waits?kind=sign_in").await.len(), authority.callers().len()), (2, 0));

    one.resolve(&ones_wait, json!({"decline": true})).await.expect(200);
    assert_contains(text(&one.finished(&run).await["output"]), "Error");
    assert!(authority.callers().is_empty());
}

#[tokio::test]
async fn a_code_works_once_and_a_user_who_is_signed_out_is_asked_again() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    let (user, run, wait) = first_call(&team, "one").await;
    let code = json!({"code": authority.code_for(&oa, &wait["url"], "account").await});
    user.resolve(&wait, code.clone()).await.expect(200);
    user.finished(&run).await;

    team.delete("users/one/sign-ins/s").await.expect(204);
    let (_, run, wait) = first_call(&team, "one").await;
    user.resolve(&wait, code).await.expect(422);
    authority.sign_in(&user, &run, "account").await;
    user.finished(&run).await;
    team.delete("users/one").await.expect(204);
    first_call(&team, "one").await;
    assert_eq!(authority.callers().len(), 2);
    authority.assert_no_faults();
}

#[tokio::test]
async fn a_reply_with_the_wrong_issuer_or_state_signs_nobody_in() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    for (id, name, value) in
        [("one", "iss", Some(oa.server())), ("two", "iss", None), ("three", "state", Some("x".into()))]
    {
        let (user, _, wait) = first_call(&team, id).await;
        let mut query = query_of(&authority.consent(&wait["url"], "account").await);
        query.remove(name);
        query.extend(value.map(|value| (name.to_owned(), value)));
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&query).finish();
        if let Some(code) = come_back(&oa, &query).await.and_then(|landing| query_of(&landing).remove("code"))
        {
            let refusal = user.resolve(&wait, json!({"code": code})).await;
            assert!(refusal.status >= 400, "{refusal:?}");
        }
        assert_eq!(sign_ins(&team, id).await, json!([]));
    }
    assert_eq!(authority.requests_for("authorization_code"), 0);
}

#[tokio::test]
async fn a_user_who_withholds_consent_is_sent_back_with_the_error() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    let (_, _, wait) = first_call(&team, "one").await;
    let landing = come_back(&oa, &authority.consent(&wait["url"], "").await).await.unwrap();
    assert_contains(&landing, "/#/sign-in?");
    let query = query_of(&landing);
    assert_eq!((query["error"].as_str(), query.get("code")), ("access_denied", None));
}

#[tokio::test]
async fn a_call_with_no_user_fails_and_uses_nobody_elses_token() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    authority.log_in(&team, "mcp-servers/s", "the-team").await;
    let (user, run, _) = first_call(&team, "one").await;
    authority.sign_in(&user, &run, "account").await;
    user.finished(&run).await;

    let credentials = json!({authority.mcp.url.trim_end_matches("/mcp"): authority.token_of("caller")});
    assert_contains(output(&team, &echoing("hi"), json!({"credentials": credentials})).await, "Error");
    assert_eq!((authority.callers(), tool_calls(&authority.mcp).len()), (vec!["account".to_owned()], 1));
}

#[tokio::test]
async fn a_user_is_asked_for_a_scope_when_a_call_needs_it() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    let (user, run, _) = first_call(&team, "one").await;
    authority.sign_in(&user, &run, "account").await;
    user.finished(&run).await;
    let run = begin(&user, &calling("s__wipe", json!({})), json!({})).await;
    let scope = query_of(text(&user.waiting_for(&run, "sign_in").await["url"])).remove("scope").unwrap();
    assert!(scope.contains("read") && scope.contains("write"), "{scope}");
    authority.sign_in(&user, &run, "account").await;
    assert_eq!(user.finished(&run).await["output"], "wiped");
}

#[tokio::test]
async fn one_login_serves_the_whole_team_until_it_logs_out() {
    let (oa, model, authority) = (Oa::start().await, Model::scripted(obey).await, Authority::start().await);
    let team = oa.team_with(&model).await;
    let (editor, other) = (team.member("editor", "editor").await, team.member("other", "editor").await);
    let server = json!({"name": "s", "url": authority.mcp.url, "auth": "oauth"});
    let saved = editor.post("mcp-servers", server).await.expect(201);
    assert!(saved["tool_count"] == 0 && saved["warnings"][0].is_string(), "{saved}");

    editor.post("mcp-servers/s/login", json!({"return_url": RETURN_URL})).await.expect(422);
    let login = editor.post("mcp-servers/s/login", json!({})).await.expect(200);
    let code = json!({"code": authority.code_for(&oa, &login["url"], "the-team").await});
    other.post("mcp-servers/s/login/complete", code).await.expect(422);
    assert_eq!(authority.log_in(&editor, "mcp-servers/s", "the-team").await["tool_count"], 2);
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "s"}]})).await;
    for fields in [json!({}), json!({"user": "one"})] {
        assert_eq!(output(&team, &echoing("hi"), fields).await, "hi");
    }

    let wipe = calling("s__wipe", json!({}));
    assert_contains(output(&team, &wipe, json!({})).await, "Error");
    authority.log_in(&editor, "mcp-servers/s", "the-team").await;
    assert_eq!(output(&team, &wipe, json!({})).await, "wiped");
    editor.delete("mcp-servers/s/login").await.expect(204);
    assert_contains(output(&team, &echoing("hi"), json!({})).await, "Error");
    assert_eq!(authority.callers(), ["the-team"; 3]);
    authority.assert_no_faults();
}

#[tokio::test]
async fn an_authorization_server_without_pkce_is_refused() {
    let (oa, authority) = (Oa::start().await, Authority::start().await);
    authority.books().lacks_pkce = true;
    let team = oa.team().await;
    team.post("mcp-servers", json!({"name": "s", "url": authority.mcp.url, "auth": "oauth"}))
        .await
        .expect(201);
    let refusal = team.post("mcp-servers/s/login", json!({})).await;
    assert!(refusal.status >= 400 && refusal.text.contains("PKCE"), "{refusal:?}");
}

#[tokio::test]
async fn a_machines_token_is_fetched_when_it_is_needed() {
    let (oa, model, authority) = (Oa::start().await, Model::scripted(obey).await, Authority::start().await);
    let team = oa.team_with(&model).await;
    let auth = json!({"auth": "client_credentials", "client_id": CLIENT, "client_secret": CLIENT_SECRET});
    grant_server(&team, &authority.mcp, auth).await;
    let shown = team.get("mcp-servers/s").await.expect(200);
    assert_eq!(json!([shown["client_id"], shown["secrets_set"]]), json!([CLIENT, ["client_secret"]]));
    assert_lacks(shown, CLIENT_SECRET);

    output(&team, &echoing("1"), json!({})).await;
    let fetched = authority.requests_for("client_credentials");
    output(&team, &echoing("2"), json!({"user": "one"})).await;
    assert_eq!(authority.requests_for("client_credentials"), fetched);
    authority.expire_access_tokens();
    assert_eq!(output(&team, &echoing("3"), json!({})).await, "3");
    assert_eq!(authority.requests_for("client_credentials"), fetched + 1);
    assert_eq!(authority.callers(), [CLIENT; 3]);
    assert_lacks(format!("{:?}", authority.mcp.hits()), CLIENT_SECRET);
    authority.assert_no_faults();
}

#[tokio::test]
async fn a_sign_in_does_not_follow_its_server_to_another_address() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    let (user, run, _) = first_call(&team, "one").await;
    authority.sign_in(&user, &run, "account").await;
    user.finished(&run).await;

    let other = Authority::start().await;
    let moved =
        json!({"name": "s", "url": other.mcp.url, "auth": "oauth_user", "token": other.token_of("lister")});
    team.put("mcp-servers/s", moved).await.expect(200);
    eventually("a call goes to the new address", async || {
        let run = user.settled(&begin(&user, &echoing("hi"), json!({})).await).await;
        run["pending_waits"][0]["url"].as_str().filter(|url| url.starts_with(&other.site.url)).map(drop)
    })
    .await;
    assert!(headers(&tool_calls(&other.mcp), "authorization").concat().is_empty());
    assert!(other.books().requests.is_empty());
}

#[tokio::test]
async fn no_token_of_a_sign_in_is_in_a_reply_the_log_or_a_file() {
    let oa = Oa::dev().await;
    let (model, authority, team) = per_user(&oa).await;
    let server = authority.log_in(&team, "mcp-servers/s", "the-team").await;
    let (user, run, _) = first_call(&team, "findable-user").await;
    authority.sign_in(&user, &run, "account").await;
    user.finished(&run).await;
    authority.expire_access_tokens();
    output(&user, &echoing("refreshed"), json!({})).await;

    let mut seen = json!([server, team.events(&run).await, model.last().body, oa.log()]).to_string();
    for path in ["runs", "mcp-servers", "audit", "users/findable-user"] {
        seen += &team.get(path).await.expect(200).to_string();
    }
    let disk = Disk::read(&oa.data()).await;
    disk.assert_has("findable-user");
    let exchange =
        authority.site.hits().into_iter().rfind(|hit| hit.body.starts_with(b"grant_type=auth")).unwrap();
    for secret in [ISSUED, &query_of(std::str::from_utf8(&exchange.body).unwrap())["code_verifier"]] {
        disk.assert_lacks(secret);
        assert_lacks(&seen, secret);
    }
}

#[tokio::test]
async fn a_refresh_that_is_refused_in_any_words_or_lost_at_a_gateway_asks_for_a_new_sign_in() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    for (status, error) in [
        (StatusCode::OK, "bad_refresh_token"),
        (StatusCode::BAD_REQUEST, "invalid_request"),
        (StatusCode::GATEWAY_TIMEOUT, ""),
    ] {
        let (user, run, _) = first_call(&team, status.as_str()).await;
        authority.sign_in(&user, &run, "account").await;
        user.finished(&run).await;
        authority.expire_access_tokens();
        authority.books().refresh_reply = Some((status, json!({"error": error})));
        user.waiting_for(&begin(&user, &echoing("again"), json!({})).await, "sign_in").await;
        team.delete(&format!("users/{}", status.as_str())).await.expect(204);
        authority.books().refresh_reply = None;
    }
    authority.assert_no_faults();
}

#[tokio::test]
async fn a_call_that_is_refused_straight_after_a_sign_in_is_an_error_and_not_another_sign_in() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    authority.books().gives_no_refresh_token = true;
    let (user, run, _) = first_call(&team, "forbidden").await;
    authority.sign_in(&user, &run, "account").await;
    assert_contains(text(&user.finished(&run).await["output"]), "401");
}
