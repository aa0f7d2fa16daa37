//! What the CLI does with each kind of resource: its route, its table, and where its secrets go.

use std::path::Path;

pub use oa_domain::resource::Kind;
use serde_json::{Value, json};

use crate::client::Api;
use crate::error::{Error, Result};
use crate::folder::{openapi, pasted};
use crate::output::{Column, text};

pub trait KindExt {
    fn route(self, team: &Api) -> Api;
    fn name_in(self, reply: &Value) -> String;
    fn columns(self) -> &'static [Column];
    /// The part of a reply that, sent back, changes nothing.
    fn definition(self, reply: &Value) -> Value;
    /// What a file defines. The file may be a saved reply, whose read-only fields are not mistakes.
    fn written(self, file: Value, path: &Path) -> Result<Vec<Value>>;
    /// The keys in `body` that may hold a secret. For a provider only its kind's manifest knows which do.
    fn secret_keys(self, body: &Value) -> Vec<String>;
    /// The mapping that holds the secret `key`, made if need be, and the secret's field in it.
    fn secret_place<'a>(self, body: &'a mut Value, key: &'a str) -> Result<(&'a mut Value, &'a str)>;
    fn secret_slot<'a>(self, body: &'a mut Value, key: &'a str) -> Result<&'a mut Value>;
}

impl KindExt for Kind {
    fn route(self, team: &Api) -> Api {
        team.at(self.plural())
    }

    fn name_in(self, reply: &Value) -> String {
        text(&reply[if self == Self::Plugin { "kind_id" } else { "name" }])
    }

    fn columns(self) -> &'static [Column] {
        const NAME: Column = ("NAME", "/name");
        const SECRETS: Column = ("SECRETS", "/secrets_set");
        const DESCRIPTION: Column = ("DESCRIPTION", "/description");
        match self {
            Self::Plugin => &[("KIND", "/kind_id"), ("NAME", "/display_name"), ("VERSION", "/version")],
            Self::Provider => &[NAME, ("KIND", "/kind"), SECRETS, ("ALERT", "/alert/kind")],
            Self::Settings => &[],
            Self::McpServer | Self::Api => {
                &[NAME, ("URL", "/url"), ("TOOLS", "/tool_count"), SECRETS, ("AUTH", "/auth")]
            }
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

    fn definition(self, reply: &Value) -> Value {
        let set = |field: String| Some((reply.get(&field).filter(|value| !value.is_null())?.clone(), field));
        // A provider's file also lists its models, which have routes of their own.
        let models = (self == Self::Provider).then(|| "models".into());
        self.fields().into_iter().chain(models).filter_map(set).map(|(value, field)| (field, value)).collect()
    }

    fn written(self, file: Value, path: &Path) -> Result<Vec<Value>> {
        Ok(match self {
            _ if file.is_null() => vec![json!({})],
            _ if file.get("updated_at").is_some() => vec![self.definition(&file)],
            Self::McpServer => pasted::servers(file, path)?,
            Self::Api if openapi::is_document(&file) => {
                return Err(Error::invalid("this is an OpenAPI document; give it with --openapi"));
            }
            Self::Api => vec![named_after(file, path)],
            _ => vec![file],
        })
    }

    fn secret_keys(self, body: &Value) -> Vec<String> {
        if self == Self::Provider {
            return keys(&body["settings"]).collect();
        }
        let nested =
            keys(body).flat_map(|outer| keys(&body[&outer]).map(move |inner| format!("{outer}.{inner}")));
        keys(body).chain(nested).filter(|key| may_be_secret(self, key)).collect()
    }

    fn secret_place<'a>(self, body: &'a mut Value, key: &'a str) -> Result<(&'a mut Value, &'a str)> {
        if !may_be_secret(self, key) {
            let spelt = |key: &&str| format!("{key}{}", if key.ends_with('.') { "NAME" } else { "" });
            let known = self.secrets().iter().map(spelt).collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(format!("`{key}` is not a secret here; the secrets are {known}")));
        }
        match if self == Self::Provider { Some(("settings", key)) } else { key.split_once('.') } {
            Some((outer, inner)) => Ok((mapping_at(body, outer)?, inner)),
            None => Ok((body, key)),
        }
    }

    fn secret_slot<'a>(self, body: &'a mut Value, key: &'a str) -> Result<&'a mut Value> {
        self.secret_place(body, key).map(|(mapping, field)| &mut mapping[field])
    }
}

/// A definition without a name takes its file's.
fn named_after(mut file: Value, path: &Path) -> Value {
    if let (Value::Object(fields), Some(stem)) = (&mut file, path.file_stem().filter(|stem| *stem != "-")) {
        fields.entry("name").or_insert(json!(stem.to_string_lossy()));
    }
    file
}

fn may_be_secret(kind: Kind, key: &str) -> bool {
    let is_prefix = |pattern: &str| pattern.is_empty() || pattern.ends_with('.');
    kind.secrets().iter().any(|it| if is_prefix(it) { key.starts_with(it) } else { key == *it })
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
