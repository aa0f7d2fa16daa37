//! The MCP client: `rmcp` speaks the protocol, and this crate holds it to oa's guard, limits and
//! rule that a call is sent at most once.

mod client;
mod connection;
mod http;

mod mending;
mod output;
mod pool;
#[cfg(test)]
mod properties;

mod stderr;
mod suspension;

use async_trait::async_trait;
use oa_domain::ResourceId;
use oa_domain::tool::Endpoint;
use oa_domain::tool::Scope;
use oa_domain::tool::Session;
use oa_domain::tool::Tool;
use oa_source::{Server, ToolError, ToolSource};

pub use client::Client;

#[derive(Debug, Clone, PartialEq)]
pub struct Discovery {
    pub protocol: String,
    /// What the server tells a model about using its tools. Empty for nothing.
    pub instructions: String,
    /// In the server's order, including those that are set aside.
    pub tools: Vec<Tool>,
}

/// Revision 2026-07-28 has no sessions, so over HTTP one connection serves everyone.
pub fn is_stateless<S>(endpoint: &Endpoint<S>, protocol: &str) -> bool {
    matches!(endpoint, Endpoint::Http { .. }) && has_no_handshake(protocol)
}

fn has_no_handshake(protocol: &str) -> bool {
    protocol >= rmcp::model::ProtocolVersion::NO_INITIALIZE.as_str()
}

/// What MCP servers need besides their calls.
#[async_trait]
pub trait Servers: ToolSource {
    async fn discover(&self, server: &Server) -> Result<Discovery, ToolError>;

    /// Ends a scope's session, and so a command's process, once its calls under way have ended.
    async fn release(&self, server: &Server, scope: Scope, session: &Session);

    /// Drops all of this process's connections to a server.
    fn close(&self, server: ResourceId);
}
