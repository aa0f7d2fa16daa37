//! Advances a run by one step for each message, and runs its tools.

mod gather;
mod inherit;
mod jobs;
mod sessions;
mod setup;
mod step;
mod trial;

use std::sync::Arc;

use async_trait::async_trait;
use oa_apis::Apis;
use oa_domain::{ResourceId, TeamId, ThreadId, limits};
use oa_journal::State;
use oa_mcp::Servers;
use oa_oauth::{Home, OAuth};
use oa_ports::message::{self, Cause, Step};
use oa_ports::{Cache, Delivery, Handler, Ports, Retry};
use oa_runs::Runs;
use oa_store::{Store, StoreError};
use oa_tools::{Access, AccessReader, Toolbox};
use tracing::Instrument;

/// A team, an agent, its version, whether the run is too deep to delegate, and whether it has a user.
type AccessKey = (TeamId, ResourceId, u32, bool, bool);

pub struct Worker {
    store: Store,
    ports: Ports,
    runs: Runs,
    access: AccessReader,
    recent_access: Cache<AccessKey, Option<Arc<Access>>>,
    trials: trial::Caches,
    toolbox: Toolbox,
    servers: Arc<dyn Servers>,
    apis: Apis,
    oauth: OAuth,
    home: Home,
}

/// How a worker reaches the world.
pub struct Reach {
    pub servers: Arc<dyn Servers>,
    /// For APIs and authorization servers, which may be as near as MCP servers are.
    pub nearby: oa_net::Client,
    /// For the web tools.
    pub net: oa_net::Client,
    /// Where a browser comes back to after a sign-in.
    pub public_url: url::Url,
}

impl Worker {
    pub fn new(store: Store, ports: Ports, Reach { servers, nearby, net, public_url }: Reach) -> Self {
        let runs = Runs::new(store.clone(), ports.clone());
        Self {
            access: AccessReader::new(store.clone(), ports.clone()),
            apis: Apis::new(nearby.clone(), ports.clone()),
            oauth: OAuth::new(store.clone(), ports.clone(), nearby),
            home: Home(public_url),
            recent_access: Cache::new(128, limits::CACHE_AGE),
            trials: trial::Caches::default(),
            toolbox: Toolbox::new(store.clone(), ports.clone(), runs.clone(), net),
            store,
            ports,
            runs,
            servers,
        }
    }

    /// Read afresh often enough that a revoked grant stops within 5 s. None once the team is deleted.
    async fn access(&self, state: &State) -> Result<Option<Arc<Access>>, StoreError> {
        if state.is_a_trial() {
            return self
                .trials
                .access
                .get_or_load(state.run, self.ports.clock.now(), self.access.read(state))
                .await;
        }
        let origin = &state.origin;
        let key = (
            state.run.team,
            origin.agent_id,
            origin.agent_version,
            origin.depth() >= limits::DEPTH,
            origin.user.is_some(),
        );
        self.recent_access.get_or_load(key, self.ports.clock.now(), self.access.read(state)).await
    }
}

#[async_trait]
impl Handler for Worker {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        let step: Step = message::decode(&delivery.body)?;
        let (run, aftermath) = (step.run, self.runs.aftermath());
        let handled = async {
            match &step.cause {
                Cause::ThreadDeleted => Ok(self.end_sessions(run.team, ThreadId(run.id.0)).await?),
                Cause::Book => Ok(aftermath.book(run).await?),
                Cause::Billed(bill) => Ok(aftermath.bill(run, bill).await?),
                _ => self.step(&step, delivery.receive_count > 1).await,
            }
        };
        handled.instrument(tracing::info_span!("step", team = %run.team, run = %run.id)).await
    }
}
