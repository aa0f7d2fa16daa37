//! Deleting a run with its descendants, whether or not they have ended.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use oa_domain::{Principal, RunId, RunRef, ThreadRef, limits};
use oa_journal::{Ending, Phase, Predecessor, State};
use oa_ports::BlobKey;
use oa_store::outbox::{Change, Handled};
use oa_store::runs::{self, Due, Row};
use oa_store::{Expect, StoreError, Write, threads};

use super::Eraser;
use crate::RunsError;

/// Past the deadline of any call that was under way.
const STRAGGLERS: Duration = Duration::from_secs(limits::TOOL_CALL.as_secs() + 60);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    Erasure,
    Retention,
}

impl<'a> Eraser<'a> {
    /// Boxed, since deleting a run deletes its trials.
    pub(crate) fn delete_trial(self, trial: RunId) -> BoxFuture<'a, Result<(), RunsError>> {
        self.delete_tree(trial, None, Reason::Retention).boxed()
    }

    pub(super) async fn delete_tree(
        self,
        root: RunId,
        thread: Option<ThreadRef>,
        reason: Reason,
    ) -> Result<(), RunsError> {
        let (runs, team, mut tree, mut next) = (self.runs, self.team, vec![root], 0);
        while let Some(id) = tree.get(next).copied() {
            next += 1;
            Box::pin(runs.threads().cancel(RunRef { team, id }, Ending::ERASED)).await?;
            let Some(state) = runs.load(RunRef { team, id }).await? else { continue };
            tree.extend(&state.children);
            if reason == Reason::Erasure {
                self.delete_copies(&state).await?;
            }
            // In format 1 a thread's runs are known only to those that followed them.
            if let (Some(thread), Some(Predecessor::Thread(earlier) | Predecessor::Retry(earlier))) =
                (thread, state.origin.follows)
            {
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
            let Some(mut row) = runs.reader().row(team, id).await? else { continue };
            let mut write = Write::new();
            if let Some(handled) = row.handled.clone() {
                runs.store.note_change(
                    &mut write,
                    team,
                    &Change::Forgotten(Handled { task: String::new(), ..handled }),
                )?;
            }
            if reason == Reason::Erasure {
                self.keep_delivery_used(&mut row, &mut write).await?;
            }
            runs.upkeep().delete(team, &row, write).await?;
        }
        Ok(())
    }

    /// What is kept of a run outside its journal and its own blobs.
    async fn delete_copies(self, state: &State) -> Result<(), StoreError> {
        let (run, origin) = (state.run, &state.origin);
        // An end user cannot reach the team's uploads, not even by sending the same file.
        let of_the_team =
            (!self.is_by_a_user && !matches!(origin.started_by, Principal::User(_))).then_some(None);
        for user in origin.account().map(Some).into_iter().chain(of_the_team) {
            for attached in origin.attachments.iter().filter(|it| it.passed_on.is_none()) {
                let upload = BlobKey::uploads_of(self.team, user).join(&attached.sha256);
                self.runs.ports.blobs.delete(&upload.unchecked()).await?;
                self.runs.ports.blobs.delete(&upload).await?;
            }
        }
        let streamed = if origin.stream { state.requests } else { 0 };
        self.runs.store.delete_live_text(run, streamed).await?;
        let is_in_a_call = state.calls.values().any(|call| matches!(call.phase, Phase::Intended(_)));
        if is_in_a_call || (origin.stream && state.attempt.is_some()) {
            let at = self.runs.ports.clock.now() + STRAGGLERS;
            let due = Due::Stragglers { run, streamed, at };
            self.runs
                .store
                .commit(Write::new().put(runs::wake_key(run, at), &due, Expect::Anything)?)
                .await?;
        }
        Ok(())
    }

    /// Or its sender's next try would bring back what was erased. The claim holds only a hash.
    async fn keep_delivery_used(self, row: &mut Row, write: &mut Write) -> Result<(), StoreError> {
        if !matches!(row.run.started_by, Principal::Trigger(_)) || row.claims.is_empty() {
            return Ok(());
        }
        let Some(team) = self.runs.store.team(self.team).await? else { return Ok(()) };
        let until = self.runs.ports.clock.now() + team.value.settings.retention();
        for sort in row.claims.drain(..) {
            write.put_until(runs::claims(self.team).key(sort), &row.run.id, Expect::Anything, until)?;
        }
        Ok(())
    }
}
