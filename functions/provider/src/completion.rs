//! One attempt at a reply: fitted to its model, sent again without what the vendor refuses, and read.

use oa_domain::model::{
    Assistant, Dialect, Failure, FailureKind, Feature, Message, Reply, Request, Stop, Tokens,
};
use oa_domain::provider::ModelType;

use crate::account::Account;
use crate::dialect::{self, Rules};
use crate::files::Files;
use crate::live::Live;
use crate::prepare::{self, LeftOut};
use crate::size::{self, Size};
use crate::vendor::{self, Asked};
use crate::{Providers, reasoning};

/// A vendor names one fault at a time.
const CONCESSIONS: usize = 5;

pub(crate) struct Completion<'a> {
    pub providers: &'a Providers,
    pub account: &'a Account,
    /// As the engine wrote it, with its media gathered.
    pub request: Request,
    pub files: Files,
    pub left_out: LeftOut,
    pub learned: Dialect,
    pub rules: Rules,
    pub size: Size,
}

impl Completion<'_> {
    pub async fn make(mut self, live: &mut Live) -> Result<Reply, Failure> {
        let (account, known) = (self.account, self.learned.clone());
        account.check_chats(&self.request.model.id)?;
        let mut outcome = self.send(live).await;
        for _ in 0..CONCESSIONS {
            match &outcome {
                Err(failure) if live.written == 0 && self.concede(failure) => outcome = self.send(live).await,
                _ => break,
            }
        }
        let mut reply = match outcome {
            Ok(reply) => self.read(reply),
            Err(Failure { stop: Some(stop @ Stop::MalformedCall), was_accepted, .. }) => {
                let tokens = was_accepted.then(|| self.size.estimate(live.reported, live.written));
                Reply::new(Assistant::default(), stop, tokens.unwrap_or_default())
            }
            Err(failure) => return Err(failure),
        };
        if self.learned != known {
            self.providers.dialects.keep(account, &self.request.model.id, self.learned.clone()).await;
        }
        live.show_all(&reply.assistant.text).await;
        reply.warnings.extend(dialect::describe(&self.learned, &self.request, &self.rules));
        reply.warnings.append(&mut self.left_out.0);
        Ok(reply)
    }

    async fn send(&mut self, live: &mut Live) -> Result<Reply, Failure> {
        let (account, rules, mut request) = (self.account, &self.rules, self.request.clone());
        prepare::leave_out_refused(&mut request, account, rules, &mut self.left_out);
        let aliases = prepare::fit(&mut request, account, rules);
        live.is_unopened = rules.has(Feature::UnopenedThinking);
        let asked = Asked { account, request: &request, rules, files: &self.files, size: self.size };
        let completed = self.providers.vendor(account, ModelType::Chat)?.complete(asked, live).await;
        let mut reply = completed.map_err(vendor::noting_overflow)?;
        aliases.restore(&mut reply.assistant.tool_calls);
        Ok(Reply { max_tokens: request.params.max_tokens, ..reply })
    }

    /// Whether the request has changed for it.
    fn concede(&mut self, failure: &Failure) -> bool {
        let mut learned = self.learned.clone();
        if dialect::concede(&mut learned, failure, &self.request, &self.rules) {
            let window = self.rules.context_window.and_then(|tokens| tokens.try_into().ok());
            let rules = Rules::of(self.account, &self.request.model.id, window, &learned);
            // The model's entry may insist.
            if rules != self.rules {
                (self.learned, self.rules) = (learned, rules);
                return true;
            }
        }
        // This is about one file, and so no lesson. A person's own attachment is the point of its run, and stays.
        let is_from_a_tool =
            |message: &Message| matches!(message, Message::Tool { media, .. } if !media.is_empty());
        let is_of_an_image = failure.kind == FailureKind::RequestRejected
            && !failure.context_overflow
            && failure.stop.is_none()
            && failure.message.to_lowercase().contains("image")
            && self.request.messages.iter().any(|message| is_from_a_tool(message));
        if is_of_an_image {
            let why = "the vendor refused one of the tools' images";
            self.left_out.remove(&mut self.request, |message, _| is_from_a_tool(message).then_some(why));
        }
        is_of_an_image
    }

    fn read(&self, mut reply: Reply) -> Reply {
        if reply.tokens == Tokens::default() {
            reply.tokens = self.size.estimate(reply.tokens, size::written(&reply.assistant));
        }
        // Budgets count only input and output, so cached tokens must never be left outside them.
        reply.tokens.input = reply.tokens.input.max(reply.tokens.cached + reply.tokens.cache_write);
        let Assistant { text, tool_calls, thinking } = &mut reply.assistant;
        if let Some((thought, answer)) = reasoning::split(text, self.rules.has(Feature::UnopenedThinking)) {
            thinking.get_or_insert_default().text.push_str(thought);
            *text = answer.into();
        }
        // Its origin is what brings such an id back unchanged.
        if tool_calls.iter().any(|call| !prepare::id_fits(&call.id, self.rules.call_ids)) {
            thinking.get_or_insert_default();
        }
        if let Some(thinking) = thinking {
            thinking.origin = self.account.origin(&self.request.model.id);
        }
        reply
    }
}
