//! Starts runs from events and cron, and tells the outside world of them.

mod cron;
mod event;
mod notify;
#[cfg(test)]
mod tests;
mod traces;

use oa_domain::Problem;
use oa_domain::team::Team;
use oa_domain::trigger::Trigger;
use oa_firing::Firing;
use oa_ports::{PortError, Ports};
use oa_runs::{Runs, RunsError};
use oa_store::{Named, Store, StoreError};

pub use crate::traces::Collector;

const AT_ONCE: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum TriggerError {
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<RunsError> for TriggerError {
    fn from(error: RunsError) -> Self {
        match error {
            RunsError::Refused(problem) => Self::Refused(problem),
            RunsError::Store(error) => Self::Store(error),
        }
    }
}

impl From<PortError> for TriggerError {
    fn from(error: PortError) -> Self {
        Self::Store(error.into())
    }
}

/// Also the [`oa_ports::Handler`] of the notices queue.
#[derive(Clone)]
pub struct Triggers {
    store: Store,
    ports: Ports,
    runs: Runs,
    net: oa_net::Client,
    collector: Option<Collector>,
}

impl Triggers {
    pub fn new(store: Store, ports: Ports, net: oa_net::Client) -> Self {
        Self { runs: Runs::new(store.clone(), ports.clone()), store, ports, net, collector: None }
    }

    pub fn with_traces(self, collector: Option<Collector>) -> Self {
        Self { collector, ..self }
    }

    fn firing<'a>(&'a self, team: &'a Team, trigger: &'a Named<Trigger>) -> Firing<'a> {
        Firing { store: &self.store, ports: &self.ports, runs: &self.runs, team, trigger }
    }
}
