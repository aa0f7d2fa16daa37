//! Wakes overdue runs, ends those whose messages died, and deletes what is past keeping.
//!
//! It may delete any item, so it is a function of its own, which opens no secret and calls no URL.

mod dead_letters;
mod deleting;
#[cfg(test)]
mod tests;

use oa_ports::Ports;
use oa_runs::{Runs, RunsError};
use oa_store::Store;

/// Also the [`oa_ports::Handler`] of dead letters.
pub struct Housekeeping {
    store: Store,
    ports: Ports,
    runs: Runs,
}

impl Housekeeping {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { runs: Runs::new(store.clone(), ports.clone()), store, ports }
    }

    /// Call it about once a minute. Ticks may overlap, repeat, be missed or die midway.
    /// A duty that fails does not keep the others from being done.
    pub async fn tick(&self) -> Result<(), RunsError> {
        let swept = self.runs.upkeep().sweep().await;
        let (expired, purged) = futures::join!(self.expire_runs(), self.purge_teams());

        swept?;
        expired.and(purged)
    }
}
