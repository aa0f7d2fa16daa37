//! MCP servers and APIs, and their tools.

use std::collections::BTreeMap;
use std::hash::Hash;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::auth::Auth;
use crate::resource::Kind;
use crate::text::head;
use crate::{Name, RunId, Sealed, ThreadId, Timestamp};

/// An MCP server or an API. The two share one set of names, since a model knows a tool by its server's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolServer {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<ApiSource>,
    #[serde(default)]
    pub auth: Auth,
    pub endpoint: Endpoint<Sealed>,
    /// The team has one session with it, where each thread or run would have its own.
    pub shared: bool,
    /// The protocol revision that it spoke when it was last discovered.
    pub protocol: String,
    /// What it then told models about using its tools.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instructions: String,
    /// Those of the endpoint's headers and variables that are no secret, as `headers.NAME` or `env.NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub plain: BTreeMap<String, String>,
    /// Names the stored list of its tools.
    pub tools_sha256: String,
    pub tool_count: usize,
    pub discovered_at: Timestamp,
}

impl ToolServer {
    /// An MCP server whose tools have not been listed.
    pub fn at(endpoint: Endpoint<Sealed>) -> Self {
        Self {
            api: None,
            auth: Auth::default(),
            endpoint,
            shared: false,
            protocol: String::new(),
            instructions: String::new(),
            plain: BTreeMap::new(),
            tools_sha256: String::new(),
            tool_count: 0,
            discovered_at: Timestamp::default(),
        }
    }

    pub fn kind(&self) -> Kind {
        if self.api.is_some() { Kind::Api } else { Kind::McpServer }
    }
}

/// Where an API's tools come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiSource {
    OpenApi {
        document: Document,
        /// As it was given. The endpoint has the one in force.
        base_url: Option<String>,
        description: String,
        /// Names the stored way from each tool's arguments to its request.
        operations_sha256: String,
    },
    Declared(Vec<DeclaredTool>),
}

/// Where an OpenAPI document is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "ApiDocument")]
pub enum Document {
    Url(String),
    Stored { sha256: String },
}

/// A tool of a Lambda function.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredTool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema of an object. When left out, the tool takes no arguments.
    #[serde(default = "crate::run::no_parameters")]
    pub parameters: Value,
    /// Whether a call may be made again after a crash.
    #[serde(default)]
    pub repeatable: bool,
}

/// How to reach a server. `S` is a secret, sealed or open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Endpoint<S> {
    Http {
        url: url::Url,
        token: Option<S>,
        headers: BTreeMap<String, S>,
    },
    /// A child process that speaks over its standard streams. Only a local host starts one.
    Command {
        command: Vec<String>,
        env: BTreeMap<String, S>,
    },
    Lambda {
        arn: String,
    },
}

impl<S> Endpoint<S> {
    pub fn url(&self) -> Option<&url::Url> {
        if let Self::Http { url, .. } = self { Some(url) } else { None }
    }

    /// Its token, and its headers or variables, by name.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &S)> {
        let (token, others) = match self {
            Self::Http { token, headers, .. } => (token.as_ref(), Some(headers)),
            Self::Command { env, .. } => (None, Some(env)),
            Self::Lambda { .. } => (None, None),
        };
        let others = others.into_iter().flatten().map(|(name, secret)| (name.as_str(), secret));
        token.map(|token| ("token", token)).into_iter().chain(others)
    }

    pub fn set_token(&mut self, bearer: Option<S>) {
        if let Self::Http { token, .. } = self {
            *token = bearer;
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// The server marks it read-only or idempotent, so it may be called again after a crash.
    pub repeatable: bool,
    /// Why the tool is offered to no model, when it is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_aside: Option<String>,
}

/// Whose a session with a server is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Team,
    Thread(ThreadId),
    Run(RunId),
}

/// A session that a scope has had with a server, as any worker can find it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// Of the server's address and secrets.
    pub fingerprint: String,
    /// None for a session that is closed, and for one that lives in a process.
    pub handshake: Option<Handshake>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handshake {
    pub session_id: String,
    /// The revision that it agreed on.
    pub protocol: String,
}

/// What a tool gave back.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolOutput {
    pub text: String,
    pub is_error: bool,
    pub files: Vec<ToolFile>,
    /// For the model, and kept apart from `text`, which a script takes as data.
    pub notice: Option<String>,
}

/// A part of a result that is not text.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolFile {
    pub name: Option<String>,
    /// As its source says, which is often wrong.
    pub content_type: String,
    pub bytes: bytes::Bytes,
}

impl ToolOutput {
    /// A result that is one file. Its text says so, for a model that is sent no media.
    pub fn file(file: ToolFile) -> Self {
        let label = format!("[{}, {} bytes]", file.content_type, file.bytes.len());
        Self { files: vec![file], ..Self::text(label) }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(error: impl ToString) -> Self {
        Self { text: error.to_string(), is_error: true, ..Self::default() }
    }
}

/// Whether every vendor takes `name` as the name of a tool.
pub fn is_portable(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(is_portable_char)
}

pub fn is_portable_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The name that a model sees: `SERVER__TOOL`, or a stable alias where that would be refused.
pub fn offered_name(server: &Name, tool: &str) -> String {
    let plain = format!("{server}__{tool}");
    // Server `a_` with tool `b` would otherwise read as server `a` with tool `_b`.
    if is_portable(&plain) && !server.as_str().ends_with('_') {
        return plain;
    }
    let lead = if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "t" };
    let readable = plain.replace(|c| !is_portable_char(c), "_");
    let digest = sha256_hex(format!("{server}/{tool}"));
    format!("{lead}{}_{}", head(&readable, 52), head(&digest, 10))
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_tool_gets_its_own_name_that_vendors_take() {
        let long = "x".repeat(128);
        let tools = [
            ("a", "_b"),
            ("a_", "b"),
            ("a", "b.c"),
            ("a", "b_c"),
            ("9", "b"),
            ("a", "日本"),
            ("a", "中国"),
            ("a", &long),
        ];
        let names: BTreeSet<_> = tools.iter().map(|(s, t)| offered_name(&s.parse().unwrap(), t)).collect();
        assert_eq!(names.len(), tools.len());
        assert!(names.iter().all(|name| is_portable(name)), "{names:?}");
        assert!(names.contains("a__b_c"));
    }
}
