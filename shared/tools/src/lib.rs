//! The built-in tools, and what a run may reach.
//!
//! Each tool is a file in `builtins`. The engine is given [`BUILTINS`], which is pure, and a worker
//! makes the calls through a [`Toolbox`].

mod access;
mod builtin;
mod builtins;
mod intake;
mod results;

mod web;
mod workspace;

use std::time::Duration;

use oa_ports::{BlobKey, Cache, Ports};
use oa_runs::Runs;
use oa_search::Search;
use oa_store::Store;

pub use access::{Access, AccessReader};
pub use builtin::{Context, Done};
pub use builtins::{BUILTINS, call, check_rules, tools_basis, would_give};
pub use results::Results;

const RESULT_SIZES: usize = 1024;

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
    /// A key names its content, so an entry is never stale.
    result_sizes: Cache<BlobKey, u64>,
}

impl Toolbox {
    pub fn new(store: Store, ports: Ports, runs: Runs, net: oa_net::Client) -> Self {
        let search = Search::new(store.clone(), ports.clone());
        Self {
            memories: oa_search::Memories::new(search.clone()),
            search,
            results: Results { runs: runs.clone(), ports: ports.clone() },
            result_sizes: Cache::new(RESULT_SIZES, Duration::MAX),

            store,
            ports,
            runs,
            net,
        }
    }
}
