//! Trials of one run.

use super::*;

#[tokio::test]
async fn an_unchanged_fork_is_the_same_free_and_unseen_whatever_the_run_met() {
    let (oa, site) = (Oa::start().await, Site::start(|_| "").await);
    let shop = Shop::on(&oa).await;
    let team = &shop.team;
    team.add_agent(agent("child", json!({"workspace": true}))).await;
    let fields = json!({
        "mcp_servers": [{"name": "s", "ask": ["refund"]}], "ask_user": true, "sleep": true, "memory": "user",
        "workspace": true, "delegation": "team",
    });
    team.add_agent(agent("a", fields)).await;
    let chance = json!(["bash", {"command": "head -c 9 /dev/urandom | base64 | tee outputs/r"}]);
    let turns = json!([
        [["s__refund", {"n": 1}], ["s__refund", {"n": 2}], ["remember", {"text": "Likes tea"}]],
        [["ask_user", {"question": "Which?"}], ["sleep", {"seconds": 0.01}], ["s__look", {}], ["find_agents", {"query": "child"}]],
        [chance, ["delegate", {"agent": "child", "task": json!([[chance], [echo("below")]]).to_string()}]],
    ]);
    let start = |input: String| json!({"agent": "a", "input": input, "thread": "t", "user": "u"});
    team.finished(&team.post("runs", start(json!([[chance]]).to_string())).await.expect(202)).await;
    let run = team.post("runs", start(turns.to_string())).await.expect(202);
    team.waiting_for(&run, "approval").await;
    team.post(&path(&run, "/messages"), json!({"text": "Hurry."})).await.expect(200);
    let answers =
        [json!({"approve": true, "arguments": {"n": 9}}), json!({"approve": false, "reason": "no"})];
    for (approval, answer) in team.list("approvals").await.iter().zip(answers) {
        team.resolve(approval, answer).await.expect(200);
    }
    team.resolve(&team.waiting_for(&run, "question").await, json!({"answer": "That"})).await.expect(200);
    let run = team.finished(&run).await;
    team.delete(&format!("memories/{}", text(&team.list("memories").await[0]["id"]))).await.expect(204);
    team.post("notifications", json!({"name": "n", "url": site.url, "secret": "a-secret-of-some-length"}))
        .await
        .expect(201);

    let (seen, said) =
        (shop.seen(), team.list(&format!("threads/{}/messages", text(&run["thread_id"]))).await);
    for step in 1..=4 {
        let trial = shop.fork(&run, json!({"step": step})).await;
        assert_eq!(trial["comparison"]["verdict"], "same", "{trial:#}");
        assert_eq!(
            [&trial["trial_of"], &trial["output"], &trial["files"]],
            [&run["id"], &run["output"], &run["files"]]
        );
        assert_eq!((shop.seen(), &trial["tree_usage"]["input_tokens"]), (seen, &json!(0)), "step {step}");
        team.end_user("u", &["a"]).await.get(&path(&trial, "")).await.expect(404);
        team.post(&path(&trial, "/fork"), json!({"step": 1})).await.refused(409, "itself a trial");
    }
    team.post(&path(&run, "/fork"), json!({"step": 5})).await.refused(422, "steps 1 to 4");
    assert_eq!(team.list(&format!("threads/{}/messages", text(&run["thread_id"]))).await, said);
    assert!(
        team.list("memories").await.is_empty()
            && site.hits().iter().all(|hit| hit.json()["data"]["run"] == run["id"])
    );
    assert_eq!([team.list("runs").await.len(), team.list("runs?trials=true&limit=2").await.len()], [3, 10]);
}

#[tokio::test]
async fn a_call_that_the_original_did_not_make_is_a_miss_and_is_never_made() {
    let oa = Oa::start().await;
    let shop = Shop::on(&oa).await;
    shop.team.add_agent(agent("a", json!({}))).await;
    let run = shop.run("a", json!([[echo("one")], [["s__refund", {"order": 7, "amount": 1.5}]]])).await;
    let trying = |instructions: &str| json!({"step": 2, "definition": agent("a", json!({"instructions": instructions}))});

    let stopped = shop.fork(&run, trying("swap 7 8")).await;
    let difference = &stopped["comparison"]["difference"];
    assert_eq!(
        [&stopped["error"]["code"], &stopped["comparison"]["verdict"], &difference["how"]],
        ["diverged", "changed", "calls"]
    );
    assert_eq!(
        (&difference["step"], text(&difference["trial"])),
        (&json!(2), r#"s__refund {"amount":1.5,"order":8}"#)
    );
    assert_eq!(stopped["usage"]["cost_usd"], 0.01);
    shop.team.post(&path(&stopped, "/retry"), json!({})).await.refused(409, "is a trial");

    let mut told = trying("swap 7 8");
    told["on_miss"] = "error".into();
    assert_contains(text(&shop.fork(&run, told).await["output"]), "no recorded result");
    let reordered = shop.fork(&run, trying(r#"swap "order":7,"amount":1.5 "amount":1.50,"order":7"#)).await;
    assert_eq!((text(&reordered["output"]), &reordered["status"]), ("refunded", &json!("succeeded")));
    let guarded = json!({"step": 1, "definition": agent("a", json!({"mcp_servers": [{"name": "s", "ask": ["refund"]}]}))});
    assert_contains(
        text(&shop.fork(&run, guarded).await["comparison"]["difference"]["trial"]),
        "needs an approval",
    );
    assert_eq!(shop.fork(&run, trying("say Refunded.")).await["comparison"]["verdict"], "wording");
    shop.fork(&run, json!({"step": 3, "message": "Be kind."})).await;
    assert_eq!(shop.model.last().said_by("user").pop().unwrap(), "Be kind.");

    assert_eq!(shop.seen().1, 2);
    assert!(shop.team.list("approvals").await.is_empty());
    shop.team.member("r", "runner").await.post(&path(&run, "/fork"), trying("")).await.expect(403);
}

#[tokio::test]
async fn a_child_with_a_reworded_task_is_compared_with_its_own_original() {
    let oa = Oa::start().await;
    let shop = Shop::on(&oa).await;
    shop.team.add_agent(agent("child", json!({}))).await;
    shop.team.add_agent(agent("a", json!({"delegation": "team"}))).await;
    let task = |words: &str, tail: &str| json!(["delegate", {"agent": "child", "task": format!("{}\n{tail}", json!([[echo(words)]]))}]);
    let run = shop.run("a", json!([[task("first", "please"), task("second", "now")]])).await;
    let trying = |instructions: &str| json!({"step": 1, "definition": agent("a", json!({"instructions": instructions, "delegation": "team"}))});
    let trial = shop.fork(&run, trying("swap please kindly")).await;
    assert_eq!(trial["comparison"]["verdict"], "wording", "{trial:#}");
    let children = async |run| shop.team.list(&path(run, "/children")).await;
    assert_eq!(each(&children(&trial).await, "trial_of"), each(&children(&run).await, "id"));

    let trial = shop.fork(&run, trying("swap first third")).await;
    assert_eq!([&trial["error"]["code"], &trial["comparison"]["difference"]["agent"]], ["diverged", "child"]);
    assert_eq!(shop.seen().1, 2);
}

#[tokio::test]
async fn a_late_fork_copies_no_media_or_files_and_goes_with_its_original() {
    let oa = Oa::dev().await;
    let shop = Shop::on(&oa).await;
    shop.team.add_agent(agent("a", json!({"workspace": true}))).await;
    let turns = json!([[["s__look", {}]], [["bash", {"command": "head -c 300000 /dev/urandom > big"}]], [["bash", {"command": "wc -c big"}]]]);
    let run = shop.run("a", turns).await;
    let blobs = || {
        walkdir::WalkDir::new(oa.data().join("blobs"))
            .into_iter()
            .flatten()
            .filter(|it| it.metadata().unwrap().len() > 100_000)
            .count()
    };
    let before = blobs();
    let trial = shop.fork(&run, json!({"step": 3, "definition": agent("a", json!({"workspace": true, "instructions": "Look again."}))})).await;
    assert_contains(shop.model.last().body.to_string(), "data:image/png");
    let other = shop.fork(&run, json!({"step": 3, "definition": agent("a", json!({"workspace": true, "instructions": "swap -c -c<"}))})).await;
    assert_eq!((text(&other["output"]).trim(), blobs()), ("300000", before));

    shop.team.delete(&path(&run, "")).await.expect(204);
    shop.team.get(&path(&trial, "")).await.expect(404);
    assert!(shop.team.list("runs?trials=true").await.is_empty());
}

#[tokio::test]
async fn an_outage_in_a_trial_is_no_verdict_and_raises_no_alert() {
    let oa = Oa::start().await;
    let model = Model::scripted(|turn| match turn.said_by("user").concat().contains("again") {
        true => Reply::error(401, "invalid_api_key", "no"),
        false => Reply::text("ok"),
    })
    .await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.run("a", "go").await;
    let trial = team.post(&path(&run, "/fork"), json!({"step": 1, "message": "again"})).await.expect(202);
    assert_eq!(team.finished(&trial).await["comparison"]["verdict"], "inconclusive");
    assert!(team.list("alerts").await.is_empty());
}
