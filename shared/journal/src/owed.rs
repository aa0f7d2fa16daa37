//! The messages that must have been sent for a run to get on, and when each is sent again.

use oa_domain::run::Status;
use oa_domain::{RunId, Timestamp, WaitId, limits};

use crate::{Attempt, Ending, ModelWait, Phase, State};

/// Sending one twice is harmless.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owed {
    /// A step for the run itself, now that its journal has this many records.
    Advance {
        records: u64,
    },
    /// A step when a backoff or a wait ends.
    Wake {
        at: Timestamp,
    },
    /// A step when a call under way can be given up for lost.
    Deadline {
        at: Timestamp,
    },
    Model {
        request: u32,
    },
    StartChild(RunId),
    CancelChild(RunId),
    /// A step for the parent. The fields change whenever there is something new for it.
    TellParent {
        parent: RunId,
        status: Status,
        waits: usize,
        pending: usize,
    },
    /// Queued runs begin, if this one's thread is free or the team has room.
    AdmitNext {
        status: Status,
    },
    /// A look at the budget, which may have been raised just before the run began to wait for it.
    CheckBudget(WaitId),
    /// A step that books the run's spend, unless a write has by then.
    Book {
        at: Timestamp,
    },
    /// A step in which a worker closes the sessions of a run that no worker ended.
    Release,
    FinishNotice,
}

/// Why a run's messages are being sent, which says what may have been lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Nothing.
    Write,
    /// A wake-up, if it came a moment early.
    Wake,
    /// Whatever was left unsent where no redelivery makes it good.
    Sweep,
    /// Whatever an invocation that died was about to send, and the calls that it held.
    Redelivery,
    /// Everything that a local host had in memory before it started again, at this time.
    Restart { at: Timestamp },
}

impl Owed {
    /// Whether it is sent on this occasion, given whether the write just made is what made it owed.
    pub fn is_sent(self, occasion: Occasion, is_new: bool) -> bool {
        match (self, occasion) {
            // Its holder is almost always alive, and a restart gives up on every call at once.
            (Self::Deadline { .. }, _) => occasion == Occasion::Redelivery,
            _ if is_new => true,
            (_, Occasion::Redelivery | Occasion::Restart { .. }) => true,
            (Self::Wake { .. }, Occasion::Wake) => true,
            // A model's silence, and a child's own live item, stand in for these.
            (Self::Model { .. } | Self::StartChild(_), Occasion::Sweep) => false,
            (_, Occasion::Sweep) => true,
            (_, Occasion::Write | Occasion::Wake) => false,
        }
    }
}

impl State {
    /// What to send for this state, which `before` led to.
    pub fn to_send(&self, before: Option<&Self>, occasion: Occasion) -> Vec<Owed> {
        let sent = before.map(Self::owed).unwrap_or_default();
        // Once a run is parked nothing makes up for what an earlier writer left unsent.
        let is_parking = self.is_idle() && before.is_some_and(|before| before.records < self.records);
        let is_due = |owed: &Owed| match owed {
            Owed::TellParent { .. } | Owed::AdmitNext { .. } | Owed::CheckBudget(_) if is_parking => true,
            // Another step came before the restart's own. Its call is under way, and would be paid for twice.
            Owed::Model { .. } if self.has_requested_since(occasion) => !sent.contains(owed),
            _ => owed.is_sent(occasion, !sent.contains(owed)),
        };
        self.owed().into_iter().filter(is_due).collect()
    }

    fn has_requested_since(&self, occasion: Occasion) -> bool {
        matches!(
            (occasion, self.attempt),
            (Occasion::Restart { at: restart }, Some(Attempt { wait: ModelWait::Sent { at, .. }, .. })) if at > restart
        )
    }

    fn is_a_public_root(&self) -> bool {
        self.origin.parent().is_none() && !self.is_a_trial()
    }

    fn owed(&self) -> Vec<Owed> {
        let mut owed = Vec::new();
        let children = self.live_children().map(|(_, child)| child);
        if self.is_finished() {
            owed.extend(children.map(Owed::CancelChild));
            owed.extend(self.is_a_public_root().then_some(Owed::FinishNotice));
            let is_cancelled = matches!(self.ending(), Some(Ending::Cancelled { .. }));
            let may_have_sessions = self.started_at.is_some() && !self.origin.bindings.servers.is_empty();
            owed.extend((is_cancelled && may_have_sessions).then_some(Owed::Release));
        } else {
            owed.extend(self.is_actionable().then_some(Owed::Advance { records: self.records }));
            owed.extend(self.outstanding_request().map(|request| Owed::Model { request }));
            owed.extend(self.next_timer().map(|at| Owed::Wake { at }));
            owed.extend(children.map(Owed::StartChild));
            owed.extend(self.budget_wait().map(Owed::CheckBudget));
            owed.extend(self.spend.book_by().map(|at| Owed::Book { at }));
            let mut deadlines: Vec<_> = self.deadlines().map(|at| Owed::Deadline { at }).collect();
            deadlines.dedup();
            owed.extend(deadlines);
        }
        if self.is_a_public_root() && (self.is_finished() || self.is_idle()) {
            owed.push(Owed::AdmitNext { status: self.status() });
        }
        if let Some(parent) = self.origin.parent().filter(|_| self.is_finished() || self.waits.count() > 0) {
            let (waits, pending) = (self.waits.count(), self.waits.pending().count());
            owed.push(Owed::TellParent { parent, status: self.status(), waits, pending });
        }
        owed
    }

    /// When the run next needs a step that no reply, result or child will bring about.
    pub fn next_due(&self) -> Option<Timestamp> {
        let silence = self.attempt.and_then(|attempt| match attempt.wait {
            ModelWait::Sent { at, .. } => Some(at + limits::MODEL_SILENCE),
            ModelWait::Backoff { .. } | ModelWait::Budget(_) => None,
        });
        let now = self.is_actionable().then_some(self.updated_at);
        let all = self.deadlines().chain(self.next_timer()).chain(silence).chain(now);
        all.min().filter(|_| !self.is_finished())
    }

    /// The part of [`State::next_due`] that is expected to come, where the rest follows a fault.
    pub fn next_timer(&self) -> Option<Timestamp> {
        let backoff = match self.attempt {
            Some(Attempt { wait: ModelWait::Backoff { until }, .. }) => Some(until),
            _ => None,
        };
        self.waits.pending_in(self.run.id).map(|wait| wait.expires_at).chain(backoff).min()
    }

    fn deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.calls.values().filter_map(|call| match call.phase {
            Phase::Intended(intent) => Some(intent.deadline()),
            _ => None,
        })
    }
}
