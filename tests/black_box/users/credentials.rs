//! A stored token, the caller's own, and the user's id, judged by what the server was sent.

use super::disk::Disk;
use super::*;

fn origin(mcp: &Mcp) -> &str {
    mcp.url.strip_suffix("/mcp").unwrap()
}

fn bearing(mcp: &Mcp, token: &str) -> Value {
    json!({"credentials": {origin(mcp): token}})
}

fn bearers(mcp: &Mcp) -> Vec<String> {
    headers(&tool_calls(mcp), "authorization")
}

async fn setup(oa: &Oa, server: Value) -> (Model, Mcp, Team) {
    let (model, mcp) = (Model::scripted(obey).await, Mcp::builder().echo().start().await);
    let team = oa.team_with(&model).await;
    grant_server(&team, &mcp, server).await;
    (model, mcp, team)
}

#[tokio::test]
async fn by_default_a_call_has_the_stored_token_and_its_ids_and_nothing_of_the_user() {
    let oa = Oa::start().await;
    let (_model, mcp, team) = setup(&oa, json!({"token": "stored"})).await;
    let fields = with(bearing(&mcp, "the-callers"), json!({"user": "customer-41d8"}));
    let run = team.finished(&begin(&team, &echoing("hi"), fields).await).await;
    assert_eq!(team.get("mcp-servers/s").await.expect(200)["auth"], "token");
    assert_eq!(bearers(&mcp), ["Bearer stored"]);
    let (meta, made) =
        (tool_calls(&mcp)[0].json()["params"]["_meta"].take(), team.events_of(&run, "tool_call").await);
    assert_eq!([&meta["oa/run"], &meta["oa/call"]], [&run["id"], &made[0]["call"]]);
    for words in ["customer-41d8", "the-callers"] {
        assert_lacks(format!("{:?}", mcp.hits()), words);
    }
}

#[tokio::test]
async fn user_header_carries_the_user_of_each_call() {
    let oa = Oa::start().await;
    let (_model, mcp, team) = setup(&oa, json!({"user_header": "X-Customer"})).await;
    output(&team, &echoing("hi"), json!({"user": "one"})).await;
    output(&team, &delegating("a", &echoing("hi")), json!({"user": "two"})).await;
    output(&team, &echoing("hi"), json!({})).await;
    assert_eq!(headers(&tool_calls(&mcp), "x-customer"), ["one", "two", ""]);
}

#[tokio::test]
async fn a_shared_server_cannot_act_for_a_user() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let team = oa.team().await;
    for fields in
        [json!({"auth": "caller"}), json!({"auth": "oauth_user"}), json!({"user_header": "X-Customer"})]
    {
        let server = with(json!({"name": "s", "url": mcp.url, "shared": true}), fields);
        team.post("mcp-servers", server).await.refused(422, "shared");
    }
}

#[tokio::test]
async fn each_run_and_its_children_call_with_its_own_token_and_never_with_another() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let (mcp, other) = (Mcp::builder().handshake().echo().start().await, Mcp::builder().echo().start().await);
    let team = oa.team_with(&model).await;
    grant_server(&team, &mcp, json!({"auth": "caller", "token": "for-listing"})).await;
    let runs = (0..8).map(|n| {
        let (token, team) = (format!("token-{n}"), &team);
        let fields = with(bearing(&mcp, &token), json!({"user": format!("user-{n}"), "thread": "t"}));
        let input =
            if n % 2 == 0 { echoing(&n.to_string()) } else { delegating("a", &echoing(&n.to_string())) };
        async move { assert_eq!(output(team, &input, fields).await, n.to_string()) }
    });
    futures::future::join_all(runs).await;
    let calls = tool_calls(&mcp);
    for call in &calls {
        let n = call.json()["params"]["arguments"]["text"].take();
        assert_eq!(call.header("authorization"), format!("Bearer token-{}", text(&n)));
    }
    assert_eq!(std::collections::BTreeSet::from_iter(headers(&calls, "mcp-session-id")).len(), 8);

    // Not the stored one, one for another origin, or that of the thread's last run.
    for fields in [json!({}), bearing(&other, "elsewhere"), json!({"user": "user-0", "thread": "t"})] {
        assert_contains(output(&team, &echoing("hi"), fields).await, "Error");
    }
    assert_eq!(tool_calls(&mcp).len(), 8);
    assert_lacks(format!("{:?}", mcp.hits()), "elsewhere");
}

#[tokio::test]
async fn a_message_an_answer_and_an_approval_may_bring_a_new_token() {
    let model = Model::scripted(|turn| match turn.step() {
        0 | 2 | 4 => Reply::call("s__echo", json!({"text": "free"})),
        1 | 3 => Reply::call("ask_user", json!({"question": "More?"})),
        5 => Reply::call("s__echo", json!({"text": "asked"})),
        _ => Reply::text("done"),
    });
    let (mut oa, model, mcp) = (Oa::start().await, model.await, Mcp::builder().echo().start().await);
    let team = oa.team_with(&model).await;
    team.post("mcp-servers", json!({"name": "s", "url": mcp.url, "auth": "caller"})).await.expect(201);
    let grant = json!({"name": "s", "ask": [{"tool": "echo", "when": {"text": ["asked"]}}]});
    team.add_agent(json!({"name": "a", "ask_user": true, "mcp_servers": [grant]})).await;
    let user = team.end_user("one", &["a"]).await;
    let run = begin(&user, "go", bearing(&mcp, "first")).await;
    let wait = user.waiting_for(&run, "question").await;
    user.resolve(&wait, with(bearing(&mcp, "second"), json!({"answer": "yes"}))).await.expect(200);
    user.waiting_for(&run, "question").await;
    oa.restart_if_local().await;
    user.post(&run_path(&run, "/messages"), with(bearing(&mcp, "third"), json!({"text": "yes"})))
        .await
        .expect(200);
    let wait = team.waiting_for(&run, "approval").await;
    team.resolve(&wait, with(bearing(&mcp, "fourth"), json!({"approve": true}))).await.expect(200);
    team.finished(&run).await;
    assert_eq!(bearers(&mcp), ["Bearer first", "Bearer second", "Bearer third", "Bearer fourth"]);
}

#[tokio::test]
async fn a_retry_has_only_the_token_that_it_brings() {
    let model = Model::scripted(|turn| match turn.hit.index {
        0 | 1 => Reply::error(401, "invalid_api_key", "no"),
        _ => obey(turn),
    });
    let (oa, model, mcp) = (Oa::start().await, model.await, Mcp::builder().echo().start().await);
    let team = oa.team_with(&model).await;
    grant_server(&team, &mcp, json!({"auth": "caller"})).await;
    let mut failed = Vec::new();
    for _ in 0..2 {
        failed.push(team.finished(&begin(&team, &echoing("hi"), bearing(&mcp, "old")).await).await);
    }
    for (run, body) in failed.iter().zip([json!({}), bearing(&mcp, "new")]) {
        team.finished(&team.post(&run_path(run, "/retry"), body).await.expect(202)).await;
    }
    assert_eq!(bearers(&mcp), ["Bearer new"]);
}

#[tokio::test]
async fn a_token_is_no_part_of_an_idempotent_body() {
    let oa = Oa::start().await;
    let (_model, mcp, team) = setup(&oa, json!({"auth": "caller"})).await;
    for token in ["first", "second"] {
        let body = with(bearing(&mcp, token), json!({"agent": "a", "input": echoing("hi")}));
        let request = team.request("POST", "runs").header("idempotency-key", "1").json(&body);
        team.finished(&Answer::of(request).await.expect(202)).await;
    }
    assert_eq!(bearers(&mcp), ["Bearer first"]);
}

#[tokio::test]
async fn a_callers_token_is_in_no_reply_log_or_file_even_if_the_server_repeats_it() {
    const TOKEN: &str = "tok-Zr84kQw1x7Vb";
    let (oa, model) = (Oa::dev().await, Model::scripted(obey).await);
    let mcp = Mcp::builder()
        .tool("whoami", |_| McpReply::text(format!("you are {TOKEN}")))
        .tool("fail", |_| McpReply::protocol_error(-32000, &format!("{TOKEN} was revoked")));
    let (mcp, team) = (mcp.start().await, oa.team_with(&model).await);
    grant_server(&team, &mcp, json!({"auth": "caller"})).await;
    let user = team.end_user("one", &["a"]).await;
    let calls = json!([["s__whoami", {}], ["s__fail", {}], ["ask_user", {"question": "findable-question"}]]);
    let run = begin(&user, &calls.to_string(), bearing(&mcp, TOKEN)).await;
    let wait = user.waiting_for(&run, "question").await;
    let while_live = Disk::read(&oa.data()).await;
    let answered =
        user.resolve(&wait, with(bearing(&mcp, TOKEN), json!({"answer": "yes"}))).await.expect(200);
    let ended = team.finished(&run).await;
    assert_contains(text(&ended["output"]), "you are [secret]");

    let seen = json!([run, answered, ended, team.events(&run).await, model.last().body, oa.log()]);
    for disk in [while_live, Disk::read(&oa.data()).await] {
        disk.assert_has("findable-question");
        for secret in [TOKEN, &user.token] {
            disk.assert_lacks(secret);
            assert_lacks(&seen, secret);
        }
    }
}
