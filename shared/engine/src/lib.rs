//! The pure decisions that move a run forward: no clock, no store, no network.
//!
//! A worker calls [`decide`] with a run's state, what has just happened, and its [`Facts`]. If the
//! answer is [`Halt::Needs`], it adds that fact and asks again. Otherwise it commits the
//! [`Decision`]'s entries with its children, and only if that succeeds carries out its tasks, whose
//! results are the next inputs. If another writer was first, it drops the decision and starts over.

mod answer;
mod budget;
mod calls;
mod compaction;
mod delegation;
mod draft;
mod facts;
mod files;
mod grants;
mod miscall;
mod model;
mod opening;
mod patterns;
mod resolve;
#[cfg(test)]
mod tests;
mod tidy;
mod tool;
mod waits;

use std::sync::Arc;

use oa_domain::model::{Failure, Reply, Unsent};
use oa_domain::{Nonce, RunId, Timestamp};
use oa_journal::{CallId, Ending, Entry, Illegal, Origin, Outcome, Receipt, State, Suspension};
use serde_json::Value;

use draft::Draft;
pub use facts::{Calendar, Facts, Fork, Inheritance, Need, Setup};
pub use files::{Arrival, Intake, Report};
pub use grants::{Delegates, GrantedBuiltin, GrantedNotes, GrantedTool, Grants};
pub use opening::notes_in;
pub use patterns::is_a_patterns_tool;
pub use resolve::{Job, callable_names, check_call};
pub use tool::{Builtin, Effect, Offer, Reach, Scene, read_arguments};

/// Something that has happened outside the journal. Any of them may be stale or repeated.
#[derive(Debug, Clone)]
pub enum Input {
    Model {
        request: u32,
        outcome: Result<Box<Reply>, Failure>,
        receipt: Option<Receipt>,
    },
    /// Another run's [`Entry::Replied`] to the very request that is outstanding.
    Recorded(Entry),
    Unsent {
        request: u32,
        why: Unsent,
    },
    Returned {
        call: CallId,
        holder: Nonce,
        result: Returned,
    },
    /// A child as it is now, with its report once it has ended.
    Child {
        child: Arc<State>,
        report: Option<Arc<Report>>,
    },
    ParentEnded,
    AgentDeleted,
    Erased,
    /// An invocation for this run has probably died.
    Redelivered,
    /// Every invocation that began before this has certainly died.
    Restarted {
        at: Timestamp,
    },
    Swept,
}

#[derive(Debug, Clone)]
pub enum Returned {
    Report(Arc<Report>),
    /// Another run's outcome, with all that was said about it there.
    Recorded(Arc<Outcome>),
    Suspended(Arc<Suspension>),
    /// A script needs these calls, by tool and arguments, before it can go on.
    Awaits(Vec<(String, Value)>),
}

impl Returned {
    pub fn error(text: String) -> Self {
        Self::Report(Arc::new(Outcome::error(text).into()))
    }

    pub fn accident(text: String) -> Self {
        Self::Report(Arc::new(Outcome::accident(text).into()))
    }
}

#[derive(Debug, Clone)]
pub struct Decision<J = Job> {
    pub entries: Vec<Entry>,
    pub children: Vec<(RunId, Origin)>,
    /// The calls that `entries` intend. Only whoever commits them may make them.
    pub tasks: Vec<(CallId, J)>,
}

impl<J> Default for Decision<J> {
    fn default() -> Self {
        Self { entries: Vec::new(), children: Vec::new(), tasks: Vec::new() }
    }
}

impl<J> Decision<J> {
    pub fn map<K>(self, change: impl Fn(J) -> K) -> Decision<K> {
        let tasks = self.tasks.into_iter().map(|(call, job)| (call, change(job))).collect();
        Decision { entries: self.entries, children: self.children, tasks }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Halt {
    Needs(Need),
    /// A fault in the engine: it made an entry that the journal refuses.
    Illegal(Illegal),
}

type Step = Result<(), Halt>;

pub fn decide(state: &State, inputs: &[Input], facts: &Facts) -> Result<Decision, Halt> {
    let mut draft = Draft::new(state, facts);
    for input in inputs {
        if !draft.state.is_finished() {
            take_in(&mut draft, input)?;
        }
    }
    advance(&mut draft)?;
    if draft.state.is_finished() {
        draft.decision.tasks.clear();
    }
    Ok(draft.decision)
}

fn take_in(draft: &mut Draft<'_>, input: &Input) -> Step {
    match input {
        Input::Model { request, .. } | Input::Unsent { request, .. }
            if draft.state.outstanding_request() != Some(*request) =>
        {
            Ok(())
        }
        Input::Model { outcome: Ok(reply), receipt, .. } => model::take_reply(draft, reply, *receipt),
        Input::Recorded(replied) => model::go_on_from(draft, replied.clone(), None),
        Input::Unsent { why: Unsent::Stale, .. } => draft.push(Entry::Withdrawn),
        Input::Unsent { why: Unsent::Budget { until }, .. } => draft.push(Entry::Held { expires_at: *until }),
        Input::Model { outcome: Err(failure), .. } => model::take_failure(draft, failure),
        Input::Returned { call, holder, result } => calls::take_result(draft, *call, *holder, result),
        Input::Child { child, report } => delegation::take_child(draft, child, report.as_ref()),
        Input::ParentEnded => {
            draft.push(Entry::finished(Ending::Cancelled { by: "its parent's end".into() }))
        }
        Input::AgentDeleted => {
            draft.push(Entry::finished(Ending::Cancelled { by: Ending::AGENT_DELETED.into() }))
        }
        Input::Erased => draft.push(Entry::finished(Ending::Cancelled { by: Ending::ERASED.into() })),
        Input::Redelivered => calls::repeat_suspects(draft),
        Input::Restarted { at } => calls::give_up(draft, |intent| intent.at < *at),
        Input::Swept => model::give_up_if_silent(draft),
    }
}

/// Does everything that waits for nothing.
fn advance(draft: &mut Draft<'_>) -> Step {
    while !draft.state.is_finished() && !draft.state.is_held() {
        let written = draft.decision.entries.len();
        if draft.state.started_at.is_none() {
            opening::start(draft)?;
        } else if draft.state.calls.is_empty() {
            model::request_next(draft)?;
        } else {
            calls::advance(draft)?;
        }
        if draft.decision.entries.len() == written {
            break;
        }
    }
    Ok(())
}
