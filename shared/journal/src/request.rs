//! What a run's model is sent.

use std::sync::Arc;

use oa_domain::model::{Message, ModelConfig, Request};

use crate::{AsideKind, Attempt, ModelWait, Outcome, Past, State};

impl State {
    /// The model of the call that is under way or next.
    pub fn model(&self) -> &ModelConfig {
        let definition = &self.origin.definition;
        let parsing = self.aside.as_ref().is_some_and(|aside| aside.kind == AsideKind::Parser);
        definition.parser_model.as_ref().filter(|_| parsing).unwrap_or(&definition.model)
    }

    /// The outstanding request. `past` is what the conversation's history holds.
    pub fn model_request(&self, past: &Past) -> Option<Request> {
        let Some(Attempt { wait: ModelWait::Sent { native_schema, .. }, .. }) = self.attempt else {
            return None;
        };
        let prefix = &self.conversation.prefix;
        let (system, tools, messages) = match &self.aside {
            Some(aside) => (aside.system.clone(), Arc::default(), aside.messages.clone()),
            None => (prefix.system.clone(), prefix.tools.clone(), self.messages_after(past)),
        };
        let ModelConfig { name: model, params } = self.model().clone();
        let output_schema = self.origin.definition.output_schema.as_ref().filter(|_| native_schema).cloned();
        Some(Request { model, params, system, tools, messages, output_schema })
    }

    pub fn messages_after(&self, past: &Past) -> Vec<Arc<Message>> {
        past.messages.iter().chain(&self.conversation.messages).cloned().collect()
    }

    /// Its own messages as a successor takes them over: a call that the end interrupted has a result
    /// too, and what was unread comes last.
    pub fn closed_conversation(&self) -> Vec<Arc<Message>> {
        let unread = self.conversation.inbox.iter().map(|text| Arc::new(Message::user(&**text)));
        self.conversation.messages.iter().cloned().chain(self.results()).chain(unread).collect()
    }

    /// One message for each of the model's calls in the turn under way, in call order.
    pub(crate) fn results(&self) -> impl Iterator<Item = Arc<Message>> {
        self.calls.iter().filter(|(id, _)| !id.is_part()).map(|(id, call)| {
            let Outcome { text, is_error, media, .. } = match call.outcome() {
                Some(outcome) => Outcome::clone(outcome),
                None => self.with_notices(*id, Outcome::error(self.interruption(*id, call))),
            };
            let (call_id, name) = (call.reply_id.to_string(), call.tool.to_string());
            Arc::new(Message::Tool { call_id, name, text, is_error, media })
        })
    }
}
