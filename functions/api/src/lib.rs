//! The HTTP API.
//!
//! A host builds an [`Api`] from a [`Config`] and serves [`Api::router`]. One table, in `routes`,
//! decides what is routed, who may call it and what `/openapi.json` says about it.

mod access;
mod body;
mod crud;
mod error;
mod etag;
mod extract;
mod idempotency;
mod openapi;
mod paging;
mod prelude;
mod references;
mod reply;
mod resource;
mod route;
mod routes;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use oa_domain::Name;
use oa_mcp::ToolSource;
use oa_ports::Ports;
use oa_store::Store;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use access::OperatorToken;
pub use error::ApiError;

pub struct Config {
    pub store: Store,
    pub ports: Ports,
    pub operator: Arc<dyn OperatorToken>,
    /// Lists the tools of MCP servers.
    pub tools: Arc<dyn ToolSource>,
    /// Checks the URLs that must be public, or in a range that the operator allows.
    pub net: oa_net::Client,
    pub host: Host,
    pub supplied: Vec<SuppliedProvider>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Host {
    /// Streams replies, and starts the operator's command servers.
    Local,
    /// API Gateway sends a reply only when it is whole, and allows 30 s for it.
    Aws,
}

/// A provider that the operator gives to each team that has none of its name.
#[derive(Clone)]
pub struct SuppliedProvider {
    pub name: Name,
    pub kind: Name,
    /// Secrets included.
    pub settings: BTreeMap<String, Value>,
}

#[derive(Clone)]
pub struct Api(Arc<Parts>);

/// What handlers reach through an [`Api`].
pub struct Parts {
    store: Store,
    ports: Ports,
    operator: Arc<dyn OperatorToken>,
    tools: Arc<dyn ToolSource>,
    net: oa_net::Client,
    host: Host,
    supplied: Vec<SuppliedProvider>,
    runs: oa_runs::Runs,
    grants: oa_tools::AccessReader,
    search: oa_search::Search,
    turns: resource::Turns,
    bodies: body::Allowances,
}

impl Deref for Api {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Api {
    pub fn new(Config { store, ports, operator, tools, net, host, supplied }: Config) -> Self {
        Self(Arc::new(Parts {
            runs: oa_runs::Runs::new(store.clone(), ports.clone()),
            search: oa_search::Search::new(store.clone(), ports.clone()),
            grants: oa_tools::AccessReader::new(store.clone(), ports.clone()),
            turns: resource::Turns::default(),
            bodies: body::Allowances::default(),
            store,
            ports,
            operator,
            tools,
            net,
            host,
            supplied,
        }))
    }

    pub fn router(&self) -> axum::Router {
        route::router(self, routes::all())
    }
}
