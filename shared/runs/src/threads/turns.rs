//! Whose turn it is.

use oa_domain::{ProblemCode, RunId, RunRef, TeamId, ThreadRef};
use oa_journal::{Entry, State};
use oa_store::runs::Claim;
use oa_store::threads::{self, Head};
use oa_store::{Expect, Item, StoreError, Write};

use super::Threads;
use crate::{Change, RACES, RunsError};

impl Threads<'_> {
    pub(crate) fn create(self, write: &mut Write, team: TeamId, head: &Head) -> Result<(), StoreError> {
        write.put(
            Claim::ThreadName(head.agent.id, &head.name).key(team),
            &RunId(head.id.0),
            Expect::Absent,
        )?;
        write.put(threads::head_key(ThreadRef { team, id: head.id }), head, Expect::Absent)?;
        write.put(threads::recent_key(team, head), head, Expect::Anything).map(drop)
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
            write.delete(threads::recent_key(team, &old.value), Expect::Anything);
        }
        let head = Head { last_run: run, turns: turn + 1, used_at, ..old.value };
        write.put(old.key, &head, Expect::Revision(old.revision))?;
        write.put(threads::recent_key(team, &head), &head, Expect::Anything)?;
        Ok(Entry::Admitted { thread: head.id, turn })
    }

    pub(crate) async fn first_queued(self, thread: ThreadRef) -> Result<Option<RunId>, StoreError> {
        let first = self.runs.store.all::<RunId>(threads::queue(thread).query().limit(1)).await?;
        Ok(first.first().map(|item| item.value))
    }

    /// Whoever queues a run, and whoever ends one, does this after their write. So one of them sees the other's.
    pub(crate) async fn admit_next(self, thread: ThreadRef) -> Result<(), StoreError> {
        let runs = self.runs;
        let load = |id| runs.load(RunRef { team: thread.team, id });
        for _ in 0..RACES {
            let Some(next) = self.first_queued(thread).await? else { return Ok(()) };
            let Some(head) = self.head(thread).await? else { return Ok(()) };
            if load(head.value.last_run).await?.is_some_and(|last| !last.is_finished()) {
                return Ok(());
            }
            let Some(before) = load(next).await?.filter(|next| next.is_held()) else { continue };
            let mut write = Write::new();
            let admitted = self.give_turn(&mut write, thread.team, head, next)?;
            if let Some(after) =
                runs.commit_with(&before, Change::of(runs.ports.clock.now(), admitted), write).await?
            {
                runs.send_or_leave(Some(&before), &after).await;
                return Ok(());
            }
        }
        Err(StoreError::Refused)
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
                write.put(threads::queue(thread).key(run.id), &run.id, Expect::Anything)?.count_queued(run, 1)
            }
            (true, false) => {
                write.delete(threads::queue(thread).key(run.id), Expect::Anything).count_queued(run, -1)
            }
            _ => {}
        }
        match place.turn.filter(|_| after.is_finished()) {
            Some(number) => self.put_turn(write, thread, after.turn(number)).await,
            None => Ok(()),
        }
    }
}
