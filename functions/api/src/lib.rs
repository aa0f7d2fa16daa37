//! The HTTP API.
//!
//! A host builds an [`Api`] from a [`Config`] and serves [`Api::router`]. One table, in `routes`,
//! decides what is routed, who may call it and what `/openapi.json` says about it. On AWS a second function
//! serves [`Api::streaming_router`], the few routes that stream.

mod access;
mod audit;
mod body;
mod cors;
mod crud;
mod doors;
mod error;
mod etag;
mod extract;
mod following;
mod front;
#[cfg(feature = "lambda")]
mod gateway;
mod idempotency;
#[cfg(feature = "lambda")]
pub mod lambda;
mod openapi;
mod openid;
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
mod user_tokens;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use oa_domain::Name;
use oa_mcp::Servers;
use oa_ports::Ports;
use oa_store::Store;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use access::OperatorToken;
pub use error::ApiError;
pub use front::Front;
pub use routes::servers::ToolFunctions;

pub struct Config {
    pub store: Store,
    pub ports: Ports,
    pub operator: Arc<dyn OperatorToken>,
    /// Lists the tools of MCP servers.
    pub tools: Arc<dyn Servers>,
    /// Checks the URLs that must be public, or in a range that the operator allows.
    pub net: oa_net::Client,
    /// For OpenAPI documents, authorization servers and OpenID providers, which may be as near as MCP servers are.
    pub nearby: oa_net::Client,
    /// Where browsers reach the API.
    pub public_url: url::Url,
    pub tool_functions: ToolFunctions,
    pub front: Front,
    pub supplied: Vec<SuppliedProvider>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Host {
    /// Starts the operator's command servers.
    Local,
    /// Calls Lambda functions as tools.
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
    tools: Arc<dyn Servers>,
    net: oa_net::Client,
    host: Host,
    front: Front,
    supplied: Vec<SuppliedProvider>,
    runs: oa_runs::Runs,
    grants: oa_tools::AccessReader,
    search: oa_search::Search,
    memories: oa_search::Memories,
    nearby: oa_net::Client,
    home: oa_oauth::Home,
    oauth: oa_oauth::OAuth,
    issuers: openid::Issuers,
    tool_functions: ToolFunctions,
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
    pub fn new(
        Config { store, ports, operator, tools, net, nearby, public_url, tool_functions, front, supplied }: Config,
    ) -> Self {
        let search = oa_search::Search::new(store.clone(), ports.clone());
        Self(Arc::new(Parts {
            runs: oa_runs::Runs::new(store.clone(), ports.clone()),
            memories: oa_search::Memories::new(search.clone()),
            search,
            oauth: oa_oauth::OAuth::new(store.clone(), ports.clone(), nearby.clone()),
            issuers: openid::Issuers::new(nearby.clone()),
            home: oa_oauth::Home(public_url),
            nearby,
            tool_functions,
            grants: oa_tools::AccessReader::new(store.clone(), ports.clone()),
            turns: resource::Turns::default(),
            bodies: body::Allowances::default(),
            store,
            ports,
            operator,
            tools,
            net,
            host: front.host(),
            front,
            supplied,
        }))
    }

    pub fn router(&self) -> axum::Router {
        route::router(self, routes::all())
    }

    pub fn streaming_router(&self) -> axum::Router {
        route::router(self, routes::streaming())
    }
}
