//! A run's conversation with its model.

use std::sync::Arc;

use oa_domain::Timestamp;
use oa_domain::model::{Assistant, BYTES_OF_A_TOKEN, BlobRef, Message};
use serde::{Deserialize, Serialize};

use crate::{History, Opening, Origin, Prefix, Reading, Summary};

/// A summary names this many stored results, and the earlier ones go with it.
const RESULTS_CARRIED: usize = 200;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Conversation {
    pub prefix: Prefix,
    /// What comes before `messages`. It stays in the thread's log.
    pub history: Option<History>,
    pub messages: Vec<Arc<Message>>,
    /// Its input with its attachments, once it has started.
    pub task: Option<Arc<Message>>,
    /// The oldest time that it goes back to, if that is another run's.
    pub since: Option<Timestamp>,
    /// Messages from people that no step has read.
    pub inbox: Vec<Arc<str>>,
    /// Those that a step has read, and the answers to its questions.
    pub heard: Vec<Arc<str>>,
    /// Oldest first, without the history's.
    pub results: Arc<Vec<StoredResult>>,
    pub fill: Fill,
    /// The day that the model was last told. None in a run that was never told one.
    pub day: Option<String>,
    /// The day that the prefix names.
    pub(crate) first_day: Option<String>,
    /// How many of `messages` are counted in `fill`.
    pub(crate) measured: usize,
    pub(crate) is_summarised: bool,
    pub(crate) replaces_turn: bool,
}

/// A result too long to give whole, which `read_result` reads by its blob's name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredResult {
    pub blob: BlobRef,
    pub tool: String,
}

/// How full the model's context was at its last reply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fill {
    /// As the vendor reported them.
    pub tokens: u64,
    pub window: Option<u32>,
}

impl Conversation {
    /// The reported tokens, and an estimate for what has been added since.
    pub fn tokens(&self) -> u64 {
        let added: usize = self.messages.iter().skip(self.measured).map(|message| message.weight()).sum();
        self.fill.tokens.saturating_add((added / BYTES_OF_A_TOKEN) as u64)
    }

    /// Reasoning is signed over all that came before it, so it cannot follow a new prefix.
    pub fn without_thinking(message: &Arc<Message>) -> Arc<Message> {
        match &**message {
            Message::Assistant(assistant @ Assistant { thinking: Some(_), .. }) => {
                Arc::new(Message::Assistant(Assistant { thinking: None, ..assistant.clone() }))
            }
            _ => message.clone(),
        }
    }

    /// The stored results that a summary keeps, given the history's.
    pub fn results_after(&self, inherited: &[StoredResult]) -> Vec<StoredResult> {
        let all = inherited.iter().chain(self.results.iter());
        all.clone().skip(all.count().saturating_sub(RESULTS_CARRIED)).cloned().collect()
    }

    /// What its task has beyond its input.
    pub fn reading(&self, origin: &Origin) -> Reading {
        let Some(Message::User { text, media }) = self.task.as_deref() else { return Reading::default() };
        Reading { text: text.get(origin.input.len()..).unwrap_or_default().into(), media: media.clone() }
    }

    pub(crate) fn last_reply(&self) -> Option<&Assistant> {
        self.messages.iter().rev().find_map(|message| match &**message {
            Message::Assistant(assistant) => Some(assistant),
            _ => None,
        })
    }

    pub(crate) fn open(&mut self, opening: &Opening, origin: &Origin) {
        let task = Arc::new(match opening.attached.clone() {
            Some(Reading { text, media }) => Message::User { text: origin.input.clone() + &text, media },
            None => origin.unread_task(),
        });
        *self = Self {
            prefix: opening.prefix.clone(),
            history: opening.history.clone(),
            messages: opening
                .messages
                .iter()
                .cloned()
                .chain(opening.adds_task.then(|| task.clone()))
                .collect(),
            task: Some(task),
            since: opening.since,
            inbox: std::mem::take(&mut self.inbox),
            heard: opening.heard.clone(),
            results: opening.results.clone().into(),
            fill: opening.fill,
            day: opening.day.clone(),
            first_day: opening.day.clone(),
            measured: 0,
            is_summarised: false,
            replaces_turn: opening.replaces_turn,
        };
    }

    pub(crate) fn read_inbox(&mut self) {
        self.messages.extend(self.inbox.iter().map(|text| Arc::new(Message::user(&**text))));
        self.heard.append(&mut self.inbox);
    }

    pub(crate) fn tell_day(&mut self, day: String) {
        self.messages.push(Arc::new(Message::user(format!("(The date has changed to {day}, in UTC.)"))));
        self.day = Some(day);
    }

    pub(crate) fn measure(&mut self, fill: Fill) {
        self.fill = fill;
        self.measured = self.messages.len();
    }

    /// Puts it before the last `later` of them. Says whether it is new.
    pub(crate) fn store(&mut self, result: StoredResult, later: usize) -> bool {
        let is_new = self.results.iter().all(|known| known.blob.name != result.blob.name);
        if is_new {
            let place = self.results.len().saturating_sub(later);
            Arc::make_mut(&mut self.results).insert(place, result);
        }
        is_new
    }

    /// `covers` counts from the start of the history.
    pub(crate) fn compact(&mut self, summary: &Summary, covers: usize) {
        let own = self.messages.iter().skip(covers.saturating_sub(summary.inherited));
        let kept: Vec<_> = summary.kept.iter().chain(own).map(Self::without_thinking).collect();
        // The task's own message may be among the kept, and its attachments must not double.
        let mut media = self.task.as_ref().map(|task| task.media().to_vec()).unwrap_or_default();
        media.retain(|medium| kept.iter().all(|message| !message.media().contains(medium)));
        let first = Arc::new(Message::User { text: summary.text.clone(), media });
        self.messages = std::iter::once(first).chain(kept).collect();
        self.results = self.results_after(&summary.results).into();
        self.history = None;
        self.day = self.first_day.clone();
        self.fill.tokens = 0;
        self.measured = 0;
        self.is_summarised = true;
    }
}
