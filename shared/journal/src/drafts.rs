//! A run's way to its answer: what it has drafted, and what was turned down.

use std::sync::Arc;

use crate::{Opening, Stage};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Drafts {
    pub stage: Stage,
    /// The one that is the answer unless a better one follows.
    pub standing: Option<Arc<str>>,
    /// Those that a critique turned down.
    pub rejected: Vec<Arc<str>>,
    /// The last whole reply that was meant as the answer.
    pub(crate) answer: Option<Arc<str>>,
    /// How often the model has been told that its answer missed the schema.
    pub corrections: u32,
    /// How often the run has gone on past its answer, to read its inbox.
    pub continuations: u32,
}

impl Drafts {
    pub fn was_rejected(&self, draft: &str) -> bool {
        self.rejected.iter().any(|rejected| rejected.trim() == draft.trim())
    }

    pub(crate) fn of(opening: &Opening) -> Self {
        Self {
            stage: opening.stage,
            standing: opening.draft.clone(),
            rejected: opening.rejected.clone(),
            answer: opening.draft.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn enter(&mut self, stage: Stage) {
        match (self.stage, stage) {
            (Stage::Critique, Stage::Work) => self.rejected.extend(self.standing.clone()),
            (Stage::Plan, Stage::Work) => self.answer = None,
            _ => {}
        }
        self.stage = stage;
    }

    pub(crate) fn start_again(&mut self) {
        self.continuations += 1;
        self.stage = Stage::Work;
        self.corrections = 0;
    }
}
