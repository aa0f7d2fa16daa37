//! Agents and their versions.

use futures::future::join_all;

use super::*;

/// What is left of a reply without the fields that the server adds.
fn definition(mut agent: Value) -> Value {
    for field in ["version", "changed_by", "created_at", "updated_at", "warnings"] {
        agent.as_object_mut().unwrap().shift_remove(field);
    }
    agent
}

#[tokio::test]
async fn a_replace_resets_what_it_omits_and_only_a_real_change_makes_a_version() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.add_skill(&skill_file("pdf")).await;
    let created = team.add_agent(json!({"name": "a", "web": true, "max_steps": 5, "skills": ["pdf"]})).await;
    assert_contains(text(&created["warnings"][0]), "no provider `test`");

    let read = team.get("agents/A").await.expect(200);
    assert_eq!(team.put("agents/a", definition(read.clone())).await.expect(200)["version"], 1);
    assert_eq!(team.get("agents/a").await.expect(200), read);

    let bare = team.put("agents/a", agent("a", json!({}))).await.expect(200);
    assert_eq!(
        json!([bare["version"], bare["web"], bare["max_steps"], bare["skills"]]),
        json!([2, false, 25, []])
    );
    assert_eq!(team.get("agents/a/versions/1").await.expect(200), read);
    team.delete("skills/pdf").await.expect(204);
    team.put("agents/a", agent("b", json!({}))).await.refused(422, "rename");
}

#[tokio::test]
async fn a_rollback_is_a_new_version_and_versions_list_newest_first() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.add_agent(json!({"name": "earlier"})).await;
    let first = team.add_agent(json!({"name": "a", "instructions": "one"})).await;
    team.put("agents/a", agent("a", json!({"instructions": "two"}))).await.expect(200);
    let editor = team.member("sam", "editor").await;
    let back = editor.post("agents/a/rollback", json!({"version": 1})).await.expect(200);
    assert_eq!(definition(back), definition(first));

    let versions = team.list("agents/a/versions?limit=2").await;
    assert_eq!(each(&versions, "version"), [3, 2, 1]);
    assert_eq!(each(&versions, "changed_by"), ["sam", "operator", "operator"]);
    team.post("agents/a/rollback", json!({"version": 9})).await.refused(404, "1 to 3");

    team.delete("agents/a").await.expect(204);
    team.add_agent(json!({"name": "a"})).await;
    assert_eq!(each(&team.list("agents/a/versions").await, "instructions"), [""]);
}

#[tokio::test]
async fn of_replaces_based_on_one_version_exactly_one_wins() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.add_agent(json!({"name": "a"})).await;
    let tag = team.get("agents/a").await.headers["etag"].clone();
    let replace = |n| {
        let changed = agent("a", json!({"instructions": format!("{n}")}));
        Answer::of(team.request("PUT", "agents/a").header("if-match", &tag).json(&changed))
    };
    let mut statuses: Vec<_> =
        join_all((0..6).map(replace)).await.iter().map(|answer| answer.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 412, 412, 412, 412, 412]);
    assert_eq!(team.list("agents/a/versions").await.len(), 2);
}

#[tokio::test]
async fn agents_created_at_once_are_all_kept_and_page_by_name() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let names: Vec<_> = (0..12).map(|n| json!(format!("a{n:02}"))).collect();
    join_all(names.iter().map(|name| team.add_agent(json!({"name": name})))).await;
    assert_eq!(each(&team.list("agents?limit=5").await, "name"), names);
    assert_eq!(team.get("agents?limit=12").await.expect(200)["next_cursor"], Value::Null);
}

#[tokio::test]
async fn a_page_of_large_agents_stays_within_what_a_function_can_return() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    for n in 0..10 {
        team.add_agent(json!({"name": format!("a{n}"), "instructions": "x".repeat(250_000)})).await;
    }
    assert!(team.get("agents").await.text.len() < 2_200_000);
    assert_eq!(team.list("agents").await.len(), 10);
}

#[tokio::test]
async fn a_definition_that_is_refused_names_its_field_and_writes_nothing() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    for (body, words) in [
        (agent("a", json!({"instrucions": "x"})), "did you mean `instructions`?"),
        (agent("a", json!({"pattern": "loop"})), "pattern: `loop` is not one of react"),
        (agent("a", json!({"output_schema": {"type": "text"}})), "output_schema: not a valid JSON Schema"),
        (agent("Hub", json!({})), "reserved"),
        (json!({"name": "a", "model": "sonnet"}), "PROVIDER/MODEL"),
        (json!({"name": "a"}), "missing field `model`"),
    ] {
        assert_eq!(team.post("agents", body).await.refused(422, words)["code"], "invalid");
    }
    assert!(team.list("agents").await.is_empty());
}

#[tokio::test]
async fn an_agent_file_from_windows_can_be_sent_as_it_is() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let file = "\u{feff}# Triage\r\nname: a\r\nmodel: test/scripted\r\ninstructions: |\r\n  اقرأ\r\n  読む\r\nskills:\r\n";
    let post = team.request("POST", "agents").header("content-type", "application/yaml").body(file);
    assert_eq!(Answer::of(post).await.expect(201)["instructions"], "اقرأ\n読む\n");
}

#[tokio::test]
async fn the_published_schema_is_the_served_one_and_takes_what_get_gives() {
    let oa = Oa::start().await;
    let served = oa.with_token("").get("/agent.schema.json").await.expect(200);
    let published: Value = serde_json::from_str(include_str!("../../../docs/agent.schema.json")).unwrap();
    assert!(published == served, "run: oa schema >docs/agent.schema.json");

    let (team, schema) = (oa.team().await, oa_schema::Schema::compile(&served).unwrap());
    let saved = team.add_agent(json!({"name": "a", "model": {"name": MODEL, "thinking": "off"}})).await;
    assert_eq!(schema.check(&definition(saved)), Ok(()));
    assert!(schema.check(&agent("a", json!({"skils": []}))).is_err());
    assert_eq!(each(&team.list("loops").await, "name"), ["react", "plan", "rewoo", "reflection", "code"]);
}
