//! A vendor that is down, or limits its rate.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

fn time(value: &Value) -> i64 {
    text(value).parse::<oa_domain::Timestamp>().unwrap().0
}

#[tokio::test]
async fn runs_outlive_an_outage_of_a_provider_that_has_answered_and_its_alert_rises_at_the_fifth_attempt() {
    let asked = AtomicUsize::new(0);
    let model = Model::scripted(move |_| match asked.fetch_add(1, Ordering::Relaxed) {
        1..=5 => Reply::error(503, "overloaded", "down").header("retry-after", "0"),
        _ => Reply::text("ok"),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = priced_team(&oa, &model, json!({})).await;
    team.run("a", "before").await;
    let run = team.start("a", "during").await;
    eventually("the alert rises", async || team.list("alerts").await.pop()).await;
    assert_eq!(model.requests().len(), 1 + 5);
    assert_eq!(team.finished(&run).await["status"], "succeeded");
    for (retry, least) in
        team.events_of(&run, "retrying").await.iter().zip([1_000, 2_000, 4_000, 8_000, 16_000])
    {
        assert!(
            (least..=least * 3 / 2).contains(&(time(&retry["retry_at"]) - time(&retry["at"]))),
            "{retry}"
        );
    }
    assert_eq!((team.list("alerts").await.len(), spent(&team).await), (0, 2.0 * CALL));
}

#[tokio::test]
async fn a_crowd_gets_through_a_vendor_that_turns_most_of_it_away() {
    let asked = AtomicUsize::new(0);
    let model = Model::scripted(move |_| match asked.fetch_add(1, Ordering::Relaxed) {
        turn @ ..60 if turn % 6 != 0 => Reply::error(429, "rate_limit_exceeded", "slow down"),
        _ => Reply::text("ok"),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = priced_team(&oa, &model, json!({})).await;
    burst(&team, 30).await;
    reach(&team, "succeeded", 30).await;
    comes_to(&team, 30).await;
}

#[tokio::test]
async fn a_reply_that_never_ends_is_cut_and_charged() {
    let endless = Site::start(|_| {
        let event = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "x".repeat(60_000)}}]}));
        let events = stream::repeat(event).map(Ok::<_, std::convert::Infallible>);
        ([("content-type", "text/event-stream")], axum::body::Body::from_stream(events))
    });
    let (oa, endless) = (Oa::start().await, endless.await);
    let team = oa.team().await;
    let provider = json!({"name": "test", "kind": "openai-compatible", "settings": {"baseUrl": endless.url}});
    team.post("providers", provider).await.expect(201);
    team.add_agent(json!({"name": "a"})).await;
    let run = team
        .finished(&team.post("runs", json!({"agent": "a", "input": "go", "stream": true})).await.expect(202))
        .await;
    assert_contains(text(&run["error"]["message"]), "past 8 MiB");
    assert!(run["usage"]["output_tokens"].as_u64() > Some(2_000_000) && run["usage"]["estimated"] == true);
    oa.assert_memory_stayed_bounded();
}
