use super::*;

const SECRET: &str = "settings: [{key: 'apiKey', title: 'Key', type: 'secret'}]";

fn saying(word: &str, more: &str) -> String {
    plugin(more, &format!("modelProvider.complete = () => say('{word}')"))
}

#[tokio::test]
async fn a_plugin_is_listed_beside_the_built_in_kinds_of_its_own_team_only() {
    let oa = Oa::start().await;
    let (team, other) = (oa.team().await, oa.team().await);
    let source = plugin("", "modelProvider.complete = () => say(1); modelProvider.translate = () => {}");
    let published = publish(&team, &source).await;
    assert_contains(text(&published["warnings"][0]), "translate");
    assert_eq!(team.get("plugins/acme").await.expect(200)["source"], source);

    let labels = each(&team.list("provider-kinds").await, "label");
    assert!(labels.contains(&json!("Acme from plugin")) && labels.len() == 7, "{labels:?}");
    assert_eq!(other.list("provider-kinds").await.len(), 6);
    other.get("plugins/acme").await.expect(404);
    other.post("providers", json!({"name": "p", "kind": "acme"})).await.refused(422, "acme");
}

#[tokio::test]
async fn a_kind_that_is_taken_is_refused() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    publish(&team, &saying("one", "")).await;
    for kind in ["acme", "ACME", "anthropic"] {
        let source = saying("two", "").replace("'acme'", &format!("'{kind}'"));
        team.post("plugins", json!({"source": source})).await.refused(409, "taken");
    }
    assert_eq!(each(&team.list("plugins").await, "version"), [1]);
}

#[tokio::test]
async fn a_changed_source_is_a_new_version_that_reaches_providers_and_keeps_its_kind() {
    let oa = Oa::start().await;
    let team = with_plugin(&oa, &saying("one", ""), json!({})).await;
    assert_eq!(said(&team.run("a", "go").await), "one");

    let next = json!({"source": saying("two", "")});
    assert_eq!(team.put("plugins/acme", next.clone()).await.expect(200)["version"], 2);
    assert_eq!(team.post("plugins?replace=true", next).await.expect(200)["version"], 2);
    eventually("version 2 answers", async || (said(&team.run("a", "go").await) == "two").then_some(())).await;

    let renamed = saying("two", "").replace("'acme'", "'other'");
    team.put("plugins/acme", json!({"source": renamed})).await.refused(422, "permanent");
}

#[tokio::test]
async fn a_refused_file_names_its_line_and_changes_nothing() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let forbidden =
        json!({"source": plugin("", "modelProvider.complete = () => {\nhost.agents.create({})\n}")});
    team.post("plugins", forbidden.clone())
        .await
        .refused(422, "line 4: a plugin may not call `host.agents.create`");
    team.post("plugins", json!({"source": " ".repeat((1 << 20) + 1)})).await.refused(413, "1 MiB");
    assert!(team.list("plugins").await.is_empty());

    publish(&team, &saying("one", "")).await;
    team.put("plugins/acme", forbidden).await.expect(422);
    assert_eq!(team.get("plugins/acme").await.expect(200)["source"], saying("one", ""));
}

#[tokio::test]
async fn a_file_that_crashes_the_compiler_costs_only_its_own_request() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.post("plugins", json!({"source": "[".repeat(1_000_000)})).await.refused(422, "deep nesting");
    publish(&team, &saying("one", "")).await;
}

#[tokio::test]
async fn a_plugin_cannot_be_deleted_while_a_provider_uses_it() {
    let oa = Oa::start().await;
    let team = with_plugin(&oa, &saying("one", ""), json!({})).await;
    team.delete("plugins/acme").await.refused(409, "`p`");
    team.delete("providers/p").await.expect(204);
    team.delete("plugins/acme").await.expect(204);
    assert_eq!(publish(&team, &saying("two", "")).await["version"], 1);
}

#[tokio::test]
async fn a_version_with_more_egress_needs_the_secrets_again() {
    let oa = Oa::start().await;
    let provider = json!({"name": "p", "kind": "acme", "settings": {"apiKey": "sk-hush"}});
    let version = |egress: &str| json!({"source": saying("ok", &format!("egress: {egress}, {SECRET}"))});
    let team =
        with_plugin(&oa, text(&version("['a.invalid', 'b.invalid']")["source"]), provider.clone()).await;

    assert_eq!(team.put("plugins/acme", version("['a.invalid']")).await.expect(200)["warnings"], json!([]));
    let wider = team.put("plugins/acme", version("['a.invalid', 'c.invalid']")).await.expect(200);
    assert_contains(text(&wider["warnings"][0]), "`p` needs its secrets again");
    assert_eq!(team.run("a", "go").await["error"]["code"], "key_rejected");

    team.put("providers/p", json!({"name": "p", "kind": "acme"})).await.refused(422, "`apiKey`");
    team.put("providers/p", provider).await.expect(200);
    assert_eq!(said(&team.run("a", "go").await), "ok");
}
