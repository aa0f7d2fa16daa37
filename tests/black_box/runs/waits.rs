//! Questions, clients' tools, sleeps, and approval of built-in tools.

use std::time::Duration;

use super::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Makes `call`, and then answers with what it was told.
async fn calling(call: Reply) -> Model {
    Model::scripted(move |turn| turn.results().pop().map_or_else(|| call.clone(), Reply::text)).await
}

fn ask(question: &str) -> Reply {
    Reply::call("ask_user", json!({"question": question, "choices": ["red", "blue"]}))
}

#[tokio::test]
async fn a_question_outlasts_a_crash_and_its_answer_reaches_the_model_once() {
    let (mut oa, model) = (Oa::start().await, calling(ask("Which?")).await);
    let team = plain_team(&oa, &model, json!({"ask_user": true})).await;
    let run = team.run("a", "go").await;
    oa.restart_if_local().await;
    let wait = team.waiting_for(&run, "question").await;
    assert_eq!([&wait["question"], &wait["choices"][1], &wait["status"]], ["Which?", "blue", "pending"]);
    assert_eq!(
        (team.list("waits?kind=question").await, team.list("approvals").await),
        (vec![wait.clone()], vec![])
    );

    team.member("viewer", "viewer")
        .await
        .resolve(&wait, json!({"answer": "red"}))
        .await
        .refused(403, "runner");
    for (body, words) in [
        (json!({}), "takes `answer`"),
        (json!({"approve": true}), "takes `answer`"),
        (json!({"answer": "red", "decline": true}), "takes `answer`"),
        (json!({"answer": " "}), "empty"),
        (json!({"answer": 7}), "give text"),
    ] {
        team.resolve(&wait, body).await.refused(422, words);
    }
    team.post(&format!("approvals/{}", text(&wait["id"])), json!({"approve": true})).await.expect(404);
    let runner = team.member("runner", "runner").await;
    assert_eq!(runner.resolve(&wait, json!({"answer": "green"})).await.expect(200)["decided_by"], "runner");
    oa.restart_if_local().await;
    team.resolve(&wait, json!({"answer": "red"})).await.refused(409, "already answered");
    assert_eq!(team.finished(&run).await["output"], "green");
    assert_eq!(team.events_of(&run, "wait_started").await[0]["wait"], wait);
    assert_eq!(team.events_of(&run, "wait_ended").await[0]["wait"]["answer"], "green");
}

#[tokio::test]
async fn a_childs_question_reaches_the_root_and_a_message_there_answers_it() {
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.results().pop()) {
        (_, Some(result)) => Reply::text(result),
        ("go", _) => delegate("child", "find out"),
        _ => ask("Which?"),
    });
    let (mut oa, model) = (Oa::start().await, model.await);
    let team = plain_team(&oa, &model, json!({"delegation": "team"})).await;
    team.add_agent(json!({"name": "child", "ask_user": true})).await;
    let run = team.run("a", "go").await;
    oa.restart_if_local().await;
    let wait = team.waiting_for(&run, "question").await;
    assert_eq!((&wait["agent"], &wait["root_run"]), (&json!("child"), &run["id"]));
    for _ in 0..2 {
        let message = team.request("POST", &path(&run, "/messages")).header("idempotency-key", "1");
        Answer::of(message.json(&json!({"text": "blue"}))).await.expect(200);
    }
    oa.restart_if_local().await;
    let run = team.finished(&run).await;
    assert_eq!(
        (&run["output"], &run["steps"], &run["unread_messages"]),
        (&json!("blue"), &json!(2), &json!([]))
    );
}

#[tokio::test]
async fn a_message_is_not_taken_for_the_answer_to_one_of_two_questions() {
    let two = ask("First?").and_call("ask_user", json!({"question": "Second?"}));
    let (oa, model) = (Oa::start().await, Model::replying([two, Reply::text("done")]).await);
    let team = plain_team(&oa, &model, json!({"ask_user": true})).await;
    let run = team.run("a", "go").await;
    team.post(&path(&run, "/messages"), json!({"text": "hurry"})).await.expect(200);
    let waits = team.list("waits?limit=1").await;
    team.resolve(&waits[0], json!({"decline": true})).await.expect(200);
    team.resolve(&waits[1], json!({"answer": "x".repeat(40_000)})).await.expect(200);
    team.finished(&run).await;
    let results = model.last().results();
    assert_eq!((results[0].contains("declined"), model.last().said_by("user")[1].as_str()), (true, "hurry"));
    assert_contains(&results[1], "call read_result");
}

#[tokio::test]
async fn a_client_answers_its_own_tool_across_a_crash() {
    let call = Reply::call("locate", json!({"precise": "yes"})).and_call("locate", json!({"precise": true}));
    let (mut oa, model) = (Oa::start().await, calling(call).await);
    let team = plain_team(&oa, &model, json!({"client_tools": true})).await;
    let parameters = json!({"type": "object", "properties": {"precise": {"type": "boolean"}}});
    let start = json!({"agent": "a", "input": "go", "tools": [{"name": "locate", "parameters": parameters}]});
    let run = team.post("runs", start).await.expect(202);
    let wait = team.waiting_for(&run, "client_tool").await;
    assert_eq!((&wait["tool"], &wait["arguments"]), (&json!("locate"), &json!({"precise": true})));
    oa.restart_if_local().await;
    team.resolve(&wait, json!({"result": {"city": "Oslo"}})).await.expect(200);
    assert_eq!(team.finished(&run).await["output"], r#"{"city":"Oslo"}"#);
    assert_eq!(model.last().tools(), ["locate", "read_result"]);
    assert_contains(&model.last().results()[0], "do not fit");
}

#[tokio::test]
async fn a_clients_tool_needs_the_agents_leave_and_shadows_no_other() {
    let (oa, mcp, model) =
        (Oa::start().await, echo_server().await, Model::replying([Reply::text("x")]).await);
    let team = team_of(&oa, &model, &mcp, json!({"client_tools": true})).await;
    team.add_agent(json!({"name": "closed"})).await;
    for (agent, tools, words) in [
        ("closed", json!([{"name": "a"}]), "client_tools: true"),
        ("a", json!([{"name": "web_fetch"}]), "shadow"),
        ("a", json!([{"name": "run_code"}]), "shadow"),
        ("a", json!([{"name": "tools__echo"}]), "shadow"),
        ("a", json!([{"name": "a"}, {"name": "a"}]), "twice"),
        ("a", json!([{"name": "a b"}]), "letters"),
        ("a", json!([{"name": "a", "parameters": {"type": "string"}}]), "`object`"),
    ] {
        team.post("runs", json!({"agent": agent, "input": "go", "tools": tools})).await.refused(422, words);
    }
}

#[tokio::test]
async fn a_long_poll_sits_through_a_sleep_that_outlasts_a_crash() {
    let (mut oa, model) = (Oa::start().await, calling(Reply::call("sleep", json!({"seconds": 3}))).await);
    let team = plain_team(&oa, &model, json!({"sleep": true})).await;
    let run = team.start("a", "go").await;
    let wait = eventually("it sleeps", async || team.events_of(&run, "wait_started").await.pop()).await;
    oa.restart_if_local().await;
    assert_ne!(team.get(&path(&run, "?wait=25")).await.expect(200)["status"], "waiting");
    let run = team.finished(&run).await;
    assert_contains(text(&run["output"]), "The sleep is over");
    assert!(text(&run["finished_at"]) >= text(&wait["wait"]["expires_at"]));
}

#[tokio::test]
async fn a_sleep_of_days_ends_on_time_and_the_model_is_told_the_new_date() {
    let model = calling(Reply::call("sleep", json!({"until": "2027-03-03T13:00:00+01:00"}))).await;
    let oa = Clocked::start().await;
    let team = plain_team(&oa, &model, json!({"sleep": true})).await;
    let run = team.start("a", "go").await;
    assert_eq!(team.waiting_for(&run, "timer").await["expires_at"], "2027-03-03T12:00:00.000Z");
    let oa = oa.restart_after(DAY).await;
    team.waiting_for(&run, "timer").await;
    let _oa = oa.restart_after(DAY).await;
    assert_contains(text(&team.finished(&run).await["output"]), "It is now 2027-03-03T12:0");
    let [first, last] = &model.requests()[..] else { panic!("the model was not asked twice") };
    assert!(first.system().contains("2027-03-01") && last.messages().starts_with(first.messages()));
    assert_contains(&last.said_by("user")[1], "2027-03-03");
}

#[tokio::test]
async fn a_sleep_can_be_ended_early_and_must_end_within_thirty_days() {
    let mut sleeps = Reply::call("sleep", json!({"seconds": 1200}));
    for bad in [
        json!({"seconds": 2_592_001}),
        json!({"seconds": -1}),
        json!({"until": "2020-01-01T00:00:00Z"}),
        json!({}),
    ] {
        sleeps = sleeps.and_call("sleep", bad);
    }
    let (oa, model) = (Oa::start().await, calling(sleeps).await);
    let team = plain_team(&oa, &model, json!({"sleep": true})).await;
    let run = team.start("a", "go").await;
    assert_eq!(
        team.resolve(&team.waiting_for(&run, "timer").await, json!({})).await.expect(200)["status"],
        "woken"
    );
    team.finished(&run).await;
    let results = model.last().results();
    assert!(
        results[0].contains("early") && results[1..].iter().all(|it| it.starts_with("Error")),
        "{results:?}"
    );
}

#[tokio::test]
async fn a_question_that_nobody_answers_expires_to_the_model() {
    let (oa, model) = (Oa::start().await, calling(ask("Anyone?")).await);
    let team = plain_team(&oa, &model, json!({"ask_user": true, "wait_seconds": 1})).await;
    let run = team.finished(&team.start("a", "go").await).await;
    assert_contains(text(&run["output"]), "nobody answered it within 1 second");
}

#[tokio::test]
async fn none_of_these_tools_is_granted_by_default() {
    let calls = ask("May I?").and_call("sleep", json!({"seconds": 60}));
    let (oa, model) = (Oa::start().await, calling(calls).await);
    assert_eq!(plain_team(&oa, &model, json!({})).await.run("a", "go").await["status"], "succeeded");
    assert!(
        model.last().tools().is_empty() && model.last().results().iter().all(|it| it.contains("not granted"))
    );
}

#[tokio::test]
async fn a_built_in_tool_in_ask_waits_for_an_approver() {
    let (oa, site) = (Oa::start().await, Site::start(|_| "a page").await);
    let model = calling(Reply::call("web_fetch", json!({"url": format!("{}/asked", site.url)}))).await;
    let team = plain_team(&oa, &model, json!({"web": true, "ask": ["web_fetch"]})).await;
    let run = team.run("a", "go").await;
    let wait = team.waiting_for(&run, "approval").await;
    assert_eq!((&run["pending_approvals"][0]["id"], site.hits().len()), (&wait["id"], 0));
    team.member("runner", "runner")
        .await
        .resolve(&wait, json!({"approve": true}))
        .await
        .refused(403, "approver");
    team.resolve(&wait, json!({"approve": true, "arguments": {"link": 1}})).await.refused(422, "url");
    team.resolve(&wait, json!({"approve": true, "arguments": {"url": site.url}})).await.expect(200);
    assert_contains(text(&team.finished(&run).await["output"]), "a page");
    assert!(!format!("{:?}", site.hits()).contains("/asked"));

    for (ask, words) in [
        (json!(["webfetch"]), "did you mean `web_fetch`?"),
        (json!([{"tool": "web_fetch", "when": {"url": {"gt": 1}}}]), "never be met"),
    ] {
        team.post("agents", json!({"name": "b", "model": MODEL, "ask": ask})).await.refused(422, words);
    }
}

#[tokio::test]
async fn a_waiting_run_is_announced_and_leaves_room_for_another() {
    let (oa, model, receiver) = (Oa::start().await, calling(ask("private")).await, Site::start(|_| ()).await);
    let team = plain_team(&oa, &model, json!({"ask_user": true})).await;
    let notification =
        json!({"name": "n", "url": receiver.url, "secret": "x".repeat(32), "events": ["oa.wait.started"]});
    team.post("notifications", notification).await.expect(201);
    team.patch("settings", json!({"max_live_runs": 1})).await.expect(200);
    let waits = [team.run("a", "one").await, team.run("a", "two").await]
        .map(|run| run["pending_waits"][0]["id"].clone());
    for wait in waits {
        let told = eventually("it is announced", async || {
            receiver.hits().iter().map(Hit::json).find(|it| it["data"]["wait"] == wait)
        })
        .await;
        assert!(told["data"]["kind"] == "question" && !told.to_string().contains("private"), "{told}");
    }
}
