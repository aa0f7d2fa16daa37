//! Finds the recorded counterpart of each of a trial's calls.

use std::collections::BTreeSet;
use std::sync::Arc;

use oa_domain::replay::{GivenResult, OnMiss, has_fields};
use oa_domain::run::ErrorCode;
use oa_domain::text::clip;
use oa_domain::{RunId, number};
use oa_engine::{Halt, Reach};
use oa_journal::{Call, CallId, Entry, Outcome, Phase, Resolution, Subject};
use serde_json::Value;

use crate::Job;
use crate::director::{Director, Step};
use crate::recording::RecordedCall;

const MISSED: &str = "This call was not made: this is a trial, and it has no recorded result.";

impl<'a> Director<'a> {
    /// The one place where the engine's job becomes a trial's.
    pub fn assign(&mut self, id: CallId, job: oa_engine::Job) -> Step {
        if self.state.is_finished() {
            return Ok(());
        }
        let reach =
            |name| self.facts.grants.builtins.iter().find(|it| it.tool.name == name).map(|it| it.tool.reach);
        let reach = if let oa_engine::Job::Builtin { name, .. } = &job { reach(*name) } else { None };
        let original = self.counterpart(id)?;
        let recorded =
            original.filter(|it| self.was_made_alike(id, it)).and(self.recorded_outcome(id)).map(Arc::new);
        let accident = recorded.clone().filter(|it| it.is_an_accident && self.has_got_as_far(id));
        let job = match (job, reach) {
            (oa_engine::Job::Script { code }, _) => {
                let as_in = self.recording.map(|it| (it.state.run.id, it.time_of_turn(id.turn)));
                accident.map(Job::Recorded).or(Some(Job::Script { code, as_in }))
            }
            (oa_engine::Job::Keep { text, is_error }, _) => {
                accident.map(Job::Recorded).or(Some(Job::Text { text, is_error }))
            }
            (oa_engine::Job::Builtin { name, arguments }, Some(Reach::Inside)) => {
                accident.map(Job::Recorded).or(Some(Job::Inside { name, arguments, recorded }))
            }
            (job, reach) => match (recorded, self.given(id)?, job) {
                (Some(outcome), ..) => Some(Job::Recorded(outcome)),
                (_, Some(given), _) => {
                    Some(Job::Text { text: text_of(&given.result), is_error: given.is_error })
                }
                (.., oa_engine::Job::Builtin { name, arguments }) if reach == Some(Reach::Model) => {
                    Some(Job::Inside { name, arguments, recorded: None })
                }
                _ => None,
            },
        };
        match job {
            Some(job) => self.decision.tasks.push((id, job)),
            None => self.miss(id, "made a call that has no recorded result")?,
        }
        Ok(())
    }

    pub fn answer_waits(&mut self) -> Step {
        let subject = |call: &Call| match call.phase {
            Phase::Waiting(wait) => self.state.waits.get(wait).map(|wait| wait.subject.clone()),
            _ => None,
        };
        let waiting =
            Vec::from_iter(self.state.calls.iter().filter_map(|(id, call)| Some((*id, subject(call)?))));
        for (call, subject) in waiting {
            let is_an_approval = matches!(subject, Subject::Approval { .. });
            let answer = match self.counterpart(call)? {
                Some(original) if is_an_approval => original.approval.clone(),
                Some(original) => original.answer.clone(),
                None => self.given_answer(call, &subject)?.map(|resolution| (resolution, None)),
            };
            let is_missed = answer.is_none();
            let (resolution, by) = answer.unwrap_or((Resolution::Cancelled, None));
            self.push(Entry::Resolved { call, resolution, by, idempotency: None })?;
            if is_missed {
                self.miss(
                    call,
                    if is_an_approval {
                        "needs an approval that nobody was asked for"
                    } else {
                        "made a call that has no recorded result"
                    },
                )?;
            }
        }
        Ok(())
    }

    /// The original's child for a delegation: that with the same task, or else the same agent's next.
    pub fn original_child(&mut self, id: CallId) -> Result<Option<RunId>, Halt> {
        Ok(self.counterpart(id)?.and_then(|original| original.child))
    }

    pub fn recorded_outcome(&self, id: CallId) -> Option<Outcome> {
        let recording = self.recording?;
        let original = recording.calls.get(self.state.replay.counterparts.get(&id)?)?;
        Some(original.outcome.as_ref()?.recorded_in(recording.state.run.id))
    }

    fn counterpart(&mut self, id: CallId) -> Result<Option<&'a RecordedCall>, Halt> {
        let Some((recording, call)) = self.recording.zip(self.state.calls.get(&id)) else { return Ok(None) };
        if let Some(known) = self.state.replay.counterparts.get(&id) {
            return Ok(recording.calls.get(known));
        }
        let taken = BTreeSet::from_iter(self.state.replay.counterparts.values());
        let first = CallId { turn: self.trial.step, position: 0, part: 0 };
        let free = recording.calls.range(first..).filter(|(id, _)| !taken.contains(id));
        // One that the engine refused was never in line for anything.
        let free = free.filter(|(_, it)| it.was_taken_up());
        let mut same = free.clone().filter(|(_, original)| is_the_same(original, call)).peekable();
        // Same calls of one turn may be reached in any order, so there each keeps its own.
        let turn = same.peek().map(|(id, _)| id.turn);
        let same = Vec::from_iter(same.take_while(|(id, _)| Some(id.turn) == turn));
        let is_wanted =
            |original: &RecordedCall| self.state.calls.values().any(|other| is_the_same(original, other));
        let mut reworded = free.filter(|(_, it)| {
            delegate_of(&it.tool, &it.arguments)
                .is_some_and(|agent| Some(agent) == delegate_of(&call.tool, &call.arguments))
        });
        let found = same.iter().find(|(original, _)| **original == id).or(same.first()).copied();
        let Some((with, original)) = found.or_else(|| reworded.find(|(_, it)| !is_wanted(it))) else {
            return Ok(None);
        };
        self.push(Entry::Matched { call: id, with: *with })?;
        Ok(Some(original))
    }

    /// An approver may have had the original's made with other arguments, which this one has not been given.
    fn was_made_alike(&self, id: CallId, original: &RecordedCall) -> bool {
        let was_changed =
            matches!(original.approval, Some((Resolution::Approved { arguments: Some(_), .. }, _)));
        original.was_made
            && (!was_changed || self.state.calls.get(&id).is_some_and(|call| call.approval.is_some()))
    }

    /// Whether a script has opened as many parts as its counterpart did.
    fn has_got_as_far(&self, id: CallId) -> bool {
        let Some((recording, original)) = self.recording.zip(self.state.replay.counterparts.get(&id)) else {
            return false;
        };
        id.is_part()
            || self.state.parts(id).count()
                >= recording.calls.range(original.with_part(1)..=original.with_part(u32::MAX)).count()
    }

    /// A case's results that fit a call are given in order, and the last of them from then on.
    fn given(&mut self, id: CallId) -> Result<Option<&'a GivenResult>, Halt> {
        let Some((results, call)) = self.trial.results.as_deref().zip(self.state.calls.get(&id)) else {
            return Ok(None);
        };
        let numbered =
            results.iter().zip(1..).map(|(given, position)| (CallId { turn: 0, position, part: 0 }, given));
        let fitting = Vec::from_iter(
            numbered.filter(|(_, it)| it.tool == *call.tool && has_fields(&call.arguments, &it.arguments)),
        );
        let is_free = |number: &CallId| {
            self.state.replay.counterparts.iter().all(|(call, taken)| *call == id || taken != number)
        };
        let Some((with, given)) =
            fitting.iter().find(|(number, _)| is_free(number)).or(fitting.last()).copied()
        else {
            return Ok(None);
        };
        self.push(Entry::Matched { call: id, with })?;
        Ok(Some(given))
    }

    /// In a case nothing is really done, so every call is approved and every sleep is over.
    fn given_answer(&mut self, id: CallId, subject: &Subject) -> Result<Option<Resolution>, Halt> {
        Ok(match subject {
            _ if self.trial.results.is_none() => None,
            Subject::Approval { .. } => Some(Resolution::Approved { arguments: None, reason: None }),
            Subject::Sleep => Some(Resolution::Expired),
            _ => self.given(id)?.map(|given| match subject {
                Subject::Question(_) if !given.is_error => Resolution::Answered(given.result.clone()),
                _ => Resolution::Returned { result: given.result.clone(), is_error: given.is_error },
            }),
        })
    }

    fn miss(&mut self, id: CallId, what: &str) -> Step {
        let Some(Call { tool, arguments, .. }) = self.state.calls.get(&id) else { return Ok(()) };
        match self.trial.on_miss {
            OnMiss::Error => self.push(Entry::ended(id, Outcome::error(MISSED))),
            OnMiss::Stop => {
                let message =
                    format!("step {} {what}: {tool} {}", id.turn, clip(&arguments.to_string(), 500));
                self.fail(ErrorCode::Diverged.because(message))
            }
        }
    }
}

fn is_the_same(original: &RecordedCall, call: &Call) -> bool {
    original.tool == call.tool && number::equal(&original.arguments, &call.arguments)
}

/// The agent that a call delegates to.
pub(crate) fn delegate_of(tool: &str, arguments: &Value) -> Option<String> {
    arguments["agent"].as_str().filter(|_| tool == "delegate").map(str::to_lowercase)
}

fn text_of(result: &Value) -> String {
    result.as_str().map_or_else(|| result.to_string(), str::to_owned)
}
