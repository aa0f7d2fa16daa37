//! The MCP client: `rmcp` speaks the protocol, and this crate holds it to oa's guard, limits and
//! rule that a call is sent at most once.

mod client;
mod connection;
mod http;
mod listing;
mod output;
#[cfg(test)]
mod properties;
mod secrets;
mod stderr;

use async_trait::async_trait;
use oa_domain::ResourceId;
use oa_domain::tool::{Endpoint, Tool, ToolOutput};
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

#[async_trait]
pub trait ToolCaller: Send + Sync {
    async fn discover(&self, server: &Server) -> Result<Discovery, McpError>;

    /// Sends the call at most once, and waits for at most [`oa_domain::limits::TOOL_CALL`].
    /// An error that the server answers with is an output with `is_error`.
    async fn call(&self, server: &Server, tool: &str, arguments: Value) -> Result<ToolOutput, McpError>;

    /// Ends this process's connection, and so a command's process, once the calls under way have ended.
    fn close(&self, server: ResourceId);
}
