//! Plugins, decision models and the `code` pattern, in the real sandbox.

mod authoring;
mod calls;
mod code;
mod decisions;
mod examples;
mod publishing;

use crate::support::*;

/// The model that [`with_plugin`] makes available.
const PLUGIN_MODEL: &str = "p/m";

/// A plugin of kind `acme`, with `more` in its manifest. In `body`, `say(value)` is a whole reply.
fn plugin(more: &str, body: &str) -> String {
    format!(
        "globalThis.manifest = {{modelProvider: {{kindId: 'acme', displayName: 'Acme'}}, {more}}};
        const say = (value, toolCalls = []) => ({{schemaVersion: 1, stopReason: 'stop', assistant: \
            {{text: JSON.stringify(value), toolCalls}}, usage: {{inputTokens: 1000, outputTokens: 10}}}});
        {body}"
    )
}

async fn publish(team: &Team, source: &str) -> Value {
    team.post("plugins", json!({"source": source})).await.expect(201)
}

/// A new team with the plugin, a provider `p` of its kind, and an agent `a` on that.
async fn with_plugin(oa: &Oa, source: &str, mut provider: Value) -> Team {
    let team = oa.team().await;
    (provider["name"], provider["kind"]) = ("p".into(), publish(&team, source).await["kind_id"].take());
    team.post("providers", provider).await.expect(201);
    team.add_agent(json!({"name": "a", "model": PLUGIN_MODEL})).await;
    team
}

/// What the plugin gave to `say` in the last turn of a run.
#[track_caller]
fn said(run: &Value) -> Value {
    assert_eq!(run["status"], "succeeded", "{run}");
    serde_json::from_str(text(&run["output"])).unwrap()
}

/// Calls `model` once, with no retry, and gives the message of its failure; empty for none.
async fn try_out(team: &Team, model: &str) -> String {
    let result = team.post("providers/p/test", json!({"model": model})).await.expect(200);
    result["error"]["message"].as_str().unwrap_or_default().into()
}
