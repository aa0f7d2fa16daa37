//! Wakes a run's followers, and carries the text that its model is writing. Losing any of it is harmless.

use std::time::Duration;

use async_trait::async_trait;
use oa_domain::RunRef;
use oa_domain::event::Delta;

/// What a watcher is to be woken for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Interest {
    /// The run's journal has grown, or for a root a descendant's.
    Journal,
    /// Only where that can be told apart. Elsewhere each wake-up for the journal stands for this too.
    LiveText,
    /// The run has ended or needs an answer.
    Rest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    Answer,
    Reasoning,
}

#[async_trait]
pub trait Feed: Send + Sync {
    /// The run has news for those with this interest.
    fn touch(&self, run: RunRef, interest: Interest);

    /// Take the watch before reading the journal, so that no change falls between the two.
    fn watch(&self, run: RunRef, interest: Interest) -> Box<dyn Watch>;

    /// For how long a writer should gather text.
    fn between_writes(&self) -> Duration {
        Duration::ZERO
    }

    async fn write(&self, run: RunRef, channel: Channel, delta: Delta);

    /// One model request's text from `offset` on, in order.
    async fn read(&self, run: RunRef, channel: Channel, request: u32, offset: usize) -> Vec<Delta>;
}

#[async_trait]
pub trait Watch: Send {
    /// Returns when there may have been news since the last call.
    async fn changed(&mut self);

    /// There was news, so more is likely soon.
    fn hasten(&mut self) {}
}
