//! Works out what must change, and refuses before the first write whatever it can see will fail.

use serde_json::Value;

use super::{Change, Existing, Put, check, documents};
use crate::client::Api;
use crate::error::{About, Result};
use crate::folder::{Resource, written_secret};
use crate::kind::{Kind, KindExt, keys};
use crate::output::{elements, text};
use crate::{context, secret};

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Options {
    /// Delete what the team has and the folder has not, members apart
    #[arg(long)]
    pub prune: bool,
    /// Send every secret again, as after rotating one; a stored secret cannot be compared
    #[arg(long)]
    pub resend_secrets: bool,
}

pub struct Plan {
    pub changes: Vec<Change>,
    pub unchanged: usize,
    /// What `--prune` would delete.
    pub extra: usize,
    /// The names of the agents that the team has now, in lower case.
    pub(super) agents: Vec<String>,
}

impl Plan {
    pub async fn make(team: &Api, mut resources: Vec<Resource>, options: Options) -> Result<Self> {
        let manifests = team.at("provider-kinds");
        let (existing, manifests) = tokio::try_join!(Existing::all(team), manifests.list())?;
        documents::recognise(team, &mut resources, &existing).await?;
        Self::compare(resources, existing, &manifests, options).await
    }

    /// The plan for a team that does not exist yet.
    pub async fn for_new_team(resources: Vec<Resource>) -> Result<Self> {
        let manifests = serde_json::to_value(oa_plugin::kinds::all())?;
        Self::compare(resources, Vec::new(), elements(&manifests), Options::default()).await
    }

    async fn compare(
        resources: Vec<Resource>,
        existing: Vec<Existing>,
        manifests: &[Value],
        options: Options,
    ) -> Result<Self> {
        let agents =
            existing.iter().filter(|it| it.kind == Kind::Agent).map(|it| it.name.to_lowercase()).collect();
        let is_wanted = |it: &Existing| resources.iter().any(|resource| defines(resource, it));
        let (wanted, mut extra): (Vec<_>, Vec<_>) = existing.into_iter().partition(is_wanted);
        extra.retain(|it| it.kind != Kind::Settings && !it.is_supplied());
        check::names(&resources, if options.prune { &[] } else { &extra })?;
        check::tool_sources(&resources, &extra)?;
        check::chat_models(&resources)?;

        let (total, mut changes) = (resources.len(), Vec::new());
        for resource in resources {
            let candidates = wanted.iter().filter(|it| defines(&resource, it));
            let before = candidates.max_by_key(|it| it.definition == resource.definition).cloned();
            let origin = resource.origin();
            changes.extend(
                put(resource, before, manifests, options).about(origin)?.map(Box::new).map(Change::Put),
            );
        }
        let unchanged = total - changes.len();
        if options.prune {
            extra.sort_by_key(|it| std::cmp::Reverse(it.kind));
            changes.extend(extra.drain(..).map(Change::Delete));
        }
        changes.sort_by_key(stage);
        let published = check::plugins(&mut changes).await?;
        check::providers(&changes, manifests, &published)?;
        Ok(Self { changes, unchanged, extra: extra.len(), agents })
    }
}

/// Deletes go last. But `default_model` can be cleared only once the triggers of `hub` are gone, and
/// must be before its provider is.
fn stage(change: &Change) -> u8 {
    match change {
        Change::Put(put)
            if put.resource.kind == Kind::Settings
                && put.body.get("default_model").is_some_and(Value::is_null) =>
        {
            2
        }
        Change::Put(_) => 0,
        Change::Delete(existing) if existing.kind > Kind::Settings => 1,
        Change::Delete(_) => 3,
    }
}

pub(super) fn defines(resource: &Resource, existing: &Existing) -> bool {
    match (resource.kind, existing.kind) {
        (Kind::Plugin, Kind::Plugin) => {
            resource.definition == existing.definition || may_declare(&resource.source(), &existing.name)
        }
        _ => resource.is(existing.kind, &existing.name),
    }
}

/// Only the server can run a plugin. Where its `kindId` is not written out, any mention of the kind counts.
fn may_declare(source: &str, kind: &str) -> bool {
    let written: Vec<_> = source.split("kindId").skip(1).filter_map(literal_value).collect();
    if written.is_empty() {
        return source.contains(kind);
    }
    written.iter().any(|it| it.eq_ignore_ascii_case(kind))
}

/// The value of a property, given the code after its name, if that is one plain string.
fn literal_value(code: &str) -> Option<&str> {
    const QUOTES: [char; 2] = ['"', '\''];
    let value = code.trim_start_matches(QUOTES).trim_start().strip_prefix(':')?.trim_start();
    let (literal, rest) = value.strip_prefix(QUOTES)?.split_once(QUOTES)?;
    rest.trim_start().starts_with([',', '}']).then_some(literal)
}

fn put(
    mut resource: Resource,
    mut before: Option<Existing>,
    manifests: &[Value],
    options: Options,
) -> Result<Option<Put>> {
    let kind = resource.kind;
    if kind == Kind::Provider {
        read_plain_settings(&mut resource, manifests)?;
    }
    if let Some(before) = &mut before {
        align(&mut resource.definition, before);
    }
    let stored: Vec<_> = before.iter().flat_map(Existing::secrets).collect();
    let is_stored = |key: &String| stored.iter().any(|it| it.eq_ignore_ascii_case(key));
    let is_same = before.as_ref().is_some_and(|before| before.definition == resource.definition);
    let resend = options.resend_secrets && !resource.variables.is_empty();
    if is_same && !resend && resource.variables.keys().all(is_stored) {
        return Ok(None);
    }
    let (mut body, mut secrets) = (resource.definition.clone(), Vec::new());
    for (key, variable) in &resource.variables {
        if resend || !is_stored(key) || context::variable(variable).is_some() {
            *kind.secret_slot(&mut body, key)? = secret::from_variable(key, variable)?.into();
            secrets.push(key.clone());
        }
    }
    Ok(Some(Put { resource, before, body, secrets }))
}

/// Takes out of the comparison what a file leaves as it is.
pub(super) fn align(definition: &mut Value, before: &mut Existing) {
    let Value::Object(fields) = &mut before.definition else { return };
    match before.kind {
        Kind::Settings => {
            let now = |key: &String| match fields.get(key) {
                // A default can be written out, or asked for with null.
                None if !definition[key].is_null() => before.reply[key].clone(),
                set => set.cloned().unwrap_or_default(),
            };
            *fields = keys(definition).map(|key| (key.clone(), now(&key))).collect();
        }
        Kind::Provider => match definition.get("models") {
            Some(_) => _ = fields.entry("models").or_insert(Value::Array(Vec::new())),
            None => _ = fields.shift_remove("models"),
        },
        _ => {}
    }
    for field in ["name", "kind", "agent"] {
        if let Some(name) = definition.get_mut(field)
            && text(name).eq_ignore_ascii_case(&text(&before.reply[field]))
        {
            *name = before.reply[field].clone();
        }
    }
}

/// A setting that is no secret can come from the environment too, and is then compared like any other.
pub(super) fn read_plain_settings(provider: &mut Resource, manifests: &[Value]) -> Result {
    let kind = text(&provider.definition["kind"]);
    let manifest = manifests.iter().find(|manifest| text(&manifest["kind_id"]).eq_ignore_ascii_case(&kind));
    for setting in manifest.map_or(&[][..], |manifest| elements(&manifest["settings"])) {
        let key = text(&setting["key"]);
        if setting["type"] == "secret" {
            if provider.definition["settings"].get(&key).is_some() {
                return Err(written_secret(&key));
            }
        } else if let Some(variable) = provider.variables.remove(&key) {
            let value = setting_value(setting, &secret::from_variable(&key, &variable)?);
            *Kind::Provider.secret_slot(&mut provider.definition, &key)? = value;
        }
    }
    Ok(())
}

/// Text as the type that the manifest gives the setting. The server refuses what does not fit.
pub fn setting_value(setting: &Value, text: &str) -> Value {
    let is_text = !matches!(setting["type"].as_str(), Some("number" | "boolean"));
    serde_json::from_str(text).ok().filter(|_| !is_text).unwrap_or_else(|| text.into())
}

pub(super) fn references(resource: &Resource) -> Vec<(Kind, String)> {
    let definition = &resource.definition;
    let listed = |kind, field: &str| elements(&definition[field]).iter().map(move |name| (kind, text(name)));
    let granted = |kind, field: &str| {
        elements(&definition[field]).iter().map(move |grant| (kind, text(&grant["name"])))
    };
    match resource.kind {
        Kind::Agent => granted(Kind::McpServer, "mcp_servers")
            .chain(granted(Kind::Api, "apis"))
            .chain(listed(Kind::Skill, "skills"))
            .chain(listed(Kind::Agent, "delegates").filter(|_| definition["delegation"] == "listed"))
            .collect(),
        Kind::Trigger if definition["agent"] != "hub" => vec![(Kind::Agent, text(&definition["agent"]))],
        _ => Vec::new(),
    }
}
