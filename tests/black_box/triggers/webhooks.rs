use futures::future::join_all;

use super::*;

/// With no token, signed `age` seconds ago.
async fn standard(team: &Team, key: &str, id: &str, age: u64, body: &str) -> Answer {
    let seconds = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - age).to_string();
    let request =
        team.with_token("").request("POST", "triggers/t/webhook").header("content-type", "application/json");
    let request = request.header("webhook-signature", standard_signature(key, id, &seconds, body));
    Answer::of(request.header("webhook-id", id).header("webhook-timestamp", seconds).body(body.to_owned()))
        .await
}

#[tokio::test]
async fn one_delivery_id_starts_one_run_however_often_it_arrives() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    team.post("triggers", trigger(json!({"input": "Read {{event.title}}", "webhook_secret": secret()})))
        .await
        .expect(201);
    let send = async |id| standard(&team, KEY, id, 0, r#"{"title": "{{event}} \"ünï\""}"#).await.expect(202);
    let at_once = join_all(["a"; 6].map(send)).await;
    let run = team.finished(&json!({"id": at_once[0]["run"]})).await;
    assert_eq!([&run["input"], &run["started_by"]], [r#"Read {{event}} "ünï""#, "trigger:t"]);

    assert_eq!(at_once, vec![send("a").await; 6]);
    assert!(!at_once[0].to_string().contains("private answer"));
    send("b").await;
    assert_eq!(team.list("runs?trigger=t").await.len(), 2);
    assert_eq!(each(&team.list("triggers/t/deliveries").await, "id"), ["b", "a"]);
}

#[tokio::test]
async fn a_webhook_without_a_good_fresh_signature_does_nothing() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    team.post("triggers", trigger(json!({}))).await.expect(201);
    standard(&team, "", "a", 0, "{}").await.refused(401, "webhook_secret");
    team.put("triggers/t", trigger(json!({"webhook_secret": KEY}))).await.expect(200);
    standard(&team, "another key", "a", 0, "{}").await.refused(401, "does not match");
    standard(&team, KEY, "a", 600, "{}").await.refused(401, "5 minutes");
    team.post("triggers/t/webhook", json!({})).await.refused(401, "not signed");
    standard(&team, KEY, "a", 0, "{\"cut").await.expect(400);
    standard(&team, KEY, "a", 0, &("[".repeat(100) + &"]".repeat(100))).await.refused(422, "64");
    assert!(team.list("runs").await.is_empty() && team.list("triggers/t/deliveries").await.is_empty());
}

#[tokio::test]
async fn a_disabled_trigger_takes_webhooks_and_starts_nothing() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    team.post("triggers", trigger(json!({"webhook_secret": KEY, "enabled": false}))).await.expect(201);
    standard(&team, KEY, "a", 0, "{}").await.expect(204);
    assert_eq!(each(&team.list("triggers/t/deliveries").await, "outcome"), ["skipped"]);
}

/// Applies a folder of `docs/examples`, whose agent then gives `answer`.
async fn example(name: &str, answer: &str) -> (Oa, Model, Team) {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text(answer)]).await);
    let team = oa.team().await;
    team.add_provider("anthropic", &model).await;
    let folder = format!("{}/../docs/examples/{name}", env!("CARGO_MANIFEST_DIR"));
    let apply = oa.command(["apply", &team.name, "-f", &folder]).env("GITHUB_WEBHOOK_SECRET", KEY);
    apply.run().await.ok();
    (oa, model, team)
}

#[tokio::test]
async fn the_github_example_starts_a_run_for_a_new_issue_in_either_content_type() {
    let (_oa, _model, team) = example("github-issue", r#"{"label": "bug", "reply": "Thanks."}"#).await;
    let github = async |id: &str, event: &str, content_type: &str, body: String| {
        let request = team.with_token("").request("POST", "triggers/new-issue/webhook");
        let request =
            request.header("x-hub-signature-256", format!("sha256={}", hex::encode(hmac(KEY, &body))));
        let request = request.header("x-github-delivery", id).header("x-github-event", event);
        Answer::of(request.header("content-type", content_type).body(body)).await
    };
    let issue = |action| {
        let issue = json!({"number": 7, "title": "Crash & burn", "body": null});
        json!({"action": action, "issue": issue, "repository": {"full_name": "example/app"}}).to_string()
    };
    github("1", "ping", "application/json", "{}".into()).await.expect(204);
    github("2", "issues", "application/json", issue("closed")).await.expect(204);
    github("3", "pull_request", "application/json", issue("opened")).await.expect(204);
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("payload", &issue("opened"))
        .finish();
    for (id, content_type, body) in
        [("4", "application/json", issue("opened")), ("5", "application/x-www-form-urlencoded", form)]
    {
        let delivery = github(id, "issues", content_type, body).await.expect(202);
        let run = team.finished(&json!({"id": delivery["run"]})).await;
        assert_eq!([&run["status"], &run["thread"]], ["succeeded", "example/app#7"]);
        assert_contains(text(&run["input"]), "Title: Crash & burn");
    }
}

#[tokio::test]
async fn the_s3_example_starts_a_run_for_an_object_created_event() {
    let (_oa, _model, team) = example("s3-upload/team", "Finance.").await;
    let event: Value =
        serde_json::from_str(include_str!("../../../docs/examples/s3-upload/event.json")).unwrap();
    let run =
        team.finished(&team.post("triggers/upload/fire", json!({"event": event})).await.expect(202)).await;
    assert_eq!(run["status"], "succeeded");
    assert_contains(text(&run["input"]), "s3://example-inbox/invoices/2027-01.pdf");
    assert_eq!(team.list("triggers/upload/deliveries").await[0]["detail"], Value::Null);
}

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// The headers with which each sender signs the `attempt`th try at one event.
fn signed_by(sender: &str, key: &str, body: &str, attempt: u64) -> Vec<(&'static str, String)> {
    let seconds = now() - attempt;
    let over = |start: String| hex::encode(hmac(key, &(start + body)));
    match sender {
        "svix" => vec![
            ("svix-id", "e1".into()),
            ("svix-timestamp", seconds.to_string()),
            ("svix-signature", standard_signature(key, "e1", &seconds.to_string(), body)),
        ],
        "stripe" => {
            vec![("stripe-signature", format!("t={seconds},v1=00,v1={},v0=00", over(format!("{seconds}."))))]
        }
        "slack" => vec![
            ("x-slack-request-timestamp", seconds.to_string()),
            ("x-slack-signature", format!("v0={}", over(format!("v0:{seconds}:")))),
        ],
        _ => vec![
            ("x-github-delivery", format!("e{attempt}")),
            ("x-hub-signature-256", format!("sha256={}", over(String::new()))),
        ],
    }
}

async fn deliver(team: &Team, headers: Vec<(&str, String)>, body: &str) -> Answer {
    let kind = if body.starts_with('{') { "application/json" } else { "application/x-www-form-urlencoded" };
    let request = team.with_token("").request("POST", "triggers/t/webhook").header("content-type", kind);
    Answer::of(
        headers.into_iter().fold(request, |it, (name, value)| it.header(name, value)).body(body.to_owned()),
    )
    .await
}

#[tokio::test]
async fn each_senders_repeat_starts_no_second_run_and_a_forged_or_old_one_none() {
    let body = r#"{"id": "e1", "event_id": "e1", "text": "cut \ud83d"}"#;
    for (sender, key, status) in
        [("svix", KEY, 202), ("stripe", "whsec_notBase64", 202), ("slack", KEY, 200), ("github", KEY, 202)]
    {
        let (_oa, _model, team) = setup(Oa::start().await).await;
        team.post("triggers", trigger(json!({"input": "{{event.text}}", "webhook_secret": key})))
            .await
            .expect(201);
        deliver(&team, signed_by(sender, "another", body, 1), body).await.refused(401, "does not match");
        if sender != "github" {
            deliver(&team, signed_by(sender, key, body, 600), body).await.refused(401, "5 minutes");
        }
        for attempt in [1, 2] {
            deliver(&team, signed_by(sender, key, body, attempt), body).await.expect(status);
        }
        assert_eq!(each(&team.list("runs").await, "input"), ["cut \u{fffd}"], "{sender}");
        assert_eq!(each(&team.list("triggers/t/deliveries").await, "id"), ["e1"], "{sender}");
    }
}

#[tokio::test]
async fn slack_gets_its_challenge_back_and_its_token_reaches_no_run() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    team.post("triggers", trigger(json!({"webhook_secret": KEY}))).await.expect(201);
    let send = async |body| deliver(&team, signed_by("slack", KEY, body, 0), body).await.expect(200);
    assert_eq!(send(r#"{"type": "url_verification", "challenge": "c"}"#).await, json!({"challenge": "c"}));
    send("token=hush&text=a+b").await;
    let inputs = team.list("runs").await;
    let events =
        each(&inputs, "input").into_iter().map(|it| serde_json::from_str::<Value>(text(&it)).unwrap());
    assert_eq!(events.collect::<Vec<_>>(), [json!({"text": "a b"})]);
}

#[tokio::test]
async fn a_signature_that_has_expired_does_not_pass_as_githubs() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    team.post("triggers", trigger(json!({"webhook_secret": KEY}))).await.expect(201);
    for signed in ["1700000000.{}", "v0:1700000000:text=a", "e1.1700000000.{}"] {
        deliver(&team, signed_by("github", KEY, signed, 1), signed).await.refused(401, "replay");
    }
}
