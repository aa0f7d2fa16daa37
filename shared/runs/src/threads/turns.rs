//! Whose turn it is.

use std::sync::Arc;

use oa_domain::{ProblemCode, RunId, RunRef, TeamId, ThreadRef};
use oa_journal::{Entry, State};
use oa_store::runs::Claim;
use oa_store::threads::{self, Head};
use oa_store::{Expect, Item, StoreError, Write};

use super::Threads;
use crate::RunsError;

impl Threads<'_> {
    pub(crate) fn create(self, write: &mut Write, team: TeamId, head: &Head) -> Result<(), StoreError> {
        write.put(
            Claim::ThreadName(head.agent.id, head.account(), &head.name).key(team),
            &RunId(head.id.0),
            Expect::Absent,
        )?;
        write.put(threads::head_key(ThreadRef { team, id: head.id }), head, Expect::Absent)?;
        put_in_lists(write, team, head)
    }

    /// Gives the entry for the run's journal, which must be in the same write.
    pub(crate) fn give_turn(
        self,
        write: &mut Write,
        team: TeamId,
        old: Item<Head>,
        run: RunId,
    ) -> Result<Entry, StoreError> {
        let (turn, used_at) = (old.value.turns, self.runs.ports.clock.now());
        if used_at != old.value.used_at {
            threads::recent_keys(team, &old.value).for_each(|key| _ = write.delete(key, Expect::Anything));
        }
        let head = Head { last_run: run, turns: turn + 1, used_at, ..old.value };
        write.put(old.key, &head, Expect::Revision(old.revision))?;
        put_in_lists(write, team, &head)?;
        Ok(Entry::Admitted { thread: head.id, turn })
    }

    pub(crate) async fn first_queued(self, thread: ThreadRef) -> Result<Option<RunId>, StoreError> {
        let first = self.runs.store.all::<RunId>(threads::queue(thread).query().limit(1)).await?;
        Ok(first.first().map(|item| item.value))
    }

    /// The run whose turn it is, unless that has ended.
    pub(crate) async fn live_run(self, team: TeamId, head: &Head) -> Result<Option<Arc<State>>, StoreError> {
        let last = self.runs.load(RunRef { team, id: head.last_run }).await?;
        Ok(last.filter(|last| !last.is_finished() && !last.is_held()))
    }

    /// The first queued run, if the thread is free for it.
    pub(crate) async fn next_up(self, thread: ThreadRef) -> Result<Option<(RunId, Item<Head>)>, StoreError> {
        let Some(next) = self.first_queued(thread).await? else { return Ok(None) };
        let Some(head) = self.head(thread).await? else { return Ok(None) };
        Ok(self.live_run(thread.team, &head.value).await?.is_none().then_some((next, head)))
    }

    /// A run that has ended by itself meanwhile is as good.
    pub(crate) async fn cancel(self, run: RunRef, by: &str) -> Result<(), RunsError> {
        match self.runs.cancel(run, by.into()).await {
            Err(RunsError::Refused(problem))
                if matches!(problem.code, ProblemCode::RunFinished | ProblemCode::NotFound) =>
            {
                Ok(())
            }
            cancelled => cancelled.map(drop),
        }
    }

    /// Adds to a run's write what it changes in its thread.
    pub(crate) async fn index(
        self,
        write: &mut Write,
        before: Option<&State>,
        after: &State,
    ) -> Result<(), StoreError> {
        let (Some(place), run) = (after.place, after.run) else { return Ok(()) };
        let thread = ThreadRef { team: run.team, id: place.thread };
        if before.is_none_or(|before| before.place.is_none()) {
            write.put(threads::members(thread).key(run.id), &run.id, Expect::Anything)?;
        }
        match (before.is_some_and(State::is_held), after.is_held()) {
            (false, true) => {
                write.put(threads::queue(thread).key(run.id), &run.id, Expect::Anything)?;
            }
            (true, false) => _ = write.delete(threads::queue(thread).key(run.id), Expect::Anything),
            _ => {}
        }
        match place.turn.filter(|_| after.is_finished() && !before.is_some_and(State::is_finished)) {
            Some(number) => {
                self.put_layer(write, thread, number, after).await?;
                self.put_turn(write, thread, after.turn(number)).await
            }
            None => Ok(()),
        }
    }
}

fn put_in_lists(write: &mut Write, team: TeamId, head: &Head) -> Result<(), StoreError> {
    threads::recent_keys(team, head).try_for_each(|key| write.put(key, head, Expect::Anything).map(drop))
}
