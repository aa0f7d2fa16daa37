//! The messages that must have been sent for a run to get on.

use std::collections::BTreeSet;

use oa_domain::run::Status;
use oa_domain::{ApprovalId, RunId, Timestamp, limits};

use crate::{Attempt, ModelWait, Phase, State};

/// Sending one twice is harmless. After a write, only those that it added are sent; after a
/// crash, all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owed {
    /// A step for the run itself, now that its journal has this many records.
    Advance {
        records: u64,
    },
    /// A step when a backoff ends.
    Wake {
        at: Timestamp,
    },
    Model {
        request: u32,
    },
    StartChild(RunId),
    CancelChild(RunId),
    /// A step for the parent. The fields change whenever there is news for it.
    TellParent {
        parent: RunId,
        status: Status,
        approvals: usize,
        pending: usize,
    },
    ApprovalNotice(ApprovalId),
    FinishNotice,
}

impl State {
    pub fn owed(&self) -> Vec<Owed> {
        let mut owed = Vec::new();
        let children = self.live_children().map(|(_, child)| child);
        if self.is_finished() {
            owed.extend(children.map(Owed::CancelChild));
            owed.extend(self.origin.parent().is_none().then_some(Owed::FinishNotice));
        } else {
            owed.extend(self.is_actionable().then_some(Owed::Advance { records: self.records }));
            owed.extend(self.attempt.map(|Attempt { wait, .. }| match wait {
                ModelWait::Sent { .. } => Owed::Model { request: self.requests },
                ModelWait::Backoff { until } => Owed::Wake { at: until },
            }));
            owed.extend(children.map(Owed::StartChild));
            owed.extend(self.own_pending_approvals().map(|approval| Owed::ApprovalNotice(approval.id)));
        }
        if let Some(parent) =
            self.origin.parent().filter(|_| self.is_finished() || !self.approvals.is_empty())
        {
            let (approvals, pending) = (self.approvals.len(), self.pending_approvals().count());
            owed.push(Owed::TellParent { parent, status: self.status(), approvals, pending });
        }
        owed
    }

    /// When the run next needs a step that no reply, result or child will bring about.
    pub fn next_due(&self) -> Option<Timestamp> {
        let model = self.attempt.map(|attempt| match attempt.wait {
            ModelWait::Sent { at, .. } => at + limits::MODEL_SILENCE,
            ModelWait::Backoff { until } => until,
        });
        let now = self.is_actionable().then_some(self.updated_at);
        let expiries = self.own_pending_approvals().map(|approval| approval.expires_at);
        expiries.chain(self.deadlines()).chain(model).chain(now).min().filter(|_| !self.is_finished())
    }

    /// When each call under way can be given up for lost.
    pub fn deadlines(&self) -> BTreeSet<Timestamp> {
        let deadlines = self.calls.values().filter_map(|call| match call.phase {
            Phase::Intended(intent) => Some(intent.deadline()),
            _ => None,
        });
        deadlines.filter(|_| !self.is_finished()).collect()
    }
}
