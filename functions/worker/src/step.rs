//! One message's work: decide, commit, send, make the calls, and do the same with their results.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use oa_domain::{RunRef, Timestamp};
use oa_engine::{Decision, Facts, Input, Returned};
use oa_journal::{CallId, Occasion, Record, State};
use oa_ports::message::{Cause, Queued, Step};
use oa_ports::{QueueName, Retry};
use oa_runs::Change;
use oa_tools::Access;

use crate::Worker;
use crate::jobs::Work;

/// After this an invocation leaves new calls to the next, so that none can outlast the function.
const HAND_OVER_AFTER: Duration = Duration::from_secs(60);
const RACES: u32 = 200;
/// A result exists nowhere else, so it is worth sitting out a short outage of the store.
const RECORDING_TRIES: u32 = 6;
const RECORDING_PAUSE: Duration = Duration::from_secs(3);

/// A decision that has been committed, or that changed nothing.
struct Turn {
    before: Arc<State>,
    after: Arc<State>,
    /// The calls that this invocation now holds.
    tasks: Vec<(CallId, Work, Arc<Access>)>,
}

impl Worker {
    pub(crate) async fn step(&self, step: &Step, redelivered: bool) -> Result<(), Retry> {
        let Step { run, ref cause, .. } = *step;
        // From any other queue, calls are left open and a message for them is sent.
        let hand_over_at =
            (step.queue() == QueueName::Calls).then(|| self.ports.clock.now() + HAND_OVER_AFTER);
        // Before the turn, so that the run's limits count it.
        if let Cause::Model { outcome: Err(_), bill: Some(bill), .. } = cause {
            self.runs.aftermath().bill(run, bill).await?;
        }
        let inputs = if redelivered { vec![Input::Redelivered] } else { Vec::new() };
        let turn = self.turn(run, Some(cause), &inputs, hand_over_at).await?;
        let billed = self.bill_unused_reply(run, cause, turn.as_ref()).await;
        let Some(mut turn) = turn else { return billed };
        // No error may cut short a call under way. It is returned last, and the redelivery makes it good.
        let mut outcome = self.send(&turn, occasion(cause, redelivered)).await.and(billed);
        let mut calls = FuturesUnordered::new();
        loop {
            for (call, job, access) in turn.tasks.drain(..) {
                calls.push(self.perform(turn.after.clone(), access, call, job));
            }
            let Some(first) = calls.next().await else { break };
            let also_ready = std::iter::from_fn(|| calls.next().now_or_never().flatten());
            let results: Vec<_> = std::iter::once(first).chain(also_ready).flatten().collect();
            for tries_left in (0..RECORDING_TRIES).rev() {
                match self.take_results(run, &results, hand_over_at).await {
                    Ok(None) => break,
                    Ok(Some(next)) => {
                        turn = next;
                        outcome = outcome.and(self.send(&turn, Occasion::Write).await);
                        break;
                    }
                    Err(error) => outcome = Err(error),
                }
                if tries_left > 0 {
                    self.ports.clock.sleep(RECORDING_PAUSE).await;
                }
            }
        }
        if turn.after.is_finished() {
            self.release_sessions(&turn.after, *cause == Cause::Idle).await?;
        }
        outcome
    }

    async fn bill_unused_reply(&self, run: RunRef, cause: &Cause, turn: Option<&Turn>) -> Result<(), Retry> {
        match cause {
            Cause::Model { outcome: Ok(_), bill: Some(bill), .. }
                if turn.is_none_or(|turn| !turn.after.spend.has(bill)) =>
            {
                Ok(self.runs.aftermath().bill(run, bill).await?)
            }
            _ => Ok(()),
        }
    }

    /// A result that comes after the run's end is kept for people, since its call has had its effect.
    async fn take_results(
        &self,
        run: RunRef,
        results: &[Input],
        hand_over_at: Option<Timestamp>,
    ) -> Result<Option<Turn>, Retry> {
        let turn = self.turn(run, None, results, hand_over_at).await?;
        for result in results.iter().filter(|_| turn.as_ref().is_some_and(|turn| turn.after.is_finished())) {
            if let Input::Returned { call, holder, result: Returned::Report(report) } = result {
                self.runs.aftermath().late_result(run, *call, *holder, &report.outcome).await?;
            }
        }
        Ok(turn)
    }

    /// None when the run or its team no longer exists.
    async fn turn(
        &self,
        run: RunRef,
        cause: Option<&Cause>,
        inputs: &[Input],
        hand_over_at: Option<Timestamp>,
    ) -> Result<Option<Turn>, Retry> {
        let mut remembered = self.runs.remembered(run);
        for _ in 0..RACES {
            let is_current = remembered.is_none();
            let before = match remembered.take() {
                Some(state) => Some(state),
                None => self.runs.load(run).await?,
            };
            let unchanged =
                |state: Arc<State>| Some(Turn { after: state.clone(), before: state, tasks: Vec::new() });
            let found = match before {
                Some(before) if before.is_finished() => return Ok(unchanged(before)),
                Some(before) => self.access(&before).await?.map(|access| (before, access)),
                None => None,
            };
            let Some((before, access)) = found else {
                self.runs.upkeep().abandon(run).await?;
                return Ok(None);
            };

            let mut all_inputs = match cause {
                Some(cause) => self.inputs(&before, cause).await?,
                None => Vec::new(),
            };
            all_inputs.extend_from_slice(inputs);
            all_inputs.extend(access.is_erasing(&before).then_some(Input::Erased));
            all_inputs.extend(access.agent_is_deleted.then_some(Input::AgentDeleted));
            let now = self.ports.clock.now();
            let facts = Facts::new(now, self.ports.ids.fresh().into(), access.grants.clone());
            let facts = Facts { may_call: hand_over_at.is_some_and(|at| now < at), ..facts };
            let Decision { entries, children, tasks } =
                self.decide(&before, &access, &all_inputs, facts).await?;
            if entries.is_empty() {
                // With nothing to write, only a read can show that the state was current.
                if is_current {
                    return Ok(unchanged(before));
                }
                continue;
            }
            let change = Change { record: Record { at: now, entries }, children };
            if let Some(after) = self.runs.commit(&before, change).await? {
                log(&after);
                let tasks = tasks.into_iter().map(|(call, job)| (call, job, access.clone())).collect();
                return Ok(Some(Turn { before, after, tasks }));
            }
        }
        Err(Retry::Failed("other writers kept getting to the journal first".into()))
    }

    async fn send(&self, turn: &Turn, occasion: Occasion) -> Result<(), Retry> {
        self.end_needless_sign_ins(&turn.after).await?;
        Ok(self.runs.send(Some(&turn.before), &turn.after, occasion).await?)
    }
}

fn occasion(cause: &Cause, redelivered: bool) -> Occasion {
    match cause {
        Cause::Idle => Occasion::Write,
        _ if redelivered => Occasion::Redelivery,
        Cause::Restart { at } => Occasion::Restart { at: *at },
        Cause::Sweep => Occasion::Sweep,
        Cause::Advance | Cause::Call => Occasion::Wake,
        _ => Occasion::Write,
    }
}

fn log(state: &State) {
    if state.is_finished() {
        let error = state.error().map(|error| error.code.to_string());
        tracing::info!(step = state.steps, status = %state.status(), error, "run finished");
    } else {
        tracing::debug!(step = state.steps, status = %state.status(), "run advanced");
    }
}
