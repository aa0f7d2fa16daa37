//! Turns a normalised model request into a vendor's, and back. The only holder of vendor keys.
//!
//! Each call is one attempt: the engine decides whether to try again, and whoever asked charges the
//! usage. Around the vendor's part, every call is fitted to its model, priced, cleared of secrets,
//! and allowed to raise or clear the provider's alert.

mod account;
mod alerts;
mod files;
mod live;
mod plugin;
mod prepare;
#[cfg(test)]
mod tests;
mod transport;
mod vendor;

use std::sync::Arc;

use async_trait::async_trait;
use aws_credential_types::provider::SharedCredentialsProvider;
use bytes::Bytes;
use oa_domain::TeamId;
use oa_domain::decision::{DecideRequest, Decision, Question};
use oa_domain::model::{Failure, FailureKind, Message, ModelName, Params, Reply, Request, Tokens};
use oa_domain::provider::ModelType;
use oa_domain::usage::Usage;
use oa_plugin::kinds::BuiltIn;
use oa_ports::message::{self, Cause, ModelCall, Step};
use oa_ports::provider::{Decide, Embed, Embeddings, ProviderCall, Trial};
use oa_ports::{Delivery, Handler, PortError, Ports, Retry};
use oa_store::Store;

use crate::account::{Account, Accounts};
use crate::alerts::{Alerts, Knowledge};
use crate::files::{Files, Room};
use crate::live::Live;
use crate::plugin::PluginVendor;
pub use crate::transport::{Body, Transport};
use crate::vendor::{BuiltInVendors, Vendor};

pub struct Providers {
    ports: Ports,
    accounts: Accounts,
    alerts: Alerts,
    built_in: BuiltInVendors,
    plugins: PluginVendor,
}

impl Providers {
    pub fn new(store: Store, ports: Ports, transport: Arc<dyn Transport>) -> Self {
        Self {
            accounts: Accounts::new(store.clone(), ports.clone()),
            alerts: Alerts::new(store.clone(), ports.clone()),
            built_in: BuiltInVendors::new(transport, ports.clock.clone()),
            plugins: PluginVendor::new(store, ports.clone()),
            ports,
        }
    }

    /// The stack's own AWS role, for the teams that the operator lets call Bedrock with it.
    pub fn with_role(mut self, role: SharedCredentialsProvider) -> Self {
        self.built_in.set_role(role);
        self
    }

    /// Answers an encoded [`ProviderCall`]. A vendor's failure is an answer, not an error.
    pub async fn answer(&self, payload: Bytes) -> Result<Bytes, PortError> {
        match message::decode(&payload).map_err(|error| PortError::new("reading a provider call", &error))? {
            ProviderCall::Decide(Decide { team, model, request }) => {
                let decided =
                    async { self.decide(&*self.account(team, &model).await?, &model, &request).await };
                message::encode(&decided.await)
            }
            ProviderCall::Embed(Embed { team, model, inputs }) => {
                let embedded =
                    async { self.embed(&*self.account(team, &model).await?, &model, &inputs).await };
                message::encode(&embedded.await)
            }
            ProviderCall::Trial(trial) => message::encode(&self.trial(trial).await),
        }
    }

    async fn account(&self, team: TeamId, model: &ModelName) -> Result<Arc<Account>, Failure> {
        let account = self.accounts.get(team, &model.provider).await;
        account.unwrap_or_else(|error| Err(FailureKind::Unavailable.because(error.to_string())))
    }

    async fn complete(
        &self,
        account: &Account,
        request: Request,
        files: &Files,
        live: &mut Live,
        knowledge: Knowledge,
    ) -> Result<Reply, Failure> {
        let vendor =
            account.check_chats(&request.model.id).and_then(|()| self.vendor(account, ModelType::Chat));
        let call = vendor.map(|vendor| vendor.complete(account, &request, files, live));
        let mut reply = self.attempt(account, call, knowledge).await.map_err(vendor::noting_overflow)?;
        live.show_all(&reply.assistant.text).await;
        if let Some(thinking) = &mut reply.assistant.thinking {
            thinking.origin = account.origin(&request.model.id);
        }
        if reply.tokens == Tokens::default() {
            reply.tokens = prepare::estimate(&request, &reply.assistant);
        }
        // Budgets count only input and output, so cached tokens must never be left outside them.
        reply.tokens.input = reply.tokens.input.max(reply.tokens.cached + reply.tokens.cache_write);
        reply.cost_usd = account.cost(&request.model.id, reply.tokens);
        reply.context_window =
            account.provider.model(&request.model.id).and_then(|it| it.context_window).map(Into::into);
        Ok(reply)
    }

    async fn decide(
        &self,
        account: &Account,
        model: &ModelName,
        request: &DecideRequest,
    ) -> Result<Decision, Failure> {
        let vendor = self.vendor(account, ModelType::Decision);
        let call = vendor.map(|vendor| vendor.decide(account, &model.id, request));
        let decided = self.attempt(account, call, Knowledge::Cached).await?;
        let tokens = Tokens { input: decided.input_tokens, ..Tokens::default() };
        Ok(Decision { answers: decided.answers, usage: Usage::of(tokens, account.cost(&model.id, tokens)) })
    }

    async fn embed(
        &self,
        account: &Account,
        model: &ModelName,
        inputs: &[String],
    ) -> Result<Embeddings, Failure> {
        let vendor = self.vendor(account, ModelType::Embedding);
        let call = vendor
            .map(|vendor| async { vendor.embed(account, &model.id, inputs).await?.check(inputs.len()) });
        let embedded = self.attempt(account, call, Knowledge::Cached).await?;
        let tokens = match embedded.input_tokens {
            0 => prepare::estimate_input(inputs),
            input => Tokens { input, ..Tokens::default() },
        };
        Ok(Embeddings {
            vectors: embedded.vectors,
            usage: Usage::of(tokens, account.cost(&model.id, tokens)),
        })
    }

    async fn trial(&self, Trial { team, model, kind }: Trial) -> Result<Usage, Failure> {
        self.accounts.forget(team, &model.provider);
        let account = self.account(team, &model).await?;
        // The model on trial is about to be saved, and a copy from before that would not have its prices.
        self.accounts.forget(team, &model.provider);
        self.alerts.forget(&account);
        match kind {
            ModelType::Chat => {
                let request = Request {
                    model,
                    params: Params { max_tokens: Some(16), ..Params::default() },
                    system: "".into(),
                    tools: Arc::new([]),
                    messages: vec![Arc::new(Message::user("Reply with the word OK."))],
                    output_schema: None,
                };
                let mut unseen = Live::new(&self.ports, None);
                let reply = self
                    .complete(&account, request, &Files::new(&self.ports), &mut unseen, Knowledge::Cached)
                    .await?;
                Ok(Usage::of(reply.tokens, reply.cost_usd))
            }
            ModelType::Decision => {
                let instructions = "Is this a greeting?".into();
                let questions = vec![Question::Noul { instructions, true_means: None, false_means: None }];
                let request = DecideRequest { state: "Hello.".into(), questions };
                Ok(self.decide(&account, &model, &request).await?.usage)
            }
            ModelType::Embedding => Ok(self.embed(&account, &model, &["Hello.".into()]).await?.usage),
        }
    }

    fn vendor(&self, account: &Account, wanted: ModelType) -> Result<&dyn Vendor, Failure> {
        account.check(wanted)?;
        Ok(match BuiltIn::of(&account.provider.kind).filter(|_| account.plugin.is_none()) {
            Some(kind) => self.built_in.get(kind),
            None => &self.plugins,
        })
    }

    /// The one way in which a vendor's outcome leaves this function.
    async fn attempt<T>(
        &self,
        account: &Account,
        call: Result<impl Future<Output = Result<T, Failure>>, Failure>,
        knowledge: Knowledge,
    ) -> Result<T, Failure> {
        let outcome = async { call?.await }.await.map_err(|failure| account.publishable(failure));
        if let Err(Failure { kind, .. }) = &outcome {
            // The message stays out of the log: a vendor may quote the prompt.
            tracing::warn!(team = %account.team, provider = %account.name, %kind, "a model call failed");
        }
        self.alerts.note(account, outcome.as_ref().err(), knowledge).await;
        outcome
    }
}

#[async_trait]
impl Handler for Providers {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        let ModelCall { run, request, is_retry, stream, mut body } = message::decode(&delivery.body)?;
        let knowledge =
            if is_retry || delivery.receive_count > 1 { Knowledge::Doubted } else { Knowledge::Cached };
        drop(delivery);
        let outcome = match self.accounts.get(run.team, &body.model.provider).await? {
            Ok(account) => {
                let mut live = Live::new(&self.ports, stream.then_some((run, request)));
                let (mut files, room) = (
                    Files::new(&self.ports),
                    if account.plugin.is_some() { Room::PLUGIN } else { Room::STREAMED },
                );
                prepare::fit(&mut body, &account);
                match files.gather(run, &mut body, room).await? {
                    Ok(()) => self.complete(&account, body, &files, &mut live, knowledge).await,
                    Err(failure) => Err(failure),
                }
            }
            Err(failure) => Err(failure),
        };
        let step = Step { run, cause: Cause::Model { request, outcome }, sent_at: self.ports.clock.now() };
        Ok(self.ports.queue.post(&step).await?)
    }
}
