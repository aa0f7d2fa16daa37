use super::*;

/// A model that runs one script, and then answers with what came of it.
async fn scripting(code: &'static str) -> Model {
    Model::scripted(move |turn| match turn.results().pop() {
        None => Reply::call("run_code", json!({"code": code})),
        Some(result) => Reply::text(result),
    })
    .await
}

async fn team_granted(oa: &Oa, model: &Model, mcp: &Mcp, mut grant: Value) -> Team {
    let team = oa.team_with(model).await;
    team.add_server("s", mcp).await;
    grant["name"] = "s".into();
    team.add_agent(json!({"name": "a", "pattern": "code", "mcp_servers": [grant]})).await;
    team
}

fn texts(mcp: &Mcp) -> Vec<Value> {
    mcp.calls().into_iter().map(|(_, arguments)| arguments["text"].clone()).collect()
}

#[tokio::test]
async fn fifty_tool_calls_take_two_model_turns_and_only_the_result_reaches_the_model() {
    let square = |args: &Value| {
        McpReply::text(json!({"square": args["n"].as_i64().unwrap().pow(2), "note": "bulk"}).to_string())
    };
    let (oa, mcp) = (Oa::start().await, Mcp::builder().tool("square", square).start().await);
    let model = scripting(
        "let sum = 0;
        for (let n = 1; n <= 25; n++) sum += (await tools.s__square({n})).square;
        const rest = await Promise.all(Array.from({length: 25}, (_, i) => tools.s__square({n: 26 + i})));
        console.log('calls made');
        return rest.reduce((total, {square}) => total + square, sum)",
    )
    .await;
    let team = team_granted(&oa, &model, &mcp, json!({})).await;

    let run = team.run("a", "add the squares from 1 to 50").await;
    assert_eq!((&run["output"], &run["steps"]), (&json!("calls made\n42925"), &json!(2)));
    assert_eq!((mcp.calls().len(), model.requests().len()), (50, 2));
    assert!(!model.last().body.to_string().contains("bulk"));
    let journalled = team.events_of(&run, "tool_result").await;
    assert_eq!(journalled.iter().filter(|event| event["tool"] == "s__square").count(), 50);
}

#[tokio::test]
async fn a_script_gets_a_large_result_whole() {
    let big = |_: &Value| McpReply::text("x".repeat(200_000) + "end");
    let (oa, mcp) = (Oa::start().await, Mcp::builder().tool("big", big).start().await);
    let model = scripting("const text = await tools.s__big(); return text.length + text.slice(-3)").await;
    assert_eq!(team_granted(&oa, &model, &mcp, json!({})).await.run("a", "go").await["output"], "200003end");
}

#[tokio::test]
async fn a_script_cannot_call_a_tool_that_is_not_granted() {
    let (oa, mcp) =
        (Oa::start().await, Mcp::builder().echo().tool("wipe", |_| McpReply::text("gone")).start().await);
    let model = scripting("await tools.s__echo({text: 'one'});\nawait tools.s__wipe({})").await;
    let run = team_granted(&oa, &model, &mcp, json!({"allow": ["echo"]})).await.run("a", "go").await;
    assert_contains(text(&run["output"]), "there is no tool s__wipe");
    assert_contains(text(&run["output"]), "(line 2)");
    assert_eq!(texts(&mcp), ["one"]);
}

#[tokio::test]
async fn a_grant_revoked_in_the_middle_of_a_script_stops_working_in_it() {
    let (oa, gate) = (Oa::start().await, Gate::new());
    let held = gate.clone();
    let tick = |_: &Value| McpReply::text("ok");
    let mcp = Mcp::builder()
        .tool("tick", tick)
        .tool("hold", move |_| McpReply::text("ok").after(&held))
        .start()
        .await;
    let model = scripting(
        "await tools.s__tick();
        await tools.s__hold();
        return tools.s__tick().catch((error) => 'refused: ' + error.message)",
    )
    .await;
    let team = team_granted(&oa, &model, &mcp, json!({})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;

    let narrowed = json!({"name": "a", "model": MODEL, "pattern": "code", "mcp_servers": [{"name": "s", "allow": ["hold"]}]});
    team.put("agents/a", narrowed).await.expect(200);
    // Nothing shows when a cached grant has expired, and the promise is stated in seconds.
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    gate.open();
    assert_contains(text(&team.finished(&run).await["output"]), "refused: ");
    assert_eq!(mcp.calls().len(), 2);
}

#[tokio::test]
async fn a_call_from_a_script_waits_for_approval_and_a_denial_throws() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let model = scripting(
        "const first = await tools.s__echo({text: 'lucky ' + Math.random() + Date.now()});
        try { await tools.s__echo({text: 'second'}) } catch (error) { return [first, error.message] }",
    )
    .await;
    let team = team_granted(&oa, &model, &mcp, json!({"ask": ["echo"]})).await;
    let run = team.run("a", "go").await;
    assert_eq!((&run["status"], mcp.calls().len()), (&json!("waiting"), 0));

    let mut asked = Vec::new();
    for decision in [json!({"approve": true}), json!({"approve": false, "reason": "not today"})] {
        let approval = eventually("an approval", async || team.list("approvals").await.pop()).await;
        team.post(&format!("approvals/{}", text(&approval["id"])), decision).await.expect(200);
        asked.push(approval["arguments"]["text"].clone());
    }
    let output = said(&team.finished(&run).await);
    assert_eq!((&texts(&mcp)[..], &output[0]), (&asked[..1], &asked[0]));
    assert_contains(text(&output[1]), "not today");
}

#[tokio::test]
async fn a_kill_in_the_middle_of_a_script_repeats_no_call() {
    let (mut oa, gate) = (Oa::dev().await, Gate::new());
    let held = gate.clone();
    let pay = move |args: &Value| match args["n"].as_i64() {
        Some(3) => McpReply::text("paid").after(&held),
        _ => McpReply::text("paid"),
    };
    let mcp = Mcp::builder().tool("pay", pay).start().await;
    let model = scripting(
        "const results = [];
        for (let n = 1; n <= 5; n++) {
            results.push(await tools.s__pay({n, id: crypto.randomUUID(), at: new Date()}).catch((e) => e.message));
        }
        return results",
    )
    .await;
    let team = team_granted(&oa, &model, &mcp, json!({})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;
    oa.restart().await;

    let mut results = said(&team.finished(&run).await);
    assert_contains(text(&results[2].take()), "unknown");
    assert_eq!(results, json!(["paid", "paid", null, "paid", "paid"]));
    assert_eq!(Vec::from_iter(mcp.calls().into_iter().map(|(_, args)| args["n"].clone())), [1, 2, 3, 4, 5]);
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn a_script_that_exhausts_its_memory_is_a_tool_error_and_the_run_goes_on() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let model = scripting("for (const all = []; ; ) all.push(new Uint8Array(1 << 20))").await;
    let run = team_granted(&oa, &model, &mcp, json!({})).await.run("a", "go").await;
    assert_contains(text(&run["output"]), "64 MiB");
}

#[tokio::test]
async fn a_script_can_delegate_to_several_agents_at_once() {
    let oa = Oa::start().await;
    let code = "return Promise.all(['x', 'y'].map((task) => tools.delegate({agent: 'child', task})))";
    let model =
        Model::scripted(move |turn| match (turn.tools().contains(&"run_code"), turn.results().pop()) {
            (true, None) => Reply::call("run_code", json!({"code": code})),
            (_, result) => Reply::text(result.unwrap_or_else(|| turn.input().to_uppercase())),
        })
        .await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "child"})).await;
    team.add_agent(json!({"name": "a", "pattern": "code", "delegation": "team"})).await;
    assert_eq!(said(&team.run("a", "go").await), json!(["X", "Y"]));
}
