//! The kinds of thing that a team has: their routes, their tables, and where their secrets go.

use oa_domain::agent::AgentRequest;
use serde_json::{Value, json};

use crate::client::Api;
use crate::error::{Error, Result};
use crate::output::{Column, text};

/// In the order in which they can be created: each names only those before it, and agents each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plugin,
    Provider,
    Settings,
    McpServer,
    Skill,
    Agent,
    Trigger,
    Notification,
    Member,
}

impl Kind {
    /// The route under a team, the command, and the folder in a team's folder.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Plugin => "plugins",
            Self::Provider => "providers",
            Self::Settings => "settings",
            Self::McpServer => "mcp-servers",
            Self::Skill => "skills",
            Self::Agent => "agents",
            Self::Trigger => "triggers",
            Self::Notification => "notifications",
            Self::Member => "members",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Settings => "settings",
            Self::McpServer => "MCP server",
            _ => self.plural().trim_end_matches('s'),
        }
    }

    pub fn route(self, team: &Api) -> Api {
        team.at(self.plural())
    }

    pub fn name_in(self, reply: &Value) -> String {
        text(&reply[if self == Self::Plugin { "kind_id" } else { "name" }])
    }

    pub fn columns(self) -> &'static [Column] {
        const NAME: Column = ("NAME", "/name");
        const SECRETS: Column = ("SECRETS", "/secrets_set");
        const DESCRIPTION: Column = ("DESCRIPTION", "/description");
        match self {
            Self::Plugin => &[("KIND", "/kind_id"), ("NAME", "/display_name"), ("VERSION", "/version")],
            Self::Provider => &[NAME, ("KIND", "/kind"), SECRETS, ("ALERT", "/alert/kind")],
            Self::Settings => &[],
            Self::McpServer => &[NAME, ("URL", "/url"), ("TOOLS", "/tool_count"), SECRETS],
            Self::Skill => &[NAME, DESCRIPTION],
            Self::Agent => {
                &[NAME, ("VERSION", "/version"), ("MODEL", "/model"), ("PATTERN", "/pattern"), DESCRIPTION]
            }
            Self::Trigger => {
                &[NAME, ("AGENT", "/agent"), ("CRON", "/cron"), ("ENABLED", "/enabled"), SECRETS]
            }
            Self::Notification => &[NAME, ("URL", "/url"), ("EVENTS", "/events")],
            Self::Member => &[NAME, ("ROLE", "/role"), ("CREATED", "/created_at")],
        }
    }

    /// The fields that a user writes, without the secrets.
    fn fields(self) -> Vec<String> {
        let fields = match self {
            Self::Plugin => "source",
            Self::Provider => "name kind settings timeouts models",
            Self::Settings => {
                "default_model decision_model embedding_model search retention_days max_live_runs \
                 monthly_budget_usd bedrock_role"
            }
            Self::McpServer => "name url command shared",
            Self::Skill => "name files",
            Self::Agent => return keys(&agent_schema()["properties"]).collect(),
            Self::Trigger => "name agent input cron time_zone overlap when thread enabled",
            Self::Notification => "name url events",
            Self::Member => "name role",
        };
        fields.split_whitespace().map(Into::into).collect()
    }

    /// The part of a reply that, sent back, changes nothing.
    pub fn definition(self, reply: &Value) -> Value {
        let set = |field: String| Some((reply.get(&field).filter(|value| !value.is_null())?.clone(), field));
        self.fields().into_iter().filter_map(set).map(|(value, field)| (field, value)).collect()
    }

    /// What a file defines. The file may be a saved reply, whose read-only fields are not mistakes.
    pub fn written(self, file: Value) -> Value {
        if file.get("updated_at").is_some() { self.definition(&file) } else { file }
    }

    /// Keys as `secrets_set` spells them. One that ends in a dot stands for every key under it.
    fn secret_patterns(self) -> &'static [&'static str] {
        match self {
            Self::Provider => &[""],
            Self::Settings => &["search.api_key"],
            Self::McpServer => &["token", "headers.", "env."],
            Self::Trigger => &["webhook_secret"],
            Self::Notification => &["secret"],
            Self::Plugin | Self::Skill | Self::Agent | Self::Member => &[],
        }
    }

    fn may_be_secret(self, key: &str) -> bool {
        let is_prefix = |pattern: &str| pattern.is_empty() || pattern.ends_with('.');
        self.secret_patterns().iter().any(|it| if is_prefix(it) { key.starts_with(it) } else { key == *it })
    }

    /// The keys in `body` that may hold a secret. For a provider only its kind's manifest knows which do.
    pub fn secret_keys(self, body: &Value) -> Vec<String> {
        if self == Self::Provider {
            return keys(&body["settings"]).collect();
        }
        let nested =
            keys(body).flat_map(|outer| keys(&body[&outer]).map(move |inner| format!("{outer}.{inner}")));
        keys(body).chain(nested).filter(|key| self.may_be_secret(key)).collect()
    }

    /// The mapping that holds the secret `key`, made if need be, and the secret's field in it.
    pub fn secret_place<'a>(self, body: &'a mut Value, key: &'a str) -> Result<(&'a mut Value, &'a str)> {
        if !self.may_be_secret(key) {
            let known = self.secret_patterns().join(", ").replace(".,", ".NAME,").replace("env.", "env.NAME");
            return Err(Error::invalid(format!("`{key}` is not a secret here; the secrets are {known}")));
        }
        match if self == Self::Provider { Some(("settings", key)) } else { key.split_once('.') } {
            Some((outer, inner)) => Ok((mapping_at(body, outer)?, inner)),
            None => Ok((body, key)),
        }
    }

    pub fn secret_slot<'a>(self, body: &'a mut Value, key: &'a str) -> Result<&'a mut Value> {
        self.secret_place(body, key).map(|(mapping, field)| &mut mapping[field])
    }
}

/// The mapping under `field` of the mapping `body`, made if it is not there.
pub fn mapping_at<'a>(body: &'a mut Value, field: &str) -> Result<&'a mut Value> {
    match &mut body[field] {
        slot @ Value::Null => {
            *slot = json!({});
            Ok(slot)
        }
        slot @ Value::Object(_) => Ok(slot),
        _ => Err(Error::invalid(format!("{field}: expected a mapping"))),
    }
}

pub fn keys(mapping: &Value) -> impl Iterator<Item = String> + use<'_> {
    mapping.as_object().into_iter().flat_map(|fields| fields.keys().cloned())
}

pub fn agent_schema() -> Value {
    schemars::schema_for!(AgentRequest).to_value()
}
