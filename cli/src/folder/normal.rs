//! One spelling for each definition, so that a file and the server's reply differ only where they disagree.
//!
//! Reading a definition into its type on the way is what refuses a misspelt field before anything is sent.

use std::collections::BTreeMap;

use oa_domain::agent::{AgentRequest, Definition};
use oa_domain::model::ModelName;
use oa_domain::provider::{ModelEntry, Timeouts};
use oa_domain::team::{self, SearchKind};
use oa_domain::trigger::{EventType, Overlap, When};
use oa_domain::{Name, document, web_url};
use oa_firing::Schedule;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::error::{About, Result};
use crate::kind::{Kind, keys};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Provider {
    name: Name,
    kind: Name,
    #[serde(default)]
    settings: BTreeMap<String, Value>,
    #[serde(default)]
    timeouts: Timeouts,
    models: Option<Vec<ModelEntry>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    default_model: Option<ModelName>,
    decision_model: Option<ModelName>,
    embedding_model: Option<ModelName>,
    search: Option<Search>,
    retention_days: Option<u32>,
    max_live_runs: Option<u32>,
    monthly_budget_usd: Option<f64>,
    bedrock_role: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    kind: SearchKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<Url>,
    #[serde(skip_serializing, rename = "api_key")]
    _api_key: Option<()>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct McpServer {
    name: Name,
    url: Option<Url>,
    command: Option<Vec<String>>,
    shared: Option<bool>,
    #[serde(skip_serializing, rename = "token")]
    _token: Option<()>,
    #[serde(skip_serializing, rename = "headers")]
    _headers: Option<BTreeMap<String, ()>>,
    #[serde(skip_serializing, rename = "env")]
    _env: Option<BTreeMap<String, ()>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Trigger {
    name: Name,
    agent: Name,
    input: String,
    cron: Option<String>,
    time_zone: Option<String>,
    overlap: Option<Overlap>,
    when: Option<BTreeMap<String, Value>>,
    thread: Option<String>,
    enabled: Option<bool>,
    #[serde(skip_serializing, rename = "webhook_secret")]
    _webhook_secret: Option<()>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Notification {
    name: Name,
    url: Url,
    events: Option<Vec<EventType>>,
    #[serde(skip_serializing, rename = "secret")]
    _secret: Option<()>,
}

/// As [`form`], with the checks that the server would make. What it has stored may be older than those.
pub fn of_file(kind: Kind, body: Value) -> Result<Value> {
    let definition = form(kind, body)?;
    match kind {
        Kind::Agent => {
            let agent: AgentRequest = document::typed(definition.clone())?;
            agent.check()?;
            oa_tools::check_rules(&agent.into())?;
        }
        Kind::Trigger => {
            let Trigger { input, thread, cron, time_zone, .. } = document::typed(definition.clone())?;
            let when: Option<When> = document::typed(definition["when"].clone())?;
            oa_firing::check(&input, thread.as_deref(), &when.unwrap_or_default())?;
            Schedule::parse(cron.as_deref(), time_zone.as_deref().unwrap_or("UTC"))?;
        }
        Kind::McpServer | Kind::Notification => {
            definition["url"].as_str().map(|url| web_url("url", url)).transpose()?;
        }
        Kind::Settings => {
            let Settings { retention_days, .. } = document::typed(definition.clone())?;
            retention_days.map(team::Settings::check_retention).transpose()?;
        }
        _ => {}
    }
    Ok(definition)
}

/// `body` has no secrets. The types name them all the same, so that a misspelt one gets the right advice.
fn form(kind: Kind, body: Value) -> Result<Value> {
    Ok(match kind {
        Kind::Agent => {
            // As the server gives it back, from its stored form.
            let agent = AgentRequest::from(Definition::from(document::typed::<AgentRequest>(body)?));
            let mut defaults = json!(AgentRequest::new(agent.name.clone(), agent.model.name.clone()));
            (defaults["name"], defaults["model"]) = (Value::Null, Value::Null);
            without(json!(agent), &defaults)
        }
        Kind::Provider => {
            let mut provider = through::<Provider>(body)?;
            provider["models"] = models(provider["models"].take())?;
            without(provider, &json!({"settings": {}, "timeouts": {}}))
        }
        Kind::Settings => {
            // Null stays, since it clears a setting where leaving one out keeps it.
            let typed = through::<Settings>(body.clone())?;
            keys(&typed)
                .filter(|key| body.get(key).is_some())
                .map(|key| (key.clone(), typed[key].clone()))
                .collect()
        }
        Kind::McpServer => without(through::<McpServer>(body)?, &json!({"shared": false})),
        Kind::Trigger => {
            let mut trigger: Trigger = document::typed(body)?;
            for values in trigger.when.iter_mut().flat_map(BTreeMap::values_mut).filter(|it| !it.is_array()) {
                *values = json!([values]);
            }
            without(
                json!(trigger),
                &json!({"time_zone": "UTC", "overlap": "skip", "when": {}, "enabled": true}),
            )
        }
        Kind::Notification => {
            let mut notification: Notification = document::typed(body)?;
            let in_order =
                |events: Vec<_>| EventType::ALL.into_iter().filter(|it| events.contains(it)).collect();
            notification.events = notification.events.map(in_order);
            without(json!(notification), &json!({"events": EventType::ALL}))
        }
        Kind::Plugin | Kind::Skill | Kind::Member => body,
    })
}

pub fn of_reply(kind: Kind, reply: &Value) -> Result<Value> {
    Ok(match kind {
        Kind::Plugin => json!({"source_sha256": reply["source_sha256"]}),
        Kind::Skill => {
            let files =
                keys(&reply["files"]).map(|path| (path.clone(), reply["files"][path]["sha256"].clone()));
            json!({"name": reply["name"], "files": files.collect::<Value>()})
        }
        Kind::Provider => without(form(kind, kind.definition(reply))?, &json!({"models": []})),
        Kind::Settings => without(
            form(kind, kind.definition(reply))?,
            &json!({"retention_days": 90, "bedrock_role": false}),
        ),
        _ => form(kind, kind.definition(reply))?,
    })
}

/// A provider's models by id. Null stays null: such a provider's models are left as they are.
pub fn models(list: Value) -> Result<Value> {
    let mut models: Option<Vec<ModelEntry>> = document::typed(list).about("models")?;
    models.iter_mut().for_each(|models| models.sort_by(|one, other| one.id.cmp(&other.id)));
    let plain = |model| without(json!(model), &json!({"type": "chat"}));
    Ok(models.map_or(Value::Null, |models| models.into_iter().map(plain).collect()))
}

fn through<T: Serialize + DeserializeOwned>(body: Value) -> Result<Value> {
    Ok(json!(document::typed::<T>(body)?))
}

/// Drops the fields that are null or have their default.
fn without(mut mapping: Value, defaults: &Value) -> Value {
    if let Value::Object(fields) = &mut mapping {
        fields.retain(|key, value| !value.is_null() && *value != defaults[key]);
    }
    mapping
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_out_a_default_is_no_difference() {
        let short = json!({"name": "a", "model": "p/m"});
        let long =
            json!({"model": {"name": "p/m"}, "name": "a", "max_steps": 25, "skills": null, "web": false});
        assert_eq!(form(Kind::Agent, long).unwrap(), short);
    }

    #[test]
    fn the_order_of_models_and_the_spelling_of_prices_are_no_difference() {
        let provider =
            |models| form(Kind::Provider, json!({"name": "p", "kind": "k", "models": models})).unwrap();
        assert_eq!(
            provider(json!([{"id": "b", "prices": {"input": 3}}, {"id": "a"}])),
            provider(
                json!([{"id": "a", "type": "chat"}, {"id": "b", "prices": {"input": 3.0, "output": 0}}])
            )
        );
    }
}
