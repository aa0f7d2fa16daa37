//! Notes, judged by what the model was told.

use super::*;

fn remember(words: &str) -> String {
    calling("remember", json!({"text": words}))
}

fn recall(query: &str) -> String {
    calling("recall", json!({"query": query}))
}

fn user(id: &str) -> Value {
    json!({"user": id})
}

async fn notes(team: &Team, query: &str) -> Vec<Value> {
    each(&team.list(&format!("memories?{query}")).await, "text")
}

/// A team whose agents `a` and `b` have this kind of memory.
async fn setup(oa: &Oa, model: &Model, memory: &str) -> Team {
    let team = oa.team_with(model).await;
    for name in ["a", "b"] {
        team.add_agent(json!({"name": name, "memory": memory})).await;
    }
    team
}

/// Has one direction for animals, and one for the rest.
fn embed(turn: &Turn) -> Reply {
    let animal = |input: &Value| ["puppy", "terrier"].iter().any(|word| text(input).contains(word));
    let vector =
        |(index, input)| json!({"index": index, "embedding": if animal(input) { [1, 0] } else { [0, 1] }});
    let data = Vec::from_iter(turn.body["input"].as_array().unwrap().iter().enumerate().map(vector));
    Reply::raw(200, json!({"data": data, "usage": {"prompt_tokens": 7}}))
}

async fn use_embeddings(team: &Team, vendor: &Model) {
    team.add_provider("vectors", vendor).await;
    team.post("providers/vectors/models", json!({"id": "small", "type": "embedding"})).await.expect(201);
    team.patch("settings", json!({"embedding_model": "vectors/small"})).await.expect(200);
}

#[tokio::test]
async fn a_users_notes_follow_them_to_every_agent_and_reach_nobody_else() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = setup(&oa, &model, "user").await;
    let run = team.finished(&begin(&team, &remember("Their address is Elm Street"), user("one")).await).await;
    let note = team.list("memories?user=one").await.remove(0);
    assert_eq!(json!([note["user"], note["agent"], note["run"]]), json!(["one", "a", run["id"]]));
    assert_eq!(team.get("users/one").await.expect(200)["notes"], 1);
    assert_contains(
        output(&team, &recall("address"), json!({"user": "one", "agent": "b"})).await,
        "Elm Street",
    );
    assert_contains(model.last().system(), "Elm Street");

    let (asked, other_team) = (model.requests().len(), setup(&oa, &model, "user").await);
    team.add_agent(json!({"name": "c"})).await;
    let calls = json!([
        ["recall", {"query": "address"}],
        ["forget", {"id": note["id"]}],
        ["remember", {"text": "Moved", "replaces": note["id"]}],
    ]);
    for (caller, fields) in [
        (&team, user("two")),
        (&team, json!({})),
        (&team, json!({"user": "one", "agent": "c"})),
        (&other_team, user("one")),
    ] {
        output(caller, &calls.to_string(), fields).await;
    }
    model.requests()[asked..].iter().for_each(|turn| assert_lacks(&turn.body, "Elm Street"));
    assert_eq!(team.list("memories?user=one").await, [note]);
    assert!(notes(&team, "agent=a").await.is_empty());
}

#[tokio::test]
async fn a_users_run_reads_an_agents_notes_and_cannot_change_them() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = setup(&oa, &model, "agent").await;
    output(&team, &remember("Returns take thirty days"), json!({})).await;
    let note = team.list("memories?agent=a").await.remove(0);
    assert_contains(output(&team, &recall("returns"), user("one")).await, "thirty days");
    assert!(!model.last().tools().contains(&"remember"));
    for input in [remember("Returns are free"), calling("forget", json!({"id": note["id"]}))] {
        assert_contains(output(&team, &input, user("one")).await, "Error");
    }
    assert_lacks(output(&team, &recall("returns"), json!({"agent": "b"})).await, "thirty days");
    assert_eq!(team.list("memories").await, [note]);

    team.delete("agents/a").await.expect(204);
    team.add_agent(json!({"name": "a", "memory": "agent"})).await;
    assert!(notes(&team, "agent=a").await.is_empty());
    eventually("its notes are gone", async || notes(&team, "").await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_run_starts_with_the_ten_notes_that_best_fit_its_input() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = setup(&oa, &model, "user").await;
    let add =
        async |words: String| team.post("memories", json!({"user": "one", "text": words})).await.expect(201);
    add("Allergic to walnuts".into()).await;
    output(&team, "hello", json!({"user": "one", "thread": "t"})).await;
    assert_contains(model.last().system(), "Allergic to walnuts");
    for n in 0..20 {
        add(format!("Ordered cake number {n}")).await;
    }
    output(&team, "Does the cake have walnuts?", json!({"user": "one", "thread": "t"})).await;
    let system = model.last().system();
    assert_contains(&system, "Allergic to walnuts");
    assert_eq!(system.matches("Ordered cake").count(), 9, "{system}");
    output(&team, "hello", json!({"user": "one"})).await;
    assert!((10..20).all(|n| model.last().system().contains(&format!("number {n}"))), "the newest are given");
    assert_eq!(notes(&team, "user=one&q=walnut").await[0], "Allergic to walnuts");
    assert_eq!(notes(&team, "user=one&limit=4").await.len(), 21);
}

#[tokio::test]
async fn a_note_is_replaced_or_forgotten_and_nothing_is_kept_unasked() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = setup(&oa, &model, "user").await;
    let id = async || team.list("memories?user=one").await.remove(0)["id"].take();
    output(&team, "I live on Elm Street", user("one")).await;
    output(&team, &remember("Lives on Elm Street"), user("one")).await;
    output(
        &team,
        &calling("remember", json!({"text": "Lives on Oak Street", "replaces": id().await})),
        user("one"),
    )
    .await;
    assert_eq!(notes(&team, "").await, ["Lives on Oak Street"]);
    assert_lacks(output(&team, &recall("street"), user("one")).await, "Elm");

    output(&team, &calling("forget", json!({"id": id().await})), user("one")).await;
    assert_lacks(output(&team, &recall("street"), user("one")).await, "Oak");
    assert_contains(output(&team, &remember(&"x".repeat(2_049)), user("one")).await, "Error");
    assert_eq!(team.get("users/one").await.expect(200)["notes"], 0);
}

#[tokio::test]
async fn a_runner_changes_users_notes_and_an_editor_an_agents() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = setup(&oa, &model, "agent").await;
    let (runner, editor) = (team.member("runner", "runner").await, team.member("editor", "editor").await);
    let path = |note: &Value| format!("memories/{}", text(&note["id"]));
    runner.post("memories", json!({"agent": "a", "text": "A rule"})).await.expect(403);
    let of_agent = editor.post("memories", json!({"agent": "a", "text": "A rule"})).await.expect(201);
    runner.delete(&path(&of_agent)).await.expect(403);
    let of_user = runner.post("memories", json!({"user": "one", "text": "A fact"})).await.expect(201);
    assert_eq!(runner.get(&path(&of_user)).await.expect(200), of_user);
    runner.delete(&path(&of_user)).await.expect(204);
    runner.get(&path(&of_user)).await.expect(404);
    for bad in [json!({"text": "Nobody's"}), json!({"user": "one", "text": " "})] {
        editor.post("memories", bad).await.expect(422);
    }
    team.get("memories?q=rule").await.expect(422);
    assert_eq!(notes(&team, "").await, ["A rule"]);
}

#[tokio::test]
async fn with_an_embedding_model_a_note_is_found_by_its_meaning() {
    let (oa, model, vendor) = (Oa::start().await, Model::scripted(obey).await, Model::scripted(embed).await);
    let team = setup(&oa, &model, "user").await;
    output(&team, &remember("Had a terrier before"), user("one")).await;
    assert!(notes(&team, "user=one&q=puppy").await.is_empty());
    use_embeddings(&team, &vendor).await;
    for words in ["Has a terrier now", "Pays by card"] {
        output(&team, &remember(words), user("one")).await;
    }
    let found = eventually("the worker has the setting", async || {
        Some(output(&team, &recall("puppy"), user("one")).await).filter(|found| found.contains("terrier"))
    });
    let found = found.await;
    assert!(found.contains("terrier before") && found.contains("terrier now"), "{found}");

    drop(vendor);
    assert_contains(output(&team, &recall("card"), user("one")).await, "Pays by card");
}

#[tokio::test]
async fn a_note_is_written_once_whether_a_crash_comes_during_its_call_or_after() {
    let (during, after) = (Gate::new(), Gate::new());
    let (for_vendor, for_model) = (during.clone(), after.clone());
    let vendor = Model::scripted(move |turn| match turn.body["input"].to_string().contains("terrier") {
        true => embed(turn).after(&for_vendor),
        false => embed(turn),
    });
    let model = Model::scripted(move |turn| match turn.step() {
        0 => Reply::call("remember", json!({"text": "Has a terrier"})),
        _ => obey(turn).after(&for_model),
    });
    let (mut oa, model, vendor) = (Oa::dev().await, model.await, vendor.await);
    let team = setup(&oa, &model, "user").await;
    use_embeddings(&team, &vendor).await;
    let run = begin(&team, "go", user("one")).await;
    for gate in [during, after] {
        gate.reached(1).await;
        oa.restart().await;
        gate.open();
    }
    assert_lacks(&team.finished(&run).await["output"], "Error");
    assert_eq!(notes(&team, "user=one").await, ["Has a terrier"]);
    assert_eq!(team.get("users/one").await.expect(200)["notes"], 1);
}
