//! From a run's state to its turn in the thread.

use std::sync::Arc;

use oa_domain::Timestamp;
use oa_domain::event::CallPurpose;
use oa_domain::model::ModelConfig;
use oa_domain::run::{Attachment, ErrorCode};
use oa_domain::thread::Speaker;
use oa_domain::tool::sha256_hex;
use serde_json::{Value, json};

use super::{History, Refusal, Said, Turn};
use crate::{Attached, End, Ending, Predecessor, Prefix, Resolution, State, Subject};

impl History {
    pub fn basis(prefix: &Prefix, model: &ModelConfig) -> String {
        let mut digest = sha256_hex(json!([prefix, model]).to_string());
        digest.truncate(16);
        digest
    }
}

impl State {
    /// For a run that has ended.
    pub fn turn(&self, number: u64) -> Turn {
        let (conversation, run) = (&self.conversation, self.run.id);
        let mut messages = self.closed_conversation();
        if self.started_at.is_none() {
            messages.insert(0, Arc::new(self.origin.unread_task()));
        }
        messages.truncate(self.filtered_from.unwrap_or(usize::MAX));
        let notes = &self.origin.notes;
        if messages.starts_with(notes) {
            messages.drain(..notes.len());
        }
        // Reasoning is signed for all that came before it, notes included.
        let basis =
            notes.is_empty().then(|| History::basis(&conversation.prefix, &self.origin.definition.model));
        let mut results = conversation.results.to_vec();
        results.iter_mut().for_each(|result| _ = result.blob.owner.get_or_insert(run));
        let from = conversation.history.as_ref().map_or(number, |history| history.span.from);
        Turn {
            number,
            run,
            ended_at: self.updated_at,
            said: self.said(),
            from: self.started_at.map(|_| from),
            since: conversation.since.unwrap_or(self.updated_at),
            messages: messages.into_iter().map(|message| message.owned_by(run)).collect(),
            starts_with_summary: conversation.is_summarised,
            replaces_previous: conversation.replaces_turn,
            results,
            fill: conversation.fill,
            basis: basis.unwrap_or_default(),
            refusal: self.error().and_then(|error| match error.code {
                ErrorCode::ContextOverflow => Some(Refusal::Content),
                // A summary that the run could not do without is part of its request.
                _ if self.purpose() == CallPurpose::Parser => None,
                _ if matches!(self.ending(), Some(Ending::Failed { is_of_setup: true, .. })) => None,
                ErrorCode::ContentFilter => Some(Refusal::Content),
                ErrorCode::RequestRejected => Some(Refusal::Unexplained),
                _ => None,
            }),
        }
    }

    /// Its input, the messages to it, its tree's questions with their answers, and its own answer.
    pub fn said(&self) -> Vec<Said> {
        let said = |by, text: &str, at: Timestamp| Said { by, text: text.into(), files: Vec::new(), at };
        let mut all: Vec<_> =
            self.steers.iter().map(|steer| said(Speaker::User, &steer.text, steer.at)).collect();
        for wait in self.waits.all() {
            let Subject::Question(question) = &wait.subject else { continue };
            all.push(said(Speaker::Assistant, &question.text, wait.started_at));
            match &wait.end {
                Some(End { resolution: Resolution::Answered(Value::String(text)), at, .. }) => {
                    all.push(said(Speaker::User, text, *at));
                }
                Some(End { resolution: Resolution::Answered(form), at, .. }) => {
                    all.push(said(Speaker::User, &form.to_string(), *at));
                }
                _ => {}
            }
        }
        all.sort_by_key(|said| said.at);
        if !matches!(self.origin.follows, Some(Predecessor::Retry(_))) {
            let files =
                self.origin.attachments.iter().cloned().map(
                    |Attached { sha256, name, content_type, .. }| Attachment { sha256, name, content_type },
                );
            all.insert(
                0,
                Said { files: files.collect(), ..said(Speaker::User, &self.origin.input, self.created_at) },
            );
        }
        if let Some(Ending::Succeeded { output, .. }) = self.ending() {
            all.push(said(Speaker::Assistant, output, self.updated_at));
        }
        all
    }
}
