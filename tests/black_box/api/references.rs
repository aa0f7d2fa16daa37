//! Deleting what something else needs.

use super::*;

#[tokio::test]
async fn an_agent_or_provider_that_a_trigger_or_setting_needs_is_not_deleted() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done")]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    team.patch("settings", json!({"default_model": MODEL})).await.expect(200);
    for (name, agent) in [("nightly", "a"), ("routed", "hub")] {
        team.post("triggers", json!({"name": name, "agent": agent, "input": "go"})).await.expect(201);
    }
    assert_eq!(team.delete("agents/a").await.refused(409, "the trigger `nightly`")["code"], "in_use");
    team.delete("providers/test").await.refused(409, "the setting `default_model`, the trigger `nightly`");
    team.patch("settings", json!({"default_model": null})).await.refused(409, "the trigger `routed`");
    let fired = team.post("triggers/nightly/fire", json!({})).await.expect(202);
    assert_eq!(team.finished(&fired).await["output"], "done");

    team.delete("triggers/routed").await.expect(204);
    team.patch("settings", json!({"default_model": null})).await.expect(200);
    team.delete("providers/test").await.refused(409, "the trigger `nightly` (for its agent `a`)");
    team.delete("triggers/nightly").await.expect(204);
    team.delete("providers/test").await.expect(204);
    team.delete("agents/a").await.expect(204);
}

#[tokio::test]
async fn a_run_keeps_its_definition_when_its_agents_name_is_used_again() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done")]).await);
    let (team, mut runs) = (oa.team_with(&model).await, Vec::new());
    for instructions in ["The first", "The second"] {
        team.add_agent(json!({"name": "a", "instructions": instructions})).await;
        runs.push((team.run("a", "go").await, model.last().instructions()));
        team.delete("agents/a").await.expect(204);
    }
    for (run, prompt) in runs {
        let definition = team.get(&format!("runs/{}/definition", text(&run["id"]))).await.expect(200);
        assert_eq!((&definition["instructions"], &definition["version"]), (&json!(prompt), &json!(1)));
    }
}
