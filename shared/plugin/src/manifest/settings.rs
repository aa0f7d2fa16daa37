//! Checks a provider's settings against its kind's manifest.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use super::{Egress, Manifest, Setting, SettingType};
use crate::kinds::BuiltIn;
use oa_domain::limits::KIB;
use oa_domain::provider::Provider;
use oa_domain::text::{clip, remedy};
use oa_domain::{Problem, Sealed};

/// What the key service seals in one call.
const SECRET_BYTES: usize = 4 * KIB;
const TEXT_BYTES: usize = 16 * KIB;

/// The parts of a [`Provider`], once `new_secrets` are sealed and joined to `kept_secrets`.
#[derive(Debug, Default)]
pub struct CheckedSettings {
    pub settings: BTreeMap<String, Value>,
    pub new_secrets: BTreeMap<String, SecretString>,
    pub kept_secrets: BTreeMap<String, Sealed>,
    pub secrets_reach: BTreeSet<String>,
}

impl Manifest {
    /// Checks the settings of a new provider, or of one that replaces `old`.
    ///
    /// A secret that is left out is kept, and null clears it. No error quotes a value.
    pub fn check_settings(
        &self,
        given: BTreeMap<String, Value>,
        old: Option<&Provider>,
    ) -> Result<CheckedSettings, Problem> {
        let mut checked = CheckedSettings::default();
        let same_kind = old.is_some_and(|old| old.kind.is(&self.kind_id));
        for (key, sealed) in old.iter().flat_map(|old| &old.secrets) {
            if !given.contains_key(key) && self.setting(key).is_some_and(Setting::is_secret) {
                checked.kept_secrets.insert(key.clone(), sealed.clone());
            }
        }
        for (key, value) in given {
            let setting = match self.setting(&key) {
                Some(setting) => setting,
                // The old kind's secret, cleared on the way out.
                None if value.is_null() && old.is_some_and(|old| old.secrets.contains_key(&key)) => continue,
                None => return Err(self.unknown(&key)),
            };
            match setting.check(value)? {
                None => {}
                Some(Value::String(secret)) if setting.is_secret() => {
                    checked.new_secrets.insert(key, secret.into());
                }
                Some(value) => {
                    if self.is_address(&key) {
                        check_url(&key, &value)?;
                    }
                    checked.settings.insert(key, value);
                }
            }
        }

        let is_set = |key: &str| {
            checked.settings.contains_key(key)
                || checked.new_secrets.contains_key(key)
                || checked.kept_secrets.contains_key(key)
        };
        if let Some(Setting { key, title, .. }) = self.missing(is_set) {
            return Err(Problem::invalid(format!("setting `{key}` ({title}) is required")));
        }
        if let Some(kind) = BuiltIn::of(&self.kind_id) {
            kind.check(&checked.settings, is_set)?;
        }

        checked.secrets_reach = self.reach(&checked.settings);
        let stays = same_kind && old.is_some_and(|old| checked.secrets_reach.is_subset(&old.secrets_reach));
        match checked.kept_secrets.keys().next() {
            Some(key) if !stays => Err(Problem::invalid(format!(
                "secret `{key}` was given for another kind or address: give it again, or null to clear it"
            ))),
            _ => Ok(checked),
        }
    }

    pub fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key)
    }

    /// The first required setting that has neither a value nor a default.
    pub fn missing(&self, is_set: impl Fn(&str) -> bool) -> Option<&Setting> {
        self.settings.iter().find(|s| s.required && s.default.is_none() && !is_set(&s.key))
    }

    /// The value of each setting that is not secret, with an unset one read as its default.
    pub fn with_defaults(&self, settings: &BTreeMap<String, Value>) -> BTreeMap<String, Value> {
        let plain = self.settings.iter().filter(|setting| !setting.is_secret());
        plain
            .filter_map(|s| Some((s.key.clone(), settings.get(&s.key).or(s.default.as_ref())?.clone())))
            .collect()
    }

    /// Where secrets can go under these settings: each fixed host, and each whole URL.
    pub fn reach(&self, settings: &BTreeMap<String, Value>) -> BTreeSet<String> {
        let place = |egress: &Egress| match egress {
            Egress::Host(host) => Some(host.to_ascii_lowercase()),
            Egress::Setting { setting } => {
                Some(self.url(setting, settings)?.as_str().trim_end_matches('/').to_owned())
            }
        };
        self.egress.iter().filter_map(place).collect()
    }

    /// Whether the provider's secrets may be used: they reach no further than when they were given.
    pub fn keeps_secrets_of(&self, provider: &Provider) -> bool {
        provider.secrets.is_empty() || self.reach(&provider.settings).is_subset(&provider.secrets_reach)
    }

    /// The URL in a setting, or in its default.
    pub fn url(&self, key: &str, settings: &BTreeMap<String, Value>) -> Option<Url> {
        settings.get(key).or_else(|| self.setting(key)?.default.as_ref())?.as_str()?.parse().ok()
    }

    fn is_address(&self, key: &str) -> bool {
        self.egress.iter().any(|egress| matches!(egress, Egress::Setting { setting } if setting == key))
    }

    fn unknown(&self, key: &str) -> Problem {
        let hint = remedy(key, self.settings.iter().map(|setting| setting.key.as_str()));
        Problem::invalid(format!("kind `{}` has no setting `{}`; {hint}", self.kind_id, clip(key, 80)))
    }
}

impl Setting {
    pub fn is_secret(&self) -> bool {
        self.kind == SettingType::Secret
    }

    /// The value to keep; none for null, or for a text field that was left blank.
    pub fn check(&self, value: Value) -> Result<Option<Value>, Problem> {
        let key = &self.key;
        let expected = match (self.kind, &value) {
            (_, Value::Null) => return Ok(None),
            (SettingType::Secret, Value::String(secret)) => {
                Problem::check_size(&format!("secret `{key}`"), secret.len(), SECRET_BYTES)?;
                // A key read from a file or pasted often ends in a line break.
                match secret.trim() {
                    "" => "a value that is not empty; null clears it".into(),
                    secret => return Ok(Some(secret.into())),
                }
            }
            (SettingType::String, Value::String(text)) => {
                Problem::check_size(&format!("setting `{key}`"), text.len(), TEXT_BYTES)?;
                return Ok((!text.is_empty()).then_some(value));
            }
            (SettingType::Enum, Value::String(text)) if self.options.contains(text) => {
                return Ok(Some(value));
            }
            (SettingType::Number, Value::Number(_)) | (SettingType::Boolean, Value::Bool(_)) => {
                return Ok(Some(value));
            }
            (SettingType::String | SettingType::Secret, _) => "a string".into(),
            (SettingType::Enum, _) => format!("one of {}", self.options.join(", ")),
            (SettingType::Number, _) => "a number".into(),
            (SettingType::Boolean, _) => "true or false".into(),
        };
        Err(Problem::invalid(format!("setting `{key}` must be {expected}")))
    }
}

fn check_url(key: &str, value: &Value) -> Result<(), Problem> {
    let url = value.as_str().and_then(|text| Url::parse(text).ok());
    match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
        None => Err(Problem::invalid(format!(
            "setting `{key}` must be a URL that starts with http:// or https://"
        ))),
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            Err(Problem::invalid(format!(
                "setting `{key}` holds a user name or password, which every member could read: use a secret"
            )))
        }
        Some(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;
    use serde_json::json;

    use super::*;

    fn check(kind: BuiltIn, given: Value, old: Option<&Provider>) -> Result<CheckedSettings, Problem> {
        kind.manifest().check_settings(serde_json::from_value(given).unwrap(), old)
    }

    fn stored(kind: BuiltIn, given: Value) -> Provider {
        let checked = check(kind, given, None).unwrap();
        let seal = |(key, secret): (String, SecretString)| (key, Sealed(secret.expose_secret().into()));
        Provider {
            kind: kind.manifest().kind_id.clone(),
            plugin: None,
            settings: checked.settings,
            secrets: checked.new_secrets.into_iter().map(seal).collect(),
            secrets_reach: checked.secrets_reach,
            timeouts: Default::default(),
            models: vec![],
            supplied: false,
        }
    }

    #[test]
    fn a_secret_is_set_apart_and_loses_its_line_break() {
        let provider = stored(BuiltIn::Anthropic, json!({"apiKey": "sk-1\r\n"}));
        assert!(provider.settings.is_empty());
        assert_eq!(provider.secrets["apiKey"].0, "sk-1");
    }

    #[test]
    fn an_omitted_secret_is_kept_and_null_clears_it() {
        let old = stored(BuiltIn::Anthropic, json!({"apiKey": "sk-1"}));
        let same_place = json!({"baseUrl": "https://API.anthropic.com:443/"});
        assert_eq!(check(BuiltIn::Anthropic, same_place, Some(&old)).unwrap().kept_secrets, old.secrets);
        let cleared = check(BuiltIn::Anthropic, json!({"apiKey": null}), Some(&old)).unwrap();
        assert!(cleared.kept_secrets.is_empty() && cleared.new_secrets.is_empty());
    }

    #[test]
    fn a_new_address_or_kind_needs_the_secret_again() {
        let old = stored(BuiltIn::OpenAi, json!({"apiKey": "sk-1", "baseUrl": "https://a.example/one"}));
        for (kind, url) in [
            (BuiltIn::OpenAi, "https://b.example/one"),
            (BuiltIn::OpenAi, "https://a.example/two"),
            (BuiltIn::OpenAi, "http://a.example/one"),
            (BuiltIn::OpenAiCompatible, "https://a.example/one"),
        ] {
            let refused = check(kind, json!({"baseUrl": url}), Some(&old)).unwrap_err();
            assert!(refused.detail.contains("`apiKey`"), "{url}");
            assert!(check(kind, json!({"baseUrl": url, "apiKey": "sk-2"}), Some(&old)).is_ok());
        }
    }

    #[test]
    fn secrets_are_not_used_once_a_manifest_reaches_further() {
        let provider = stored(BuiltIn::Gemini, json!({"apiKey": "k"}));
        let mut manifest = BuiltIn::Gemini.manifest().clone();
        assert!(manifest.keeps_secrets_of(&provider));
        manifest.egress.push(Egress::Host("more.example".into()));
        assert!(!manifest.keeps_secrets_of(&provider));
    }

    #[test]
    fn a_refusal_names_the_setting_and_never_the_value() {
        let url = "https://a.example";
        for (given, named) in [
            (json!({"baseUrl": url, "api_key": "hush"}), "did you mean `apiKey`"),
            (json!({"apiKey": "hush"}), "`baseUrl` (Base URL"),
            (json!({"baseUrl": "hush:11434"}), "http://"),
            (json!({"baseUrl": "https://me:hush@a.example"}), "password"),
            (json!({"baseUrl": url, "apiKey": ["hush"]}), "`apiKey` must be a string"),
            (json!({"baseUrl": url, "apiKey": "hush".repeat(2000)}), "4 KiB"),
            (json!({"baseUrl": url, "maxTokensField": "hush"}), "one of max_tokens, max_completion_tokens"),
        ] {
            let detail = check(BuiltIn::OpenAiCompatible, given, None).unwrap_err().detail;
            assert!(detail.contains(named) && !detail.contains("hush"), "{detail}");
        }
    }
}
