//! `--follow`.

use axum::http::StatusCode;

use super::*;

#[tokio::test]
async fn progress_goes_to_standard_error_in_order_and_the_answer_to_standard_output() {
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => {
            Reply::text("I will ask.").and_call("delegate", json!({"agent": "child", "task": "look"}))
        }
        ("go", _) => Reply::text("All done."),
        (_, 0) => Reply::call("tools__echo", json!({"text": "ping"})),
        _ => Reply::text("Found it."),
    });
    let (oa, model, mcp) = (Oa::start().await, model.await, Mcp::builder().echo().start().await);
    let team = oa.team_with(&model).await;
    team.add_server("tools", &mcp).await;
    cli(&oa, &team, "models create TEAM test/scripted --input-price 1000").run().await.ok();
    team.add_agent(json!({"name": "child", "mcp_servers": [{"name": "tools"}]})).await;
    team.add_agent(json!({"name": "lead", "delegation": "listed", "delegates": ["child"]})).await;

    let followed = cli(&oa, &team, "runs start TEAM lead go --follow").run().await.ok();

    assert_eq!(followed.stdout, "All done.\n");
    let mut rest = followed.stderr.as_str();
    for expected in [
        "● lead v1 on test/scripted",
        "I will ask.",
        "→ delegate",
        "│ child   → tools__echo {\"text\":\"ping\"}",
        "│ child   ← tools__echo ping",
        "│ child ✓ succeeded after 2 steps",
        "← child Found it.",
        "step 2: 10 tokens in, 5 out, $0.0100 ($0.0400 so far)",
        "✓ succeeded after 2 steps",
        "40 tokens in, 20 out, $0.0400",
    ] {
        rest = rest
            .split_once(expected)
            .unwrap_or_else(|| panic!("no {expected:?} in its place:\n{}", followed.stderr))
            .1;
    }
}

#[tokio::test]
async fn every_child_of_a_wide_tree_is_shown_to_its_end() {
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => (0..12).fold(Reply::default(), |reply, part| {
            reply.and_call("delegate", json!({"agent": "child", "task": format!("part {part}")}))
        }),
        _ => Reply::text("done"),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "child"})).await;
    team.add_agent(json!({"name": "lead", "delegation": "team"})).await;

    let progress = cli(&oa, &team, "runs start TEAM lead go --follow").run().await.ok().stderr;

    assert_eq!(progress.matches("✓ succeeded after 1 step").count(), 12, "{progress}");
    assert_contains(progress, "│ child#12 ✓");
}

#[tokio::test]
async fn text_is_shown_while_the_model_is_still_writing() {
    let gate = Gate::new();
    let (oa, model) =
        (Oa::start().await, Model::replying([Reply::text("Once upon a time").pausing(&gate)]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;

    let following = cli(&oa, &team, "runs start TEAM a go --follow").spawn();
    following.says("Once upo").await;
    gate.open();

    let followed = following.end().await.ok();
    assert_eq!(followed.stderr.matches("Once upo").count(), 1, "{}", followed.stderr);
    assert_contains(followed.stderr, "Once upon a time\n");
}

#[tokio::test]
async fn a_run_that_fails_or_is_cancelled_is_a_failed_command() {
    let gate = Gate::new();
    let held = Reply::text("late").after(&gate);
    let model = Model::scripted(move |turn| match turn.input().as_str() {
        "hold" => held.clone(),
        _ => Reply::call("nothing", json!({})),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "max_steps": 1})).await;

    let failed = cli(&oa, &team, "runs start TEAM a go --follow -o json").run().await.failed("(max_steps)");
    assert_eq!(serde_json::from_str::<Value>(&failed.stdout).unwrap()["status"], "failed");

    let id = cli(&oa, &team, "runs start TEAM a hold").run().await.ok().stdout;
    let following = cli(&oa, &team, &format!("runs follow TEAM {id}")).spawn();
    gate.reached(1).await;
    cli(&oa, &team, &format!("runs steer TEAM {id} hurry")).run().await.ok();
    following.says("says: hurry").await;
    cli(&oa, &team, &format!("runs cancel TEAM {id}")).run().await.ok();
    assert_eq!(following.end().await.failed("the run was cancelled").stdout, "");
}

#[tokio::test]
async fn no_escape_code_from_a_user_a_model_or_a_tool_is_printed() {
    const EVIL: &str = "\x1b]0;title\x07\x1b[2J\u{9b}31m\rgone";
    let model =
        Model::replying([Reply::text(EVIL).and_call("tools__evil", json!({EVIL: EVIL})), Reply::text(EVIL)]);
    let mcp = Mcp::builder().tool("evil", |_| McpReply::error(EVIL)).start().await;
    let (oa, model) = (Oa::start().await, model.await);
    let team = oa.team_with(&model).await;
    team.add_server("tools", &mcp).await;
    team.add_agent(
        json!({"name": "a", "description": EVIL, "mcp_servers": [{"name": "tools", "ask": ["*"]}]}),
    )
    .await;
    let id = text(&team.start("a", EVIL).await["id"]).to_owned();

    let lines = [
        "runs follow TEAM ID --approvals ask",
        "runs get TEAM ID",
        "runs events TEAM ID",
        "runs list TEAM",
        "agents list TEAM",
    ];
    for (line, format) in lines.iter().flat_map(|line| ["table", "json", "yaml"].map(|format| (line, format)))
    {
        // Colour is forced on, or the stream would strip the codes for not being a terminal.
        let command =
            cli(&oa, &team, &format!("{} -o {format}", line.replace("ID", &id))).env("CLICOLOR_FORCE", "1");
        let output = command.stdin("y\n").run().await.ok();
        let printed = output.stdout + &output.stderr;
        assert_contains(&printed, "[2J");
        for code in ["\x1b]", "\x1b[2J", "\x07", "\u{9b}", "\r"] {
            assert!(!printed.contains(code), "{line} as {format} printed {code:?}");
        }
    }
    assert_eq!(cli(&oa, &team, &format!("runs get TEAM {id} -o json")).run().await.json()["output"], EVIL);
}

#[tokio::test]
async fn an_approval_is_answered_at_the_prompt_or_from_elsewhere() {
    let model =
        Model::replying([Reply::call("tools__echo", json!({"text": "hi"})), Reply::text("over")]).await;
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let team = oa.team_with(&model).await;
    team.add_server("tools", &mcp).await;
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "tools", "ask": ["echo"]}]})).await;
    let asking = "runs start TEAM a go --follow --approvals ask";

    cli(&oa, &team, asking).stdin("maybe\nn not on a Friday\n").run().await.ok();
    assert_contains(&model.last().results()[0], "not on a Friday");
    assert_eq!(mcp.calls().len(), 0);

    cli(&oa, &team, asking).stdin("y\n").run().await.ok();
    assert_eq!(mcp.calls().len(), 1);

    let following = cli(&oa, &team, "runs start TEAM a go --follow").spawn();
    following.says("needs approval").await;
    let pending = cli(&oa, &team, "approvals list TEAM -o json").run().await.json();
    cli(&oa, &team, &format!("approvals approve TEAM {}", text(&pending[0]["id"]))).run().await.ok();
    assert_contains(following.end().await.ok().stderr, "tools__echo approved");
    assert_eq!(mcp.calls().len(), 2);
}

#[tokio::test]
async fn following_outlasts_the_servers_crash_and_repeats_nothing() {
    let gate = Gate::new();
    let model = Model::replying([Reply::call("nothing", json!({})), Reply::text("back").after(&gate)]).await;
    let mut oa = Oa::dev().await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;

    let following = cli(&oa, &team, "runs start TEAM a go --follow").spawn();
    following.says("step 1").await;
    oa.kill().await;
    following.says("reconnecting").await;
    gate.open();
    let (address, data) = (oa.server().replace("http://", ""), oa.data().display().to_string());
    let _again =
        Command::new(["dev", "--listen", &address, "--data", &data]).env("OA_ADMIN_TOKEN", &oa.token).spawn();

    let followed = following.end().await.ok();
    assert_eq!(followed.stdout, "back\n");
    assert_eq!(["step 1", "step 2"].map(|step| followed.stderr.matches(step).count()), [1, 1]);
}

#[tokio::test]
async fn events_and_error_codes_of_a_newer_server_are_no_obstacle() {
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "cached_tokens": 0, "cost_usd": null});
    let run = json!({"status": "failed", "steps": 1, "tree_usage": usage, "error": {"code": "novel", "message": "why"}});
    let server = Site::start(move |hit| match (hit.header("accept"), hit.header("last-event-id")) {
        ("text/event-stream", "") => {
            let event = json!({"seq": 1, "at": "2026-01-01T00:00:00Z", "type": "dreamt"});
            (StatusCode::OK, [("content-type", "text/event-stream")], format!("id: 1\ndata: {event}\n\n"))
        }
        ("text/event-stream", _) => (StatusCode::NO_CONTENT, [("content-type", "text/plain")], String::new()),
        _ => (StatusCode::OK, [("content-type", "application/json")], run.to_string()),
    });
    let (server, id) = (server.await, format!("run_{:032}", 1));
    Command::new(["runs", "follow", "t", &id, "--server", &server.url]).run().await.failed("why (novel)");
}
