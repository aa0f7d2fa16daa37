//! Finding waits, and ending them for people.

use std::sync::Arc;

use oa_domain::limits::MIB;
use oa_domain::wait::{self as wire, WaitKind, WaitStatus};
use oa_domain::{AccountId, Idempotency, Problem, ProblemCode, ResourceId, RunId, RunRef, TeamId, WaitId};
use oa_journal::{Entry, Phase, Resolution, State, Subject, Wait};
use oa_store::{Page, runs};

use crate::list::bad_cursor;
use crate::{Runs, RunsError, Scope};

/// A kind that few runs wait for ends its page after this many, with a cursor to go on from.
const RUNS_SEARCHED: usize = 1_000;

pub struct Waits<'a> {
    pub(crate) runs: &'a Runs,
}

impl Waits<'_> {
    /// The pending ones, from the oldest run on.
    pub async fn list(
        &self,
        scope: &Scope,
        kind: Option<WaitKind>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<wire::Wait>, RunsError> {
        let team = scope.team;
        let cursor: Option<WaitId> = cursor.map(str::parse).transpose().map_err(|_| bad_cursor())?;
        // The cursor's own run may have more.
        let after = cursor.map(|cursor| RunId(cursor.run.0.saturating_sub(1)));
        let query = runs::waiting(team).query().after(after).limit(RUNS_SEARCHED);
        let waiting = self.runs.store.page::<runs::Waiting>(query).await?;
        let is_wanted = |it: WaitKind| kind.is_none_or(|kind| kind == it);
        let (mut items, mut bytes) = (Vec::<wire::Wait>::new(), 0);
        for item in waiting.items.iter().filter(|item| item.value.kinds.iter().copied().any(is_wanted)) {
            if !self.runs.reader().sees(scope, item.value.run).await? {
                continue;
            }
            let Some(state) = self.runs.load(RunRef { team, id: item.value.run }).await? else { continue };
            let own = state.waits.pending_in(state.run.id);
            for wait in
                own.filter(|wait| Some(wait.id) > cursor && is_wanted(wait.subject.kind())).map(Wait::view)
            {
                bytes += serde_json::to_vec(&wait).map_or(0, |json| json.len());
                if let Some(last) = items.last().filter(|_| items.len() >= limit || bytes > 4 * MIB) {
                    return Ok(Page { next: Some(last.id.to_string()), items });
                }
                items.push(wait);
            }
        }
        let searched = waiting.items.last().filter(|_| waiting.next.is_some());
        let next = searched
            .map(|last| WaitId { run: last.value.run, number: u32::MAX, is_approval: false }.to_string());
        Ok(Page { items, next })
    }

    /// With the run whose own it is. A wait is in scope if its root is.
    pub async fn find(&self, scope: &Scope, id: WaitId) -> Result<(Wait, Arc<State>), RunsError> {
        let (wait, state) = self.get(scope.team, id).await?;
        if self.runs.reader().sees(scope, wait.root).await? {
            Ok((wait, state))
        } else {
            Err(no_wait(id).into())
        }
    }

    /// Ends the user's other waits for a server that they have now signed in to, as far back as one page of their runs.
    pub async fn signed_in(
        &self,
        team: TeamId,
        user: AccountId,
        server: ResourceId,
        by: &str,
    ) -> Result<(), RunsError> {
        let rows = self
            .runs
            .store
            .all::<runs::Row>(runs::list(team).of_user(Some(user)).query().descending().limit(RUNS_SEARCHED))
            .await?;
        for row in rows.iter().filter(|row| !row.value.run.status.is_finished()) {
            let Some(state) = self.runs.load(RunRef { team, id: row.value.run.id }).await? else { continue };
            let is_for_it = |wait: &&Wait| matches!(&wait.subject, Subject::SignIn { server: wanted, .. } if wanted.id == server);
            for id in
                Vec::from_iter(state.waits.pending_in(state.run.id).filter(is_for_it).map(|wait| wait.id))
            {
                match self.resolve(team, id, Resolution::SignedIn, by, None).await {
                    Ok(_) | Err(RunsError::Refused(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    async fn get(&self, team: TeamId, id: WaitId) -> Result<(Wait, Arc<State>), RunsError> {
        let state = self.runs.load(RunRef { team, id: id.run }).await?;
        let found = state.and_then(|state| Some((state.waits.get(id)?.clone(), state)));
        Ok(found.ok_or_else(|| no_wait(id))?)
    }

    /// The only way in which a person ends a wait. `resolution` must come from the wait's own subject.
    pub async fn resolve(
        &self,
        team: TeamId,
        id: WaitId,
        resolution: Resolution,
        by: &str,
        idempotency: Option<&Idempotency>,
    ) -> Result<Wait, RunsError> {
        let resolved = self.runs.append(RunRef { team, id: id.run }, |state| {
            let wait = state.waits.get(id).ok_or_else(|| Problem::not_found("wait", id))?;
            let is_late =
                wait.subject.kind().needs_an_answer() && self.runs.ports.clock.now() >= wait.expires_at;
            match state.calls.iter().find(|(_, call)| call.phase == Phase::Waiting(id)) {
                Some((call, _)) if wait.is_pending() && !is_late => Ok(Some(Entry::Resolved {
                    call: *call,
                    resolution: resolution.clone(),
                    by: Some(by.into()),
                    idempotency: idempotency.cloned(),
                })),
                _ => {
                    let status = if wait.is_pending() { WaitStatus::Expired } else { wait.status() };
                    Err(ProblemCode::AlreadyDecided.because(format!("{id} is already {status}")).into())
                }
            }
        });
        let state = resolved.await?;
        if let Err(error) = self.relay_up(id, state.clone()).await {
            tracing::warn!(%team, run = %id.run, %error, "the end of a wait is left to the worker to relay");
        }
        Ok(state.waits.get(id).cloned().ok_or_else(|| Problem::not_found("wait", id))?)
    }

    /// Says whether the message was the answer to the one question that the run's tree has open.
    pub(crate) async fn answer_by_message(
        &self,
        run: RunRef,
        text: &str,
        by: &str,
        idempotency: Option<&Idempotency>,
    ) -> Result<bool, RunsError> {
        let state = self.runs.require(run).await?;
        let is_repeat = idempotency.is_some_and(|key| state.message_with_key_of(key).is_some());
        let Some(question) = state.waits.sole_question().filter(|_| !is_repeat) else { return Ok(false) };
        match self.resolve(run.team, question.id, Resolution::Answered(text.into()), by, idempotency).await {
            Err(RunsError::Refused(problem)) if problem.code == ProblemCode::AlreadyDecided => {
                // It may be this same message that answered it, in a child whose parent has yet to hear.
                let (_, asker) = self.get(run.team, question.id).await?;
                Ok(idempotency.is_some_and(|key| asker.message_with_key_of(key) == Some(key)))
            }
            resolved => resolved.map(|_| true),
        }
    }

    /// The worker would do this too, but whoever answered must not find the root still `waiting`.
    async fn relay_up(&self, ended: WaitId, mut child: Arc<State>) -> Result<(), RunsError> {
        // A parent that has heard of the end has seen the child since, and perhaps waiting again.
        let has_heard = |parent: &State| parent.waits.get(ended).is_some_and(|known| !known.is_pending());
        while let Some(parent) = child.origin.parent() {
            let relayed = |parent: &State| Ok(parent.relay(&child).filter(|_| !has_heard(parent)));
            child = self.runs.append(child.run.sibling(parent), relayed).await?;
        }
        Ok(())
    }
}

fn no_wait(id: WaitId) -> Problem {
    Problem::not_found(if id.is_approval { "approval" } else { "wait" }, id)
}
