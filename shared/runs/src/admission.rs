//! Creating a root run as the only holder of its key, its place in its thread and its predecessor.

use oa_domain::run::{OnBusy, Run};
use oa_domain::team::Team;
use oa_domain::{ProblemCode, RunId, RunRef, ThreadId, ThreadRef, limits};
use oa_journal::{Entry, Origin, Predecessor};
use oa_store::runs::Claim;
use oa_store::threads::{self, Head};
use oa_store::{Expect, Item, StoreError, Write};

use crate::start::conflict;
use crate::{RACES, Runs, RunsError, contended};

pub(crate) struct Admission<'a> {
    pub runs: &'a Runs,
    pub team: &'a Team,
    pub run: RunRef,
    pub origin: &'a Origin,
    pub on_busy: OnBusy,
}

impl Admission<'_> {
    pub async fn create(&self) -> Result<Run, RunsError> {
        let Self { runs, team, run, origin, .. } = self;
        let repeated = || runs.starts().started_with(team, origin.idempotency.as_ref());
        for _ in 0..RACES {
            let mut claims = Write::new();
            let place = match self.claim(&mut claims).await {
                Ok(place) => place,
                // What holds the thread or the last place may be this same request, sent twice.
                Err(error) => return repeated().await?.ok_or(error),
            };
            let mut write = Write::new();
            let state =
                runs.create(&mut write, *run, runs.ports.clock.now(), Origin::clone(origin), place).await?;
            match runs.store.commit(write.extend(claims)).await {
                Ok(_) => {
                    runs.send_or_leave(None, &state).await;
                    return Ok(state.view());
                }
                Err(StoreError::Refused) => {}
                Err(error) => return Err(error.into()),
            }
            if let Some(run) = repeated().await? {
                return Ok(run);
            }
        }
        Err(contended())
    }

    /// Gives the entry that places the run in its thread.
    async fn claim(&self, write: &mut Write) -> Result<Option<Entry>, RunsError> {
        let (store, RunRef { team, id }) = (&self.runs.store, self.run);
        if let Some(key) = &self.origin.idempotency {
            write.put(Claim::IdempotencyKey(key).key(team), &id, Expect::Absent)?;
        }
        if let Some(Predecessor::Retry(failed)) = self.origin.follows {
            let key = Claim::Successor(failed).key(team);
            if let Some(Item { value: successor, .. }) = store.get::<RunId>(&key).await? {
                return Err(conflict(format!("run {failed} was already retried, as {successor}")));
            }
            write.put(key, &id, Expect::Absent)?;
        }
        let place = match &self.origin.thread {
            Some(name) => Some(self.claim_thread(write, name).await?),
            None => None,
        };
        if !matches!(place, Some(Entry::Queued { .. })) {
            self.claim_live_run(write).await?;
        }
        Ok(place)
    }

    async fn claim_thread(&self, write: &mut Write, name: &str) -> Result<Entry, RunsError> {
        let (threads, RunRef { team, id }) = (self.runs.threads(), self.run);
        let Some(head) = threads.named(team, self.origin.agent_id, name).await? else {
            let now = self.runs.ports.clock.now();
            let head = Head {
                id: ThreadId(id.0),
                agent: self.origin.agent(),
                name: name.into(),
                last_run: id,
                turns: 1,
                created_at: now,
                used_at: now,
            };
            threads.create(write, team, &head)?;
            return Ok(Entry::Admitted { thread: head.id, turn: 0 });
        };
        let thread = ThreadRef { team, id: head.value.id };
        let mut live =
            self.runs.load(self.run.sibling(head.value.last_run)).await?.filter(|last| !last.is_finished());
        let first_queued = threads.first_queued(thread).await?;
        if let Some(other) = live.take_if(|_| self.on_busy == OnBusy::Interrupt) {
            if other.origin.idempotency.is_some() && other.origin.idempotency == self.origin.idempotency {
                return Err(conflict("the same request has already started a run".into()));
            }
            // A start that is going to be refused cancels nothing.
            self.check_room_in_queue().await?;
            if first_queued.is_none() {
                self.check_room_to_run(Some(other.run)).await?;
            }
            threads.cancel(other.run, &self.origin.started_by.to_string()).await?;
        }
        match (live.map(|live| live.run.id).or(first_queued), self.on_busy) {
            (None, _) => Ok(threads.give_turn(write, team, head, id)?),
            (Some(other), OnBusy::Reject) => Err(ProblemCode::ThreadBusy
                .because(format!(
                    "thread `{name}` has a live run, {other}; send it a message, or set `on_busy` to queue or interrupt"
                ))
                .into()),
            (Some(_), OnBusy::Queue | OnBusy::Interrupt) => {
                self.check_room_in_queue().await?;
                // A thread that is being deleted would never give the run its turn.
                write.check(threads::head_key(thread), Expect::Present);
                Ok(Entry::Queued { thread: thread.id })
            }
        }
    }

    async fn check_room_in_queue(&self) -> Result<(), RunsError> {
        if self.runs.store.queued_runs(self.run.team).await? < limits::QUEUED_RUNS {
            return Ok(());
        }
        let detail = format!("the team has {} runs queued, the most allowed", limits::QUEUED_RUNS);
        Err(ProblemCode::QueueFull.because(detail).into())
    }

    async fn claim_live_run(&self, write: &mut Write) -> Result<(), RunsError> {
        if self.team.settings.quota().max_live_runs.is_some() {
            let key = Claim::Admission.key(self.team.id);
            let turn = Expect::unchanged(self.runs.store.get::<RunId>(&key).await?.as_ref());
            self.check_room_to_run(None).await?;
            write.put(key, &self.run.id, turn)?;
        }
        Ok(())
    }

    async fn check_room_to_run(&self, replacing: Option<RunRef>) -> Result<(), RunsError> {
        let Some(limit) = self.team.settings.quota().max_live_runs else { return Ok(()) };
        let all = self.runs.store.live_runs(self.team.id).await?;
        let live = all.iter().filter(|live| live.counts && Some(live.run) != replacing).count();
        if live < limit as usize {
            return Ok(());
        }
        let detail = format!("the team has {live} live runs, and its max_live_runs is {limit}");
        Err(ProblemCode::MaxLiveRuns.because(detail).into())
    }
}
