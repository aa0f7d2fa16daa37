//! Calls a plugin's handlers in the sandbox.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use oa_domain::decision::DecideRequest;
use oa_domain::limits::CACHE_AGE;
use oa_domain::model::{Failure, FailureKind, Reply};
use oa_domain::provider::Provider;
use oa_domain::speech::{Audio, Transcript};
use oa_domain::{Problem, TeamId};
use oa_plugin::{completion, decision, speech};
use oa_ports::sandbox::{Configured, ListedModel, PluginHandler, RunHandler};
use oa_ports::{BlobKey, Cache, Ports};
use oa_store::{Named, Resource, Store};
use serde_json::Value;

use crate::account::Account;
use crate::direct::unavailable;
use crate::live::Live;
use crate::vendor::{Answers, Asked, Vectors, Vendor};

const CACHED_PLUGINS: usize = 16;
const CACHED_TEAMS: usize = 256;

pub(crate) struct PluginVendor {
    store: Store,
    ports: Ports,
    /// A key names its content, so an entry is never stale.
    code: Cache<BlobKey, Arc<str>>,
    models: Cache<TeamId, Arc<[ListedModel]>>,
}

impl PluginVendor {
    pub fn new(store: Store, ports: Ports) -> Self {
        let (code, models) = (Cache::new(CACHED_PLUGINS, Duration::MAX), Cache::new(CACHED_TEAMS, CACHE_AGE));
        Self { store, ports, code, models }
    }

    async fn call(
        &self,
        account: &Account,
        handler: PluginHandler,
        request: Value,
    ) -> Result<Value, Failure> {
        let configured = Configured {
            code: self.code(account).await?,
            manifest: &account.manifest,
            settings: &account.settings,
            secrets: &account.secrets,
            timeouts: account.provider.timeouts,
            models: self.models(account.team).await?,
        };
        let call = RunHandler { team: Some(account.team), ..configured.call(handler, request) };
        self.ports.invoker.call(call).await.map_err(unavailable)?.reply
    }

    async fn code(&self, account: &Account) -> Result<Arc<str>, Failure> {
        let gone = || Failure::of_setup("its plugin has been deleted");
        let plugin = account.plugin.as_ref().ok_or_else(gone)?;
        let key = BlobKey::resource(account.team, plugin.id).join(&plugin.body.code_sha256);
        let load = async {
            let code = self.ports.blobs.get(&key).await.map_err(unavailable)?.ok_or_else(gone)?;
            Ok(String::from_utf8_lossy(&code).into())
        };
        self.code.get_or_load(key.clone(), self.ports.clock.now(), load).await
    }

    async fn models(&self, team: TeamId) -> Result<Arc<[ListedModel]>, Failure> {
        let load = async {
            let providers = self.store.all::<Named<Provider>>(Provider::partition(team).query()).await;
            let models = providers.map_err(unavailable)?.into_iter().flat_map(|item| {
                let Named { name: provider, body, .. } = item.value;
                body.models.into_iter().map(move |model| ListedModel {
                    name: format!("{provider}/{}", model.id),
                    provider: provider.to_string(),
                    id: model.id,
                    kind: model.kind,
                })
            });
            Ok(models.collect())
        };
        self.models.get_or_load(team, self.ports.clock.now(), load).await
    }
}

#[async_trait]
impl Vendor for PluginVendor {
    async fn complete(
        &self,
        Asked { account, request, .. }: Asked<'_>,
        _: &mut Live,
    ) -> Result<Reply, Failure> {
        completion::reply(&self.call(account, PluginHandler::Complete, completion::request(request)).await?)
            .map_err(Failure::accepted)
    }

    async fn embed(&self, account: &Account, model: &str, inputs: &[String]) -> Result<Vectors, Failure> {
        let reply = self.call(account, PluginHandler::Embed, oa_plugin::embed_request(model, inputs)).await?;
        let (vectors, input_tokens) =
            oa_plugin::embed_reply(&reply, inputs.len()).map_err(Failure::accepted)?;
        Ok(Vectors { vectors, input_tokens })
    }

    async fn transcribe(&self, account: &Account, model: &str, audio: &Audio) -> Result<Transcript, Failure> {
        let room = crate::files::Room::PLUGIN.all;
        Problem::check_size("a recording for a plugin", audio.bytes.len(), room)
            .map_err(|problem| FailureKind::RequestRejected.because(problem.detail))?;
        let reply =
            self.call(account, PluginHandler::Transcribe, speech::transcribe_request(model, audio)).await?;
        speech::transcribe_reply(&reply).map_err(Failure::accepted)
    }

    async fn speak(
        &self,
        account: &Account,
        model: &str,
        text: &str,
        voice: Option<&str>,
    ) -> Result<Audio, Failure> {
        let reply =
            self.call(account, PluginHandler::Speak, speech::speak_request(model, text, voice)).await?;
        speech::speak_reply(&reply).map_err(Failure::accepted)
    }

    /// Makes one call for each type of question, and puts the answers back in the questions' order.
    async fn decide(
        &self,
        account: &Account,
        model: &str,
        asked: &DecideRequest,
    ) -> Result<Answers, Failure> {
        let calls = PluginHandler::ALL.into_iter().filter_map(|handler| {
            let own =
                asked.questions.iter().enumerate().filter(|(_, q)| PluginHandler::answering(q) == handler);
            let (places, questions): (Vec<_>, Vec<_>) = own.unzip();
            (!questions.is_empty()).then_some(async move {
                let reply =
                    self.call(account, handler, decision::request(model, &asked.state, &questions)).await?;
                let (answers, tokens) =
                    decision::reply(&handler.to_string(), &questions, &reply).map_err(Failure::accepted)?;
                Ok::<_, Failure>((places.into_iter().zip(answers), tokens))
            })
        });
        let outcomes = join_all(calls.collect::<Vec<_>>()).await;
        let is_partly_made = outcomes.iter().any(Result::is_ok);
        let (parts, tokens): (Vec<_>, Vec<u64>) = outcomes
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|failure| if is_partly_made { failure.accepted() } else { failure })?;
        let mut placed: Vec<_> = parts.into_iter().flatten().collect();
        placed.sort_by_key(|(place, _)| *place);
        Ok(Answers {
            answers: placed.into_iter().map(|(_, answer)| answer).collect(),
            input_tokens: tokens.iter().sum(),
        })
    }
}
