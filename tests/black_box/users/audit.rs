//! Who changed what.

use oa_domain::tool::sha256_hex;

use super::*;

/// `BY ACTION NAME [CHANGED]` for each entry that `query` finds, oldest first.
async fn story(team: &Team, query: &str) -> Vec<String> {
    let line = |entry: &Value| {
        format!(
            "{} {} {} {}",
            text(&entry["by"]),
            text(&entry["action"]),
            text(&entry["name"]),
            entry["changed"]
        )
    };
    team.list(&format!("audit?limit=2&{query}")).await.iter().rev().map(line).collect()
}

#[tokio::test]
async fn every_change_to_every_kind_is_recorded_with_its_author_and_no_value() {
    let (oa, model, mcp) =
        (Oa::start().await, Model::scripted(obey).await, Mcp::builder().echo().start().await);
    let team = oa.team_with(&model).await;
    let admin = team.member("admin", "admin").await;
    team.add_agent(json!({"name": "a"})).await;
    let skill = async |steps: &str| {
        let file = format!("---\nname: x\ndescription: Does things.\n---\n{steps}\n");
        json!({"files": {"SKILL.md": team.upload(file).await}})
    };
    let plugin = |comment: &str| {
        let manifest = "globalThis.manifest = {modelProvider: {kindId: 'x', displayName: 'X'}};";
        json!({"source": format!("{manifest} modelProvider.complete = () => ({{}}); // {comment}")})
    };
    let named = |fields: Value| with(json!({"name": "x"}), fields);
    let hook_key = "whsec_aHVzaC1odXNoLWh1c2gtaHVzaC1odXNoLWh1c2g=";
    let document = super::apis::document(&mcp.url);
    // The kind, its path, a request, and what then changes in it.
    let kinds = [
        ("member", "members", named(json!({"role": "viewer"})), json!({"role": "editor"})),
        ("agent", "agents", named(json!({"model": MODEL})), json!({"instructions": "hush"})),
        (
            "mcp_server",
            "mcp-servers",
            named(json!({"url": mcp.url, "token": "hush-1"})),
            json!({"token": "hush-2"}),
        ),
        ("api", "apis", named(json!({"openapi": document, "token": "hush-1"})), json!({"token": "hush-2"})),
        ("skill", "skills", skill("Steps.").await, skill("hush").await),
        ("plugin", "plugins", plugin(""), plugin("hush")),
        (
            "provider",
            "providers",
            named(json!({"kind": "gemini", "settings": {"apiKey": "hush-1"}})),
            json!({"settings": {"apiKey": "hush-2"}}),
        ),
        (
            "trigger",
            "triggers",
            named(json!({"agent": "a", "input": "go", "webhook_secret": "hush-hush-hush-hush"})),
            json!({"input": "hush"}),
        ),
        (
            "notification",
            "notifications",
            named(json!({"url": mcp.url, "secret": hook_key})),
            json!({"events": ["oa.run.finished"]}),
        ),
    ];
    for (kind, path, request, change) in kinds {
        admin.post(path, request.clone()).await.expect(201);
        admin.post(path, request.clone()).await.expect(409);
        team.put(&format!("{path}/x"), with(request, change.clone())).await.expect(200);
        admin.delete(&format!("{path}/x")).await.expect(204);
        let told = story(&team, &format!("kind={kind}&name=x")).await;
        assert_eq!(told.len(), 3, "{kind}: {told:?}");
        assert_eq!([&told[0], &told[2]], ["admin create x []", "admin delete x []"], "{kind}");
        assert!(told[1].starts_with("operator update x [\""), "{kind}: {told:?}");
        if !["skill", "plugin", "provider"].contains(&kind) {
            assert_contains(&told[1], change.as_object().unwrap().keys().next().unwrap());
        }
    }
    let settings = json!({"retention_days": 7, "search": {"kind": "brave", "api_key": "hush"}});
    admin.patch("settings", settings).await.expect(200);
    let rotated = team.post("members/admin/rotate", json!({})).await.expect(200);
    let told = story(&team, "kind=settings&by=admin").await.concat();
    assert!(told.contains("retention_days") && told.contains("search"), "{told}");
    assert_eq!(story(&team, "kind=member&name=admin").await.len(), 2);

    let all = json!(team.member("viewer", "viewer").await.list("audit").await);
    for secret in ["hush", hook_key, "scripted-key", &admin.token, text(&rotated["token"])] {
        assert_lacks(&all, secret);
    }
    assert!(oa.team().await.list("audit?name=x").await.is_empty());
}

#[tokio::test]
async fn an_erasure_is_recorded_with_only_a_hash_of_the_users_id() {
    let (oa, model) = (Oa::start().await, Model::scripted(obey).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let (id, admin) = ("customer-41d8", team.member("admin", "admin").await);
    let (user, hash) = (team.end_user(id, &["a"]).await, sha256_hex(id));
    let run = user.run("a", "go").await;
    let threaded = user.finished(&begin(&user, "go", json!({"thread": id})).await).await;
    admin.delete(&run_path(&run, "")).await.expect(204);
    user.delete(&thread_path(&threaded, "")).await.expect(204);
    admin.delete(&format!("users/{id}")).await.expect(204);

    let erasures = [
        format!("admin erase {} []", text(&run["id"])),
        format!("user:{hash} erase {} []", text(&threaded["thread_id"])),
        format!("admin erase {hash} []"),
    ];
    for (kind, erasure) in ["run", "thread", "user"].into_iter().zip(&erasures) {
        assert_eq!(story(&team, &format!("kind={kind}")).await, [erasure.as_str()]);
    }
    assert_eq!(story(&team, &format!("since={}", text(&run["finished_at"]))).await, erasures);
    assert_eq!(story(&team, "by=admin").await.len(), 2);
    assert_lacks(json!(team.list("audit").await), id);
    team.get("audit?kind=nothing").await.expect(422);
}
