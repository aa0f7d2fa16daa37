//! Advances a run by one step for each message, and runs its tools.

mod access;
mod gather;
mod jobs;
mod results;
mod setup;
mod step;
mod web;

use std::sync::Arc;

use async_trait::async_trait;
use oa_mcp::ToolCaller;
use oa_ports::message::{self, Step};
use oa_ports::{Delivery, Handler, Ports, Retry};
use oa_runs::{AccessReader, Runs};
use oa_search::Search;
use oa_store::Store;
use tracing::Instrument;

pub struct Worker {
    store: Store,
    ports: Ports,
    runs: Runs,
    access: AccessReader,
    search: Search,
    tools: Arc<dyn ToolCaller>,
    /// For `web_fetch` and `web_search`.
    net: oa_net::Client,
    caches: access::Caches,
}

impl Worker {
    pub fn new(store: Store, ports: Ports, tools: Arc<dyn ToolCaller>, net: oa_net::Client) -> Self {
        let runs = Runs::new(store.clone(), ports.clone());
        let search = Search::new(store.clone(), ports.clone());
        let access = AccessReader::new(store.clone(), ports.clone());
        Self { store, ports, runs, access, search, tools, net, caches: access::Caches::default() }
    }
}

#[async_trait]
impl Handler for Worker {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        let Step { run, cause, .. } = message::decode(&delivery.body)?;
        let span = tracing::info_span!("step", team = %run.team, run = %run.id);
        self.step(run, cause, delivery.receive_count > 1).instrument(span).await
    }
}
