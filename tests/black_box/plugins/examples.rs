use axum::Json;

use super::*;

const SUPPORT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/examples/support");

#[tokio::test]
async fn the_example_team_runs_a_skill_a_decision_and_a_delegation_with_no_key() {
    for (task, route, level, answer) in [
        ("I was charged twice this month. Can I get a refund?", "billing", "Normal", "duplicate charge"),
        ("Where do I find my invoices?", "billing", "Low", "under Settings"),
        ("The site is down for everyone!", "technical", "High", "status page"),
    ] {
        let output = Command::new(["run", "-f", SUPPORT, task]).run().await.ok();
        for expected in [&format!("Route: {route}"), &format!("Level: {level}"), answer, "no LLM"] {
            assert_contains(&output.stdout, expected);
        }
        for step in ["load_skill", "decide", route] {
            assert_contains(&output.stderr, step);
        }
    }
}

#[tokio::test]
async fn the_hub_of_the_example_team_finds_an_agent_and_delegates_with_no_key() {
    let task = "I was charged twice and need a refund";
    let output = Command::new(["run", "-f", SUPPORT, task, "--agent", "hub"]).run().await.ok();
    assert_contains(&output.stdout, "duplicate charge");
    for step in ["find_agents", "billing"] {
        assert_contains(&output.stderr, step);
    }
}

#[tokio::test]
async fn the_same_command_with_a_model_uses_that_vendor() {
    let model =
        Model::replying([Reply::call("load_skill", json!({"name": "routing"})), Reply::text("from it")])
            .await;
    let command = Command::new(["run", "-f", SUPPORT, "help", "--model", "ollama/small"]);
    let output = command.env("OLLAMA_HOST", &model.url).run().await.ok();
    assert_eq!(output.stdout.trim(), "from it");
    assert_contains(&model.last().results()[0], "# Routes");
}

#[tokio::test]
async fn the_ollama_plugin_speaks_its_vendors_format() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let call = json!({"function": {"name": "s__echo", "arguments": {"text": "hi"}}});
    let first = json!({"role": "assistant", "content": "", "thinking": "hm", "tool_calls": [call]});
    let replies = [first.clone(), json!({"role": "assistant", "content": "done"})];
    let vendor = Site::start(move |hit| {
        Json(json!({"message": replies[hit.index], "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 3}))
    })
    .await;
    let settings = json!({"apiKey": "the-key", "baseUrl": vendor.url, "contextTokens": 32768});
    let source = include_str!("../../../docs/examples/plugins/ollama.ts");
    let team = with_plugin(&oa, source, json!({"settings": settings})).await;
    team.add_server("s", &mcp).await;
    team.add_agent(json!({"name": "b", "model": "p/qwen3", "mcp_servers": [{"name": "s"}]})).await;

    let run = team.run("b", "go").await;
    assert_eq!((&run["output"], &run["usage"]["input_tokens"]), (&json!("done"), &json!(40)));
    let hit = vendor.hits().pop().unwrap();
    assert_eq!((hit.uri.path(), hit.header("authorization")), ("/api/chat", "Bearer the-key"));
    let result = json!({"role": "tool", "content": "hi", "tool_name": "s__echo"});
    assert_eq!(
        hit.json()["messages"].as_array().unwrap()[1..],
        [json!({"role": "user", "content": "go"}), first, result]
    );
    assert_eq!(hit.json()["options"], json!({"num_ctx": 32768, "num_predict": 8192}));
}
