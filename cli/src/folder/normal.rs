//! One spelling for each definition, so that a file and the server's reply differ only where they disagree.
//!
//! Reading a definition into its type on the way is what refuses a misspelt field before anything is sent.

use std::collections::BTreeMap;

use oa_domain::agent::{AgentRequest, Definition};
use oa_domain::provider::{ModelEntry, Timeouts};
use oa_domain::resource::{ApiRequest, NotificationRequest, ServerRequest, SettingsRequest, TriggerRequest};
use oa_domain::team::Settings;
use oa_domain::tool::DeclaredTool;
use oa_domain::{Name, web_url};
use oa_firing::Schedule;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::error::{About, Error, Result};
use crate::kind::{Kind, KindExt, keys};

/// A provider and its models, which the API takes apart.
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

/// As [`form`], with the checks that the server would make. What it has stored may be older than those.
pub fn of_file(kind: Kind, body: Value) -> Result<Value> {
    let definition = form(kind, body)?;
    match kind {
        Kind::Agent => {
            let agent: AgentRequest = oa_document::typed(definition.clone())?;
            oa_document::agent::check(&agent)?;
            oa_tools::check_rules(&agent.into())?;
        }
        Kind::Trigger => {
            let trigger: TriggerRequest = oa_document::typed(definition.clone())?;
            oa_firing::check(
                &trigger.input,
                trigger.thread.as_deref(),
                trigger.user.as_deref(),
                &trigger.when(),
            )?;
            Schedule::parse(trigger.cron.as_deref(), trigger.time_zone())?;
        }
        Kind::McpServer | Kind::Notification => {
            definition["url"].as_str().map(|url| web_url("url", url)).transpose()?;
        }
        Kind::Api => {
            if definition["openapi"].is_null() == definition["lambda"].is_null() {
                return Err(Error::invalid("give `openapi`, a URL or a file, or else `lambda` with `tools`"));
            }
            for field in ["openapi", "base_url"] {
                definition[field].as_str().map(|url| web_url(field, url)).transpose()?;
            }
        }
        Kind::Settings => {
            let SettingsRequest { retention_days, end_users, .. } = oa_document::typed(definition.clone())?;
            end_users.apply(None).map(|end_users| end_users.check()).transpose()?;
            retention_days.apply(None).map(Settings::check_retention).transpose()?;
            definition["search"]["url"].as_str().map(|url| web_url("search.url", url)).transpose()?;
        }
        _ => {}
    }
    Ok(definition)
}

fn form(kind: Kind, body: Value) -> Result<Value> {
    let mut form = match kind {
        Kind::Agent => {
            // As the server gives it back, from its stored form.
            let agent = AgentRequest::from(Definition::from(oa_document::typed::<AgentRequest>(body)?));
            let mut defaults = json!(AgentRequest::new(agent.name.clone(), agent.model.name.clone()));
            (defaults["name"], defaults["model"]) = (Value::Null, Value::Null);
            without(json!(agent), &defaults)
        }
        Kind::Provider => {
            let mut provider = through::<Provider>(body)?;
            provider["models"] = models(provider["models"].take())?;
            without(provider, &json!({"settings": {}, "timeouts": {}}))
        }
        // Null stays, since it clears a setting where leaving one out keeps it.
        Kind::Settings => through::<SettingsRequest>(body)?,
        Kind::McpServer => without(through::<ServerRequest>(body)?, &tool_source_defaults()),
        Kind::Api => {
            let mut api = through::<ApiRequest>(body)?;
            let defaults = through::<DeclaredTool>(json!({"name": ""}))?;
            for tool in api.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten() {
                *tool = without(tool.take(), &defaults);
            }
            without(api, &tool_source_defaults())
        }
        Kind::Trigger => {
            without(json!(oa_document::typed::<TriggerRequest>(body)?.normalised()), &Value::Null)
        }
        Kind::Notification => {
            without(json!(oa_document::typed::<NotificationRequest>(body)?.normalised()), &Value::Null)
        }
        Kind::Plugin | Kind::Skill | Kind::Member => body,
    };
    for pointer in
        ["/url", "/search/url", "/openapi", "/authorization_url", "/token_url", "/client_metadata_url"]
    {
        if let Some(Value::String(text)) = form.pointer_mut(pointer)
            && let Ok(url) = Url::parse(text)
        {
            *text = url.into();
        }
    }
    Ok(form)
}

fn tool_source_defaults() -> Value {
    json!({"shared": false, "plain": {}, "tools": []})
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
    let mut models: Option<Vec<ModelEntry>> = oa_document::typed(list).about("models")?;
    models.iter_mut().for_each(|models| models.sort_by(|one, other| one.id.cmp(&other.id)));
    let plain = |model| {
        without(json!(ModelEntry { price_source: None, defaults: None, ..model }), &json!({"type": "chat"}))
    };
    Ok(models.map_or(Value::Null, |models| models.into_iter().map(plain).collect()))
}

fn through<T: Serialize + DeserializeOwned>(body: Value) -> Result<Value> {
    Ok(json!(oa_document::typed::<T>(body)?))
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
    fn the_default_auth_is_no_difference() {
        for (kind, field) in [(Kind::McpServer, "url"), (Kind::Api, "openapi")] {
            let long = json!({"name": "a", field: "https://a.example", "auth": "token", "scopes": []});
            assert_eq!(form(kind, long).unwrap(), json!({"name": "a", field: "https://a.example/"}));
        }
    }

    #[test]
    fn the_order_of_models_and_the_spelling_of_prices_are_no_difference() {
        let provider =
            |models| form(Kind::Provider, json!({"name": "p", "kind": "k", "models": models})).unwrap();
        assert_eq!(
            provider(
                json!([{"id": "b", "prices": {"input": 3, "output": 0.0}}, {"id": "a", "price_source": "default"}])
            ),
            provider(
                json!([{"id": "a", "type": "chat"}, {"id": "b", "prices": {"input": 3.0, "output": 0}}])
            )
        );
    }
}
