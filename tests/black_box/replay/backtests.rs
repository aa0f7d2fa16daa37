//! `oa eval TEAM`.

use super::*;

const SKILL: &str = "---\nname: policy\ndescription: Rules.\n---\n";

/// Three agents with a run each: `boss` delegates to `child`, which loads a skill, and `alone` refunds.
async fn with_runs(oa: &Oa) -> (Shop, TempDir) {
    let shop = Shop::on(oa).await;
    let folder = folder_of(&[
        agent("child", json!({"skills": ["policy"]})),
        agent("boss", json!({"delegation": "listed", "delegates": ["child"]})),
        agent("alone", json!({})),
    ]);
    write(folder.path(), "skills/policy/SKILL.md", format!("{SKILL}Thirty days."));
    oa.command(["apply", &shop.team.name, "-f", "."]).dir(&folder).run().await.ok();
    let loading = json!([[["load_skill", {"name": "policy"}]]]);
    shop.run("child", json!([])).await;
    shop.run("boss", json!([[["delegate", {"agent": "child", "task": loading.to_string()}]]])).await;
    shop.run("alone", json!([[["s__refund", {"order": 7}]]])).await;
    (shop, folder)
}

fn eval(oa: &Oa, shop: &Shop, folder: &TempDir, more: &[&str]) -> Command {
    oa.command(["eval", &shop.team.name, "-f", ".", "--since", "7d"].iter().chain(more)).dir(folder)
}

#[tokio::test]
async fn only_the_runs_that_a_change_touches_are_run_again_and_nothing_is_applied() {
    let oa = Oa::start().await;
    let (shop, folder) = with_runs(&oa).await;
    let (asked, called) = shop.seen();
    let report = eval(&oa, &shop, &folder, &["-o", "json"]).run().await.json();
    assert_eq!(
        ([&report["same"], &report["not_replayed"]], shop.seen()),
        ([&json!(3), &json!(0)], (asked, called))
    );
    oa.command(["apply", &shop.team.name, "-f", ".", "--check"]).dir(&folder).run().await.ok();

    write(folder.path(), "skills/policy/SKILL.md", format!("{SKILL}Sixty days."));
    let report = eval(&oa, &shop, &folder, &["-o", "json"]).run().await.json();
    assert_eq!(each(report["runs"].as_array().unwrap(), "verdict"), ["same", "wording", "same"]);
    // The child's answer and its parent's.
    assert_eq!((shop.seen(), &report["spent_usd"]), ((asked + 2, called), &json!(0.02)));

    write(folder.path(), "agents/alone.json", agent("alone", json!({"instructions": "swap 7 \"<8>\""})));
    let output = eval(&oa, &shop, &folder, &["--junit", "report.xml"]).run().await.failed("1 run changed");
    assert_contains(&output.stderr, "can reach 3 of them");
    assert_contains(&output.stdout, "At step 1 of alone, its calls differ");
    assert!(
        output
            .stdout
            .lines()
            .any(|line| line.contains(r#"{"order":7}"#) && line.contains(r#"{"order":"<8>"}"#)),
        "{}",
        output.stdout
    );
    assert_contains(
        &output.stdout,
        "3 runs: 1 the same, 1 only worded differently, 1 changed, 0 not replayed",
    );
    let xml = std::fs::read_to_string(folder.path().join("report.xml")).unwrap();
    assert!(xml.contains(r#"tests="3" failures="1""#) && xml.contains("&lt;8&gt;"), "{xml}");

    assert_eq!(
        (shop.seen().1, &shop.team.get("agents/alone").await.expect(200)["version"]),
        (called, &json!(1))
    );
    oa.command(["apply", &shop.team.name, "-f", ".", "--check"])
        .dir(&folder)
        .run()
        .await
        .failed("differs from");
}

#[tokio::test]
async fn it_stops_at_its_cost_and_goes_on_without_paying_twice() {
    let oa = Oa::start().await;
    let (shop, folder) = with_runs(&oa).await;
    write(folder.path(), "agents/alone.json", agent("alone", json!({"instructions": "Be brief."})));
    write(
        folder.path(),
        "agents/boss.json",
        agent("boss", json!({"instructions": "Be brief.", "delegation": "listed", "delegates": ["child"]})),
    );
    let asked = shop.seen().0;
    let stopped =
        eval(&oa, &shop, &folder, &["--max-cost", "0.02"]).run().await.failed("could not be finished");
    assert_contains(&stopped.stdout, "2 the same, 0 only worded differently, 0 changed, 1 not replayed");
    assert_eq!((shop.seen().0 - asked, stopped.code), (2, Some(3)));
    assert_contains(eval(&oa, &shop, &folder, &[]).run().await.ok().stdout, "3 the same");
    assert_eq!(shop.seen().0 - asked, 4);

    write(
        folder.path(),
        "mcp-servers/s.json",
        json!({"name": "s", "url": format!("{}?other", shop.mcp.url)}),
    );
    eval(&oa, &shop, &folder, &[]).run().await.failed("Try those with cases");
    eval(&oa, &shop, &folder, &["--ignore-unapplied"]).run().await.ok();
}

#[tokio::test]
async fn a_call_that_is_now_refused_or_no_longer_asked_about_is_a_change() {
    let oa = Oa::start().await;
    let shop = Shop::on(&oa).await;
    let with_grant = |grant: Value| agent("a", json!({"instructions": "say done", "mcp_servers": [grant]}));
    shop.team.add_agent(with_grant(json!({"name": "s", "ask": ["refund"]}))).await;
    let run = shop.run("a", json!([[["s__refund", {"note": "x".repeat(3_000), "order": 7}]]])).await;
    shop.team.resolve(&run["pending_waits"][0], json!({"approve": true})).await.expect(200);
    shop.team.finished(&run).await;
    for (grant, words) in
        [(json!({"name": "s"}), "approval)"), (json!({"name": "s", "allow": ["echo"]}), "(refused)")]
    {
        let output =
            eval(&oa, &shop, &folder_of(&[with_grant(grant)]), &[]).run().await.failed("1 run changed");
        assert_contains(output.stdout, words);
    }
    assert_eq!(shop.seen().1, 1);
}

#[tokio::test]
async fn a_change_that_would_refuse_a_past_request_fails_and_the_other_runs_are_still_replayed() {
    let oa = Oa::start().await;
    let (shop, folder) = with_runs(&oa).await;
    shop.team.add_agent(agent("a", json!({"instructions": "say {}"}))).await;
    let format = json!({"type": "json_schema", "json_schema": {"name": "any", "schema": {"type": "object"}}});
    let request =
        json!({"model": "a", "messages": [{"role": "user", "content": "Go."}], "response_format": format});
    shop.team.post("openai/v1/chat/completions", request).await.expect(200);

    let own = json!({"type": "object", "required": ["total"]});
    write(folder.path(), "agents/a.json", agent("a", json!({"output_schema": own})));
    let output = eval(&oa, &shop, &folder, &[]).run().await;
    assert_eq!(output.code, Some(1));
    assert_contains(&output.stdout, "schema of its own");
    assert_contains(
        &output.stdout,
        "4 runs: 3 the same, 0 only worded differently, 0 changed, 1 not replayed",
    );
}
