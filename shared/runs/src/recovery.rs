//! Finding the runs that a crash has left behind.

use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::RunRef;
use oa_ports::message::{Cause, Step};
use oa_store::runs::{self, Live};
use oa_store::{Expect, StoreError, Write};

use crate::{Runs, RunsError};

const SENDS_AT_ONCE: usize = 32;

impl Runs {
    /// For a local host that has just started, and so has lost its queues and every call under way.
    pub async fn recover(&self) -> Result<usize, RunsError> {
        self.wake_live(Cause::Restart { at: self.ports.clock.now() }, |_| true).await
    }

    /// Has the worker look at every live run that is due. Gives how many there were.
    pub async fn sweep(&self) -> Result<usize, RunsError> {
        let now = self.ports.clock.now();
        self.wake_live(Cause::Sweep, |live| live.due <= now).await
    }

    /// Stops sweeping for a run whose journal or team is gone.
    pub async fn abandon(&self, run: RunRef) -> Result<(), StoreError> {
        self.store.commit(Write::new().delete(runs::live_key(run), Expect::Anything)).await.map(drop)
    }

    async fn wake_live(&self, cause: Cause, wanted: impl Fn(&Live) -> bool) -> Result<usize, RunsError> {
        let mut woken = 0;
        for shard in runs::live_shards() {
            let live = self.store.all::<Live>(shard.query()).await?;
            let steps: Vec<_> = live
                .iter()
                .filter(|item| wanted(&item.value))
                .map(|item| Step {
                    run: item.value.run,
                    cause: cause.clone(),
                    sent_at: self.ports.clock.now(),
                })
                .collect();
            woken += steps.len();
            let sends = stream::iter(steps).map(|step| async move { self.ports.queue.post(&step).await });
            sends.buffer_unordered(SENDS_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(woken)
    }
}
