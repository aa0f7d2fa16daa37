//! Messages of runs that failed too often to be delivered again.

use async_trait::async_trait;
use oa_ports::{Delivery, Handler, Retry};

use crate::Housekeeping;

#[async_trait]
impl Handler for Housekeeping {
    /// Fails the run with a reason, where it would otherwise hang.
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        tracing::error!(queue = ?delivery.queue, "a message became a dead letter");
        Ok(self.runs.upkeep().dead_letter(&delivery).await?)
    }
}
