//! `ETag` and `If-Match`, on every kind of resource.

use super::*;

const PLUGIN: &str = "globalThis.manifest = {modelProvider: {kindId: 'x', displayName: 'X'}};
    modelProvider.complete = () => ({});";

async fn based_on(team: &Team, method: &str, path: &str, etag: &str, body: &Value) -> Answer {
    Answer::of(team.request(method, path).header("if-match", etag).json(body)).await
}

#[track_caller]
fn etag(answer: &Answer) -> String {
    answer.headers.get("etag").unwrap_or_else(|| panic!("no ETag: {answer:?}")).to_str().unwrap().into()
}

#[tokio::test]
async fn a_write_that_is_based_on_an_earlier_state_or_on_a_deleted_namesake_is_refused() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let team = oa.team().await;
    team.post("providers", json!({"name": "p", "kind": "gemini"})).await.expect(201);
    let skill = async |body: &str| json!({"files": {"SKILL.md": team.upload(format!("---\nname: x\ndescription: d\n---\n{body}")).await}});
    let named = |mut fields: Value| {
        fields["name"] = "x".into();
        fields
    };
    let hook = |events| named(json!({"url": mcp.url, "secret": "signing", "events": [events]}));
    for (list, first, second) in [
        ("agents", agent("x", json!({})), agent("x", json!({"web": true}))),
        ("skills", skill("one").await, skill("two").await),
        ("mcp-servers", named(json!({"url": mcp.url})), named(json!({"url": mcp.url, "token": "secret"}))),
        (
            "triggers",
            named(json!({"agent": "hub", "input": "one"})),
            named(json!({"agent": "hub", "input": "two"})),
        ),
        ("notifications", hook("oa.run.finished"), hook("oa.provider.alert")),
        ("members", named(json!({"role": "viewer"})), named(json!({"role": "admin"}))),
        ("providers", named(json!({"kind": "gemini"})), named(json!({"kind": "openai"}))),
        ("providers/p/models", json!({"id": "x"}), json!({"id": "x", "prices": {"input": 1}})),
        ("plugins", json!({"source": PLUGIN}), json!({"source": format!("{PLUGIN}\n// two")})),
    ] {
        let path = format!("{list}/x");
        let seen = etag(&team.post(list, first.clone()).await);
        assert_eq!(etag(&team.get(&path).await), seen, "{list}");

        let saved = based_on(&team, "PUT", &path, &seen, &second).await;
        let (now, kept) = (etag(&saved), team.get(&path).await.expect(200));
        for method in ["PUT", "DELETE"] {
            let refusal = based_on(&team, method, &path, &seen, &first).await.refused(412, &now);
            assert_eq!(
                (&refusal["code"], team.get(&path).await.expect(200)),
                (&json!("version_mismatch"), kept.clone())
            );
        }

        based_on(&team, "DELETE", &path, &now, &first).await.expect(204);
        let again = etag(&team.post(list, first.clone()).await);
        based_on(&team, "PUT", &path, &seen, &second).await.expect(412);
        based_on(&team, "PUT", &path, &again, &second).await.expect(200);
        based_on(&team, "PUT", &path, &now, &first).await.expect(412);
    }
}

#[tokio::test]
async fn settings_and_teams_have_tags_too() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let seen = etag(&team.get("settings").await);
    based_on(&team, "PATCH", "settings", &seen, &json!({"retention_days": 7})).await.expect(200);
    based_on(&team, "PATCH", "settings", &seen, &json!({"retention_days": 1})).await.expect(412);
    assert_eq!(team.get("settings").await.expect(200)["retention_days"], 7);

    let path = format!("/teams/{}", team.name);
    let seen = etag(&oa.get(&path).await);
    based_on(&team, "DELETE", &path, &seen, &json!({})).await.expect(204);
    oa.post("/teams", json!({"name": team.name})).await.expect(201);
    based_on(&team, "DELETE", &path, &seen, &json!({})).await.expect(412);
}
