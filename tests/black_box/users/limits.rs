//! What bounds an end user: their starts, their queue, and the pages that may call for them.

use std::time::Duration;

use oa_domain::tool::sha256_hex;

use super::*;

async fn try_start(user: &Team, fields: Value) -> Answer {
    user.post("runs", with(json!({"agent": "a", "input": "go"}), fields)).await
}

#[track_caller]
fn assert_limited(answer: Answer, code: &str) {
    let seconds: u32 = answer.headers["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((1..=7_200).contains(&seconds), "{seconds}");
    assert_eq!(answer.expect(429)["code"], code);
}

#[tokio::test]
async fn each_user_has_so_many_starts_an_hour_even_all_at_once() {
    let (oa, model) = (Clocked::start().await, Model::scripted(obey).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    team.patch("settings", json!({"end_users": {"runs_per_hour": 3}})).await.expect(200);
    let (one, two) = (team.end_user("one", &["a"]).await, team.end_user("two", &["a"]).await);
    let answers = futures::future::join_all((0..8).map(|_| try_start(&one, json!({})))).await;
    let (started, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 202);
    assert_eq!(started.len(), 3);
    refused.into_iter().for_each(|answer| assert_limited(answer, "rate_limited"));
    assert_limited(try_start(&team.end_user("one", &["a"]).await, json!({})).await, "rate_limited");

    try_start(&two, json!({})).await.expect(202);
    try_start(&team, json!({"user": "one"})).await.expect(202);
    let _oa = oa.restart_after(Duration::from_secs(2 * 60 * 60 + 60)).await;
    try_start(&team.end_user("one", &["a"]).await, json!({})).await.expect(202);
}

#[tokio::test]
async fn each_user_has_200_uploads_an_hour() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.add_agent(json!({"name": "a"})).await;
    let (one, two) = (team.end_user("one", &["a"]).await, team.end_user("two", &["a"]).await);
    for batch in 0..20 {
        futures::future::join_all((0..10).map(|file| one.upload(format!("{batch} {file}")))).await;
    }
    let path = format!("files/{}", sha256_hex("more"));
    assert_limited(Answer::of(one.request("PUT", &path).body("more")).await, "rate_limited");
    one.get(&path).await.expect(404);
    two.upload("more").await;
    Answer::of(team.request("PUT", &format!("{path}?user=one")).body("more")).await.expect(201);
}

#[tokio::test]
async fn a_user_may_have_ten_runs_queued() {
    let gate = Gate::new();
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done").after(&gate)]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let (one, two) = (team.end_user("one", &["a"]).await, team.end_user("two", &["a"]).await);
    let queue = json!({"thread": "t", "on_busy": "queue"});
    let mut last = begin(&one, "go", queue.clone()).await;
    gate.reached(1).await;
    for _ in 0..10 {
        last = begin(&one, "go", queue.clone()).await;
    }
    assert_limited(try_start(&one, queue.clone()).await, "queue_full");
    for _ in 0..2 {
        begin(&two, "go", queue.clone()).await;
    }
    one.post(&run_path(&last, "/cancel"), json!({})).await.expect(200);
    last = begin(&one, "go", queue.clone()).await;
    gate.open();
    one.finished(&last).await;
    begin(&one, "go", queue).await;
}

#[tokio::test]
async fn only_a_listed_origin_gets_cors() {
    const SHOP: &str = "https://shop.example";
    let oa = Oa::start().await;
    let (team, other) = (oa.team().await, oa.team().await);
    team.add_agent(json!({"name": "a"})).await;
    team.patch("settings", json!({"end_users": {"origins": [SHOP]}})).await.expect(200);
    let preflight = async |team: &Team, origin: &str| {
        let request = team.with_token("").request("OPTIONS", "runs").header("origin", origin);
        let request = request.header("access-control-request-method", "POST");
        Answer::of(
            request.header("access-control-request-headers", "authorization,content-type,idempotency-key"),
        )
        .await
    };
    let header = |answer: &Answer, name: &str| {
        answer.headers.get(name).map(|value| value.to_str().unwrap().to_lowercase()).unwrap_or_default()
    };
    let allowed = preflight(&team, SHOP).await;
    assert!(allowed.status < 300 && header(&allowed, "access-control-allow-origin") == SHOP, "{allowed:?}");
    for name in ["authorization", "content-type", "idempotency-key"] {
        assert_contains(header(&allowed, "access-control-allow-headers"), name);
    }
    assert_eq!(header(&preflight(&other, SHOP).await, "access-control-allow-origin"), "");

    // A page must be able to read a refusal too, to know that it needs a new token.
    let user = team.end_user("one", &["a"]).await;
    for (caller, path) in [(&user, "runs"), (&user, "agents"), (&team.bearing("oau_unknown"), "runs")] {
        let answer = Answer::of(caller.request("GET", path).header("origin", SHOP)).await;
        assert_eq!(header(&answer, "access-control-allow-origin"), SHOP, "{answer:?}");
        assert_contains(header(&answer, "vary"), "origin");
    }
    for origin in ["http://shop.example", "https://shop.example.test", "https://shop.example:8443", "null"] {
        let read = Answer::of(user.request("GET", "runs").header("origin", origin)).await;
        for answer in [read, preflight(&team, origin).await] {
            assert_eq!(header(&answer, "access-control-allow-origin"), "", "{origin}");
        }
    }
}
