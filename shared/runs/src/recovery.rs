//! Finding the runs whose time has come, and those that a crash has left behind.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::{Nonce, RunRef, Timestamp, limits};
use oa_ports::do_all;
use oa_ports::message::Cause;
use oa_store::runs::{self, Due, Live};
use oa_store::{Expect, Item, Key, StoreError, Write};

use crate::{Eraser, RunsError, Upkeep, announce};

/// For work that starts over each time, and so must fit in one.
const TIME_OF_A_SWEEP: Duration = Duration::from_secs(200);
/// The next sweep takes up the rest.
const TIME_OF_AN_ERASURE: Duration = Duration::from_secs(45);
const SENDS_AT_ONCE: usize = 32;
/// Past the next sweep, so that a sleep ends on time and not on the minute.
const LOOK_AHEAD: Duration = Duration::from_secs(90);

impl Upkeep<'_> {
    /// For a local host that has just started, and so has lost its queues and every call under way.
    pub async fn recover(self) -> Result<usize, RunsError> {
        let now = self.runs.ports.clock.now();
        self.runs.books().settle_lost(now + limits::MODEL_SILENCE).await?;
        let woken = self.wake_live(Cause::Restart { at: now }, |_| true).await?;
        Ok(woken + self.do_what_is_due(now, true).await?)
    }

    /// Has the worker look at every run that is due. Gives how many there were.
    pub async fn sweep(self) -> Result<usize, RunsError> {
        let now = self.runs.ports.clock.now();
        let woken = self.wake_live(Cause::Sweep, |live| live.due <= now).await?;
        self.runs.books().settle_lost(now).await?;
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
        let mut all = Vec::new();
        for query in runs::due_before(now + LOOK_AHEAD) {
            let mut due = self.runs.store.all::<Due>(query).await?;
            due.retain(|item| match item.value {
                Due::Wake { .. } => true,
                Due::Notices { .. } if writers_are_dead => true,
                // A start does not wait for long work.
                _ => !writers_are_dead && item.value.at() <= now,
            });
            all.extend(due.into_iter().map(|item| self.carry_out(item, now)));
        }
        let count = all.len();
        do_all(SENDS_AT_ONCE, all).await.map(|()| count)
    }

    async fn strike_off(self, key: Key, revision: Nonce, is_done: bool) -> Result<(), StoreError> {
        if !is_done {
            return Ok(());
        }
        match self.runs.store.commit(Write::new().delete(key, Expect::Revision(revision))).await {
            Ok(_) | Err(StoreError::Refused) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn carry_out(
        self,
        Item { key, value, revision }: Item<Due>,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        match value {
            Due::Notices { notices, .. } => announce::send(self.runs, key, &notices).await,
            Due::Leftovers { run, .. } => {
                self.delete_journal(run).await?;
                self.delete_belongings(run).await?;
                self.runs.store.commit(Write::new().delete(key, Expect::Anything)).await.map(drop)
            }
            Due::Limits { team, .. } => {
                self.strike_off(key, revision, self.runs.queue(team).reopen().await?).await
            }
            Due::AgentDeleted { team, agent, .. } => {
                let is_done = self.cancel_orphans(team, &agent, TIME_OF_A_SWEEP).await?;
                self.runs.store.delete_notes_of(team, oa_store::notes::Owner::Agent(agent.id)).await?;
                self.strike_off(key, revision, is_done).await
            }
            Due::Erasure { team, erased, is_by_a_user, .. } => {
                let eraser = Eraser { is_by_a_user, ..self.runs.eraser(team) };
                self.strike_off(key, revision, eraser.finish(erased, TIME_OF_AN_ERASURE).await?).await
            }
            Due::ThreadEnded { thread, .. } => {
                self.strike_off(key, revision, self.runs.eraser(thread.team).clear_away(thread.id).await?)
                    .await
            }
            Due::Stragglers { run, streamed, .. } => {
                self.delete_belongings(run).await?;
                self.runs.store.delete_live_text(run, streamed).await?;
                self.strike_off(key, revision, true).await
            }
            Due::Wake { run, at } if at > now => self.runs.step_at(run, Cause::Advance, at).await,
            // It becomes live again, which also clears the item of a run that is gone.
            Due::Wake { run, at } => {
                let mut write = Write::new();
                write.put(runs::live_key(run), &Live { run, due: at, has_ended: false }, Expect::Anything)?;
                match self.runs.store.commit(write.delete(key, Expect::Present)).await {
                    Ok(_) => self.runs.step_at(run, Cause::Sweep, now).await,
                    Err(StoreError::Refused) => Ok(()),
                    Err(error) => Err(error),
                }
            }
        }
    }
}
