//! The credentials inside a secret that has a structure. A program parses it, and quotes only those.

use serde_json::Value;
use url::Url;

const CREDENTIAL_WORDS: [&str; 9] =
    ["auth", "cookie", "credential", "key", "passw", "pwd", "secret", "sig", "token"];

pub fn names_a_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
}

/// Of a JSON document, a URL or a connection string. Any other secret gives its lines, as of a long key.
pub(super) fn of(secret: &str) -> Parts {
    let mut parts = Parts::default();
    match serde_json::from_str(secret) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => parts.add_json(&json, false),
        _ => parts.add_text(secret, true),
    }
    parts
}

#[derive(Default)]
pub(super) struct Parts {
    pub credentials: Vec<String>,
    pub lines: Vec<String>,
}

impl Parts {
    fn add_json(&mut self, value: &Value, is_credential: bool) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| {
                self.add_json(field, is_credential || names_a_credential(name));
            }),
            Value::Array(items) => items.iter().for_each(|item| self.add_json(item, is_credential)),
            Value::String(text) => {
                self.credentials.extend(is_credential.then(|| text.clone()));
                self.add_text(text, is_credential);
            }
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str, is_credential: bool) {
        if let Ok(url) = Url::parse(text) {
            self.credentials.extend(url.password().map(Into::into));
        }
        let pairs = text.split([';', '&', '?', ' ', '\n']).filter_map(|pair| pair.split_once('='));
        let values = pairs.filter(|(name, _)| names_a_credential(name)).map(|(_, value)| value.into());
        self.credentials.extend(values);
        if is_credential {
            self.lines.extend(text.lines().map(|line| line.trim().into()));
        }
    }
}
