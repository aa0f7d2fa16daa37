//! Where a run stands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oa_domain::event::CallPurpose;
use oa_domain::model::Message;
use oa_domain::run::{Approval, ApprovalStatus, RunError, Status};
use oa_domain::usage::Usage;
use oa_domain::{ApprovalId, Idempotency, RunId, RunRef, Timestamp, limits};

use crate::{Aside, AsideKind, Call, CallId, Ending, Entry, Origin, Phase, Prefix, Stage, Used};

/// Cheap to clone: everything large is shared.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub run: RunRef,
    /// How many records it has taken in, which is the number of the next.
    pub records: u64,
    pub origin: Arc<Origin>,
    pub created_at: Timestamp,
    /// The time of its last record.
    pub updated_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished: Option<(Timestamp, Arc<Ending>)>,

    pub prefix: Prefix,
    pub messages: Vec<Arc<Message>>,
    pub aside: Option<Aside>,
    /// Messages from people that no step has read.
    pub inbox: Vec<Arc<str>>,
    /// The keys of the messages that came with one.
    pub(crate) message_keys: Arc<Vec<Idempotency>>,
    /// The names of the run's stored results and media.
    pub blobs: Arc<BTreeSet<String>>,

    pub steps: u32,
    pub last_step_at: Timestamp,
    /// Numbers the attempts at model calls.
    pub requests: u32,
    pub attempt: Option<Attempt>,
    pub stage: Stage,
    pub draft: Option<Arc<str>>,
    /// The drafts that a critique turned down.
    pub rejected: Vec<Arc<str>>,
    /// The last whole reply that was meant as the answer.
    pub(crate) answer: Option<Arc<str>>,
    /// What was wrong with the last step's reply.
    pub flaw: Option<Flaw>,
    pub corrections: u32,
    pub continuations: u32,
    /// Summaries begun since the last step.
    pub summaries: u32,

    /// The calls of the turn under way. They leave when the last has ended.
    pub calls: BTreeMap<CallId, Call>,
    /// Its own and its descendants', decided or not.
    pub approvals: BTreeMap<ApprovalId, Arc<Approval>>,
    pub children: Vec<RunId>,
    pub used: Arc<BTreeSet<Used>>,
    pub usage_by_model: BTreeMap<String, Usage>,
    /// What the children that have ended spent, with their descendants.
    pub delegated_usage: Usage,
}

/// The model call under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attempt {
    /// From 1.
    pub number: u32,
    pub wait: ModelWait,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelWait {
    Sent { at: Timestamp, native_schema: bool },
    Backoff { until: Timestamp },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    CutOff,
    Empty,
}

impl State {
    pub fn status(&self) -> Status {
        match self.ending() {
            Some(Ending::Succeeded { .. }) => Status::Succeeded,
            Some(Ending::Failed { .. }) => Status::Failed,
            Some(Ending::Cancelled { .. }) => Status::Cancelled,
            None if self.started_at.is_none() => Status::Queued,
            None if self.waits_for_people() => Status::Waiting,
            None => Status::Running,
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.finished.as_ref().map(|(_, ending)| &**ending)
    }

    pub fn is_finished(&self) -> bool {
        self.finished.is_some()
    }

    /// The entry that fails the run, and keeps whatever answer it had.
    pub fn failure(&self, error: RunError) -> Entry {
        Entry::finished(Ending::Failed { error, output: self.answer.as_deref().map(Into::into) })
    }

    pub fn was_rejected(&self, draft: &str) -> bool {
        self.rejected.iter().any(|rejected| rejected.trim() == draft.trim())
    }

    /// The earlier message that came with the same key.
    pub fn message_with_key_of(&self, repeat: &Idempotency) -> Option<&Idempotency> {
        self.message_keys.iter().find(|first| first.has_key_of(repeat))
    }

    pub fn root(&self) -> RunId {
        self.origin.ancestors.first().map_or(self.run.id, |root| root.run)
    }

    pub fn usage(&self) -> Usage {
        self.usage_by_model.values().copied().sum()
    }

    /// Leaves out the children that are still working.
    pub fn tree_usage(&self) -> Usage {
        self.usage() + self.delegated_usage
    }

    pub fn steps_left(&self) -> u32 {
        self.origin.definition.max_steps.saturating_sub(self.steps)
    }

    pub fn purpose(&self) -> CallPurpose {
        match self.aside.as_ref().map(|aside| aside.kind) {
            None => CallPurpose::Step,
            Some(AsideKind::Parser) => CallPurpose::Parser,
            Some(AsideKind::Summary { .. }) => CallPurpose::Summary,
        }
    }

    /// The number of the one model request whose reply would be used.
    pub fn outstanding_request(&self) -> Option<u32> {
        let sent = matches!(self.attempt, Some(Attempt { wait: ModelWait::Sent { .. }, .. }));
        (sent && !self.is_finished()).then_some(self.requests)
    }

    pub fn parts(&self, call: CallId) -> impl Iterator<Item = (&CallId, &Call)> {
        self.calls.range(call.with_part(1)..=call.with_part(u32::MAX))
    }

    pub fn parts_have_ended(&self, call: CallId) -> bool {
        self.parts(call).all(|(_, part)| part.outcome().is_some())
    }

    /// How many more calls may be under way at once.
    pub fn free_slots(&self) -> usize {
        let busy = self.calls.values().filter(|call| matches!(call.phase, Phase::Intended(_))).count();
        limits::CALLS_OF_A_TURN.saturating_sub(busy)
    }

    pub fn live_children(&self) -> impl Iterator<Item = (CallId, RunId)> {
        self.calls.iter().filter_map(|(id, call)| match call.phase {
            Phase::Delegated { child, .. } => Some((*id, child)),
            _ => None,
        })
    }

    pub fn approval_of(&self, call: &Call) -> Option<&Arc<Approval>> {
        self.approvals.get(&call.approval?)
    }

    pub fn pending_approvals(&self) -> impl Iterator<Item = &Approval> {
        self.approvals.values().map(|approval| &**approval).filter(|a| a.status == ApprovalStatus::Pending)
    }

    pub fn own_pending_approvals(&self) -> impl Iterator<Item = &Approval> {
        self.pending_approvals().filter(|approval| approval.run == self.run.id)
    }

    /// The entry that brings this run's view of `child` up to date, if it is behind.
    pub fn relay(&self, child: &Self) -> Option<Entry> {
        let (call, _) = self.live_children().find(|(_, id)| *id == child.run.id && !self.is_finished())?;
        let is_news = |approval: &&Arc<Approval>| match self.approvals.get(&approval.id) {
            Some(known) => known.status == ApprovalStatus::Pending && approval.status != known.status,
            None => true,
        };
        let approvals: Vec<_> = child.approvals.values().filter(is_news).cloned().collect();
        // A view that still shows a decided approval as pending is older than ours.
        let is_stale = child.pending_approvals().any(|approval| {
            self.approvals.get(&approval.id).is_some_and(|known| known.status != ApprovalStatus::Pending)
        });
        let waiting = child.status() == Status::Waiting;
        let unchanged = self.calls.get(&call)?.phase == Phase::Delegated { child: child.run.id, waiting };
        (!is_stale && (!approvals.is_empty() || !unchanged)).then_some(Entry::Relayed {
            call,
            approvals,
            waiting,
        })
    }

    /// Whether the engine has something to do that waits for no reply, result or time.
    pub(crate) fn is_actionable(&self) -> bool {
        if self.calls.is_empty() {
            return self.attempt.is_none();
        }
        self.free_slots() > 0
            && self.calls.iter().any(|(id, call)| match call.phase {
                Phase::Open => true,
                Phase::Expanded => self.parts_have_ended(*id),
                _ => false,
            })
    }

    fn waits_for_people(&self) -> bool {
        !self.calls.is_empty()
            && self.calls.iter().all(|(id, call)| match call.phase {
                Phase::Asked | Phase::Ended(_) => true,
                Phase::Delegated { waiting, .. } => waiting,
                Phase::Expanded => !self.parts_have_ended(*id),
                Phase::Open | Phase::Intended(_) => false,
            })
    }
}
