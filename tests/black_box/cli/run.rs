//! `oa run` and `oa init`, which need no server.

use super::*;

fn run(files: &TempDir, model: &Model, line: &str) -> Command {
    Command::new(line.split(' ')).dir(files).env("OLLAMA_HOST", &model.url)
}

#[tokio::test]
async fn an_agent_file_runs_on_a_provider_from_the_environment_and_leaves_nothing_behind() {
    let model = Model::replying([Reply::text("hello")]).await;
    let (files, scratch) = (folder(&[("a.yaml", "name: a\nmodel: ollama/small")]), TempDir::new().unwrap());
    let ran = run(&files, &model, "run -f a.yaml go --quiet").env("TMPDIR", scratch.path()).run().await.ok();
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("hello\n", ""));
    assert_eq!(model.last().body["model"], "small");
    assert_eq!(std::fs::read_dir(&scratch).unwrap().count(), 0);
}

#[tokio::test]
async fn a_missing_key_is_named_and_model_replaces_every_agents() {
    let model = Model::scripted(|turn| match (turn.input().as_str(), turn.step()) {
        ("go", 0) => Reply::call("delegate", json!({"agent": "a", "task": "part"})),
        _ => Reply::text("done"),
    });
    let model = model.await;
    let files = folder(&[
        ("agents/a.yaml", "name: a\nmodel: {name: anthropic/big, max_tokens: 77}"),
        ("agents/top.yaml", "name: top\nmodel: paid/big\ndelegation: listed\ndelegates: [a]"),
        ("providers/paid.yaml", "name: paid\nkind: openai\nsettings: {apiKey: {env: UNSET}}"),
    ]);
    run(&files, &model, "run -f . go")
        .run()
        .await
        .failed("a.yaml: there is no provider `anthropic`; set ANTHROPIC_API_KEY");

    assert_eq!(
        run(&files, &model, "run -f . go --model ollama/small -o json").run().await.json()["agent"],
        "top"
    );
    let asked = Vec::from_iter(model.requests().into_iter().map(|turn| turn.body));
    assert_eq!(each(&asked, "model"), ["small"; 3]);
    assert_eq!(asked[1]["max_tokens"], 77);
}

#[tokio::test]
async fn a_folder_with_no_clear_first_agent_asks_for_one() {
    let model = Model::replying([Reply::text("done")]).await;
    let files = folder(&[
        ("agents/a.yaml", "name: a\nmodel: ollama/m"),
        ("agents/b.yaml", "name: b\nmodel: ollama/m"),
    ]);
    run(&files, &model, "run -f . go").run().await.failed("--agent: a, b");
    assert_eq!(run(&files, &model, "run -f . go --agent b -o json").run().await.json()["agent"], "b");
}

#[tokio::test]
async fn with_nobody_to_ask_a_call_that_needs_approval_is_denied() {
    let model =
        Model::replying([Reply::call("tools__echo", json!({"text": "hi"})), Reply::text("over")]).await;
    let mcp = Mcp::builder().echo().start().await;
    let files = folder(&[
        ("agents/a.yaml", "name: a\nmodel: ollama/m\nmcp_servers: [{name: tools, ask: ['*']}]"),
        ("mcp-servers/tools.yaml", &format!("name: tools\nurl: {}", mcp.url)),
    ]);
    run(&files, &model, "run -f . go").run().await.ok();
    assert_eq!(mcp.calls().len(), 0);
    run(&files, &model, "run -f . go --approvals approve").run().await.ok();
    assert_eq!(mcp.calls().len(), 1);
}

#[tokio::test]
async fn the_starter_team_runs_without_a_key_and_is_never_written_over() {
    let files = TempDir::new().unwrap();
    Command::new(["init", "team"]).dir(&files).run().await.ok();
    let ran = Command::new(["run", "-f", "team", "I was charged twice and need a refund"])
        .dir(&files)
        .run()
        .await
        .ok();
    assert_contains(&ran.stderr, "│ billing ✓ succeeded");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    let alone = Command::new(["run", "-f", "team/agents/billing.yaml", "go"]).dir(&files);
    alone.run().await.failed("for its whole team: -f team --agent billing");

    write(files.path(), "team/team.yaml", "# Mine.");
    Command::new(["init", "team"]).dir(&files).run().await.failed("there already");
    assert_eq!(read(files.path(), "team/team.yaml"), "# Mine.");
}
