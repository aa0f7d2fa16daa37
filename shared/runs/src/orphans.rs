//! Cancelling the runs of an agent that has been deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use oa_domain::{Bound, RunId, RunRef, TeamId, ThreadRef};
use oa_journal::Ending;
use oa_ports::do_all;
use oa_store::runs::{self, Due, Row, Waiting};
use oa_store::{Expect, StoreError, Write, queue, threads};

use crate::{RunsError, Upkeep};

/// By then no worker has the agent cached, so a second look finds every run that the first missed.
const SECOND_LOOK: Duration = Duration::from_secs(10);
const RUNS_AT_ONCE: usize = 16;

impl Upkeep<'_> {
    /// Adds to the write that deletes the agent a reminder for the sweep to cancel its runs.
    pub fn note_orphans(self, write: &mut Write, team: TeamId, agent: Bound) -> Result<(), StoreError> {
        let at = self.runs.ports.clock.now() + SECOND_LOOK;
        let key = runs::team_due_key(team, agent.id, at);
        write.put(key, &Due::AgentDeleted { team, agent, at }, Expect::Anything).map(drop)
    }

    /// False when the time ran out first.
    pub async fn cancel_orphans(
        self,
        team: TeamId,
        agent: &Bound,
        time: Duration,
    ) -> Result<bool, RunsError> {
        let (store, clock) = (&self.runs.store, &self.runs.ports.clock);
        let until = clock.now() + time;
        // The line comes first, or each cancellation would begin one of its runs.
        let queued = store.all::<RunId>(queue::line(team).query()).await?.into_iter().map(|item| item.value);
        let working = store.live_runs(team).await?.into_iter().map(|live| live.run.id);
        let waiting =
            store.all::<Waiting>(runs::waiting(team).query()).await?.into_iter().map(|item| item.value.run);
        for runs in [queued.collect::<BTreeSet<_>>(), working.chain(waiting).collect()] {
            let cancel = |id| async move {
                if clock.now() > until { Ok(()) } else { self.cancel_if_of(agent, RunRef { team, id }).await }
            };
            do_all(RUNS_AT_ONCE, runs.into_iter().map(cancel).collect()).await?;
        }
        Ok(clock.now() <= until)
    }

    /// Its ancestors too, since a parent that waits with its child is in no index.
    async fn cancel_if_of(self, agent: &Bound, run: RunRef) -> Result<(), RunsError> {
        let (store, threads, mut next) = (&self.runs.store, self.runs.threads(), Some(run.id));
        while let Some(id) = next {
            let Some(row) = store.get::<Row>(&runs::list(run.team).key(id)).await? else { break };
            next = row.value.run.parent;
            if !row.value.run.agent.is(&agent.name) {
                continue;
            }
            let state = self.runs.load(run.sibling(id)).await?;
            let Some(state) = state.filter(|state| state.origin.agent_id == agent.id) else { continue };
            if let Some(place) = state.place {
                let queue = threads::queue(ThreadRef { team: run.team, id: place.thread });
                for queued in store.all::<RunId>(queue.query().descending()).await? {
                    threads.cancel(run.sibling(queued.value), Ending::AGENT_DELETED).await?;
                }
            }
            threads.cancel(state.run, Ending::AGENT_DELETED).await?;
        }
        Ok(())
    }
}
