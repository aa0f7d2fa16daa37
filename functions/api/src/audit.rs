//! Recording each change in the write that makes it.

use std::collections::BTreeSet;

use oa_domain::agent::{Agent, AgentRequest};
use oa_domain::audit::{Action, AuditEntry, AuditKind};
use oa_domain::provider::{ModelEntry, Provider};
use oa_domain::skill::Skill;
use oa_domain::team::Settings;
use oa_domain::tool::{ApiSource, Endpoint, ToolServer};
use oa_domain::trigger::{Notification, Trigger};
use oa_plugin::manifest::Plugin;
use oa_store::members::Member as Membership;

use crate::prelude::*;

pub trait Audited: Serialize {
    /// By the names that users know. The values, with secrets still sealed, are only compared.
    fn fields(&self) -> Value {
        json!(self)
    }
}

impl Api {
    /// `old` is none for a create, and `new` for a delete.
    pub(crate) fn audit<T: Audited + Resource>(
        &self,
        write: &mut Write,
        caller: &Caller,
        old: Option<&Named<T>>,
        new: Option<&Named<T>>,
    ) -> Result<()> {
        let (action, Named { name, body, .. }, changed) = match (old, new) {
            (Some(old), Some(new)) => (Action::Update, new, changed(&old.body, &new.body)),
            (None, Some(new)) => (Action::Create, new, Vec::new()),
            (Some(old), None) => (Action::Delete, old, Vec::new()),
            (None, None) => return Ok(()),
        };
        self.record(write, caller, action, body.kind().into(), name, changed)
    }

    /// An update that changes nothing is left out.
    pub(crate) fn record(
        &self,
        write: &mut Write,
        caller: &Caller,
        action: Action,
        kind: AuditKind,
        name: &Name,
        changed: Vec<String>,
    ) -> Result<()> {
        if action == Action::Update && changed.is_empty() {
            return Ok(());
        }
        let (at, by, name) = (self.ports.clock.now(), caller.principal.pseudonym(), name.to_string());
        Ok(self.store.audit(write, caller.team.id, &AuditEntry { at, by, action, kind, name, changed })?)
    }
}

pub fn changed<T: Audited>(old: &T, new: &T) -> Vec<String> {
    let (old, new) = (old.fields(), new.fields());
    let names = BTreeSet::from_iter(
        [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys()),
    );
    names.into_iter().filter(|name| old[name] != new[name]).cloned().collect()
}

impl Audited for Notification {}
impl Audited for Skill {}
impl Audited for Trigger {}

impl Audited for Agent {
    fn fields(&self) -> Value {
        json!(AgentRequest::from(self.definition.clone()))
    }
}

impl Audited for Membership {
    fn fields(&self) -> Value {
        json!({"role": self.role, "token": self.token_sha256})
    }
}

impl Audited for Plugin {
    fn fields(&self) -> Value {
        json!({"source": self.source_sha256})
    }
}

impl Audited for Provider {
    fn fields(&self) -> Value {
        let settings = self.settings.iter().map(|(key, value)| (format!("settings.{key}"), json!(value)));
        let secrets = self.secrets.iter().map(|(key, sealed)| (format!("settings.{key}"), json!(sealed)));
        let models = self
            .models
            .iter()
            .map(|model| (format!("models.{}", model.id), json!(ModelEntry::from(model.clone()))));
        let own = [("kind".into(), json!(self.kind)), ("timeouts".into(), json!(self.timeouts))];
        settings.chain(secrets).chain(models).chain(own).collect()
    }
}

impl Audited for Settings {
    fn fields(&self) -> Value {
        let mut fields = json!(self);
        let limits = [fields["operator_limits"].take(), fields["admin_limits"].take()];
        for name in ["max_live_runs", "monthly_budget_usd"] {
            fields[name] = json!([limits[0][name], limits[1][name]]);
        }
        fields
    }
}

impl Audited for ToolServer {
    fn fields(&self) -> Value {
        let mut fields = json!(self.auth);
        fields["auth"] = fields["kind"].take();
        fields["shared"] = self.shared.into();
        fields["tools"] = json!([self.tools_sha256, self.instructions]);
        let (place, value) = match (&self.endpoint, &self.api) {
            (Endpoint::Http { url, .. }, Some(ApiSource::OpenApi { document, .. })) => {
                fields["openapi"] = json!(document);
                ("base_url", json!(url))
            }
            (Endpoint::Http { url, .. }, _) => ("url", json!(url)),
            (Endpoint::Command { command, .. }, _) => ("command", json!(command)),
            (Endpoint::Lambda { arn }, _) => ("lambda", json!(arn)),
        };
        fields[place] = value;
        for (key, sealed) in crate::routes::servers::secrets(&self.endpoint) {
            fields[&key] = self.plain.get(&key).map_or_else(|| json!(sealed), |plain| json!(plain));
        }
        fields
    }
}
