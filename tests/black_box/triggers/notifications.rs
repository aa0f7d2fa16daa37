use axum::http::StatusCode;

use super::*;

fn notification(url: &str) -> Value {
    json!({"name": "n", "url": url, "secret": secret()})
}

#[track_caller]
fn verified(hit: &Hit) -> Value {
    let body = std::str::from_utf8(&hit.body).unwrap();
    let expected = standard_signature(KEY, hit.header("webhook-id"), hit.header("webhook-timestamp"), body);
    assert_eq!(hit.header("webhook-signature"), expected);
    assert!(!body.contains("private"), "{body}");
    hit.json()
}

async fn last_attempt(team: &Team, delivered: bool) -> Value {
    eventually("an attempt is recorded", async || {
        let attempt = team.get("notifications/n").await.expect(200)["last_attempt"].take();
        (attempt["delivered"] == delivered).then_some(attempt)
    })
    .await
}

#[tokio::test]
async fn an_approval_and_the_end_of_a_run_are_told_signed_and_without_their_content() {
    let call = Reply::call("s__echo", json!({"text": "private argument"}));
    let model = Model::replying([call, Reply::text("private answer")]).await;
    let (oa, mcp, receiver) =
        (Oa::start().await, Mcp::builder().echo().start().await, Site::start(|_| ()).await);
    let team = oa.team_with(&model).await;
    team.add_server("s", &mcp).await;
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "s", "ask": ["*"]}]})).await;
    team.post("notifications", notification(&receiver.url)).await.expect(201);
    let told = async |kind: &str| {
        eventually(kind, async || receiver.hits().iter().map(verified).find(|body| body["type"] == kind))
            .await
    };

    let run = team.start("a", "private input").await;
    let asked = told("oa.approval.requested").await;
    team.post(&format!("approvals/{}", text(&asked["data"]["approval"])), json!({"approve": true}))
        .await
        .expect(200);
    let ended = told("oa.run.finished").await;
    assert_eq!(
        [&ended["team"], &ended["data"]["run"], &ended["data"]["status"]],
        [&team.name, text(&run["id"]), "succeeded"]
    );
}

#[tokio::test]
async fn a_provider_alert_is_told() {
    let model = Model::replying([Reply::error(401, "invalid_api_key", "wrong key")]).await;
    let (oa, receiver) = (Oa::start().await, Site::start(|_| ()).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let alerts = json!({"name": "n", "url": receiver.url, "secret": KEY, "events": ["oa.provider.alert"]});
    team.post("notifications", alerts).await.expect(201);
    team.run("a", "go").await;
    last_attempt(&team, true).await;
    assert_eq!(verified(&receiver.hits()[0])["type"], "oa.provider.alert");
}

#[tokio::test]
async fn a_notice_that_was_not_taken_is_sent_again_after_a_restart() {
    let (mut oa, _model, team) = setup(Oa::dev_with(&["--allow-net", "127.0.0.1/32"], &[]).await).await;
    let receiver =
        Site::start(|hit| if hit.index < 2 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }).await;
    team.post("notifications", notification(&receiver.url)).await.expect(201);
    team.run("triage", "go").await;
    assert_eq!(last_attempt(&team, false).await["detail"], "HTTP 502 Bad Gateway");
    oa.restart().await;
    last_attempt(&team, true).await;
    assert_eq!(verified(&receiver.hits()[2])["id"], verified(&receiver.hits()[0])["id"]);
}

#[tokio::test]
async fn a_local_url_is_not_notified_unless_the_operator_allows_it() {
    let (_oa, _model, team) = setup(Oa::dev().await).await;
    let receiver = Site::start(|_| ()).await;
    team.post("notifications", notification(&receiver.url)).await.refused(422, "--allow-net");
    team.post("notifications", notification(&receiver.url.replace("127.0.0.1", "localhost")))
        .await
        .expect(201);
    team.run("triage", "go").await;
    assert_contains(text(&last_attempt(&team, false).await["detail"]), "not a public address");
    assert!(receiver.hits().is_empty());
}

#[tokio::test]
async fn a_secret_is_needed_at_first_and_again_for_a_new_url() {
    let (oa, receiver) = (Oa::start().await, Site::start(|_| ()).await);
    let team = oa.team().await;
    let without_secret = |path: &str| json!({"name": "n", "url": format!("{}{path}", receiver.url)});
    team.post("notifications", without_secret("")).await.refused(422, "secret");
    team.post("notifications", notification(&receiver.url)).await.expect(201);
    assert_eq!(
        team.put("notifications/n", without_secret("")).await.expect(200)["secrets_set"],
        json!(["secret"])
    );
    team.put("notifications/n", without_secret("/other")).await.refused(422, "give it again");
    team.delete("notifications/n").await.expect(204);
    team.get("notifications/n").await.expect(404);
}
