//! What a run's model is sent.

use std::sync::Arc;

use oa_domain::model::{Assistant, Message, ModelConfig, Request};

use crate::{AsideKind, Attempt, ModelWait, Outcome, State};

impl State {
    /// The model of the call that is under way or next.
    pub fn model(&self) -> &ModelConfig {
        let definition = &self.origin.definition;
        let parsing = self.aside.as_ref().is_some_and(|aside| aside.kind == AsideKind::Parser);
        definition.parser_model.as_ref().filter(|_| parsing).unwrap_or(&definition.model)
    }

    /// The outstanding request, with its media still named and not inlined.
    pub fn model_request(&self) -> Option<Request> {
        let Some(Attempt { wait: ModelWait::Sent { native_schema, .. }, .. }) = self.attempt else {
            return None;
        };
        let (system, tools, messages) = match &self.aside {
            Some(aside) => (aside.system.clone(), Arc::default(), aside.messages.clone()),
            None => (self.prefix.system.clone(), self.prefix.tools.clone(), self.messages.clone()),
        };
        let ModelConfig { name: model, params } = self.model().clone();
        let output_schema = self.origin.definition.output_schema.as_ref().filter(|_| native_schema).cloned();
        Some(Request { model, params, system, tools, messages, output_schema })
    }

    /// The conversation as a successor takes it over: a call that the end interrupted has a result too.
    pub fn closed_conversation(&self) -> Vec<Arc<Message>> {
        self.messages.iter().cloned().chain(self.results()).collect()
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

    /// The bytes of text that the conversation holds.
    pub fn size(&self) -> usize {
        self.messages.iter().map(|message| message.size()).sum()
    }

    pub(crate) fn last_reply(&self) -> Option<&Assistant> {
        self.messages.iter().rev().find_map(|message| match &**message {
            Message::Assistant(assistant) => Some(assistant),
            _ => None,
        })
    }

    /// One message for each of the model's calls in the turn under way, in call order.
    pub(crate) fn results(&self) -> impl Iterator<Item = Arc<Message>> {
        self.calls.iter().filter(|(id, _)| !id.is_part()).map(|(id, call)| {
            let Outcome { text, is_error, media, .. } = match call.outcome() {
                Some(outcome) => Outcome::clone(outcome),
                None => self.with_verdicts(*id, Outcome::error(self.interruption(*id, call))),
            };
            let (call_id, name) = (call.reply_id.to_string(), call.tool.to_string());
            Arc::new(Message::Tool { call_id, name, text, is_error, media })
        })
    }
}
