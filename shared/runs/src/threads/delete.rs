//! What becomes of a thread as its runs are deleted.

use oa_domain::RunId;
use oa_domain::RunRef;
use oa_domain::TeamId;
use oa_domain::ThreadRef;
use oa_domain::Timestamp;
use oa_domain::tool::Scope;
use oa_store::runs::{self, Claim, Due, Row};
use oa_store::threads;
use oa_store::threads::Head;
use oa_store::{Expect, Item, StoreError, Write};

use super::Threads;

impl Threads<'_> {
    /// Frees the thread's name, and puts it out of reach, together with `write`.
    pub(crate) async fn delete_head(
        self,
        team: TeamId,
        Item { key, revision, value: head }: Item<Head>,
        mut write: Write,
    ) -> Result<(), StoreError> {
        write.delete(key, Expect::Revision(revision));
        write
            .delete(Claim::ThreadName(head.agent.id, head.account(), &head.name).key(team), Expect::Anything);
        threads::recent_keys(team, &head).for_each(|key| _ = write.delete(key, Expect::Anything));
        self.runs.store.commit(&write).await.map(drop)
    }

    /// Leaves all but its head to the sweep.
    async fn end(self, team: TeamId, head: Item<Head>) -> Result<(), StoreError> {
        let (thread, at, mut write) =
            (ThreadRef { team, id: head.value.id }, self.runs.ports.clock.now(), Write::new());
        write.put(
            runs::team_due_key(team, thread.id, at),
            &Due::ThreadEnded { thread, at },
            Expect::Anything,
        )?;
        match self.delete_head(team, head, write).await {
            Err(StoreError::Refused) => Ok(()),
            ended => ended,
        }
    }

    /// Takes a run that is being deleted out of the log. A thread goes with its last run.
    pub(crate) async fn leave(
        self,
        thread: ThreadRef,
        run: RunId,
        turn: Option<u64>,
    ) -> Result<(), StoreError> {
        if let Some(number) = turn {
            for key in [threads::layer_key(thread, number), threads::turn_key(thread, number)] {
                self.runs.store.commit(Write::new().delete(key, Expect::Anything)).await?;
            }
        }
        let Some(head) = self.head(thread).await?.filter(|head| head.value.last_run == run) else {
            return Ok(());
        };
        match self.first_queued(thread).await? {
            Some(_) => Ok(()),
            None => self.end(thread.team, head).await,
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
                && (last.started_at.is_none()
                    || [last.conversation.since, last.files.since].into_iter().flatten().any(reaches_back))
        }))
    }

    /// For a team that has been deleted, once its runs are.
    pub(crate) async fn purge(self, team: TeamId) -> Result<(), StoreError> {
        let store = &self.runs.store;
        for head in store.all::<Head>(threads::heads(team).query()).await? {
            let thread = ThreadRef { team, id: head.value.id };
            store.delete_all(threads::queue(thread).query()).await?;
            self.end(team, head).await?;
        }
        store.delete_all(threads::sessions(team, Scope::Team).query()).await
    }
}
