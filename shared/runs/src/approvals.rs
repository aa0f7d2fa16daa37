//! Finding and deciding approvals.

use std::sync::Arc;

use oa_domain::limits::{KIB, MIB};
use oa_domain::run::{Approval, ApprovalStatus};
use oa_domain::{ApprovalId, Problem, ProblemCode, RunId, RunRef, TeamId};
use oa_journal::{Entry, State};
use oa_store::{Page, runs};
use serde_json::Value;

use crate::list::bad_cursor;
use crate::{Runs, RunsError};

/// A person's answer to an approval.
#[derive(Debug, Clone, Default)]
pub struct Verdict {
    pub approve: bool,
    pub reason: Option<String>,
    /// Replaces the model's arguments, whole.
    pub arguments: Option<Value>,
    pub by: String,
}

impl Runs {
    /// The pending ones, from the oldest run on.
    pub async fn approvals(
        &self,
        team: TeamId,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<Approval>, RunsError> {
        let cursor: Option<ApprovalId> = cursor.map(str::parse).transpose().map_err(|_| bad_cursor())?;
        // The cursor's own run may have more.
        let after = cursor.map(|cursor| RunId(cursor.run.0.saturating_sub(1)));
        let asking =
            self.store.all::<RunId>(runs::asking(team).query().after(after).limit(limit + 2)).await?;
        let (mut items, mut bytes) = (Vec::<Approval>::new(), 0);
        for run in asking {
            let Some(state) = self.load(RunRef { team, id: run.value }).await? else { continue };
            for approval in state.own_pending_approvals().filter(|approval| Some(approval.id) > cursor) {
                bytes += approval.arguments.to_string().len();
                if let Some(last) = items.last().filter(|_| items.len() >= limit || bytes > 4 * MIB) {
                    return Ok(Page { next: Some(last.id.to_string()), items });
                }
                items.push(approval.clone());
            }
        }
        Ok(Page { items, next: None })
    }

    pub async fn approval(&self, team: TeamId, id: ApprovalId) -> Result<Approval, RunsError> {
        let state = self.load(RunRef { team, id: id.run }).await?;
        let approval = state.as_ref().and_then(|state| state.approvals.get(&id));
        Ok(approval
            .map(|approval| Approval::clone(approval))
            .ok_or_else(|| Problem::not_found("approval", id))?)
    }

    pub async fn decide(
        &self,
        team: TeamId,
        id: ApprovalId,
        verdict: Verdict,
    ) -> Result<Approval, RunsError> {
        let Verdict { approve, reason, arguments, by } = verdict;
        Problem::check_size("`reason`", reason.as_ref().map_or(0, String::len), 16 * KIB)?;
        if arguments.is_some() && !approve {
            return Err(Problem::invalid("arguments: they can be replaced only with `approve: true`").into());
        }
        let asked = self.approval(team, id).await?;
        if let Some(arguments) = arguments.as_ref().filter(|_| asked.status == ApprovalStatus::Pending) {
            self.check_replacement(team, &asked, arguments).await?;
        }
        let arguments = arguments.filter(|arguments| *arguments != asked.arguments);
        let status = if approve { ApprovalStatus::Approved } else { ApprovalStatus::Denied };
        let decided = self.append(RunRef { team, id: id.run }, |state| {
            let current = match state.approvals.get(&id).map_or(asked.status, |approval| approval.status) {
                ApprovalStatus::Pending if self.ports.clock.now() >= asked.expires_at => {
                    ApprovalStatus::Expired
                }
                current => current,
            };
            match state.calls.iter().find(|(_, call)| call.approval == Some(id)) {
                Some((call, _)) if current == ApprovalStatus::Pending => Ok(Some(Entry::Decided {
                    call: *call,
                    status,
                    by: Some(by.clone()),
                    reason: reason.clone(),
                    arguments: arguments.clone(),
                })),
                _ => Err(ProblemCode::AlreadyDecided.because(format!("{id} is already {current}")).into()),
            }
        });
        if let Err(error) = self.relay_up(id, decided.await?).await {
            tracing::warn!(%team, run = %id.run, %error, "a decision is left to the worker to relay");
        }
        Ok(Approval { status, decided_by: Some(by), reason, approved_arguments: arguments, ..asked })
    }

    /// The worker checks again when it makes the call, but by then the approver could not put it right.
    async fn check_replacement(
        &self,
        team: TeamId,
        asked: &Approval,
        arguments: &Value,
    ) -> Result<(), RunsError> {
        let state = self.require(RunRef { team, id: asked.run }).await?;
        let access =
            self.access.read(&state).await?.ok_or_else(|| Problem::not_found("approval", asked.id))?;
        let checked = oa_engine::check_call(&state, &access.grants, &asked.tool, arguments);
        Ok(checked.map_err(|fault| {
            Problem::invalid(format!("arguments: the run could not make that call. {fault}"))
        })?)
    }

    /// The worker would do this too, but the decider must not find the root still `waiting`.
    async fn relay_up(&self, decided: ApprovalId, mut child: Arc<State>) -> Result<(), RunsError> {
        // A parent that has heard of the decision has seen the child since, and perhaps waiting again.
        let has_heard = |parent: &State| {
            parent.approvals.get(&decided).is_some_and(|known| known.status != ApprovalStatus::Pending)
        };
        while let Some(parent) = child.origin.parent() {
            let news = |parent: &State| Ok(parent.relay(&child).filter(|_| !has_heard(parent)));
            child = self.append(child.run.sibling(parent), news).await?;
        }
        Ok(())
    }
}
