//! Creating a root run as the only holder of its key, its place in its thread and its predecessor.

use oa_domain::run::{OnBusy, Run};
use oa_domain::team::{Quota, Team};
use oa_domain::{Problem, ProblemCode, RunId, RunRef, ThreadId, ThreadRef, limits};
use oa_journal::{Entry, Origin, Predecessor};
use oa_store::erasures::{self, Erased};
use oa_store::runs::{self, Claim};
use oa_store::threads::{self, Head};
use oa_store::{Expect, Item, StoreError, Write, queue};

use crate::share::Share;
use crate::start::conflict;
use crate::{RACES, Runs, RunsError, contended};

pub(crate) struct Admission<'a> {
    pub runs: &'a Runs,
    pub team: &'a Team,
    pub run: RunRef,
    pub origin: &'a Origin,
    pub on_busy: OnBusy,
    pub credentials: &'a runs::Credentials,
    /// A trial's own.
    pub message: Option<&'a str>,
}

impl Admission<'_> {
    pub async fn create(&self) -> Result<Run, RunsError> {
        let Self { runs, team, run, origin, .. } = self;
        let repeated = || runs.starts().started_with(team, origin.idempotency.as_ref());
        for _ in 0..RACES {
            let mut claims = Write::new();
            let entries = match Box::pin(self.claim(&mut claims)).await {
                Ok(entries) => entries,
                // What holds the thread or the last place may be this same request, sent twice.
                Err(error) => return repeated().await?.ok_or(error),
            };
            let mut write = Write::new();
            let state =
                runs.create(&mut write, *run, runs.ports.clock.now(), Origin::clone(origin), entries).await?;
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

    /// Gives the entries that follow the run's creation.
    async fn claim(&self, write: &mut Write) -> Result<Vec<Entry>, RunsError> {
        let share = Share::open(self.runs, self.team, self.run, self.origin).await?;
        let mut entries = Vec::from_iter(self.claim_place(write, share.as_ref()).await?);
        if let Some(share) = share {
            share.take(write, matches!(entries[..], [Entry::Queued { .. }])).await?;
        }
        if !self.credentials.0.is_empty() {
            write.put(
                runs::credentials(self.run.team).key(self.run.id),
                self.credentials,
                Expect::Anything,
            )?;
            entries.push(Entry::Credentialed);
        }
        Ok(entries)
    }

    /// Gives the entry that queues the run or places it in its thread.
    async fn claim_place(
        &self,
        write: &mut Write,
        share: Option<&Share<'_>>,
    ) -> Result<Option<Entry>, RunsError> {
        let (store, RunRef { team, id }) = (&self.runs.store, self.run);
        if let Some(key) = &self.origin.idempotency {
            write.put(Claim::IdempotencyKey(key).key(team), &id, Expect::Absent)?;
        }
        // A trial takes no place from a real run, so it neither queues nor counts.
        if let Some(trial) = &self.origin.trial {
            if let Some(original) = trial.of {
                write.put(Claim::Fork { original, trial: id }.key(team), &id, Expect::Absent)?;
                self.check_is_kept(write, original).await?;
            }
            return Ok(self.message.map(|text| Entry::Steered {
                text: text.into(),
                by: self.origin.started_by.to_string(),
                idempotency: None,
            }));
        }
        if let Some(Predecessor::Retry(failed)) = self.origin.follows {
            let key = Claim::Successor(failed).key(team);
            if let Some(Item { value: successor, .. }) = store.get::<RunId>(&key).await? {
                return Err(conflict(format!("run {failed} was already retried, as {successor}")));
            }
            write.put(key, &id, Expect::Absent)?;
            self.check_is_kept(write, failed).await?;
        }
        let Some(name) = &self.origin.thread else {
            return Ok((!self.claim_room(write, share).await?).then_some(Entry::Queued { thread: None }));
        };
        Box::pin(self.claim_thread(write, share, name)).await.map(Some)
    }

    /// A retry or a trial must not outlive the erasure of what it takes over.
    async fn check_is_kept(&self, write: &mut Write, id: RunId) -> Result<(), RunsError> {
        let (team, gone) = (self.run.team, || Problem::not_found("run", id));
        let row = self.runs.reader().row(team, id).await?.ok_or_else(gone)?;
        let root = self.runs.reader().row(team, row.run.root).await?.unwrap_or(row).run;
        for erased in [Erased::Run(root.id)].into_iter().chain(root.thread_id.map(Erased::Thread)) {
            if self.runs.store.get::<Erased>(&erasures::key(team, erased)).await?.is_some() {
                return Err(gone().into());
            }
            write.check(erasures::key(team, erased), Expect::Absent);
        }
        write.check(runs::list(team).key(id), Expect::Present);
        Ok(())
    }

    async fn claim_thread(
        &self,
        write: &mut Write,
        share: Option<&Share<'_>>,
        name: &str,
    ) -> Result<Entry, RunsError> {
        let (threads, RunRef { team, id }) = (self.runs.threads(), self.run);
        let Some(head) = threads.named(team, self.origin.agent_id, self.origin.account(), name).await? else {
            let (now, may_begin) = (self.runs.ports.clock.now(), self.claim_room(write, share).await?);
            let head = Head {
                id: ThreadId(id.0),
                agent: self.origin.agent(),
                name: name.into(),
                user: self.origin.user.clone(),
                last_run: id,
                turns: may_begin.into(),
                created_at: now,
                used_at: now,
            };
            threads.create(write, team, &head)?;
            return Ok(if may_begin {
                Entry::Admitted { thread: head.id, turn: 0 }
            } else {
                Entry::Queued { thread: Some(head.id) }
            });
        };
        let thread = ThreadRef { team, id: head.value.id };
        let mut live = threads.live_run(team, &head.value).await?;
        let first_queued = threads.first_queued(thread).await?;
        if let Some(other) = live.take_if(|_| self.on_busy == OnBusy::Interrupt) {
            if other.origin.idempotency.is_some() && other.origin.idempotency == self.origin.idempotency {
                return Err(conflict("the same request has already started a run".into()));
            }
            // A start that is going to be refused cancels nothing.
            self.check_room_in_queue(share).await?;
            Box::pin(threads.cancel(other.run, &self.origin.started_by.to_string())).await?;
        }
        match (live.map(|live| live.run.id).or(first_queued), self.on_busy) {
            (None, _) if self.claim_room(write, share).await? => {
                return Ok(threads.give_turn(write, team, head, id)?);
            }
            (None, _) => {}
            (Some(other), OnBusy::Reject) => {
                let detail = format!(
                    "thread `{name}` has a live run, {other}; send it a message, or set `on_busy` to queue or interrupt"
                );
                return Err(ProblemCode::ThreadBusy.because(detail).into());
            }
            (Some(_), OnBusy::Queue | OnBusy::Interrupt) => self.check_room_in_queue(share).await?,
        }
        // A thread that is being deleted would never give the run its turn.
        write.check(threads::head_key(thread), Expect::Present);
        Ok(Entry::Queued { thread: Some(thread.id) })
    }

    /// Whether the team's limits let the run begin. If not, it is put in the line, or refused.
    async fn claim_room(&self, write: &mut Write, share: Option<&Share<'_>>) -> Result<bool, RunsError> {
        let (queue, quota) = (self.runs.queue(self.team.id), self.team.settings.quota());
        if quota == Quota::default() {
            return Ok(true);
        }
        let mut room = queue.claim_room(self.team, self.run.id).await?;
        let must_take_turns = quota.max_live_runs.is_some() || self.on_busy != OnBusy::Reject;
        if room.is_ok() && must_take_turns && queue.first().await?.is_some() {
            room = Err(ProblemCode::MaxLiveRuns
                .because("queued runs are ahead of it under the team's max_live_runs"));
        }
        match room {
            Ok(room) => {
                write.extend(room);
                Ok(true)
            }
            Err(Problem { code, detail }) if self.on_busy == OnBusy::Reject => Err(code
                .because(format!("{detail}. With `on_busy: queue` the run would wait its turn"))
                .into()),
            Err(_) => {
                self.check_room_in_queue(share).await?;
                write.put(queue::line_key(self.run), &self.run.id, Expect::Anything)?;
                Ok(false)
            }
        }
    }

    async fn check_room_in_queue(&self, share: Option<&Share<'_>>) -> Result<(), RunsError> {
        if let Some(share) = share {
            share.check_room_in_queue().await?;
        }
        if self.runs.store.run_counts(self.run.team).await?.queued < limits::QUEUED_RUNS {
            return Ok(());
        }
        let detail = format!("the team has {} runs queued, the most allowed", limits::QUEUED_RUNS);
        Err(ProblemCode::QueueFull.because(detail).into())
    }
}
