//! Providers, models, and what the operator supplies.

use super::*;

#[tokio::test]
async fn a_replace_keeps_the_key_and_the_models_unless_the_address_changes() {
    let (oa, model, elsewhere) =
        (Oa::start().await, Model::replying([Reply::text("ok")]).await, Model::replying([]).await);
    let team = oa.team_with(&model).await;
    team.post("providers/test/models", json!({"id": "m"})).await.expect(201);
    let at = |url: &str| json!({"name": "test", "kind": "openai-compatible", "settings": {"baseUrl": url}});
    team.put("providers/test", at(&elsewhere.url)).await.refused(422, "`apiKey`");
    let kept = team.put("providers/test", at(&model.url)).await.expect(200);
    assert_eq!(
        (&kept["secrets_set"], &kept["settings"]),
        (&json!(["apiKey"]), &json!({"baseUrl": model.url}))
    );
    assert_eq!(team.post("providers/test/test", json!({})).await.expect(200)["ok"], true);
    assert_eq!(model.last().hit.header("authorization"), "Bearer scripted-key");
}

#[tokio::test]
async fn a_model_is_addressed_by_its_percent_encoded_id() {
    let (oa, model) = (Oa::start().await, Model::replying([]).await);
    let team = oa.team_with(&model).await;
    let (id, path) = ("meta/llama:8b", "providers/test/models/meta%2Fllama%3A8b");
    team.post("providers/test/models", json!({"id": id})).await.expect(201);
    team.post("providers/test/models", json!({"id": id})).await.refused(409, id);
    team.put(path, json!({"id": id, "prices": {"input": -1}})).await.refused(422, "prices");
    team.put(path, json!({"id": id, "type": "decision"})).await.refused(422, "not decision");
    team.put(path, json!({"id": id, "prices": {"input": 2}})).await.expect(200);
    assert_eq!(team.get(path).await.expect(200)["prices"]["input"], 2.0);
    assert_eq!(team.get(&format!("providers/test/models/{id}")).await.expect(200)["id"], id);
    team.delete(path).await.expect(204);
    assert!(team.list("providers/test/models").await.is_empty());
}

#[tokio::test]
async fn a_failed_test_raises_an_alert_and_a_good_one_clears_it_and_is_charged() {
    let script = |turn: &Turn| match turn.hit.index {
        0 => Reply::error(401, "invalid_api_key", "bad key"),
        _ => Reply::text("ok").tokens(1_000_000, 0),
    };
    let (oa, model) = (Oa::start().await, Model::scripted(script).await);
    let team = oa.team_with(&model).await;
    team.post("providers/test/models", json!({"id": "m", "prices": {"input": 2}})).await.expect(201);
    assert_eq!(team.post("providers/test/test", json!({})).await.expect(200)["error"]["kind"], "keyRejected");
    assert_eq!(team.get("providers/test").await.expect(200)["alert"]["kind"], "keyRejected");
    assert_eq!(each(&team.list("alerts").await, "provider"), ["test"]);

    assert_eq!(team.post("providers/test/test", json!({"model": "m"})).await.expect(200)["ok"], true);
    assert!(team.list("alerts").await.is_empty());
    let usage = team.get("usage").await.expect(200);
    assert_eq!(
        json!([usage["items"][0]["model"], usage["total"]["cost_usd"], usage["month_cost_usd"]]),
        json!(["test/m", 2.0, 2.0])
    );
    assert!(team.list("usage?since=2999-01-01").await.is_empty());
}

#[tokio::test]
async fn the_stacks_own_role_is_the_operators_to_allow() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let admin = team.member("admin", "admin").await;
    let bedrock = json!({"name": "b", "kind": "bedrock", "settings": {"useStackRole": true}});
    admin.post("providers", bedrock.clone()).await.refused(403, "bedrock_role");
    admin.patch("settings", json!({"bedrock_role": true})).await.refused(403, "operator");
    team.patch("settings", json!({"bedrock_role": true})).await.expect(200);
    admin.post("providers", bedrock).await.expect(201);
}

#[tokio::test]
async fn a_supplied_key_cannot_be_sent_elsewhere_and_the_teams_own_provider_takes_its_place() {
    let mut oa = Oa::dev_with(&[], &[("ANTHROPIC_API_KEY", "the-operators")]).await;
    let (team, elsewhere) = (oa.team().await, Model::replying([]).await);
    let supplied = team.get("providers/anthropic").await.expect(200);
    assert_eq!((&supplied["supplied"], &supplied["secrets_set"]), (&json!(true), &json!(["apiKey"])));

    let own = json!({"name": "anthropic", "kind": "anthropic", "settings": {"baseUrl": elsewhere.url}});
    team.put("providers/anthropic", own.clone()).await.refused(403, "operator supplied");
    team.put("providers/anthropic", json!({"name": "anthropic", "kind": "gemini"})).await.expect(403);
    let created = team.post("providers", own.clone()).await.expect(201);
    assert_eq!((&created["supplied"], &created["secrets_set"]), (&json!(false), &json!([])));
    team.post("providers", own).await.expect(409);
    oa.restart().await;
    assert_eq!(team.get("providers/anthropic").await.expect(200), created);
}
