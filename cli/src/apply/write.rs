//! Carries out a plan, in an order in which each write finds what it names.

use futures::{StreamExt, TryStreamExt};
use reqwest::Method;
use serde_json::{Value, json};

use super::plan::{read_plain_settings, references};
use super::{Change, Existing, Plan, Put};
use crate::client::Api;
use crate::error::{About, Error, Result};
use crate::folder::{Resource, normal};
use crate::kind::Kind;
use crate::output::{self, count, elements, text};

const UPLOADS_AT_ONCE: usize = 8;

impl Plan {
    /// Stops at the first refusal. What was written until then stands, and a new plan takes up the rest.
    pub async fn carry_out(self, team: &Api) -> Result<(), Stopped> {
        let Self { mut changes, mut agents, .. } = self;
        let total = changes.len();
        while !changes.is_empty() {
            let left = changes.len();
            let step = next(team, &mut changes, &mut agents).await;
            step.map_err(|cause| Stopped { cause, made: total - left, total })?;
        }
        Ok(())
    }
}

pub struct Stopped {
    pub cause: Error,
    made: usize,
    total: usize,
}

impl From<Stopped> for Error {
    fn from(Stopped { cause, made, total }: Stopped) -> Self {
        Self::Invalid(format!(
            "{cause}\n{made} of {} made; fix this and apply again for the rest",
            count(total, "change")
        ))
    }
}

/// Makes one write. Agents go after their delegates; a ring is opened by first creating one without them.
async fn next(team: &Api, changes: &mut Vec<Change>, agents: &mut Vec<String>) -> Result {
    let missing = |put: &Put| -> Vec<String> {
        let delegates = references(&put.resource).into_iter().filter(|(kind, _)| *kind == Kind::Agent);
        delegates.map(|(_, name)| name.to_lowercase()).filter(|name| !agents.contains(name)).collect()
    };
    let mut due = changes.iter().map_while(as_agent);
    let is_stuck = due.clone().next().is_some() && due.clone().all(|put| !missing(put).is_empty());
    if is_stuck && let Some(put) = due.clone().find(|put| !agents.contains(&put.resource.name.to_lowercase()))
    {
        let (mut body, missing) = (put.body.clone(), missing(put));
        if let Value::Array(delegates) = &mut body["delegates"] {
            delegates.retain(|name| !missing.contains(&text(name).to_lowercase()));
        }
        Kind::Agent.route(team).post(&body).await.about(put.resource.origin())?;
        agents.push(put.resource.name.to_lowercase());
        return Ok(());
    }
    let ready = due.position(|put| missing(put).is_empty()).unwrap_or(0);
    match changes.remove(ready) {
        Change::Delete(Existing { kind, name, .. }) => {
            kind.route(team).at(&name).delete().await.about(format!("{} {name}", kind.noun()))?;
        }
        Change::Put(put) => {
            let (origin, name) = (put.resource.origin(), put.resource.name.to_lowercase());
            let is_agent = put.resource.kind == Kind::Agent;
            let exists = put.before.is_some() || (is_agent && agents.contains(&name));
            output::warnings(&write(team, *put, exists).await.about(origin)?);
            agents.extend(is_agent.then_some(name));
        }
    }
    Ok(())
}

fn as_agent(change: &Change) -> Option<&Put> {
    match change {
        Change::Put(put) if put.resource.kind == Kind::Agent => Some(put),
        _ => None,
    }
}

async fn write(
    team: &Api,
    Put { mut resource, before, mut body, secrets }: Put,
    exists: bool,
) -> Result<Value> {
    let route = resource.kind.route(team);
    match (resource.kind, before) {
        (Kind::Plugin, _) => publish(team, &resource).await,
        (Kind::Settings, _) => route.patch(&body).await,
        (Kind::Skill, _) => skill(team, resource, exists).await,
        (Kind::Provider, None) => {
            // A plugin in the same folder has only now told which of the settings are secrets.
            read_plain_settings(&mut resource, &team.at("provider-kinds").list().await?)?;
            for (key, value) in resource.definition["settings"].as_object().into_iter().flatten() {
                *Kind::Provider.secret_slot(&mut body, key)? = value.clone();
            }
            provider(team, body, false).await
        }
        (Kind::Provider, Some(before)) => {
            let connection = |it: &Value| ["kind", "settings", "timeouts"].map(|field| it[field].clone());
            if secrets.is_empty() && connection(&before.definition) == connection(&body) {
                return set_models(&route.at(&before.name), &before.reply, &body["models"])
                    .await
                    .map(|()| Value::Null);
            }
            provider(team, body, !before.is_supplied()).await
        }
        (Kind::Agent, Some(before)) => {
            let seen = ("if-match", format!("\"{}\"", before.reply["version"]));
            route.at(&resource.name).send(Method::PUT, &body, Some(seen)).await
        }
        _ => save(&route, &body, exists).await,
    }
}

/// Replaces the thing that `body` names in the list `route`, or creates it.
pub async fn save(route: &Api, body: &Value, exists: bool) -> Result<Value> {
    if exists { route.at(text(&body["name"])).put(body).await } else { route.post(body).await }
}

/// Makes a new plugin, or a new version of one.
pub async fn publish(team: &Api, plugin: &Resource) -> Result<Value> {
    Kind::Plugin.route(team).with("replace", true).post(&json!({"source": plugin.source()})).await
}

pub async fn skill(team: &Api, skill: Resource, exists: bool) -> Result<Value> {
    let uploads = futures::stream::iter(skill.contents.into_values()).map(|bytes| team.upload(bytes));
    uploads.buffer_unordered(UPLOADS_AT_ONCE).try_collect::<Vec<_>>().await?;
    save(&Kind::Skill.route(team), &skill.definition, exists).await
}

/// Saves a provider, and its models too when `body` lists them.
pub async fn provider(team: &Api, mut body: Value, exists: bool) -> Result<Value> {
    let models = body.as_object_mut().and_then(|fields| fields.shift_remove("models")).unwrap_or_default();
    let models = normal::models(models)?;
    let route = Kind::Provider.route(team);
    let saved = save(&route, &body, exists).await?;
    if models.is_null() {
        return Ok(saved);
    }
    let route = route.at(text(&saved["name"]));
    set_models(&route, &saved, &models).await?;
    route.get().await
}

async fn set_models(provider: &Api, reply: &Value, wanted: &Value) -> Result {
    let (route, had) = (provider.at("models"), normal::models(reply["models"].clone())?);
    let find =
        |models: &Value, like: &Value| elements(models).iter().find(|it| it["id"] == like["id"]).cloned();
    for model in elements(wanted) {
        let written = match find(&had, model) {
            Some(same) if same == *model => continue,
            Some(_) => route.at(text(&model["id"])).put(model).await,
            None => route.post(model).await,
        };
        written.about(format!("model {}", model["id"]))?;
    }
    for model in elements(&had).iter().filter(|model| !wanted.is_null() && find(wanted, model).is_none()) {
        route.at(text(&model["id"])).delete().await?;
    }
    Ok(())
}
