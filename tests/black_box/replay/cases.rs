//! `oa eval -f`, and `oa runs save-case`.

use super::*;

fn example(name: &str) -> TempDir {
    let (from, copy) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/examples").join(name), TempDir::new().unwrap());
    for file in walkdir::WalkDir::new(&from).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        write(
            copy.path(),
            file.path().strip_prefix(&from).unwrap().to_str().unwrap(),
            std::fs::read_to_string(file.path()).unwrap(),
        );
    }
    copy
}

fn eval(folder: &TempDir, more: &[&str]) -> Command {
    Command::new(["eval", "-f", "."].iter().chain(more)).dir(folder)
}

#[tokio::test]
async fn each_examples_cases_pass_and_fail_once_an_agent_is_broken() {
    for (name, file, from, to) in [
        ("support", "agents/triage.yaml", "[billing, technical]", "[technical]"),
        ("shop/team", "agents/support.yaml", "ask_user: true", ""),
        ("invoices", "agents/invoices.yaml", "workspace: true", ""),
    ] {
        let folder = example(name);
        assert_contains(eval(&folder, &[]).run().await.ok().stdout, " 0 failed");
        write(
            folder.path(),
            file,
            std::fs::read_to_string(folder.path().join(file)).unwrap().replace(from, to),
        );
        assert_contains(eval(&folder, &[]).run().await.failed("failed").stdout, "\n  ");
        assert!(!folder.path().join("evals/.progress.jsonl").exists());
    }
}

/// A folder whose agent `a` is on `model`, with the server `s`.
fn team_folder(model: &Model, mcp: &Mcp) -> TempDir {
    let folder = folder_of(&[agent("a", json!({}))]);
    let models = json!([{"id": "scripted", "prices": {"input": 10, "output": 0}}]);
    let provider = json!({"name": "test", "kind": "openai-compatible", "settings": {"baseUrl": format!("{}/v1", model.url)}, "models": models});
    write(folder.path(), "providers/test.json", provider);
    write(folder.path(), "mcp-servers/s.json", json!({"name": "s", "url": mcp.url}));
    write(folder.path(), "team.yaml", format!("default_model: {MODEL}"));
    folder
}

#[tokio::test]
async fn a_saved_run_is_a_case_with_no_secret_that_passes_with_no_tool_called() {
    let oa = Oa::start().await;
    let shop = Shop::on(&oa).await;
    shop.team.add_agent(agent("a", json!({}))).await;
    let folder = team_folder(&shop.model, &shop.mcp);
    let file = json!([{"sha256": shop.team.upload("a,b").await, "name": "rows.csv"}]);
    let input = json!([[["s__refund", {"order": 7}], ["s__echo", {"text": "[1]"}]]]).to_string();
    let run = shop
        .team
        .finished(
            &shop
                .team
                .post("runs", json!({"agent": "a", "input": input, "attachments": file}))
                .await
                .expect(202),
        )
        .await;
    let save = |run: &Value, name| {
        oa.command(["runs", "save-case", &shop.team.name, text(&run["id"]), "--name", name]).dir(&folder)
    };
    assert_contains(save(&run, "refund").run().await.ok().stderr, "holds the run's text");
    save(&run, "refund").run().await.failed("there already");
    assert_contains(eval(&folder, &[]).run().await.ok().stdout, "1 passed");
    assert_contains(shop.model.last().input(), "a,b");
    assert_eq!(shop.seen().1, 2);
    write(folder.path(), "agents/a.json", agent("a", json!({"instructions": "swap 7 8"})));
    assert_contains(
        eval(&folder, &[]).run().await.failed("1 case failed").stdout,
        r#"it did not call s__refund {"order":7}"#,
    );

    shop.team.put("agents/a", agent("a", json!({"instructions": "swap X hunter2"}))).await.expect(200);
    let run = shop.run("a", json!([[["s__echo", {"text": "plain", "apiKey": "X"}]]])).await;
    save(&run, "secret").run().await.ok();
    assert!(!std::fs::read_to_string(folder.path().join("evals/secret.yaml")).unwrap().contains("hunter2"));
}

#[tokio::test]
async fn a_case_of_a_front_doors_run_sends_the_model_what_the_run_did() {
    let oa = Oa::start().await;
    let (model, mcp) =
        (Model::scripted(|_| Reply::text(r#"{"total": 3}"#)).await, Mcp::builder().echo().start().await);
    let (team, folder) = (oa.team_with(&model).await, team_folder(&model, &mcp));
    let agent = json!({"name": "a", "model": MODEL, "client_tools": true});
    write(folder.path(), "agents/a.json", &agent);
    team.add_agent(agent).await;
    let call = json!({"id": "c", "type": "function", "function": {"name": "basket", "arguments": "{}"}});
    let schema = json!({"type": "object", "properties": {"total": {}, "password": {"description": "PASSWORD=hunter2"}}});
    let request = json!({
        "model": "a", "temperature": 0.5, "top_p": 0.25, "max_tokens": 77, "stop": "END",
        "response_format": {"type": "json_schema", "json_schema": {"name": "sum", "schema": schema}},
        "tools": [{"type": "function", "function": {"name": "basket"}}],
        "messages": [
            {"role": "system", "content": "In euros."},
            {"role": "user", "content": "What have I got?"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": r#"{"prices":[1,2],"authorization":"hunter2"}"#},
            {"role": "assistant", "content": "Two things."},
            {"role": "user", "content": "Add them."},
        ],
    });
    team.post("openai/v1/chat/completions", request).await.expect(200);
    let (run, first) = (&team.list("runs").await[0], model.last().body.to_string());
    let fork = team.finished(&team.post(&path(run, "/fork"), json!({"step": 1})).await.expect(202)).await;
    for (run, name) in [(run, "sum"), (&fork, "fork")] {
        let save = ["runs", "save-case", &team.name, text(&run["id"]), "--name", name];
        oa.command(save).dir(&folder).run().await.ok();
    }
    assert_contains(eval(&folder, &[]).run().await.ok().stdout, "2 passed");
    // A call's id is its place in `history`, which now begins with the system message.
    let expected = first.replace("hunter2", "[secret]").replace("earlier_1_", "earlier_2_");
    let sent = Vec::from_iter(model.requests().iter().map(|it| it.body.to_string()));
    assert_eq!(sent, [first, expected.clone(), expected]);

    for (options, words) in [
        (json!({"temperture": 1}), "temperture"),
        (json!({"json_schema": {"name": "sum", "schema": schema}}), "the schema itself"),
    ] {
        let case = json!({"name": "bad", "agent": "a", "input": "Add.", "options": options, "expect": {}});
        write(folder.path(), "evals/bad.json", case);
        eval(&folder, &[]).run().await.failed(words);
    }
}

#[tokio::test]
async fn a_case_is_repeated_judged_and_taken_up_after_its_cost_has_stopped_it() {
    let model = Model::scripted(|turn| match turn.system().contains("statement") {
        true => Reply::text(json!({"is_true": turn.input().contains("Sorry")}).to_string()).tokens(0, 1),
        false => Reply::text(if turn.hit.index == 0 { "No." } else { "Sorry." }).tokens(1_000, 0),
    });
    let (model, mcp) = (model.await, Mcp::builder().echo().start().await);
    let folder = team_folder(&model, &mcp);
    let case =
        |expect: Value| json!({"name": "polite", "agent": "a", "input": "Hi", "repeat": 4, "expect": expect});
    write(folder.path(), "evals/polite.json", case(json!({"judge": "It apologises."})));
    let stopped = eval(&folder, &["--max-cost", "0.02", "-o", "json"]).run().await.failed("1 case failed");
    assert_contains(&stopped.stderr, "Making 4 runs of 1 case, at roughly $0.04");
    let output = eval(&folder, &[]).run().await.failed("1 case failed");
    assert_contains(&output.stdout, "3 of 4 passed (75%)\n  the judge finds it false that: It apologises.");
    assert_eq!(model.requests().len(), 8);

    for (expect, words) in [
        (json!({"never_calls": ["s__ecco"]}), "did you mean `s__echo`"),
        (json!({"never_calls": [{"tool": "pay", "arguments": {"oder": 7}}]}), "no argument `oder`"),
        (json!({"never_calls": [{"tool": "pay", "arguments": {"order": "7"}}]}), "of the type integer"),
        (json!({"contain": "x"}), "contains"),
        (json!({"contains": 5}), "in quotes"),
    ] {
        let mut case = case(expect);
        case["client_tools"] =
            json!([{"name": "pay", "parameters": {"properties": {"order": {"type": "integer"}}}}]);
        write(folder.path(), "evals/polite.json", case);
        eval(&folder, &[]).run().await.failed(words);
    }
}

#[tokio::test]
async fn a_case_can_hold_a_call_to_once_and_to_its_approval_and_never_passes_by_diverging() {
    let (model, mcp) = (Model::scripted(act).await, Mcp::builder().echo().start().await);
    let folder = team_folder(&model, &mcp);
    let (input, given) =
        (json!([[echo("x")], [echo("x")]]).to_string(), json!([{"tool": "s__echo", "result": "x"}]));
    for (tools, expect, words) in [
        (&given, json!({"calls": [{"tool": "s__echo", "times": 1}]}), "2 times, and not 1"),
        (&given, json!({"calls": [{"tool": "s__echo", "approval": true}]}), "after an approval"),
        (&json!([]), json!({"status": "failed"}), "diverged"),
    ] {
        write(
            folder.path(),
            "evals/c.json",
            json!({"name": "c", "agent": "a", "input": input, "tools": tools, "expect": expect}),
        );
        assert_contains(eval(&folder, &[]).run().await.failed("1 case failed").stdout, words);
    }
}
