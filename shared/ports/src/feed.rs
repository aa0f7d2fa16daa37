//! Wakes a run's followers, and carries the text that its model is writing. Losing any of it is harmless.

use async_trait::async_trait;
use oa_domain::RunRef;
use oa_domain::event::Delta;

/// What a watcher is to be woken for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Interest {
    Everything,
    /// The run has ended or needs an answer.
    Rest,
}

#[async_trait]
pub trait Feed: Send + Sync {
    /// The run has news for those with this interest.
    fn touch(&self, run: RunRef, interest: Interest);

    /// Take the watch before reading the journal, so that no change falls between the two.
    fn watch(&self, run: RunRef, interest: Interest) -> Box<dyn Watch>;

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
