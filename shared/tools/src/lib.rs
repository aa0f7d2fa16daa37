//! The built-in tools, and what a run may reach.
//!
//! Each tool is a file in `builtins`. The engine is given [`BUILTINS`], which is pure, and a worker
//! makes the calls through a [`Toolbox`].

mod access;
mod builtin;
mod builtins;
mod results;
mod secrets;
mod web;

use oa_ports::Ports;
use oa_runs::Runs;
use oa_search::Search;
use oa_store::Store;

pub use access::{Access, AccessReader};
pub use builtin::{Context, Done};
pub use builtins::{BUILTINS, call, check_rules};
pub use results::Results;
pub use secrets::Secrets;

/// What the tools work with.
pub struct Toolbox {
    store: Store,
    ports: Ports,
    runs: Runs,
    search: Search,
    /// For `web_fetch` and `web_search`.
    net: oa_net::Client,
    pub results: Results,
    pub secrets: Secrets,
}

impl Toolbox {
    pub fn new(store: Store, ports: Ports, runs: Runs, net: oa_net::Client) -> Self {
        Self {
            search: Search::new(store.clone(), ports.clone()),
            results: Results(runs.clone()),
            secrets: Secrets::new(ports.clone()),
            store,
            ports,
            runs,
            net,
        }
    }
}
