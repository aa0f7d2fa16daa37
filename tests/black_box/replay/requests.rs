//! What a model was sent.

use super::*;

#[tokio::test]
async fn each_request_is_rebuilt_as_its_vendor_got_it_with_media_by_reference() {
    let oa = Oa::start().await;
    let Shop { model, team, mcp: _mcp } = Shop::on(&oa).await;
    team.add_agent(agent("a", json!({"instructions": "Be \u{1b}[2J brief."}))).await;
    let start = |input: Value| json!({"agent": "a", "input": input.to_string(), "thread": "t"});
    team.finished(&team.post("runs", start(json!([[echo("one")]]))).await.expect(202)).await;
    let run = team.finished(&team.post("runs", start(json!([[["s__look", {}]]]))).await.expect(202)).await;

    let sent = model.requests();
    assert_eq!(team.get(&path(&run, "/requests/1?format=vendor")).await.expect(200), sent[2].body);
    let last = team.get(&path(&run, "/requests/2?format=vendor")).await.expect(200).to_string();
    assert_contains(&last, ", 300024 bytes>");
    assert!(last.len() < 5_000 && model.requests().len() == 4);
    let request = team.get(&path(&run, "/requests/2")).await.expect(200);
    assert_eq!(
        each(request["messages"].as_array().unwrap(), "role"),
        ["user", "assistant", "tool", "assistant", "user", "assistant", "tool"]
    );
    assert_eq!(request["system"], sent[3].system());
    team.get(&path(&run, "/requests/3")).await.refused(404, "2 requests");
    team.get(&path(&run, "/requests/0")).await.expect(404);

    let shown = oa.command(["runs", "request", &team.name, text(&run["id"])]).run().await.ok().stdout;
    assert_contains(&shown, "Request 2 of 2: step 2");
    assert_contains(&shown, "result of s__echo\n  one\n");
    assert!(!shown.contains('\u{1b}'));
}

#[tokio::test]
async fn an_earlier_version_can_be_run_and_compared_but_not_with_a_grant_that_is_gone() {
    let oa = Oa::start().await;
    let shop = Shop::on(&oa).await;
    shop.team.add_agent(agent("a", json!({"instructions": "say old"}))).await;
    shop.team
        .put("agents/a", agent("a", json!({"instructions": "say new", "mcp_servers": []})))
        .await
        .expect(200);
    let start =
        |version| json!({"agent": "a", "agent_version": version, "input": json!([[echo("x")]]).to_string()});
    let run = shop.team.finished(&shop.team.post("runs", start(1)).await.expect(202)).await;
    assert_eq!((text(&run["output"]), shop.seen().1), ("old", 0));
    shop.team.post("runs", start(3)).await.refused(422, "versions 1 to 2");
    shop.team.end_user("u", &["a"]).await.post("runs", start(1)).await.expect(403);

    let shown = oa.command(["agents", "diff", &shop.team.name, "a"]).run().await.ok().stdout;
    assert_contains(&shown, "- instructions: say old");
    assert_contains(&shown, "+ instructions: say new");
}
