//! From a thread's turns to the messages that a run's conversation starts with.

use std::sync::Arc;

use oa_domain::model::{Assistant, Message};
use oa_domain::thread::Speaker;

use super::{History, Refusal, Said, Turn};
use crate::{Conversation, StoredResult};

/// What a [`History`] refers to. The same turns always give the same.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Past {
    pub messages: Vec<Arc<Message>>,
    pub results: Vec<StoredResult>,
    /// How many of its turns retention has taken since.
    pub missing_turns: u64,
}

impl Past {
    /// `turns` are those of the history's span, oldest first.
    pub fn of(history: &History, turns: &[Turn]) -> Self {
        let missing_turns = (history.span.to - history.span.from).saturating_sub(turns.len() as u64);
        let mut past = Self { missing_turns, ..Self::default() };
        // A summary is never taken for what a vendor refused.
        let mut summaries = 0;
        for (index, turn) in turns.iter().enumerate() {
            let next = turns.get(index + 1).filter(|next| next.number == turn.number + 1);
            if next.is_some_and(|next| next.replaces_previous) {
                continue;
            }
            if turn.stands_alone() && (index > 0 || turn.since < history.span.cutoff) {
                past.messages.extend(turn.said.iter().map(as_message));
            } else {
                let is_signed = turn.basis == history.basis && turn.from == Some(history.span.from);
                let passed_on = if is_signed { Arc::clone } else { Conversation::without_thinking };
                past.messages.extend(turn.messages.iter().map(passed_on));
                past.results.extend(turn.results.iter().cloned());
                summaries += usize::from(turn.starts_with_summary);
            }
            if let Some(refusal) = turn.refusal {
                // With the same model, what it has taken before is suspected only when it refuses again.
                let before = index.checked_sub(1).and_then(|before| turns.get(before));
                let doubts_earlier = before.is_none_or(|it| it.basis != turn.basis || it.refusal.is_some());
                past.withdraw(refusal, summaries, doubts_earlier);
            }
        }
        // Retention may have taken what the first reply was an answer to.
        let unprompted = past.messages.iter().take_while(|it| !matches!(***it, Message::User { .. })).count();
        past.messages.drain(..unprompted);
        past
    }

    /// Puts notes in place of what no reply followed, so that the vendor does not refuse it again.
    fn withdraw(&mut self, refusal: Refusal, summaries: usize, doubts_earlier: bool) {
        let replied = self.messages.iter().rposition(|message| matches!(**message, Message::Assistant(_)));
        let unanswered = replied.map_or(summaries, |last| last + 1).min(self.messages.len());
        let (earlier, refused) = self.messages.split_at_mut(unanswered);
        let had_media = refused.iter().any(|message| !message.media().is_empty());
        if refusal == Refusal::Content || !had_media {
            refused.iter_mut().for_each(withdraw_text);
        }
        refused.iter_mut().for_each(withdraw_media);
        let is_unexplained = refusal == Refusal::Unexplained && !had_media;
        if is_unexplained && doubts_earlier && earlier.iter().any(|it| !it.media().is_empty()) {
            for message in earlier {
                withdraw_media(message);
                *message = Conversation::without_thinking(message);
            }
        }
    }
}

fn withdraw_text(message: &mut Arc<Message>) {
    match Arc::make_mut(message) {
        Message::User { text, .. } => {
            *text = "(A message is left out here: the model's vendor refused it.)".into()
        }
        Message::Tool { text, .. } => {
            *text =
                "(The result is left out: the model's vendor refused it. The call may have taken effect.)"
                    .into();
        }
        Message::Assistant(_) => {}
    }
}

fn withdraw_media(message: &mut Arc<Message>) {
    if message.media().is_empty() {
        return;
    }
    if let Some((text, media)) = Arc::make_mut(message).content_mut() {
        for medium in media.drain(..) {
            *text +=
                &format!("\n({} left out: the model's vendor refused a request with it)", medium.label());
        }
    }
}

fn as_message(Said { by, text, .. }: &Said) -> Arc<Message> {
    Arc::new(match by {
        Speaker::User => Message::user(text),
        Speaker::Assistant => Message::Assistant(Assistant { text: text.clone(), ..Assistant::default() }),
    })
}
