//! The manifests of the built-in provider kinds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::manifest::{Egress, Manifest, Setting, SettingType};
use oa_domain::model::MediaKind::{Audio, Image, Pdf};
use oa_domain::provider::ModelType::{Chat, Embedding, Speech, Transcription};
use oa_domain::{Name, Problem};

pub const API_KEY: &str = "apiKey";
pub const BASE_URL: &str = "baseUrl";
pub const ORGANIZATION: &str = "organization";
pub const PROJECT: &str = "project";
pub const MAX_TOKENS_FIELD: &str = "maxTokensField";
pub const REGION: &str = "region";
pub const ACCESS_KEY_ID: &str = "accessKeyId";
pub const SECRET_ACCESS_KEY: &str = "secretAccessKey";
pub const SESSION_TOKEN: &str = "sessionToken";
pub const USE_STACK_ROLE: &str = "useStackRole";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    Anthropic,
    OpenAi,
    OpenAiCompatible,
    Bedrock,
    Gemini,
    Ollama,
}

static MANIFESTS: LazyLock<[Manifest; 6]> = LazyLock::new(|| BuiltIn::ALL.map(BuiltIn::declare));

/// Every built-in kind, in the order in which they are listed.
pub fn all() -> &'static [Manifest] {
    &*MANIFESTS
}

pub fn find(kind: &Name) -> Option<&'static Manifest> {
    BuiltIn::of(kind).map(BuiltIn::manifest)
}

impl BuiltIn {
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::OpenAi, Self::OpenAiCompatible, Self::Bedrock, Self::Gemini, Self::Ollama];

    pub fn of(kind: &Name) -> Option<Self> {
        Self::ALL.into_iter().find(|built_in| kind.is(built_in.id()))
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenAiCompatible => "openai-compatible",
            Self::Bedrock => "bedrock",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        }
    }

    pub fn manifest(self) -> &'static Manifest {
        &MANIFESTS[self as usize]
    }

    /// The rules that a manifest cannot state. `is_set` says whether a secret has a value.
    pub(crate) fn check(
        self,
        settings: &BTreeMap<String, Value>,
        is_set: impl Fn(&str) -> bool,
    ) -> Result<(), Problem> {
        if self != Self::Bedrock {
            return Ok(());
        }
        let region = settings.get(REGION).and_then(Value::as_str).unwrap_or("us-east-1");
        let by_role = uses_stack_role(settings);
        let by_keys = [ACCESS_KEY_ID, SECRET_ACCESS_KEY, SESSION_TOKEN].into_iter().any(&is_set);
        let fault = if !is_region(region) {
            "setting `region` must be an AWS region, such as us-east-1"
        } else if by_role && settings.contains_key(BASE_URL) {
            "`useStackRole` signs only for AWS's own endpoint: leave `baseUrl` out"
        } else if by_keys && !(is_set(ACCESS_KEY_ID) && is_set(SECRET_ACCESS_KEY)) {
            "give both `accessKeyId` and `secretAccessKey`"
        } else if [by_role, by_keys, is_set(API_KEY)].into_iter().filter(|way| *way).count() > 1 {
            "sign in to Bedrock in one way: `apiKey`, `accessKeyId` with `secretAccessKey`, or \
             `useStackRole`; set the others to null"
        } else {
            return Ok(());
        };
        Err(Problem::invalid(fault))
    }

    fn declare(self) -> Manifest {
        let key = setting(API_KEY, "API key", SettingType::Secret);
        let text = |key, title| setting(key, title, SettingType::String);
        let secret = |key, title| setting(key, title, SettingType::Secret);
        let url = |default: &str| Setting { default: Some(default.into()), ..text(BASE_URL, "Base URL") };
        let mut egress = vec![Egress::Setting { setting: BASE_URL.into() }];
        let (display_name, media, model_types, settings) = match self {
            Self::Anthropic => {
                ("Anthropic", vec![Image, Pdf], vec![Chat], vec![key, url("https://api.anthropic.com")])
            }
            Self::OpenAi => {
                let account = [text(ORGANIZATION, "Organization ID"), text(PROJECT, "Project ID")];
                let settings = [[key, url("https://api.openai.com/v1")], account].concat();
                ("OpenAI", vec![Image, Pdf], vec![Chat, Embedding, Transcription, Speech], settings)
            }
            Self::OpenAiCompatible => {
                let url = text(BASE_URL, "Base URL, such as http://localhost:8000/v1");
                let limit = Setting {
                    options: vec!["max_tokens".into(), "max_completion_tokens".into()],
                    default: Some("max_tokens".into()),
                    ..setting(MAX_TOKENS_FIELD, "Name of the output limit", SettingType::Enum)
                };
                let settings = vec![Setting { required: true, ..url }, key, limit];
                (
                    "OpenAI-compatible",
                    vec![Image, Audio, Pdf],
                    vec![Chat, Embedding, Transcription, Speech],
                    settings,
                )
            }
            Self::Bedrock => {
                egress.push(Egress::Host("bedrock-runtime.REGION.amazonaws.com".into()));
                let role = setting(USE_STACK_ROLE, "Use the stack's own AWS role", SettingType::Boolean);
                let settings = vec![
                    Setting { default: Some("us-east-1".into()), ..text(REGION, "AWS region") },
                    key,
                    secret(ACCESS_KEY_ID, "Access key ID"),
                    secret(SECRET_ACCESS_KEY, "Secret access key"),
                    secret(SESSION_TOKEN, "Session token"),
                    Setting { default: Some(false.into()), ..role },
                    text(BASE_URL, "Base URL, in place of the region's"),
                ];
                ("Amazon Bedrock", vec![Image, Pdf], vec![Chat, Embedding], settings)
            }
            Self::Gemini => {
                let settings = vec![key, url("https://generativelanguage.googleapis.com")];
                ("Google Gemini", vec![Image, Audio, Pdf], vec![Chat, Embedding], settings)
            }
            Self::Ollama => {
                ("Ollama", vec![Image], vec![Chat, Embedding], vec![url("http://localhost:11434"), key])
            }
        };
        let kind_id = Name::known(self.id());
        Manifest { kind_id, display_name: display_name.into(), media, model_types, egress, settings }
    }
}

/// Whether a `bedrock` provider with these settings needs the operator's leave.
pub fn uses_stack_role(settings: &BTreeMap<String, Value>) -> bool {
    settings.get(USE_STACK_ROLE) == Some(&Value::Bool(true))
}

/// It becomes part of a host name, where `s3-us-west-2` would name someone's bucket.
fn is_region(region: &str) -> bool {
    let is_word = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_lowercase());
    match region.split('-').collect::<Vec<_>>().as_slice() {
        [words @ .., number] => words.len() >= 2 && words.iter().all(is_word) && number.parse::<u8>().is_ok(),
        [] => false,
    }
}

fn setting(key: &str, title: &str, kind: SettingType) -> Setting {
    Setting { key: key.into(), title: title.into(), kind, options: vec![], default: None, required: false }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_is_found_by_its_id() {
        for kind in BuiltIn::ALL {
            assert_eq!(find(&kind.id().parse().unwrap()).unwrap().kind_id.as_str(), kind.id());
        }
    }

    #[test]
    fn bedrock_takes_one_way_to_sign_in_and_never_sends_the_role_elsewhere() {
        let check = |settings| {
            BuiltIn::Bedrock.manifest().check_settings(serde_json::from_value(settings).unwrap(), None)
        };
        assert!(check(json!({"useStackRole": true, "region": "eu-west-1"})).is_ok());
        assert!(check(json!({"accessKeyId": "a", "secretAccessKey": "b"})).is_ok());
        for (settings, named) in [
            (json!({"useStackRole": true, "baseUrl": "https://example.com"}), "`baseUrl`"),
            (json!({"useStackRole": true, "region": "example.com/"}), "`region`"),
            (json!({"useStackRole": true, "region": "s3-us-west-2"}), "`region`"),
            (json!({"accessKeyId": "a"}), "`secretAccessKey`"),
            (json!({"useStackRole": true, "apiKey": "k"}), "one way"),
        ] {
            assert!(check(settings).unwrap_err().detail.contains(named), "{named}");
        }
    }
}
