//! Sending what a run is owed.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::future::try_join_all;
use oa_domain::model::{Message, Request};
use oa_domain::run::Status;
use oa_domain::{RunRef, Timestamp};
use oa_journal::{Owed, State};
use oa_ports::message::{Cause, ModelCall, Notice, NoticeKind, Step};
use oa_store::{Expect, StoreError, Write, runs};
use serde_json::{Value, json};

use crate::{Runs, indexes};

impl Runs {
    /// Sends what `after` is owed and `before` was not.
    pub async fn send_new(&self, before: Option<&State>, after: &State) -> Result<(), StoreError> {
        let sent = before.map(State::owed).unwrap_or_default();
        self.send(after, |owed| !sent.contains(owed)).await
    }

    /// Sends those of the run's owed messages that `wanted` picks. The rest must be out already.
    pub async fn send(&self, state: &State, wanted: impl Fn(&Owed) -> bool) -> Result<(), StoreError> {
        let owed: Vec<_> = state.owed().into_iter().filter(wanted).collect();
        try_join_all(owed.into_iter().map(|owed| self.send_one(state, owed))).await?;
        self.settle(state).await
    }

    pub async fn wake(&self, run: RunRef, at: Timestamp) -> Result<(), StoreError> {
        let sent_at = self.ports.clock.now();
        Ok(self
            .ports
            .queue
            .post_after(&Step { run, cause: Cause::Advance, sent_at }, at.since(sent_at))
            .await?)
    }

    pub(crate) async fn send_or_leave(&self, before: Option<&State>, after: &State) {
        if let Err(error) = self.send_new(before, after).await {
            tracing::warn!(team = %after.run.team, run = %after.run.id, %error, "messages left to the sweep");
        }
    }

    async fn send_one(&self, state: &State, owed: Owed) -> Result<(), StoreError> {
        let (run, queue, sent_at) = (state.run, &self.ports.queue, self.ports.clock.now());
        let step =
            |id, cause| async move { queue.post(&Step { run: run.sibling(id), cause, sent_at }).await };
        match owed {
            Owed::Advance { .. } => step(run.id, Cause::Advance).await?,
            Owed::Wake { at } => self.wake(run, at).await?,
            Owed::StartChild(child) => step(child, Cause::Advance).await?,
            Owed::CancelChild(child) => step(child, Cause::Cancel).await?,
            Owed::TellParent { parent, .. } => step(parent, Cause::Child { child: run.id }).await?,
            Owed::Model { request } => {
                let Some(mut body) = state.model_request() else { return Ok(()) };
                self.inline_media(run, &mut body).await?;
                let stream = state.origin.stream && state.aside.is_none();
                let is_retry = state.attempt.is_some_and(|attempt| attempt.number > 1);
                queue.post(&ModelCall { run, request, is_retry, stream, body }).await?;
            }
            Owed::ApprovalNotice(id) => {
                let Some(approval) = state.approvals.get(&id) else { return Ok(()) };
                let data = json!({
                    "approval": id, "run": run.id, "root_run": approval.root_run, "agent": approval.agent,
                    "tool": approval.tool, "status": approval.status, "expires_at": approval.expires_at,
                });
                queue
                    .post(&self.notice(run, format!("{id}_requested"), NoticeKind::ApprovalRequested, data))
                    .await?;
            }
            Owed::FinishNotice => {
                let data = json!({
                    "run": run.id, "agent": state.origin.definition.name, "status": state.status(),
                    "error_code": state.error().map(|error| error.code), "trigger": state.origin.trigger,
                });
                queue
                    .post(&self.notice(run, format!("{}_finished", run.id), NoticeKind::RunFinished, data))
                    .await?;
            }
        }
        Ok(())
    }

    fn notice(&self, run: RunRef, id: String, kind: NoticeKind, data: Value) -> Notice {
        Notice { id, kind, at: self.ports.clock.now(), team: run.team, data, leg: None }
    }

    async fn inline_media(&self, run: RunRef, request: &mut Request) -> Result<(), StoreError> {
        for message in request.messages.iter_mut().filter(|message| !message.media().is_empty()) {
            if let Message::User { media, .. } | Message::Tool { media, .. } = Arc::make_mut(message) {
                for medium in media {
                    medium.data = BASE64_STANDARD.encode(self.blob(run, &medium.data).await?);
                }
            }
        }
        Ok(())
    }

    /// With its messages out, a finished run needs no sweep, and a waiting one none until an approval expires.
    async fn settle(&self, state: &State) -> Result<(), StoreError> {
        let (mut write, key) = (Write::new(), runs::live_key(state.run));
        if state.is_finished() {
            write.delete(key, Expect::Anything);
        } else if state.status() == Status::Waiting
            && let Some(due) = state.pending_approvals().map(|approval| approval.expires_at).min()
        {
            write.put(key, &indexes::live(state, due), Expect::Present)?;
            write.check(runs::record_key(state.run, state.records), Expect::Absent);
        }
        match self.store.commit(&write).await {
            Ok(_) | Err(StoreError::Refused) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
