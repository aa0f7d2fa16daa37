//! `oa chat`, `oa waits` and `oa threads`.

use super::*;

/// Asks when it is told to, and otherwise repeats all that it has heard.
async fn team(oa: &Oa) -> (Team, Model) {
    let model = Model::scripted(|turn| match turn.messages().last().unwrap()["content"].as_str().unwrap() {
        "ask" => Reply::call("ask_user", json!({"question": "Which\u{1b}[2J?", "choices": ["red", "blue"]})),
        "locate" => Reply::call("locate", json!({})),
        "fail" => Reply::error(400, "invalid_request_error", "not that"),
        _ => Reply::text([turn.said_by("user"), turn.results()].concat().join(" ")),
    });
    let model = model.await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "ask_user": true, "client_tools": true})).await;
    (team, model)
}

#[tokio::test]
async fn a_chat_holds_a_thread_answers_questions_and_can_be_taken_up_again() {
    let oa = Oa::start().await;
    let (team, _model) = team(&oa).await;
    let chat = cli(&oa, &team, "chat TEAM a").stdin("hello\r\n\nask\n2\n").run().await.ok();
    assert_eq!(chat.stdout, "hello\nhello ask blue\n");
    assert_contains(&chat.stderr, "a asks: Which\\u001b[2J?\n  1. red");
    let again = chat.stderr.lines().next().unwrap().split_once(": oa ").unwrap().1;
    let later =
        cli(&oa, &team, again).stdin("fail\nmore\n").run().await.failed("1 of the messages got no answer");
    assert!(
        later.stdout.starts_with("hello ask ") && later.stdout.ends_with("more blue\n"),
        "{}",
        later.stdout
    );

    let threads = cli(&oa, &team, "threads list TEAM -o json").run().await.json();
    let id = text(&threads[0]["id"]);
    let said = cli(&oa, &team, &format!("threads messages TEAM {id}")).run().await.ok().stdout;
    assert!(said.starts_with("user: hello\nassistant: hello\nuser: ask\n"), "{said}");
    cli(&oa, &team, &format!("threads delete TEAM {id}")).run().await.ok();
    assert_eq!(team.list("runs").await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_follower_with_no_terminal_leaves_a_question_to_oa_waits() {
    let mut oa = Oa::start().await;
    let (team, _model) = team(&oa).await;
    let tools = folder(&[("tools.yaml", "- name: locate\n  description: Finds the device.\n")]);
    for (input, verb, output) in [
        ("ask", "answer TEAM ID green", "ask green\n"),
        ("ask", "decline TEAM ID", "declined"),
        ("locate", "result TEAM ID Oslo", "locate Oslo\n"),
    ] {
        let start = format!("runs start TEAM a {input} --tools tools.yaml");
        let run = cli(&oa, &team, &start).dir(&tools).run().await.ok().stdout;
        let wait = eventually("it waits", async || {
            cli(&oa, &team, "waits list TEAM -o json").run().await.json().get(0).cloned()
        });
        let wait = wait.await;
        oa.restart_if_local().await;
        let following = cli(&oa, &team, &format!("runs follow TEAM {run}")).spawn();
        following.says(text(&wait["id"])).await;
        cli(&oa, &team, &format!("waits {}", verb.replace("ID", text(&wait["id"])))).run().await.ok();
        assert_contains(following.end().await.ok().stdout, output);
    }
}

#[tokio::test]
async fn a_chat_that_is_taken_up_again_begins_with_the_open_question() {
    let oa = Oa::start().await;
    let (team, _model) = team(&oa).await;
    team.post("runs", json!({"agent": "a", "input": "ask", "thread": "t"})).await.expect(202);
    let chat = cli(&oa, &team, "chat TEAM a --thread t").stdin("blue\n").run().await.ok();
    assert_eq!(chat.stdout, "ask blue\n");
    assert_contains(&chat.stderr, "a asks: Which");
}
