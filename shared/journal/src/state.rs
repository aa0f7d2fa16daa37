//! Where a run stands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oa_domain::event::CallPurpose;
use oa_domain::run::{LateResult, RunError, Status};
use oa_domain::usage::Usage;
use oa_domain::{Idempotency, RunId, RunRef, Timestamp, WaitId, limits};

use crate::{
    Ancestor, Aside, AsideKind, Attempt, Call, CallId, Conversation, Drafts, Ending, Entry, Files, ModelWait,
    Origin, Phase, Place, Replay, Spend, Used, Wait, Waits,
};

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
    pub place: Option<Place>,
    pub(crate) is_queued: bool,
    pub has_credentials: bool,

    pub conversation: Conversation,
    pub files: Files,
    pub aside: Option<Aside>,
    pub(crate) steers: Vec<Steer>,
    /// Where the reply that a vendor's filter stopped is among the messages.
    pub(crate) filtered_from: Option<usize>,

    pub steps: u32,
    pub last_step_at: Timestamp,
    /// Numbers the attempts at model calls.
    pub requests: u32,
    pub attempt: Option<Attempt>,
    pub drafts: Drafts,
    /// What was wrong with the last step's reply.
    pub flaw: Option<Flaw>,
    /// Summaries begun since the last step.
    pub summaries: u32,
    /// Model calls concluded since the last step: for summaries, for the parser, or as too long.
    pub exchanges: u32,

    /// The calls of the turn under way. They leave when the last has ended.
    pub calls: BTreeMap<CallId, Call>,
    pub waits: Waits,
    pub children: Vec<RunId>,
    pub used: Arc<BTreeSet<Used>>,
    pub spend: Spend,
    pub(crate) late_results: Vec<LateResult>,
    pub warnings: Arc<Vec<String>>,
    pub replay: Replay,
}

/// A message from a person, read or not.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Steer {
    pub at: Timestamp,
    pub text: Arc<str>,
    pub key: Option<Arc<Idempotency>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    CutOff,
    Empty,
    MalformedCall,
}

impl State {
    /// It has ended, or needs an answer.
    pub fn is_at_rest(&self) -> bool {
        self.is_finished()
            || (self.status() == Status::Waiting && self.waits.need_an_answer().next().is_some())
    }

    pub fn status(&self) -> Status {
        match self.ending() {
            Some(Ending::Succeeded { .. }) => Status::Succeeded,
            Some(Ending::Failed { .. }) => Status::Failed,
            Some(Ending::Cancelled { .. }) => Status::Cancelled,
            None if self.started_at.is_none() => Status::Queued,
            None if self.only_waits() || self.budget_wait().is_some() => Status::Waiting,
            None => Status::Running,
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.finished.as_ref().map(|(_, ending)| &**ending)
    }

    pub fn is_finished(&self) -> bool {
        self.finished.is_some()
    }

    /// Whether it is queued, for its thread or for room under the team's limits.
    pub fn is_held(&self) -> bool {
        self.is_queued && !self.is_finished()
    }

    /// Whether it needs no function until something outside it happens.
    pub fn is_idle(&self) -> bool {
        self.is_held() || self.status() == Status::Waiting
    }

    pub fn budget_wait(&self) -> Option<WaitId> {
        match self.attempt?.wait {
            ModelWait::Budget(wait) if !self.is_finished() => Some(wait),
            _ => None,
        }
    }

    /// Whether a write at this time must also book the run's spend.
    pub fn is_booking_due(&self, now: Timestamp) -> bool {
        !self.spend.unbooked.is_empty()
            && (self.is_finished() || self.is_idle() || self.spend.is_overdue(now))
    }

    /// The entry that fails the run, and keeps whatever answer it had.
    pub fn failure(&self, error: RunError) -> Entry {
        self.failure_of(error, false)
    }

    pub fn failure_of(&self, error: RunError, is_of_setup: bool) -> Entry {
        let output = self.drafts.answer.as_deref().map(Into::into);
        Entry::finished(Ending::Failed { error, output, is_of_setup })
    }

    /// The earlier message that came with the same key.
    pub fn message_with_key_of(&self, repeat: &Idempotency) -> Option<&Idempotency> {
        let answers = self.waits.all().filter_map(|wait| wait.end.as_ref()?.idempotency.as_ref());
        self.steers
            .iter()
            .filter_map(|steer| steer.key.as_deref())
            .chain(answers)
            .find(|first| first.has_key_of(repeat))
    }

    pub fn has_late_result(&self, call: CallId) -> bool {
        self.late_results.iter().any(|late| late.call == call.to_string())
    }

    pub fn root(&self) -> RunId {
        self.origin.ancestors.first().map_or(self.run.id, |root| root.run)
    }

    /// The limits that it puts on its descendants.
    pub fn as_ancestor(&self) -> Ancestor {
        let agent = &self.origin.definition;
        Ancestor {
            run: self.run.id,
            tree_token_budget: agent.tree_token_budget(),
            max_cost_usd: agent.max_cost_usd,
        }
    }

    pub fn usage(&self) -> Usage {
        self.spend.own
    }

    /// Leaves out the children that are still working.
    pub fn tree_usage(&self) -> Usage {
        self.usage() + self.spend.delegated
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

    /// Whether one of the messages that it was sent as it worked is this.
    pub fn has_been_told(&self, text: &str) -> bool {
        self.steers.iter().any(|steer| *steer.text == *text)
    }

    /// The number of the one model request whose reply would be used.
    pub fn outstanding_request(&self) -> Option<u32> {
        let sent = matches!(self.attempt, Some(Attempt { wait: ModelWait::Sent { .. }, .. }));
        (sent && !self.is_finished()).then_some(self.requests)
    }

    pub fn parts(&self, call: CallId) -> impl DoubleEndedIterator<Item = (&CallId, &Call)> {
        self.calls.range(call.with_part(1)..=call.with_part(u32::MAX))
    }

    pub fn parts_have_ended(&self, call: CallId) -> bool {
        self.parts(call).rev().all(|(_, part)| part.outcome().is_some())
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

    pub fn approval_of(&self, call: &Call) -> Option<&Wait> {
        self.waits.get(call.approval?)
    }

    /// The entry that brings this run's view of `child` up to date, if it is behind.
    pub fn relay(&self, child: &Self) -> Option<Entry> {
        let (call, _) = self.live_children().find(|(_, id)| *id == child.run.id && !self.is_finished())?;
        let is_unknown = |wait: &&Arc<Wait>| {
            self.waits.get(wait.id).is_none_or(|known| known.is_pending() && !wait.is_pending())
        };
        let waits: Vec<_> = child.waits.all().filter(is_unknown).cloned().collect();
        // A view that still shows an ended wait as pending is older than ours.
        let is_stale = child
            .waits
            .pending()
            .any(|wait| self.waits.get(wait.id).is_some_and(|known| !known.is_pending()));
        let waiting = child.status() == Status::Waiting;
        let unchanged = self.calls.get(&call)?.phase == Phase::Delegated { child: child.run.id, waiting };
        (!is_stale && (!waits.is_empty() || !unchanged)).then_some(Entry::Relayed { call, waits, waiting })
    }

    /// Whether the engine has something to do that waits for no reply, result or time.
    pub(crate) fn is_actionable(&self) -> bool {
        if self.calls.is_empty() {
            return self.attempt.is_none() && !self.is_held();
        }
        self.free_slots() > 0
            && self.calls.iter().any(|(id, call)| match call.phase {
                Phase::Open => true,
                Phase::Expanded => self.parts_have_ended(*id),
                _ => false,
            })
    }

    fn only_waits(&self) -> bool {
        !self.calls.is_empty()
            && self.calls.iter().all(|(id, call)| match call.phase {
                Phase::Waiting(_) | Phase::Deferred(_) | Phase::Ended(_) => true,
                Phase::Delegated { waiting, .. } => waiting,
                Phase::Expanded => !self.parts_have_ended(*id),
                Phase::Open | Phase::Intended(_) => false,
            })
    }
}
