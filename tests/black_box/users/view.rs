//! What an end user is shown of their own runs.

use super::*;

/// In everything that only members may see.
const HIDDEN: &str = "hidden";

/// The run's event stream as text, from its start to its end.
async fn streamed(caller: &Team, run: &Value) -> String {
    let request = caller.request("GET", &run_path(run, "/events")).header("accept", "text/event-stream");
    Answer::of(request).await.text
}

/// Every reply that tells the caller of a run that has ended.
async fn all_about(caller: &Team, run: &Value) -> String {
    let mut seen = json!([caller.finished(run).await, caller.events(run).await]).to_string();
    seen += &streamed(caller, run).await;
    for path in ["runs".into(), "threads".into(), thread_path(run, ""), thread_path(run, "/messages")] {
        seen += &caller.get(&path).await.expect(200).to_string();
    }
    seen
}

fn keys(object: &Value) -> Vec<&str> {
    let mut keys = Vec::from_iter(object.as_object().unwrap().keys().map(String::as_str));
    keys.sort_unstable();
    keys
}

/// A team whose agent `a` has a priced model and the server `s`, and its user.
async fn setup(oa: &Oa, model: &Model, mcp: &Mcp, agent: Value) -> (Team, Team) {
    let team = oa.team_with(model).await;
    let prices = json!({"id": "scripted", "prices": {"input": 1000.0, "output": 1000.0}});
    team.post("providers/test/models", prices).await.expect(201);
    team.add_server("s", mcp).await;
    let plain = json!({"name": "a", "instructions": "hidden-instructions", "mcp_servers": [{"name": "s"}]});
    team.add_agent(with(plain, agent)).await;
    let user = team.end_user("one", &["a"]).await;
    (team, user)
}

async fn lookup() -> Mcp {
    Mcp::builder().tool("lookup", |_| McpReply::text("hidden-result")).start().await
}

fn look_up() -> Reply {
    Reply::call("s__lookup", json!({"key": "hidden-argument"}))
}

#[tokio::test]
async fn a_user_sees_the_conversation_and_the_names_of_tools_and_nothing_else() {
    let message =
        json!({"role": "assistant", "content": "It ships today", "reasoning_content": "hidden-reasoning"});
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 5});
    let answer =
        json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage});
    let model = Model::replying([look_up(), Reply::raw(200, answer)]).await;
    let (oa, mcp) = (Oa::start().await, lookup().await);
    let (team, user) = setup(&oa, &model, &mcp, json!({})).await;
    let started = begin(&user, "Where is it?", json!({"thread": "t", "metadata": {"page": "orders"}})).await;

    let (theirs, members) = (all_about(&user, &started).await, all_about(&team, &started).await);
    for words in ["hidden-argument", "hidden-result", "hidden-reasoning", "cost_usd", "tokens", "scripted"] {
        assert_contains(&members, words);
        assert_lacks(&theirs, words);
    }
    assert_lacks(&theirs, HIDDEN);
    let run = user.finished(&started).await;
    let fields = "agent created_at error files finished_at id input metadata output output_json pending_waits \
        retried_by retry_of started_at status thread thread_id unread_messages user";
    for shown in [&started, &run, &user.list("runs").await[0]] {
        assert_eq!(keys(shown).join(" "), fields);
    }
    assert_eq!([&run["output"], &run["metadata"]["page"]], ["It ships today", "orders"]);

    let events = user.events(&run).await;
    assert_eq!(each(&events, "seq"), Vec::from_iter(1..=events.len()));
    let of = |kind: &str| events.iter().rfind(|event| event["type"] == kind).unwrap();
    assert_eq!(keys(of("started")), ["agent", "at", "seq", "type"]);
    assert_eq!(keys(of("tool_call")), ["at", "call", "seq", "tool", "type"]);
    assert_eq!(keys(of("tool_result")), ["at", "call", "is_error", "seq", "tool", "type"]);
    assert_eq!([&of("tool_call")["tool"], &of("model_reply")["text"]], ["s__lookup", "It ships today"]);
    assert_contains(streamed(&user, &run).await, "It ships today");
}

#[tokio::test]
async fn metadata_that_a_member_gave_is_not_shown_to_the_user() {
    let (oa, model, mcp) = (Oa::start().await, Model::scripted(obey).await, lookup().await);
    let (team, user) = setup(&oa, &model, &mcp, json!({})).await;
    let fields = json!({"user": "one", "thread": "t", "metadata": {"risk": "hidden-score"}});
    let run = begin(&team.member("hidden-member", "runner").await, "go", fields).await;
    assert_lacks(all_about(&user, &run).await, HIDDEN);
}

#[tokio::test]
async fn a_user_follows_the_text_as_it_is_written_and_can_steer_and_cancel() {
    let gate = Gate::new();
    let model = Model::replying([Reply::text("One moment").pausing(&gate)]).await;
    let (oa, mcp) = (Oa::start().await, lookup().await);
    let (_team, user) = setup(&oa, &model, &mcp, json!({})).await;
    let run = begin(&user, "go", json!({"stream": true, "thread": "t"})).await;
    eventually("there is live text", async || {
        let page = user.get(&run_path(&run, "/events?after=1&request=0")).await.expect(200);
        page["deltas"][0]["text"].as_str().filter(|words| words.starts_with("One")).map(drop)
    })
    .await;
    let steered = user.post(&run_path(&run, "/messages"), json!({"text": "hurry"})).await.expect(200);
    let cancelled = user.post(&run_path(&run, "/cancel"), json!({})).await.expect(200);
    assert_eq!(cancelled["status"], "cancelled");
    assert_lacks(json!([steered, cancelled]), "usage");
}

#[tokio::test]
async fn drafts_and_critiques_are_not_shown() {
    let model = Model::scripted(|turn| {
        let is_a_critique = turn.messages().last().unwrap().to_string().contains("call submit_critique");
        let has_revised = turn.said_by("assistant").contains(&"the final text".into());
        match (is_a_critique, turn.step()) {
            (true, _) => Reply::call(
                "submit_critique",
                json!({"approved": has_revised, "critique": "hidden-critique"}),
            ),
            (false, 0) => Reply::text("hidden-draft"),
            (false, _) => Reply::text("the final text"),
        }
    });
    let (oa, model, mcp) = (Oa::start().await, model.await, lookup().await);
    let (team, user) = setup(&oa, &model, &mcp, json!({"pattern": "reflection"})).await;
    let run = begin(&user, "go", json!({"thread": "t", "stream": true})).await;
    assert_eq!(user.finished(&run).await["output"], "the final text");
    assert_contains(all_about(&team, &run).await, "hidden-draft");
    assert_lacks(all_about(&user, &run).await, HIDDEN);
}

#[tokio::test]
async fn a_vendors_error_and_the_teams_money_are_only_unavailable() {
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.hit.index) {
        ("fail", 0) => Reply::error(503, "overloaded", "hidden-outage"),
        ("fail", _) => Reply::error(401, "invalid_api_key", "hidden-refusal"),
        _ => Reply::text("done"),
    });
    let (oa, model, mcp) = (Oa::start().await, model.await, lookup().await);
    let (team, user) = setup(&oa, &model, &mcp, json!({})).await;
    let run = begin(&user, "fail", json!({"thread": "t"})).await;
    assert_eq!(user.finished(&run).await["error"]["code"], "unavailable");
    assert_contains(all_about(&team, &run).await, "hidden-outage");
    assert_lacks(all_about(&user, &run).await, HIDDEN);

    output(&user, "spend", json!({})).await;
    team.patch("settings", json!({"monthly_budget_usd": 0.01})).await.expect(200);
    let start = json!({"agent": "a", "input": "go"});
    team.post("runs", start.clone()).await.refused(429, "$");
    let over_budget = user.post("runs", start.clone()).await;
    team.patch("settings", json!({"monthly_budget_usd": null})).await.expect(200);
    team.put("agents/a", json!({"name": "a", "model": "test/hidden-model", "max_cost_usd": 1}))
        .await
        .expect(200);
    team.post("runs", start.clone()).await.refused(422, "hidden-model");
    for refusal in [over_budget, user.post("runs", start).await] {
        assert!(refusal.status >= 400, "{refusal:?}");
        for words in ["$", "budget", "price", HIDDEN] {
            assert_lacks(&refusal.text, words);
        }
    }
}

#[tokio::test]
async fn a_user_sees_that_a_call_waits_for_approval_and_cannot_give_it() {
    let model = Model::replying([look_up(), Reply::text("done")]).await;
    let (oa, mcp) = (Oa::start().await, lookup().await);
    let (team, user) = setup(&oa, &model, &mcp, json!({"mcp_servers": [{"name": "s", "ask": ["*"]}]})).await;
    let run = begin(&user, "go", json!({"thread": "t"})).await;
    let wait = user.waiting_for(&run, "approval").await;
    assert_eq!(wait["tool"], "s__lookup");
    let mut seen = wait.to_string();
    for body in [json!({"approve": true}), json!({"approve": false}), json!({"answer": "yes"})] {
        let refusal = user.resolve(&wait, body).await;
        assert!([403, 422].contains(&refusal.status), "{refusal:?}");
        seen += &refusal.text;
    }
    user.post(&run_path(&run, "/messages"), json!({"text": "I approve"})).await.expect(200);
    assert_eq!((team.list("approvals").await.len(), mcp.calls().len()), (1, 0));

    let decision = json!({"approve": true, "reason": "hidden-reason", "arguments": {"key": "hidden-change"}});
    team.member("hidden-approver", "approver").await.resolve(&wait, decision).await.expect(200);
    seen += &all_about(&user, &run).await;
    seen += &user.get(&format!("waits/{}", text(&wait["id"]))).await.expect(200).to_string();
    assert_lacks(seen, HIDDEN);
}

#[tokio::test]
async fn a_user_answers_a_childs_question_without_learning_of_the_child() {
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.results().pop()) {
        (_, Some(result)) => Reply::text(result),
        ("go", _) => Reply::call("delegate", json!({"agent": "hidden-agent", "task": "hidden-task"})),
        _ => Reply::call("ask_user", json!({"question": "Which order?"})),
    });
    let (oa, model, mcp) = (Oa::start().await, model.await, lookup().await);
    let (team, user) = setup(&oa, &model, &mcp, json!({"delegation": "team"})).await;
    team.add_agent(json!({"name": "hidden-agent", "ask_user": true})).await;
    let run = begin(&user, "go", json!({"thread": "t"})).await;
    let wait = user.waiting_for(&run, "question").await;
    assert_eq!(
        json!([wait["question"], wait["agent"], wait["run"]]),
        json!(["Which order?", "a", run["id"]])
    );
    let answered = user.resolve(&wait, json!({"answer": "the last"})).await.expect(200);
    assert_eq!(user.finished(&run).await["output"], "the last");
    assert_lacks(all_about(&user, &run).await + &answered.to_string(), HIDDEN);
}

#[tokio::test]
async fn a_user_sees_the_arguments_of_their_own_client_tools() {
    let (oa, model, mcp) = (Oa::start().await, Model::scripted(obey).await, lookup().await);
    let (_team, user) = setup(&oa, &model, &mcp, json!({"client_tools": true})).await;
    let tools = json!([{"name": "locate", "parameters": {"type": "object"}}]);
    let run = begin(&user, &calling("locate", json!({"precise": true})), json!({"tools": tools})).await;
    let wait = user.waiting_for(&run, "client_tool").await;
    assert_eq!(wait["arguments"], json!({"precise": true}));
    user.resolve(&wait, json!({"result": "Oslo"})).await.expect(200);
    assert_eq!(user.finished(&run).await["output"], "Oslo");
}

#[tokio::test]
async fn a_user_reads_a_file_that_the_team_attached_and_cannot_delete_the_teams_own() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let sha256 = team.upload("a shared picture").await;
    let attached = json!([{"sha256": sha256, "content_type": "image/png"}]);
    let run = begin(&team, "look", json!({"user": "one", "thread": "t", "attachments": attached})).await;
    let (one, two) = (team.end_user("one", &["a"]).await, team.end_user("two", &["a"]).await);
    let copy = format!("files/{sha256}?run={}", text(&run["id"]));
    assert_eq!(one.get(&copy).await.text, "a shared picture");
    two.get(&copy).await.expect(404);
    one.delete(&thread_path(&run, "")).await.expect(204);
    one.get(&copy).await.expect(404);
    assert_eq!(team.get(&format!("files/{sha256}")).await.text, "a shared picture");
}
