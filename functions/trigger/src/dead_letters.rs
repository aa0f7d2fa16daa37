//! Messages of runs that failed too often to be delivered again.

use async_trait::async_trait;
use oa_ports::{Delivery, Handler, Retry};
use oa_runs::Runs;

/// Fails the run with a reason, where it would otherwise hang.
pub struct DeadLetters(pub Runs);

#[async_trait]
impl Handler for DeadLetters {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        tracing::error!(queue = ?delivery.queue, "a message became a dead letter");
        Ok(self.0.dead_letter(&delivery).await?)
    }
}
