//! What the sandbox function is asked, and what it answers.
//!
//! The sandbox can read nothing, so each call carries all that its code may see. Whatever the code
//! does wrong is an answer; a [`crate::PortError`] means that the sandbox itself could not be run.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use oa_domain::decision::Question;
use oa_domain::model::Failure;
use oa_domain::provider::{ModelType, Timeouts};
use oa_domain::{Problem, TeamId, Timestamp};
use oa_plugin::manifest::{Manifest, Setting};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::invoke::answers;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxCall {
    RunScript(RunScript),
    Publish(Publish),
    RunHandler(RunHandler),
}

/// Runs a script from the top, against the results of the calls that it has made so far.
///
/// It has no effect of its own, so it can be asked again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunScript {
    /// Whose share of the sandbox it takes.
    #[serde(default)]
    pub team: Option<TeamId>,
    /// The body of an async function.
    pub code: String,
    /// The names under `tools`. The same at every replay, like `seed` and `now`.
    pub tools: Vec<String>,
    pub seed: u64,
    pub now: Timestamp,
    /// One batch for each [`ScriptOutcome::Awaits`] so far, each whole and in its order.
    pub history: Vec<Vec<PastCall>>,
    /// Names the script, so that the sandbox can keep it where it stopped.
    #[serde(default)]
    pub id: String,
    /// How many of the first batches `history` leaves out, in the hope that it has been kept.
    #[serde(default)]
    pub skipped: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastCall {
    pub tool: String,
    pub arguments: Value,
    pub output: String,
    pub is_error: bool,
}

impl PastCall {
    /// Of a script's calls together. A replay carries them all, and a function takes 6 MB.
    pub const HISTORY_BYTES: usize = 5 * 1024 * 1024;

    pub fn size(&self) -> usize {
        self.output.len() + self.arguments.to_string().len()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScriptOutcome {
    /// What it printed, then what it returned.
    Returned { output: String },
    /// What it printed, then the error with its line.
    Failed { error: String },
    /// Never empty. The calls may run together.
    Awaits { calls: Vec<ScriptCall> },
    /// It has not been kept, so ask again with its whole history.
    Forgotten,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScriptCall {
    pub tool: String,
    /// A JSON object.
    pub arguments: Value,
}

/// Checks and compiles a plugin's TypeScript or JavaScript.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Publish {
    pub source: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    pub manifest: Manifest,
    /// For [`RunHandler::code`].
    pub code: String,
    pub warnings: Vec<String>,
}

/// Calls one handler of a plugin. It has no `Debug`, because it holds open secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunHandler {
    /// Whose share of the sandbox it takes.
    #[serde(default)]
    pub team: Option<TeamId>,
    pub code: Arc<str>,
    pub handler: PluginHandler,
    /// As the handler sees it.
    pub request: Value,
    /// The settings that are not secret, with their defaults.
    pub settings: BTreeMap<String, Value>,
    pub secrets: BTreeMap<String, String>,
    /// Each is `HOST`, for any port, or `HOST:PORT`.
    pub egress: Vec<String>,
    pub models: Arc<[ListedModel]>,
    pub timeout: Duration,
    pub fetch_timeout: Duration,
}

/// A plugin together with one provider's values: all that the calls of its handlers share.
pub struct Configured<'a> {
    pub code: Arc<str>,
    pub manifest: &'a Manifest,
    pub settings: &'a BTreeMap<String, Value>,
    pub secrets: &'a BTreeMap<String, SecretString>,
    pub timeouts: Timeouts,
    pub models: Arc<[ListedModel]>,
}

impl Configured<'_> {
    pub fn call(&self, handler: PluginHandler, request: Value) -> RunHandler {
        let secret = |setting: &Setting| match self.secrets.get(&setting.key) {
            Some(secret) => Some((setting.key.clone(), secret.expose_secret().into())),
            None => Some((setting.key.clone(), setting.default.as_ref()?.as_str()?.into())),
        };
        let seconds = match handler.serves() {
            ModelType::Decision => self.timeouts.decision.unwrap_or(10),
            _ => self.timeouts.complete.unwrap_or(30),
        };
        RunHandler {
            team: None,
            code: self.code.clone(),
            handler,
            request,
            settings: self.manifest.with_defaults(self.settings),
            secrets: self.manifest.settings.iter().filter(|s| s.is_secret()).filter_map(secret).collect(),
            egress: self.manifest.egress_hosts(self.settings),
            models: self.models.clone(),
            timeout: Duration::from_secs(seconds.into()),
            fetch_timeout: Duration::from_secs(self.timeouts.fetch.unwrap_or(10).into()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PluginHandler {
    Complete,
    Noul,
    Choose,
    Score,
    Embed,
    Transcribe,
    Speak,
}

impl PluginHandler {
    pub const ALL: [Self; 7] =
        [Self::Complete, Self::Noul, Self::Choose, Self::Score, Self::Embed, Self::Transcribe, Self::Speak];

    pub fn answering(question: &Question) -> Self {
        match question {
            Question::Noul { .. } => Self::Noul,
            Question::Choose { .. } => Self::Choose,
            Question::Score { .. } => Self::Score,
        }
    }

    pub fn serves(self) -> ModelType {
        match self {
            Self::Complete => ModelType::Chat,
            Self::Noul | Self::Choose | Self::Score => ModelType::Decision,
            Self::Embed => ModelType::Embedding,
            Self::Transcribe => ModelType::Transcription,
            Self::Speak => ModelType::Speech,
        }
    }
}

impl fmt::Display for PluginHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An item of `host.models.list()`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedModel {
    /// `PROVIDER/MODEL`.
    pub name: String,
    pub provider: String,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: ModelType,
}

/// The provider's secrets are blanked in all of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HandlerOutcome {
    /// The reply's shape is not checked yet.
    pub reply: Result<Value, Failure>,
    /// What the plugin wrote to `console`. It may quote prompts, so it is for its author and not for logs.
    pub printed: String,
}

answers!(Sandbox, SandboxCall: RunScript => ScriptOutcome, Publish => Result<Compiled, Problem>, RunHandler => HandlerOutcome);
