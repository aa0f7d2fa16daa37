//! The built-in tools, and what a run may reach.
//!
//! Each tool is a file in `builtins`. The engine is given [`BUILTINS`], which is pure, and a worker
//! makes the calls through a [`Toolbox`].

mod access;
mod builtin;
mod builtins;
mod results;

mod web;

use oa_ports::Ports;
use oa_runs::Runs;
use oa_search::Search;
use oa_store::Store;

pub use access::{Access, AccessReader};
pub use builtin::{Context, Done};
pub use builtins::{BUILTINS, call, check_rules};
pub use results::Results;

/// What the tools work with.
pub struct Toolbox {
    store: Store,
    ports: Ports,
    runs: Runs,
    search: Search,
    pub memories: oa_search::Memories,
    /// For `web_fetch` and `web_search`.
    net: oa_net::Client,
    pub results: Results,
}

impl Toolbox {
    pub fn new(store: Store, ports: Ports, runs: Runs, net: oa_net::Client) -> Self {
        let search = Search::new(store.clone(), ports.clone());
        Self {
            memories: oa_search::Memories::new(search.clone()),
            search,
            results: Results(runs.clone()),

            store,
            ports,
            runs,
            net,
        }
    }
}
