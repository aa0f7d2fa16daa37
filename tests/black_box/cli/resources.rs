//! `oa RESOURCE VERB TEAM`.

use super::*;

const TRIAGE: &str = "\
name: triage                 # name and model are the only required fields
description: Labels new issues and routes billing questions
instructions: Read each issue, choose a label, and give your reason.
model: {name: anthropic/claude-sonnet-5-5, max_tokens: 1024}
max_steps: 5
delegation: listed
delegates: [billing]
mcp_servers: [{name: github, allow: [create_issue], ask: [create_issue]}]
";

/// Anthropic's streamed reply, of one content block.
fn anthropic_stream(block: Value, delta: Value, stop: &str) -> String {
    let events = [
        json!({"type": "message_start", "message": {"role": "assistant", "usage": {"input_tokens": 10, "output_tokens": 0}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ];
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", text(&event["type"]))).collect()
}

#[tokio::test]
async fn a_team_goes_from_nothing_to_a_followed_run_by_commands_alone() {
    let vendor = Site::start(|hit| {
        let stream = match hit.json()["messages"].as_array().unwrap().len() {
            1 => anthropic_stream(
                json!({"type": "tool_use", "id": "toolu_1", "name": "github__search_code", "input": {}}),
                json!({"type": "input_json_delta", "partial_json": r#"{"query": "crash"}"#}),
                "tool_use",
            ),
            _ => anthropic_stream(
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": "It is a bug."}),
                "end_turn",
            ),
        };
        ([("content-type", "text/event-stream")], stream)
    });
    let github = Mcp::builder().echo().tool("create_issue", |_| McpReply::text("made"));
    let (vendor, github) =
        (vendor.await, github.tool("search_code", |_| McpReply::text("main.rs")).start().await);
    let files = folder(&[
        ("triage.yaml", TRIAGE),
        ("billing.yaml", "name: billing\nmodel: anthropic/claude-sonnet-5-5\n"),
        ("pdf-processing/SKILL.md", SKILL),
    ]);
    let oa = Oa::dev().await;
    let run = async |line: &str| {
        oa.command(line.split(' ')).dir(&files).env("CLAUDE_KEY", "the-vendor-key").run().await.ok()
    };

    run("teams create platform").await;
    let provider = "providers create platform anthropic --kind anthropic --secret-env apiKey=CLAUDE_KEY";
    run(&format!("{provider} --setting baseUrl={}", vendor.url)).await;
    run(&format!("mcp-servers create platform github --url {}", github.url)).await;
    run("skills create platform ./pdf-processing").await;
    run("agents create platform -f billing.yaml").await;
    run("agents create platform -f triage.yaml --mcp-server github=search_code,create_issue --skill pdf-processing").await;
    write(files.path(), "triage.yaml", run("agents get platform triage -o yaml").await.stdout);
    assert_eq!(
        run("agents replace platform triage -f triage.yaml").await.stdout,
        "replaced agent triage, version 1\n"
    );
    let followed = run("runs start platform triage task --follow").await;

    assert_eq!(followed.stdout, "It is a bug.\n");
    assert_contains(&followed.stderr, r#"→ github__search_code {"query":"crash"}"#);
    assert_eq!(github.calls(), [("search_code".into(), json!({"query": "crash"}))]);
    assert_eq!(vendor.hits()[0].header("x-api-key"), "the-vendor-key");
    let triage = run("agents get platform triage -o json").await.json();
    let grant = json!({"name": "github", "allow": ["create_issue", "search_code"], "ask": ["create_issue"]});
    assert_eq!((&triage["mcp_servers"], &triage["skills"]), (&json!([grant]), &json!(["pdf-processing"])));
}

#[tokio::test]
async fn get_then_replace_changes_nothing_in_any_format() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let schema = json!({"type": "object", "properties": {"no": {"enum": ["no", "1e3", null, 1.5]}}});
    let model = json!({"name": MODEL, "thinking": "off", "temperature": 0.1, "stop": ["\n\n"]});
    for (name, instructions) in [("a", "  Grüße: 世界 # 🙂\n\n\ttwo \n"), ("b", "red \x1b[31m\r\n\u{202e}")]
    {
        team.add_agent(
            json!({"name": name, "instructions": instructions, "model": model, "output_schema": schema}),
        )
        .await;
        for format in ["yaml", "json", "table"] {
            let got = cli(&oa, &team, &format!("agents get TEAM {name} -o {format}")).run().await.ok().stdout;
            assert!(!got.contains(['\x1b', '\u{202e}']), "{got}");
            let replaced = cli(&oa, &team, &format!("agents replace TEAM {name} -f - -o json")).stdin(got);
            assert_eq!(replaced.run().await.json()["version"], 1, "{name} as {format}");
        }
    }
}

#[tokio::test]
async fn an_agent_file_saved_on_windows_is_the_same_agent() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let clean = "name: a\nmodel: test/m\ninstructions: |\n  Grüße\n  世界\n";
    cli(&oa, &team, "agents create TEAM -f -").stdin(clean).run().await.ok();
    for saved in [on_windows(clean).into_bytes(), in_utf16(clean)] {
        let agent = cli(&oa, &team, "agents replace TEAM -f - -o json").stdin(saved).run().await.json();
        assert_eq!((&agent["version"], text(&agent["instructions"])), (&json!(1), "Grüße\n世界\n"));
    }
}

#[tokio::test]
async fn a_bad_file_is_named_with_its_field_and_creates_nothing() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let huge = "#".repeat(5 << 20);
    for (content, words) in [
        (
            "name: a\nmodel: p/m\nmax_step: 3\n",
            "a.yaml: max_step: unknown field `max_step`; did you mean `max_steps`?",
        ),
        ("name: a\nmodel: p/m\nskills: [ghost]\n", "ghost"),
        ("name: a\nmodel: [\n", "a.yaml: not valid YAML"),
        ("- name: a\n", "a.yaml: expected one mapping"),
        ("", "a.yaml: it is empty"),
        (&huge, "a.yaml: it is larger than the limit of 4 MiB"),
    ] {
        let files = folder(&[("a.yaml", content)]);
        cli(&oa, &team, "agents create TEAM -f a.yaml").dir(&files).run().await.failed(words);
    }
    assert_eq!(cli(&oa, &team, "agents list TEAM -o json").run().await.json(), json!([]));
}

#[tokio::test]
async fn an_agent_is_updated_guarded_and_rolled_back() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    cli(&oa, &team, "agents create TEAM a --model p/one --description first").run().await.ok();
    let updated = cli(&oa, &team, "agents update TEAM a --model p/two -o json").run().await.json();
    assert_eq!((text(&updated["model"]), text(&updated["description"])), ("p/two", "first"));
    cli(&oa, &team, "agents replace TEAM a --model p/three --if-match 1")
        .run()
        .await
        .failed("version_mismatch");
    cli(&oa, &team, "agents rollback TEAM a 1").run().await.ok();
    let versions = cli(&oa, &team, "agents versions TEAM a -o json").run().await.json();
    assert_eq!(each(versions.as_array().unwrap(), "model"), ["p/one", "p/two", "p/one"]);
    assert_contains(
        cli(&oa, &team, "agents versions TEAM a 2 -o yaml").run().await.ok().stdout,
        "model: p/two",
    );
    cli(&oa, &team, "agents delete TEAM a").run().await.ok();
    cli(&oa, &team, "agents get TEAM a").run().await.failed("not_found");
}

#[tokio::test]
async fn a_secret_in_an_argument_is_refused_and_not_repeated() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    for line in [
        "providers create TEAM openai --setting apiKey=sk_hush",
        "providers create TEAM openai --secret apiKey=sk_hush",
        "providers create TEAM openai --secret-env apiKey=sk_hush",
        "settings set TEAM search.kind=brave search.api_key=sk_hush",
    ] {
        let refused = cli(&oa, &team, line).run().await.failed("error: ");
        assert!(!refused.stderr.contains("hush"), "{}", refused.stderr);
    }
    assert_eq!(team.list("providers").await.len(), 0);
}

#[tokio::test]
async fn a_piped_secret_loses_its_line_end_and_can_be_rotated_alone() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("ok")]).await);
    let team = oa.team().await;
    let create =
        format!("providers create TEAM p --kind openai-compatible --base-url {} --secret apiKey", model.url);
    cli(&oa, &team, &create).stdin(on_windows("first\n")).run().await.ok();
    cli(&oa, &team, "models create TEAM p/org/m:8b --input-price 2").run().await.ok();
    cli(&oa, &team, "providers test TEAM p").run().await.ok();
    assert_eq!(model.last().hit.header("authorization"), "Bearer first");

    let rotated =
        cli(&oa, &team, "providers update TEAM p --secret apiKey -o json").stdin("second").run().await.json();
    assert_eq!(
        (text(&rotated["settings"]["baseUrl"]), &rotated["secrets_set"]),
        (model.url.as_str(), &json!(["apiKey"]))
    );
    assert_eq!(
        cli(&oa, &team, "models get TEAM p/org/m:8b -o json").run().await.json()["prices"]["input"],
        2.0
    );
    let cleared = cli(&oa, &team, "providers update TEAM p --clear-secret apiKey -o json").run().await.json();
    assert_eq!(cleared["secrets_set"], json!([]));
}

#[tokio::test]
async fn a_members_token_is_the_whole_of_standard_output() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let first = cli(&oa, &team, "members create TEAM ci --role viewer").run().await.ok().stdout;
    cli(&oa, &team, "agents create TEAM a --model p/m")
        .env("OA_TOKEN", &first)
        .run()
        .await
        .failed("agent:write");
    let second = cli(&oa, &team, "members rotate TEAM ci").run().await.ok().stdout;
    assert_eq!(cli(&oa, &team, "whoami -o json").env("OA_TOKEN", second).run().await.json()["name"], "ci");
}

#[tokio::test]
async fn every_table_shows_what_was_created() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let model = Model::replying([Reply::text("done").tokens(1_000_000, 0)]).await;
    let (team, files) = (oa.team_with(&model).await, folder(&[("SKILL.md", SKILL)]));
    let hook = Site::start(|_| "").await;
    let run = async |line: &str| {
        let secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
        cli(&oa, &team, line).dir(&files).env("SIGNING", secret).run().await.ok().stdout
    };
    run("models create TEAM test/scripted --input-price 3 --output-price 0").await;
    run(&format!("mcp-servers create TEAM tools --url {} --secret-env headers.X-Key=SIGNING", mcp.url)).await;
    run("skills create TEAM SKILL.md").await;
    run("agents create TEAM a --model test/scripted").await;
    run("members create TEAM ci --role runner").await;
    run("settings set TEAM default_model=test/scripted monthly_budget_usd=50").await;
    run("triggers create TEAM t --agent a --input go --secret-env webhook_secret=SIGNING").await;
    run(&format!("notifications create TEAM n --url {} --secret-env secret=SIGNING", hook.url)).await;
    let id = run("triggers fire TEAM t").await;
    run(&format!("runs follow TEAM {id}")).await;

    for (line, row) in [
        ("models list TEAM", "test/scripted chat 3.0"),
        ("providers list TEAM", "test openai-compatible apiKey -"),
        ("provider-kinds list TEAM", "anthropic Anthropic chat"),
        ("mcp-servers list TEAM", "1 headers.X-Key"),
        ("mcp-servers discover TEAM tools", "tools has 1 tool"),
        ("mcp-servers tools TEAM tools", "echo"),
        ("skills list TEAM", "pdf-processing Reads PDF forms."),
        ("agents list TEAM", "a 1 test/scripted react"),
        ("loops list TEAM", "rewoo Plans"),
        ("members list TEAM", "ci runner 20"),
        ("settings get TEAM", "default_model: test/scripted"),
        ("triggers list TEAM", "t a - true webhook_secret"),
        ("triggers deliveries TEAM t", &format!("manual started {}", id.trim())),
        ("triggers webhook TEAM t", "/triggers/t/webhook"),
        ("notifications list TEAM", "oa.run.finished"),
        ("runs list TEAM --status succeeded --since 2020-01-01 --root", "a succeeded 1 $3.00"),
        (&format!("runs events TEAM {id} --after 1"), "model_reply - done"),
        ("mcp url TEAM", &format!("/teams/{}/mcp", team.name)),
        ("usage TEAM", "a test/scripted 1000000 0 0 $3.00"),
        ("usage TEAM --by model", "COST test/scripted 1000000"),
        ("doctor TEAM", "has 1 provider and 1 agent"),
    ] {
        assert_contains(run(line).await.split_whitespace().collect::<Vec<_>>().join(" "), row);
    }
}

#[tokio::test]
async fn a_key_starts_one_run_and_a_failed_run_is_retried_on_new_limits() {
    let model = Model::replying([Reply::call("nothing", json!({})), Reply::text("done")]).await;
    let oa = Oa::start().await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "max_steps": 1})).await;
    let start =
        async || cli(&oa, &team, "runs start TEAM a go --idempotency-key once").run().await.ok().stdout;
    let id = start().await;
    assert_eq!(start().await, id);

    cli(&oa, &team, &format!("runs follow TEAM {id}")).run().await.failed("max_steps");
    cli(&oa, &team, "agents replace TEAM a --model test/scripted").run().await.ok();
    assert_eq!(cli(&oa, &team, &format!("runs retry TEAM {id} --follow")).run().await.ok().stdout, "done\n");
    assert_eq!(
        cli(&oa, &team, "runs list TEAM -n 1 -o json").run().await.json().as_array().unwrap().len(),
        1
    );

    cli(&oa, &team, "teams delete TEAM").run().await.ok();
    cli(&oa, &team, "teams get TEAM").run().await.failed("not_found");
}

#[tokio::test]
async fn an_attachment_reaches_the_model() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("a cat")]).await);
    let (team, files) = (oa.team_with(&model).await, folder(&[("cat.PNG", b"\x89PNG\r\n\x1a\n")]));
    team.add_agent(json!({"name": "a"})).await;
    cli(&oa, &team, "runs start TEAM a - --attach cat.PNG --follow")
        .dir(&files)
        .stdin("what is it?")
        .run()
        .await
        .ok();
    assert_eq!(model.last().input(), "what is it?");
    assert_contains(model.last().body.to_string(), "data:image/png;base64,iVBORw0KGgo=");
}

#[cfg(unix)]
#[tokio::test]
async fn a_skill_leaves_litter_behind_and_cannot_link_out_of_its_folder() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let paths =
        ["s/skill.md", "s/forms/é 1.txt", "s/.git/config", "s/.DS_Store", "s/Thumbs.db", "private.txt"];
    let files = folder(&paths.map(|path| (path, SKILL)));
    let skill = cli(&oa, &team, "skills create TEAM s -o json").dir(&files).run().await.json();
    assert_eq!(Vec::from_iter(skill["files"].as_object().unwrap().keys()), ["SKILL.md", "forms/é 1.txt"]);

    std::os::unix::fs::symlink("../private.txt", files.path().join("s/notes.txt")).unwrap();
    cli(&oa, &team, "skills replace TEAM s")
        .dir(&files)
        .run()
        .await
        .failed("notes.txt links to a file outside");
}

#[tokio::test]
async fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_contains(Command::new(["completions", shell]).run().await.ok().stdout, "mcp-servers");
    }
}
