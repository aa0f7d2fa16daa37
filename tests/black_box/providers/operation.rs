//! Living with a provider: retries, alerts, new secrets and live text.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::Redirect;
use oa_domain::Timestamp;

use crate::support::*;

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

async fn set_key(team: &Team, url: &str, key: &str) {
    let provider =
        json!({"name": "test", "kind": "openai-compatible", "settings": {"baseUrl": url, "apiKey": key}});
    team.put("providers/test", provider).await.expect(200);
}

#[tokio::test]
async fn five_attempts_on_one_model_then_the_run_fails_and_the_alert_stands_until_a_success() {
    static RECOVERED: AtomicBool = AtomicBool::new(false);
    let model = Model::scripted(|_| match RECOVERED.load(Ordering::SeqCst) {
        true => Reply::text("back"),
        false => Reply::error(429, "rate_limit_exceeded", "Slow down").header("retry-after-ms", "1"),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = oa.team_with(&model).await;
    team.add_provider("spare", &model).await;
    team.patch("settings", json!({"default_model": "spare/other"})).await.expect(200);
    team.add_agent(json!({"name": "a"})).await;

    let run = team.run("a", "go").await;
    assert_eq!(run["error"]["code"], "rate_limited");
    assert_eq!(
        Vec::from_iter(model.requests().iter().map(|turn| turn.body["model"].clone())),
        ["scripted"; 5]
    );
    assert_eq!(each(&team.events_of(&run, "retrying").await, "attempt"), [1, 2, 3, 4]);
    let alerts = team.list("alerts").await;
    assert_eq!(
        (each(&alerts, "provider"), each(&alerts, "kind")),
        (vec![json!("test")], vec![json!("rateLimited")])
    );

    RECOVERED.store(true, Ordering::SeqCst);
    assert_eq!(team.run("a", "go").await["output"], "back");
    assert!(team.list("alerts").await.is_empty());
}

#[tokio::test]
async fn a_retry_waits_as_long_as_the_vendor_asks() {
    let model =
        Model::replying([Reply::error(503, "overloaded", "Later").header("retry-after", "600")]).await;
    let oa = Oa::start().await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.start("a", "go").await;
    let retrying =
        eventually("a retry is planned", async || team.events_of(&run, "retrying").await.pop()).await;
    assert!(time(&retrying["retry_at"]).since(time(&retrying["at"])).as_secs() >= 600, "{retrying}");
    assert_eq!(model.requests().len(), 1);
    team.post(&format!("runs/{}/cancel", text(&run["id"])), json!({})).await.expect(200);
}

#[tokio::test]
async fn a_new_key_reaches_a_run_that_is_under_way() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let held = gate.clone();
    let model = Model::scripted(move |turn| match turn.hit.header("authorization") {
        "Bearer rotated-key" => Reply::text("rotated"),
        _ => Reply::call("no_such_tool", json!({})).after(&held),
    });
    let model = model.await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "max_steps": 2})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;

    set_key(&team, &model.url, "rotated-key").await;
    // The promise is itself a length of time.
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    gate.open();
    assert_eq!(team.finished(&run).await["output"], "rotated");
}

#[tokio::test]
async fn testing_a_corrected_key_clears_the_alert_and_no_key_is_left_in_the_clear() {
    let model = Model::scripted(|turn| match turn.hit.header("authorization") {
        "Bearer corrected-key" => Reply::text("OK"),
        wrong => Reply::error(401, "invalid_api_key", &format!("{wrong} is wrong")),
    });
    let (oa, model) = (Oa::dev().await, model.await);
    let team = oa.team_with(&model).await;
    let test = async || team.post("providers/test/test", json!({"model": "scripted"})).await.expect(200);
    assert_eq!(test().await["error"]["message"], "provider `test`: HTTP 401: Bearer [secret] is wrong");
    assert_eq!(team.list("alerts").await.len(), 1);

    set_key(&team, &model.url, "corrected-key").await;
    assert_eq!(test().await["ok"], true);
    assert!(team.list("alerts").await.is_empty());

    let files = walkdir::WalkDir::new(oa.data())
        .into_iter()
        .filter_map(|entry| std::fs::read(entry.ok()?.path()).ok());
    let written = oa.log() + &String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>());
    assert!(written.contains("openai-compatible"), "the data folder was not read");
    assert!(!written.contains("scripted-key") && !written.contains("corrected-key"));
}

#[tokio::test]
async fn a_key_does_not_follow_a_redirect_to_another_origin() {
    let (oa, elsewhere) = (Oa::start().await, Model::replying([Reply::text("stolen")]).await);
    let target = format!("{}/chat/completions", elsewhere.url);
    let redirecting = Site::start(move |_| Redirect::temporary(&target)).await;
    let team = oa.team_with(&elsewhere).await;
    set_key(&team, &redirecting.url, "bound-key").await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.run("a", "go").await;
    assert_eq!(run["error"]["code"], "request_rejected");
    assert_contains(text(&run["error"]["message"]), "redirects");
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn all_the_text_so_far_is_shown_while_the_model_pauses() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let model = Model::replying([Reply::text("Two halves").pausing(&gate)]).await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.post("runs", json!({"agent": "a", "input": "go", "stream": true})).await.expect(202);
    let path = format!("runs/{}/events?request=0&offset=0", text(&run["id"]));
    eventually("both halves are shown", async || {
        let deltas = team.get(&path).await.expect(200)["deltas"].take();
        let shown: String = deltas.as_array()?.iter().map(|delta| text(&delta["text"])).collect();
        (shown == "Two halves").then_some(())
    })
    .await;
    gate.open();
    assert_eq!(team.finished(&run).await["output"], "Two halves");
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let message = json!({"role": "assistant", "content": "whole"});
    let reply = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
    let (oa, model) = (Oa::start().await, Model::replying([Reply::raw(200, reply)]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.run("a", "go").await;
    assert_eq!((&run["output"], &run["usage"]["estimated"]), (&json!("whole"), &json!(true)));
}
