//! Wakes a run's followers, and carries the text that its model is writing. Losing any of it is harmless.

use async_trait::async_trait;
use oa_domain::RunRef;
use oa_domain::event::Delta;

#[async_trait]
pub trait Feed: Send + Sync {
    /// The run's journal has grown.
    fn touch(&self, run: RunRef);

    /// Take the watch before reading the journal, so that no change falls between the two.
    fn watch(&self, run: RunRef) -> Box<dyn Watch>;

    /// The caller throttles: one call is one write on AWS.
    async fn write(&self, run: RunRef, delta: Delta);

    /// The deltas of one model request that start at or after `offset`, in order.
    async fn read(&self, run: RunRef, request: u32, offset: usize) -> Vec<Delta>;
}

#[async_trait]
pub trait Watch: Send {
    /// Returns when the journal or the live text may have changed since the last call.
    async fn changed(&mut self);
}
