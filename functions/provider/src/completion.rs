//! One attempt at a reply: fitted to its model, sent again without what the vendor refuses, and read.

use oa_domain::model::{Assistant, Dialect, Failure, FailureKind, Message, Reply, Request, Stop, Tokens};
use oa_domain::provider::ModelType;

use crate::account::Account;
use crate::dialect::{self, Rules};
use crate::files::Files;
use crate::live::Live;
use crate::prepare::{self, LeftOut};
use crate::reasoning::Opening;
use crate::size::{self, Size};
use crate::vendor::{self, Asked};
use crate::{Providers, reasoning};

/// A vendor names one fault at a time.
const CONCESSIONS: usize = 5;
/// A count of 0 beside another count is believed of up to this many.
const FEW_TOKENS: u64 = 64;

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
        reply.warnings.extend(dialect::describe(
            &self.learned,
            &self.request,
            &self.rules,
            !self.left_out.0.is_empty(),
        ));
        reply.warnings.append(&mut self.left_out.0);
        Ok(reply)
    }

    async fn send(&mut self, live: &mut Live) -> Result<Reply, Failure> {
        let (account, rules, mut request) = (self.account, &self.rules, self.request.clone());
        prepare::leave_out_refused(&mut request, account, rules, &mut self.left_out);
        let aliases = prepare::fit(&mut request, account, rules);
        live.opening = Opening::of(rules);
        let asked = Asked { account, request: &request, rules, files: &self.files, size: self.size };
        let completed = self.providers.vendor(account, ModelType::Chat)?.complete(asked, live).await;
        let mut reply = completed.map_err(vendor::noting_overflow)?;
        aliases.restore(&mut reply.assistant.tool_calls);
        Ok(Reply { max_tokens: request.params.max_tokens, ..reply })
    }

    /// Whether the request has changed for it.
    fn concede(&mut self, failure: &Failure) -> bool {
        let words = failure.message.to_lowercase();
        // One agent's schema says nothing of the model.
        let is_of_its_schema = ["invalid schema for", "too complex"].iter().any(|it| words.contains(it));
        if is_of_its_schema && self.request.output_schema.take().is_some() {
            self.left_out
                .0
                .push("the vendor refused this output_schema, so only oa holds the answer to it".into());
            return true;
        }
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
            && words.contains("image")
            && self.request.messages.iter().any(|message| is_from_a_tool(message));
        if is_of_an_image {
            let why = "the vendor refused one of the tools' images";
            self.left_out.remove(&mut self.request, |message, _| is_from_a_tool(message).then_some(why));
        }
        is_of_an_image
    }

    fn read(&self, mut reply: Reply) -> Reply {
        let (Tokens { input, output, .. }, written) = (reply.tokens, size::written(&reply.assistant));
        let guess = self.size.estimate(Tokens::default(), written);
        let is_unsaid = |said: u64, guessed: u64| said == 0 && guessed > FEW_TOKENS;
        if reply.tokens == Tokens::default()
            || is_unsaid(input, guess.input)
            || is_unsaid(output, guess.output)
        {
            reply.tokens = self.size.estimate(reply.tokens, if output == 0 { written } else { 0 });
        }
        // Budgets count only input and output, so cached tokens must never be left outside them.
        reply.tokens.input = reply.tokens.input.max(reply.tokens.cached + reply.tokens.cache_write);
        let Assistant { text, tool_calls, thinking } = &mut reply.assistant;
        let is_apart = thinking.as_ref().is_some_and(|thinking| !thinking.text.is_empty());
        let opening = if is_apart { Opening::Written } else { Opening::of(&self.rules) };
        if let Some((thought, answer)) = reasoning::split(text, opening) {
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
