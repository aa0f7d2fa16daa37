//! One attempt at a reply: fitted to its model, sent again without what the vendor refuses, and read.

use oa_domain::model::{Assistant, Dialect, Failure, Reply, Request, Stop, Tokens};
use oa_domain::provider::ModelType;

use crate::account::Account;
use crate::dialect::{self, Rules};
use crate::files::{Files, Room};
use crate::live::Live;
use crate::media::{Fitter, Owner, Refused};
use crate::reasoning::Opening;
use crate::size::{self, Size};
use crate::vendor::{self, Asked};
use crate::{Providers, prepare, reasoning};

/// A vendor names one fault at a time.
const CONCESSIONS: usize = 5;
/// A count of 0 beside another count is believed of up to this many.
const FEW_TOKENS: u64 = 64;

pub(crate) struct Completion<'a> {
    providers: &'a Providers,
    account: &'a Account,
    /// As the engine wrote it.
    request: Request,
    /// None for a test of the provider, which has no media.
    owner: Option<Owner>,
    learned: Dialect,
    rules: Rules,
    size: Size,
    refused: Refused,
    warnings: Vec<String>,
}

/// Why an attempt gave no reply.
pub(crate) enum Unmade {
    /// The request's media could not be got ready, which is no fault of this model's vendor.
    Unprepared(Failure),
    Failed(Failure),
}

impl From<Unmade> for Failure {
    fn from((Unmade::Unprepared(failure) | Unmade::Failed(failure)): Unmade) -> Self {
        failure
    }
}

impl<'a> Completion<'a> {
    pub fn new(
        providers: &'a Providers,
        account: &'a Account,
        request: Request,
        owner: Option<Owner>,
        learned: Dialect,
        rules: Rules,
        size: Size,
    ) -> Self {
        Self {
            providers,
            account,
            request,
            owner,
            learned,
            rules,
            size,
            refused: Refused::default(),
            warnings: Vec::new(),
        }
    }

    pub async fn make(mut self, live: &mut Live) -> Result<Reply, Unmade> {
        let (account, known) = (self.account, self.learned.clone());
        account.check_chats(&self.request.model.id).map_err(Unmade::Failed)?;
        let mut concessions = 0;
        let (outcome, warnings) = loop {
            let (request, files, warnings) = self.with_media().await.map_err(Unmade::Unprepared)?;
            let outcome = self.send(request.clone(), &files, live).await;
            concessions += 1;
            match &outcome {
                Err(failure)
                    if concessions <= CONCESSIONS && live.written == 0 && self.concede(failure, &request) => {
                }
                _ => break (outcome, warnings),
            }
        };
        let mut reply = match outcome {
            Ok(reply) => self.read(reply),
            Err(Failure { stop: Some(stop @ Stop::MalformedCall), was_accepted, .. }) => {
                let tokens = was_accepted.then(|| self.size.estimate(live.reported, live.written));
                Reply::new(Assistant::default(), stop, tokens.unwrap_or_default())
            }
            Err(failure) => return Err(Unmade::Failed(failure)),
        };
        if self.learned != known && self.owner.as_ref().is_none_or(|owner| !owner.terms.is_for_a_trial) {
            self.providers.dialects.keep(account, &self.request.model.id, self.learned.clone()).await;
        }
        live.show_all(&reply.assistant.text).await;
        reply.warnings.extend(dialect::describe(&self.learned, &self.request, &self.rules));
        reply.warnings.extend(warnings.into_iter().chain(self.warnings));
        Ok(reply)
    }

    async fn with_media(&self) -> Result<(Request, Files, Vec<String>), Failure> {
        let mut request = self.request.clone();
        let Some(owner) = &self.owner else {
            return Ok((request, Files::new(&self.providers.ports, Room::STREAMED), Vec::new()));
        };
        let mut fitter = Fitter::new(self.providers, self.account, &self.rules, owner, self.refused);
        fitter.fit(&mut request).await?;
        Ok((request, fitter.files, fitter.warnings))
    }

    async fn send(&self, mut request: Request, files: &Files, live: &mut Live) -> Result<Reply, Failure> {
        let (account, rules) = (self.account, &self.rules);
        let aliases = prepare::fit(&mut request, account, rules);
        live.opening = Opening::of(rules);
        let asked = Asked { account, request: &request, rules, files, size: self.size };
        let completed = self.providers.vendor(account, ModelType::Chat)?.complete(asked, live).await;
        let mut reply = completed.map_err(vendor::noting_overflow)?;
        aliases.restore(&mut reply.assistant.tool_calls);
        Ok(Reply { max_tokens: request.params.max_tokens, ..reply })
    }

    /// Whether the request has changed for it.
    fn concede(&mut self, failure: &Failure, sent: &Request) -> bool {
        let words = failure.message.to_lowercase();
        // One agent's schema says nothing of the model.
        let is_of_its_schema = ["invalid schema for", "too complex"].iter().any(|it| words.contains(it));
        if is_of_its_schema && self.request.output_schema.take().is_some() {
            self.warnings
                .push("the vendor refused this output_schema, so only oa holds the answer to it".into());
            return true;
        }
        let mut learned = self.learned.clone();
        if dialect::concede(&mut learned, failure, sent, &self.rules) {
            let window = self.rules.context_window.and_then(|tokens| tokens.try_into().ok());
            let rules = Rules::of(self.account, &self.request.model.id, window, &learned);
            // The model's entry may insist.
            if rules != self.rules {
                (self.learned, self.rules) = (learned, rules);
                return true;
            }
        }
        let refused = self.refused.after(failure, sent);
        std::mem::replace(&mut self.refused, refused) != refused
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
