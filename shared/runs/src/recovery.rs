//! Finding the runs whose time has come, and those that a crash has left behind.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::{RunRef, Timestamp};
use oa_ports::message::Cause;
use oa_store::runs::{self, Due, Live};
use oa_store::{Expect, Item, StoreError, Write};

use crate::{RunsError, Upkeep, announce};

const SENDS_AT_ONCE: usize = 32;
/// Past the next sweep, so that a sleep ends on time and not on the minute.
const LOOK_AHEAD: Duration = Duration::from_secs(90);

impl Upkeep<'_> {
    /// For a local host that has just started, and so has lost its queues and every call under way.
    pub async fn recover(self) -> Result<usize, RunsError> {
        let now = self.runs.ports.clock.now();
        let woken = self.wake_live(Cause::Restart { at: now }, |_| true).await?;
        Ok(woken + self.do_what_is_due(now, true).await?)
    }

    /// Has the worker look at every run that is due. Gives how many there were.
    pub async fn sweep(self) -> Result<usize, RunsError> {
        let now = self.runs.ports.clock.now();
        let woken = self.wake_live(Cause::Sweep, |live| live.due <= now).await?;
        Ok(woken + self.do_what_is_due(now, false).await?)
    }

    /// Stops sweeping for a run whose journal or team is gone.
    pub async fn abandon(self, run: RunRef) -> Result<(), StoreError> {
        self.runs.store.commit(Write::new().delete(runs::live_key(run), Expect::Anything)).await.map(drop)
    }

    async fn wake_live(self, cause: Cause, wanted: impl Fn(&Live) -> bool) -> Result<usize, StoreError> {
        let mut woken = 0;
        for shard in runs::live_shards() {
            let mut live = self.runs.store.all::<Live>(shard.query()).await?;
            live.retain(|item| wanted(&item.value));
            woken += live.len();
            let sends =
                stream::iter(live).map(|item| self.runs.step_at(item.value.run, cause.clone(), Timestamp(0)));
            sends.buffer_unordered(SENDS_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(woken)
    }

    async fn do_what_is_due(self, now: Timestamp, writers_are_dead: bool) -> Result<usize, StoreError> {
        let mut done = 0;
        for query in runs::due_before(now + LOOK_AHEAD) {
            let mut due = self.runs.store.all::<Due>(query).await?;
            due.retain(|item| match item.value {
                Due::Wake { .. } => true,
                Due::Notices { .. } if writers_are_dead => true,
                _ => item.value.at() <= now,
            });
            done += due.len();
            let work = stream::iter(due).map(|item| self.carry_out(item, now));
            work.buffer_unordered(SENDS_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(done)
    }

    async fn carry_out(self, Item { key, value, .. }: Item<Due>, now: Timestamp) -> Result<(), StoreError> {
        match value {
            Due::Notices { notices, .. } => announce::send(self.runs, key, &notices).await,
            Due::Leftovers { run, .. } => {
                self.runs.store.delete_all(runs::journal(run).query()).await?;
                self.delete_belongings(run).await?;
                self.runs.store.commit(Write::new().delete(key, Expect::Anything)).await.map(drop)
            }
            Due::Wake { run, at } if at > now => self.runs.step_at(run, Cause::Advance, at).await,
            // It becomes live again, which also clears the item of a run that is gone.
            Due::Wake { run, at } => {
                let mut write = Write::new();
                write.put(runs::live_key(run), &Live { run, due: at, counts: false }, Expect::Anything)?;
                match self.runs.store.commit(write.delete(key, Expect::Present)).await {
                    Ok(_) => self.runs.step_at(run, Cause::Sweep, now).await,
                    Err(StoreError::Refused) => Ok(()),
                    Err(error) => Err(error),
                }
            }
        }
    }
}
