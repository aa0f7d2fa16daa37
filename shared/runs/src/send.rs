//! Sending what a run is owed.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use oa_domain::{RunRef, Timestamp};
use oa_journal::{Attempt, ModelWait, Occasion, Owed, State};
use oa_ports::Envelope;
use oa_ports::message::{Cause, ModelCall, Notice, NoticeKind, Step};
use oa_store::runs::{self, Due};
use oa_store::{Expect, StoreError, Write};
use serde_json::json;

use crate::{Runs, announce, indexes};

/// Between the sweep's looks at a run that is at work. Under the queue's longest delay, so that one
/// look falls close enough to any timer to set a wake-up for it.
const SWEEP_AGAIN_AFTER: Duration = Duration::from_secs(10 * 60);

impl Runs {
    /// Sends what `after` is owed on this occasion. It is `before` if nothing was written.
    pub async fn send(
        &self,
        before: Option<&State>,
        after: &State,
        occasion: Occasion,
    ) -> Result<(), StoreError> {
        let was_lost = matches!(occasion, Occasion::Restart { .. })
            && before.is_some_and(|it| it.requests == after.requests);
        let sends = after
            .to_send(before, occasion)
            .into_iter()
            .map(|owed| Box::pin(self.send_one(after, owed, was_lost)));
        try_join_all(sends).await?;
        if let Some((key, Due::Notices { notices, .. })) =
            before.and_then(|before| announce::item(before, after))
        {
            announce::send(self, key, &notices).await?;
        }
        // One who neither wrote nor sent again must not settle what another writer still owes.
        let has_written = before.is_none_or(|before| before.records < after.records && !before.is_finished());
        match occasion {
            Occasion::Write | Occasion::Wake if !has_written => Ok(()),
            _ => self.settle(after, occasion).await,
        }
    }

    /// Boxed, since giving a thread's next run its turn sends in its turn.
    pub(crate) fn send_or_leave<'a>(
        &'a self,
        before: Option<&'a State>,
        after: &'a State,
    ) -> BoxFuture<'a, ()> {
        async move {
            if let Err(error) = self.send(before, after, Occasion::Write).await {
                tracing::warn!(team = %after.run.team, run = %after.run.id, %error, "messages left to the sweep");
            }
        }
        .boxed()
    }

    /// Nothing is sent for a time beyond the queue's reach: the sweep does that when it is near.
    pub async fn step_at(&self, run: RunRef, cause: Cause, at: Timestamp) -> Result<(), StoreError> {
        let sent_at = self.ports.clock.now();
        match at.since(sent_at) {
            delay if delay > Envelope::MAX_DELAY => Ok(()),
            delay => Ok(self.ports.queue.post_after(&Step { run, cause, sent_at }, delay).await?),
        }
    }

    /// `was_lost` says that a model request went out before, from a process that has died.
    async fn send_one(&self, state: &State, owed: Owed, was_lost: bool) -> Result<(), StoreError> {
        let (run, queue, now) = (state.run, &self.ports.queue, self.ports.clock.now());
        match owed {
            Owed::Advance { .. } if !state.calls.is_empty() => self.step_at(run, Cause::Call, now).await,
            Owed::Book { at } => self.step_at(run, Cause::Book, at).await,
            Owed::Advance { .. } | Owed::Release => self.step_at(run, Cause::Advance, now).await,
            Owed::Wake { at } | Owed::Deadline { at } => self.step_at(run, Cause::Advance, at).await,
            Owed::StartChild(child) => self.step_at(run.sibling(child), Cause::Advance, now).await,
            Owed::CancelChild(child) => self.step_at(run.sibling(child), Cause::Cancel, now).await,
            Owed::TellParent { parent, .. } => {
                self.step_at(run.sibling(parent), Cause::Child { child: run.id }, now).await
            }
            Owed::AdmitNext { .. } => Box::pin(self.queue(run.team).advance(state)).await,
            Owed::CheckBudget(_) => Ok(Box::pin(self.queue(run.team).release_if_raised(run.id)).await?),
            Owed::Model { request } => {
                let past = if state.aside.is_none() {
                    self.threads().past(state).await?
                } else {
                    Default::default()
                };
                let Some(body) = state.model_request(&past) else { return Ok(()) };
                let stream = state.origin.stream && state.aside.is_none();
                let Some(Attempt { number: attempt, wait: ModelWait::Sent { at, .. }, .. }) = state.attempt
                else {
                    return Ok(());
                };
                let (agent, needs_price) =
                    (Some(state.origin.definition.name.clone()), state.origin.needs_prices());
                Ok(queue
                    .post(&ModelCall {
                        run,
                        request,
                        agent,
                        at,
                        attempt,
                        was_lost,
                        was_held: false,
                        needs_price,
                        is_for_a_trial: state.is_a_trial(),
                        stream,
                        body,
                    })
                    .await?)
            }
            Owed::FinishNotice => {
                let data = json!({
                    "run": run.id, "agent": state.origin.definition.name, "status": state.status(),
                    "error_code": state.error().map(|error| error.code), "trigger": state.origin.trigger,
                });
                let id = format!("{}_finished", run.id);
                let notice =
                    Notice { id, kind: NoticeKind::RunFinished, at: now, team: run.team, data, leg: None };
                Ok(queue.post(&notice).await?)
            }
        }
    }

    /// With its messages out, a run that has ended or is idle needs no live item: it is parked.
    async fn settle(&self, state: &State, occasion: Occasion) -> Result<(), StoreError> {
        let (run, mut write) = (state.run, Write::new());
        if state.is_finished() || state.is_idle() {
            write.delete(runs::live_key(run), Expect::Anything);
        } else if occasion == Occasion::Sweep {
            let later = self.ports.clock.now() + SWEEP_AGAIN_AFTER;
            let due = state.next_due().map_or(later, |due| due.min(later));
            write.put(runs::live_key(run), &indexes::live(state, due), Expect::Anything)?;
        } else {
            return Ok(());
        }
        if let Some(at) = indexes::parked_until(state) {
            write.put(runs::wake_key(run, at), &Due::Wake { run, at }, Expect::Anything)?;
        }
        if !state.is_finished() {
            write.check(runs::record_key(run, state.records), Expect::Absent);
        }
        match self.store.commit(&write).await {
            Ok(_) | Err(StoreError::Refused) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
