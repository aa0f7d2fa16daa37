//! The MCP client: `rmcp` speaks the protocol, and this crate holds it to oa's guard, limits and
//! rule that a call is sent at most once.

mod client;
mod connection;
mod http;
mod listing;
mod mending;
mod output;
mod pool;
#[cfg(test)]
mod properties;
mod secrets;
mod stderr;
mod suspension;

use std::time::Duration;

use async_trait::async_trait;
use oa_domain::ResourceId;
use oa_domain::tool::{Endpoint, Scope, Session, Tool, ToolOutput};
use oa_journal::{Resumption, Suspension};
use secrecy::SecretString;
use serde_json::Value;

pub use client::Client;

/// A server with its secrets opened.
#[derive(Debug, Clone)]
pub struct Server {
    pub id: ResourceId,
    pub endpoint: Endpoint<SecretString>,
    /// The revision that [`Discovery`] found, which saves finding it again.
    pub protocol: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Discovery {
    pub protocol: String,
    /// What the server tells a model about using its tools. Empty for nothing.
    pub instructions: String,
    /// In the server's order, including those that are set aside.
    pub tools: Vec<Tool>,
}

/// No message holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum McpError {
    /// The server's settings are at fault, or it is past a limit. Nothing was done.
    #[error("{0}")]
    Refused(String),
    /// The server could not be reached, or turned the request away. Nothing was done.
    #[error("{0}")]
    Unavailable(String),
    /// The call was sent and no answer came that could be read.
    #[error("the call may or may not have taken effect: {0}")]
    OutcomeUnknown(String),
}

/// Revision 2026-07-28 has no sessions, so over HTTP one connection serves everyone.
pub fn is_stateless<S>(endpoint: &Endpoint<S>, protocol: &str) -> bool {
    matches!(endpoint, Endpoint::Http { .. }) && has_no_handshake(protocol)
}

fn has_no_handshake(protocol: &str) -> bool {
    protocol >= rmcp::model::ProtocolVersion::NO_INITIALIZE.as_str()
}

impl McpError {
    pub(crate) fn map_text(self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Refused(text) => Self::Refused(change(&text)),
            Self::Unavailable(text) => Self::Unavailable(change(&text)),
            Self::OutcomeUnknown(text) => Self::OutcomeUnknown(change(&text)),
        }
    }

    /// For a request that changes nothing, so that its outcome cannot be in doubt.
    pub(crate) fn harmless(self) -> Self {
        match self {
            Self::OutcomeUnknown(text) => Self::Unavailable(text),
            other => other,
        }
    }
}

/// One call of a server's tool, or the next leg of one that it suspended.
pub struct ToolCall<'a> {
    pub server: &'a Server,
    pub sessions: &'a dyn Sessions,
    pub tool: &'a str,
    pub arguments: Value,
    pub resumption: Option<Resumption>,
    /// For all of it, with any wait for a connection.
    pub time: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    /// An error that the server answers with is an output with `is_error`.
    Done(ToolOutput),
    Suspended(Suspension),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolReply {
    pub progress: Result<Progress, McpError>,
    /// The scope's earlier session was gone, so the call met a new one.
    pub state_was_lost: bool,
}

/// Where one scope's session with one server is kept.
#[async_trait]
pub trait Sessions: Send + Sync {
    fn scope(&self) -> Scope;

    async fn load(&self) -> Result<Option<Session>, McpError>;

    async fn save(&self, session: Session) -> Result<(), McpError>;
}

#[async_trait]
pub trait ToolSource: Send + Sync {
    async fn discover(&self, server: &Server) -> Result<Discovery, McpError>;

    /// Sends the call at most once.
    async fn call(&self, call: ToolCall<'_>) -> ToolReply;

    /// Ends a scope's session, and so a command's process, once its calls under way have ended.
    async fn release(&self, server: &Server, scope: Scope, session: &Session);

    /// Drops all of this process's connections to a server.
    fn close(&self, server: ResourceId);
}
