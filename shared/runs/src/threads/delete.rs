//! Deleting a thread, and what becomes of one as its runs are deleted.

use oa_domain::tool::Scope;
use oa_domain::{Nonce, Problem, RunId, RunRef, TeamId, ThreadRef, Timestamp};
use oa_journal::Predecessor;
use oa_ports::message::Cause;
use oa_store::outbox::{Change, Handled};
use oa_store::runs::{self, Claim, Row};
use oa_store::threads::{self, Deleted, Head};
use oa_store::{Expect, Item, StoreError, Write};

use super::Threads;
use crate::{RACES, RunsError, TIME_OF_A_PASS, contended};

const RUNS_AT_ONCE: usize = 100;

impl Threads<'_> {
    /// Frees its name at once, cancels what is live, and deletes its runs. `check` is given its revision.
    pub async fn delete(
        self,
        thread: ThreadRef,
        check: impl Fn(Nonce) -> Result<(), Problem>,
    ) -> Result<(), RunsError> {
        for _ in 0..RACES {
            let head = self.require(thread).await?;
            check(head.revision)?;
            match self.mark_deleted(thread, head).await {
                Err(StoreError::Refused) => {}
                marked => return self.finish_deleting(marked.map(|()| thread)?).await,
            }
        }
        Err(contended())
    }

    pub async fn finish_all_deletions(self) -> Result<(), RunsError> {
        let until = self.runs.ports.clock.now() + TIME_OF_A_PASS;
        for item in self.runs.store.all::<Deleted>(threads::deleted().query()).await? {
            if self.runs.ports.clock.now() < until {
                self.finish_deleting(item.value.0).await?;
            }
        }
        Ok(())
    }

    async fn mark_deleted(
        self,
        thread: ThreadRef,
        Item { key, revision, value: head }: Item<Head>,
    ) -> Result<(), StoreError> {
        let mut write = Write::new();
        write.put(threads::deleted().key(thread.id), &Deleted(thread), Expect::Anything)?;
        write
            .delete(key, Expect::Revision(revision))
            .delete(threads::recent_key(thread.team, &head), Expect::Anything);
        write.delete(Claim::ThreadName(head.agent.id, &head.name).key(thread.team), Expect::Anything);
        self.runs.store.commit(&write).await.map(drop)
    }

    /// The newest first, so that whatever is live stops before anything that it reads is gone.
    async fn finish_deleting(self, thread: ThreadRef) -> Result<(), RunsError> {
        let (store, clock) = (&self.runs.store, &self.runs.ports.clock);
        let until = clock.now() + TIME_OF_A_PASS;
        loop {
            let members =
                store.all::<RunId>(threads::members(thread).query().descending().limit(RUNS_AT_ONCE)).await?;
            if members.is_empty() {
                break;
            }
            for member in members {
                if clock.now() > until {
                    return Ok(());
                }
                self.delete_tree(thread, member.value).await?;
                store.commit(Write::new().delete(member.key, Expect::Anything)).await?;
            }
        }
        store.delete_all(threads::log(thread).query()).await?;
        // Only a worker can sign in to the servers that hold them.
        if !store
            .keys(threads::sessions(thread.team, Scope::Thread(thread.id)).query().limit(1))
            .await?
            .is_empty()
        {
            let first = RunRef { team: thread.team, id: RunId(thread.id.0) };
            self.runs.step_at(first, Cause::ThreadDeleted, clock.now()).await?;
        }
        store.commit(Write::new().delete(threads::deleted().key(thread.id), Expect::Anything)).await?;
        Ok(())
    }

    async fn delete_tree(self, thread: ThreadRef, root: RunId) -> Result<(), RunsError> {
        let (runs, team, mut tree, mut next) = (self.runs, thread.team, vec![root], 0);
        while let Some(id) = tree.get(next).copied() {
            next += 1;
            self.cancel(RunRef { team, id }, "its thread's deletion").await?;
            let Some(state) = runs.load(RunRef { team, id }).await? else { continue };
            tree.extend(&state.children);
            // In format 1 a thread's runs are known only to those that followed them.
            if let Some(Predecessor::Thread(earlier) | Predecessor::Retry(earlier)) = state.origin.follows {
                runs.store
                    .commit(Write::new().put(
                        threads::members(thread).key(earlier),
                        &earlier,
                        Expect::Anything,
                    )?)
                    .await?;
            }
        }
        for id in tree.into_iter().rev() {
            if let Some(row) = runs.store.get::<Row>(&runs::list(team).key(id)).await? {
                let mut write = Write::new();
                if let Some(handled) = row.value.handled.clone() {
                    let forgotten = Change::Forgotten(Handled { task: String::new(), ..handled });
                    runs.store.note_change(&mut write, team, &forgotten)?;
                }
                runs.upkeep().delete(team, &row.value, write).await?;
            }
        }
        Ok(())
    }

    /// Takes a run that is being deleted out of the log. A thread goes with its last run.
    pub(crate) async fn leave(
        self,
        thread: ThreadRef,
        run: RunId,
        turn: Option<u64>,
    ) -> Result<(), StoreError> {
        if let Some(number) = turn {
            self.runs
                .store
                .commit(Write::new().delete(threads::turn_key(thread, number), Expect::Anything))
                .await?;
        }
        let Some(head) = self.head(thread).await?.filter(|head| head.value.last_run == run) else {
            return Ok(());
        };
        match self.first_queued(thread).await? {
            Some(_) => Ok(()),
            None => match self.mark_deleted(thread, head).await {
                Err(StoreError::Refused) => Ok(()),
                marked => marked,
            },
        }
    }

    /// Whether a live run of its thread has this run's turn, or its files, in its conversation.
    pub(crate) async fn is_reading(self, team: TeamId, row: &Row) -> Result<bool, StoreError> {
        let Some(id) = row.run.thread_id else { return Ok(false) };
        let Some(head) = self.head(ThreadRef { team, id }).await? else { return Ok(false) };
        let last = self.runs.load(RunRef { team, id: head.value.last_run }).await?;
        let reaches_back = |since: Timestamp| Some(since) <= row.run.finished_at;
        Ok(last.is_some_and(|last| {
            !last.is_finished()
                && (last.started_at.is_none() || last.conversation.since.is_some_and(reaches_back))
        }))
    }

    /// For a team that has been deleted, once its runs are.
    pub(crate) async fn purge(self, team: TeamId) -> Result<(), StoreError> {
        let store = &self.runs.store;
        for head in store.all::<Head>(threads::heads(team).query()).await? {
            let thread = ThreadRef { team, id: head.value.id };
            store.delete_all(threads::queue(thread).query()).await?;
            self.mark_deleted(thread, head).await?;
        }
        store.delete_all(threads::sessions(team, Scope::Team).query()).await
    }
}
