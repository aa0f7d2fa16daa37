//! What a journal holds of a run that replays another, or a case.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::files::Changes;
use oa_domain::model::Message;
use oa_domain::replay::{Comparison, GivenResult, OnMiss};
use oa_domain::usage::Usage;
use oa_domain::{RunId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{CallId, Flaw, Opening, Place, Reading, State, StoredResult};

/// Its presence in a run's origin is what keeps the run from the world.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    /// None for a case, and for a child that the original did not have.
    pub of: Option<RunId>,
    /// It takes over the steps before this one as they were. From 1.
    pub step: u32,
    pub on_miss: OnMiss,
    /// The digest of an [`oa_domain::replay::Overlay`].
    pub overlay: Option<String>,
    /// The original's, whose thread's files it starts with.
    pub place: Option<Place>,
    /// That of the original of its root.
    pub depth: u32,
    /// It was given a message of its own, which is its first.
    pub has_message: bool,
    /// For what its whole tree is charged.
    pub max_cost_usd: Option<f64>,
    /// A case's, in place of a recording.
    pub results: Option<Arc<[GivenResult]>>,
}

/// How far the run had got that a trial takes over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    steps: u32,
    exchanges: u32,
    summaries: u32,
    flaw: Option<Flaw>,
    measured: usize,
    day: Option<String>,
    answer: Option<Arc<str>>,
    corrections: u32,
    continuations: u32,
    spent: Usage,
    spent_below: Usage,
}

/// What a trial has taken from its original so far.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Replay {
    /// The original's call for each of its own.
    pub counterparts: Arc<BTreeMap<CallId, CallId>>,
    pub has_asked_a_model: bool,
    /// What it has had free, at what that first cost: itself, and in its descendants.
    pub spared: Usage,
    pub spared_below: Usage,
    pub comparison: Option<Arc<Comparison>>,
}

impl Trial {
    pub fn for_a_child(&self) -> Self {
        Self { of: None, step: 1, place: None, has_message: false, ..self.clone() }
    }
}

impl State {
    pub fn is_a_trial(&self) -> bool {
        self.origin.trial.is_some()
    }

    /// How many messages people have sent it.
    pub fn messages_received(&self) -> usize {
        self.steers.len()
    }

    /// The opening of a trial that goes on from here, between two steps. It refers to this run's blobs.
    pub fn fork(&self) -> Opening {
        let (run, conversation, drafts) = (self.run.id, &self.conversation, &self.drafts);
        let Reading { text, media } = conversation.reading(&self.origin);
        let owned = |result: &StoredResult| StoredResult {
            blob: result.blob.clone().owned_by(run),
            ..result.clone()
        };
        Opening {
            prefix: conversation.prefix.clone(),
            selection: None,
            day: conversation.first_day.clone(),
            history: conversation.history.clone(),
            since: conversation.since,
            fill: conversation.fill,
            messages: conversation
                .messages
                .iter()
                .map(|message| Message::owned_by(message.clone(), run))
                .collect(),
            attached: Some(Reading {
                text,
                media: media.into_iter().map(|medium| medium.owned_by(run)).collect(),
            }),
            files: changes_owned_by(&self.files.changes, run),
            files_since: self.files.since,
            adds_task: false,
            replaces_turn: false,
            results: conversation.results.iter().map(owned).collect(),
            heard: conversation.heard.clone(),
            stage: drafts.stage,
            draft: drafts.standing.clone(),
            rejected: drafts.rejected.clone(),
            progress: Some(Progress {
                steps: self.steps,
                exchanges: self.exchanges,
                summaries: self.summaries,
                flaw: self.flaw,
                measured: conversation.measured,
                day: conversation.day.clone(),
                answer: drafts.answer.clone(),
                corrections: drafts.corrections,
                continuations: drafts.continuations,
                spent: self.spend.own,
                spent_below: self.spend.delegated,
            }),
        }
    }

    pub(crate) fn resume(&mut self, at: Timestamp, progress: &Progress) {
        self.steps = progress.steps;
        self.last_step_at = at;
        self.exchanges = progress.exchanges;
        self.summaries = progress.summaries;
        self.flaw = progress.flaw;
        self.conversation.measured = progress.measured;
        // A run of format 1 was told no day.
        if progress.day.is_some() {
            self.conversation.day.clone_from(&progress.day);
        }
        self.drafts.answer.clone_from(&progress.answer);
        self.drafts.corrections = progress.corrections;
        self.drafts.continuations = progress.continuations;
        self.replay.spared = progress.spent;
        self.replay.spared_below = progress.spent_below;
    }
}

pub(crate) fn changes_owned_by(changes: &Changes, run: RunId) -> Changes {
    changes.iter().map(|(path, node)| (path.clone(), node.clone().map(|node| node.owned_by(run)))).collect()
}
