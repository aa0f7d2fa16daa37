//! Carries out a plan, in an order in which each write finds what it names.

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::documents::digest;
use super::etag::{Purpose, etag_if};
use super::plan::{read_plain_settings, references};
use super::{Change, Existing, Plan, Put, Subject};
use crate::client::Api;
use crate::error::{About, Error, Result};
use crate::folder::{Resource, normal};
use crate::kind::{Kind, KindExt};
use crate::output::{self, count, elements, text};

const UPLOADS_AT_ONCE: usize = 8;

/// What a write expects to find.
#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    New,
    /// With the tag that it must still have, if any.
    Existing(Option<String>),
}

impl Target {
    fn etag(&self) -> Option<&str> {
        if let Self::Existing(etag) = self { etag.as_deref() } else { None }
    }
}

impl Plan {
    /// Stops at the first refusal. What was written until then stands, and a new plan takes up the rest.
    pub async fn carry_out(self, team: &Api, mut on_made: impl FnMut(Subject)) -> Result<(), Stopped> {
        let Self { mut changes, mut agents, .. } = self;
        let total = changes.len();
        while !changes.is_empty() {
            let left = changes.len();
            let step = next(team, &mut changes, &mut agents).await;
            step.map_err(|cause| Stopped { cause, made: total - left, total })?
                .into_iter()
                .for_each(&mut on_made);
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

/// Makes one write, and says which change that completed. Agents go after their delegates; a ring is
/// opened by first creating one without them.
async fn next(team: &Api, changes: &mut Vec<Change>, agents: &mut Vec<String>) -> Result<Option<Subject>> {
    let missing = |put: &Put| -> Vec<String> {
        let delegates = references(&put.resource).into_iter().filter(|(kind, _)| *kind == Kind::Agent);
        delegates.map(|(_, name)| name.to_lowercase()).filter(|name| !agents.contains(name)).collect()
    };
    let due = changes.iter().map_while(as_agent);
    let ready = due.clone().position(|put| missing(put).is_empty());
    let opener = due.clone().position(|put| put.before.is_none()).filter(|_| ready.is_none());
    if let Some(Change::Put(put)) = opener.and_then(|at| changes.get_mut(at)) {
        let (mut body, missing) = (put.body.clone(), missing(put));
        if let Value::Array(delegates) = &mut body["delegates"] {
            delegates.retain(|name| !missing.contains(&text(name).to_lowercase()));
        }
        let created = Kind::Agent.route(team).post(&body).await.about(put.resource.origin())?;
        put.before = Some(Existing::new(Kind::Agent, created)?);
        agents.push(put.resource.name.to_lowercase());
        return Ok(None);
    }
    let change = changes.remove(ready.unwrap_or(0));
    let subject = change.subject();
    match change {
        Change::Delete(existing) => {
            delete(team, &existing).await.about(format!("{} {}", existing.kind.noun(), existing.name))?;
        }
        Change::Put(put) => {
            let origin = put.resource.origin();
            output::warnings(&write(team, *put).await.about(origin)?);
            agents.extend((subject.kind == Kind::Agent).then(|| subject.name.to_lowercase()));
        }
    }
    Ok(Some(subject))
}

async fn delete(team: &Api, existing: &Existing) -> Result {
    existing
        .route(team)
        .if_match(existing.etag(team, Purpose::Delete).await?.as_deref())
        .delete()
        .await
        .map(drop)
}

fn as_agent(change: &Change) -> Option<&Put> {
    match change {
        Change::Put(put) if put.resource.kind == Kind::Agent => Some(put),
        _ => None,
    }
}

async fn write(team: &Api, Put { mut resource, before, mut body, secrets }: Put) -> Result<Value> {
    let route = resource.kind.route(team);
    let target = match before.as_ref().filter(|before| !before.is_supplied()) {
        Some(before) => Target::Existing(before.etag(team, Purpose::Replace).await?),
        None => Target::New,
    };
    match (resource.kind, before) {
        (Kind::Plugin, _) => publish(team, &resource, target.etag()).await,
        (Kind::Settings, _) => route.if_match(target.etag()).patch(&body).await,
        (Kind::Skill, _) => skill(team, resource, target).await,
        (Kind::Api, before) => {
            let is_new = before.is_none_or(|before| digest(&before.definition) != digest(&body));
            if let Some(document) = resource.document.filter(|_| is_new) {
                team.upload(document.packed).await?;
            }
            save(&route, &body, target).await
        }
        (Kind::Provider, None) => {
            // A plugin in the same folder has only now told which of the settings are secrets.
            read_plain_settings(&mut resource, &team.at("provider-kinds").list().await?)?;
            for (key, value) in resource.definition["settings"].as_object().into_iter().flatten() {
                *Kind::Provider.secret_slot(&mut body, key)? = value.clone();
            }
            provider(team, body, target).await
        }
        (Kind::Provider, Some(before)) => {
            let connection = |it: &Value| ["kind", "settings", "timeouts"].map(|field| it[field].clone());
            if secrets.is_empty() && connection(&before.definition) == connection(&body) {
                return set_models(&route.at(&before.name), &before.reply, &body["models"])
                    .await
                    .map(|()| Value::Null);
            }
            provider(team, body, target).await
        }
        _ => save(&route, &body, target).await,
    }
}

/// Replaces the thing that `body` names in the list `route`, or creates it.
pub async fn save(route: &Api, body: &Value, target: Target) -> Result<Value> {
    match target {
        Target::New => route.post(body).await,
        Target::Existing(etag) => route.at(text(&body["name"])).if_match(etag.as_deref()).put(body).await,
    }
}

/// Makes a new plugin, or a new version of one.
pub async fn publish(team: &Api, plugin: &Resource, etag: Option<&str>) -> Result<Value> {
    Kind::Plugin
        .route(team)
        .with("replace", true)
        .if_match(etag)
        .post(&json!({"source": plugin.source()}))
        .await
}

pub async fn skill(team: &Api, skill: Resource, target: Target) -> Result<Value> {
    upload_all(team, skill.contents.into_values()).await?;
    save(&Kind::Skill.route(team), &skill.definition, target).await
}

pub async fn upload_all(team: &Api, files: impl Iterator<Item = Vec<u8>>) -> Result {
    let uploads = futures::stream::iter(files).map(|bytes| team.upload(bytes));
    uploads.buffer_unordered(UPLOADS_AT_ONCE).try_collect::<Vec<_>>().await.map(drop)
}

/// Saves a provider, and its models too when `body` lists them.
pub async fn provider(team: &Api, mut body: Value, target: Target) -> Result<Value> {
    let models = body.as_object_mut().and_then(|fields| fields.shift_remove("models")).unwrap_or_default();
    let models = normal::models(models)?;
    let route = Kind::Provider.route(team);
    let saved = save(&route, &body, target).await?;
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
    let unchanged = async |had: &Value| {
        let route = route.at(text(&had["id"]));
        let etag =
            etag_if(&route, |now| normal::models(json!([now])).is_ok_and(|now| now[0] == *had)).await?;
        Ok::<_, Error>(route.if_match(etag.as_deref()))
    };
    for model in elements(wanted) {
        let written = match find(&had, model) {
            Some(same) if same == *model => continue,
            Some(other) => unchanged(&other).await?.put(model).await,
            None => route.post(model).await,
        };
        written.about(format!("model {}", model["id"]))?;
    }
    for model in elements(&had).iter().filter(|model| !wanted.is_null() && find(wanted, model).is_none()) {
        unchanged(model).await?.delete().await?;
    }
    Ok(())
}
