//! A decision in the making.

use oa_domain::files::Tree;
use oa_domain::run::ErrorCode;
use oa_journal::{CallId, Entry, Outcome, State};

use crate::{Decision, Facts, Halt, Step};

/// Room for two about each attachment, and a few more.
const WARNINGS: usize = 60;

pub struct Draft<'a> {
    /// As it will be once `decision` is committed.
    pub state: State,
    pub facts: &'a Facts,
    pub decision: Decision,
}

impl<'a> Draft<'a> {
    pub fn new(state: &State, facts: &'a Facts) -> Self {
        Self { state: state.clone(), facts, decision: Decision::default() }
    }

    pub fn push(&mut self, entry: Entry) -> Step {
        self.state.apply(self.facts.now, &entry).map_err(Halt::Illegal)?;
        self.decision.entries.push(entry);
        Ok(())
    }

    pub fn tell(&mut self, text: &str) -> Step {
        self.push(Entry::Told { text: text.into() })
    }

    /// A warning is given once, and only so many are kept.
    pub fn warn(&mut self, text: &str) -> Step {
        let warnings = &self.state.warnings;
        if warnings.len() >= WARNINGS || warnings.iter().any(|given| given == text) {
            return Ok(());
        }
        self.push(Entry::Warned { text: text.into() })
    }

    /// The run's files as they are now.
    pub fn tree(&self) -> Result<Tree, Halt> {
        Ok(self.state.files.over(&*self.facts.files(&self.state)?))
    }

    pub fn fail(&mut self, code: ErrorCode, message: impl Into<String>) -> Step {
        self.push(self.state.failure(code.because(message)))
    }

    pub fn end(&mut self, call: CallId, outcome: Outcome) -> Step {
        let outcome = if call.is_part() { outcome } else { self.state.with_notices(call, outcome) };
        self.push(Entry::ended(call, outcome))
    }

    /// Ends a call with an error for the model to read.
    pub fn refuse(&mut self, call: CallId, reason: impl Into<String>) -> Step {
        self.end(call, Outcome::error(reason))
    }

    /// Refuses every call of the turn that has not ended.
    pub fn refuse_rest(&mut self, reason: &str) -> Step {
        self.unended().into_iter().try_for_each(|call| self.refuse(call, reason))
    }

    pub fn unended(&self) -> Vec<CallId> {
        self.state.calls.iter().filter(|(_, call)| call.outcome().is_none()).map(|(id, _)| *id).collect()
    }
}
