//! What becomes of a run when one of its messages could never be handled.

use oa_domain::run::ErrorCode;
use oa_domain::{ProblemCode, RunRef, Timestamp};
use oa_journal::{Ending, Entry, State};
use oa_ports::message::{self, Cause, ModelCall, Step, Unreadable};
use oa_ports::{Delivery, QueueName};
use oa_store::StoreError;

use crate::{RunsError, Upkeep};

/// What a dead letter would have done for its run.
#[derive(Clone, Copy)]
enum Lost {
    Request(u32),
    Reply(u32),
    Cancellation,
    Step { sent_at: Timestamp },
}

impl Upkeep<'_> {
    /// Fails the message's run only if that still depends on it. A letter that is wrongly ignored
    /// does no harm: the sweep sends another, which dies in its turn.
    pub async fn dead_letter(self, delivery: &Delivery) -> Result<(), RunsError> {
        if let Ok(Step { run, cause: Cause::Model { bill: Some(bill), .. } | Cause::Billed(bill), .. }) =
            message::decode(&delivery.body)
        {
            self.runs.aftermath().bill(run, &bill).await?;
        }
        let Some((run, lost)) = read(delivery)? else { return Ok(()) };
        let Some(seen) = self.runs.load(run).await? else { return Ok(()) };
        let is_stuck = match lost {
            Lost::Step { sent_at } => self.has_been_stuck_since(&seen, sent_at).await?,
            _ => false,
        };
        let ended = self.runs.append(run, |state| {
            let is_outstanding = |request| state.outstanding_request() == Some(request);
            Ok(match lost {
                _ if state.is_finished() => None,
                Lost::Cancellation => Some(Entry::finished(Ending::Cancelled { by: "oa".into() })),
                Lost::Request(request) => is_outstanding(request).then(|| failure(state, "provider")),
                Lost::Reply(request) => is_outstanding(request).then(|| failure(state, "worker")),
                Lost::Step { .. } => {
                    (is_stuck && state.records == seen.records).then(|| failure(state, "worker"))
                }
            })
        });
        match ended.await {
            Err(RunsError::Refused(problem)) if problem.code == ProblemCode::NotFound => Ok(()),
            result => result.map(drop),
        }
    }

    /// Whether the run needs a step, and has taken none since `sent_at`.
    async fn has_been_stuck_since(self, state: &State, sent_at: Timestamp) -> Result<bool, StoreError> {
        if state.updated_at > sent_at {
            return Ok(false);
        }
        for (_, child) in state.live_children() {
            if let Some(child) = self.runs.load(state.run.sibling(child)).await?
                && child.updated_at <= sent_at
                && (child.is_finished() || state.relay(&child).is_some())
            {
                return Ok(true);
            }
        }
        Ok(state.next_due().is_some_and(|due| due <= self.runs.ports.clock.now()))
    }
}

/// None for a message that names no run.
fn read(delivery: &Delivery) -> Result<Option<(RunRef, Lost)>, StoreError> {
    let read = match delivery.queue {
        QueueName::Notices => return Ok(None),
        QueueName::Models => message::decode(&delivery.body)
            .map(|ModelCall { run, request, .. }| (run, Lost::Request(request))),
        QueueName::Steps | QueueName::Calls => {
            message::decode(&delivery.body).map(|Step { run, cause, sent_at }| match cause {
                Cause::Model { request, .. } | Cause::Unsent { request, .. } => (run, Lost::Reply(request)),
                Cause::Cancel => (run, Lost::Cancellation),
                _ => (run, Lost::Step { sent_at }),
            })
        }
    };
    match read {
        Ok(read) => Ok(Some(read)),
        Err(Unreadable::Malformed(_)) => Ok(None),
        Err(Unreadable::TooNew(format)) => Err(StoreError::TooNew { key: "a message".into(), format }),
    }
}

fn failure(state: &State, function: &str) -> Entry {
    let message =
        format!("the {function} failed every time it tried one of this run's steps; its log says why");
    state.failure(ErrorCode::DeadLetter.because(message))
}
