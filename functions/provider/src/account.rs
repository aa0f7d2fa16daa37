//! A provider made ready to call: its kind's manifest, its settings and its opened secrets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use oa_domain::limits::CACHE_AGE;
use oa_domain::model::{Failure, FailureKind, ModelName};
use oa_domain::provider::{ModelType, Provider};
use oa_domain::team::Settings;
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::{Bound, Name, Purpose, ResourceId, Sealed, TeamId};
use oa_plugin::kinds::{self, BuiltIn};
use oa_plugin::manifest::{Manifest, Plugin};
use oa_ports::{Cache, Ports};
use oa_store::{Named, Store, StoreError};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

const CACHED: usize = 1024;
/// A new secret has a new ciphertext, so an opened one can be kept for longer than its provider.
const SECRET_AGE: Duration = Duration::from_secs(300);
const MESSAGE_BYTES: usize = 1000;

pub(crate) struct Account {
    pub team: TeamId,
    pub id: ResourceId,
    pub name: Name,
    pub provider: Provider,
    pub manifest: Manifest,
    pub plugin: Option<Named<Plugin>>,
    /// Those that are not secret, with their defaults.
    pub settings: BTreeMap<String, Value>,
    pub secrets: BTreeMap<String, SecretString>,
    /// The team's `monthly_budget_usd`.
    pub budget: Option<f64>,
    /// The team's.
    pub transcription_model: Option<ModelName>,
    /// A fresh id from just before it was read. Ids sort by time.
    read_at: u128,
    /// Why no call can be made until someone changes the provider.
    fault: Option<Failure>,
}

impl Account {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.settings.get(key)?.as_str()
    }

    pub fn secret(&self, key: &str) -> Option<&str> {
        self.secrets.get(key).map(ExposeSecret::expose_secret)
    }

    /// None for a plugin's.
    pub fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::of(&self.provider.kind).filter(|_| self.plugin.is_none())
    }

    /// Of its `baseUrl`. Empty when it has none.
    pub fn host(&self) -> String {
        let url = self.text(kinds::BASE_URL).and_then(|url| url::Url::parse(url).ok());
        url.as_ref().and_then(url::Url::host_str).unwrap_or_default().into()
    }

    /// Tags reasoning. By id, since a later provider of this name is another account.
    pub fn origin(&self, model: &str) -> String {
        format!("{}/{}/{model}", self.id, self.manifest.kind_id)
    }

    /// Tells one set of settings from another. A wrong secret is not retried, so those are left out.
    pub fn digest(&self) -> String {
        sha256_hex(json!([self.provider.kind, self.provider.plugin, self.settings]).to_string())
    }

    pub fn check(&self, wanted: ModelType) -> Result<(), Failure> {
        if !self.manifest.model_types.contains(&wanted) {
            let kind = &self.manifest.kind_id;
            return Err(Failure::of_setup(format!("kind `{kind}` has no {wanted} models")));
        }
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// A delegated run, or one whose model changed type meanwhile, has met no other check.
    pub fn check_chats(&self, model: &str) -> Result<(), Failure> {
        let refusal =
            |kind| Failure::of_setup(format!("`{model}` has type `{kind}`; an agent needs a chat model"));
        self.provider.other_than_chat(model).map(refusal).map_or(Ok(()), Err)
    }

    /// The failure as members may read it: named, short, and without the key that a vendor quoted.
    pub fn publishable(&self, failure: Failure) -> Failure {
        let message = oa_net::scrub(&failure.message, self.secrets.values().map(ExposeSecret::expose_secret));
        let is_keyless =
            self.secrets.is_empty() && self.plugin.is_none() && !kinds::uses_stack_role(&self.settings);
        let hint =
            if is_keyless && failure.kind == FailureKind::KeyRejected { " (no `apiKey` is set)" } else { "" };
        Failure {
            message: format!("provider `{}`: {}{hint}", self.name, clip(&message, MESSAGE_BYTES)),
            ..failure
        }
    }
}

pub(crate) struct Accounts {
    store: Store,
    ports: Ports,
    ready: Cache<(TeamId, String), Arc<Account>>,
    opened: Cache<(TeamId, Sealed), SecretString>,
}

impl Accounts {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { store, ports, ready: Cache::new(CACHED, CACHE_AGE), opened: Cache::new(CACHED, SECRET_AGE) }
    }

    /// As it has been since the id `since` was made, so that a run has all that was saved before its start.
    ///
    /// The outer error is the host's; the inner one is for the team.
    pub async fn get(
        &self,
        team: TeamId,
        name: &Name,
        since: u128,
    ) -> Result<Result<Arc<Account>, Failure>, StoreError> {
        let (key, now) = ((team, name.key()), self.ports.clock.now());
        if let Some(account) = self.ready.get(&key, now).filter(|account| account.read_at > since) {
            return Ok(Ok(account));
        }
        let account = self.load(team, name).await?.map(Arc::new);
        if let Some(account) = account.as_ref().ok().filter(|account| account.fault.is_none()) {
            self.ready.put(key, now, account.clone());
        }
        Ok(account)
    }

    async fn load(&self, team: TeamId, name: &Name) -> Result<Result<Account, Failure>, StoreError> {
        let rejected = |message| Ok(Err(Failure::of_setup(message)));
        let read_at = self.ports.ids.fresh();
        let (item, settings) =
            futures::try_join!(self.store.find::<Provider>(team, name), self.store.team(team))?;
        // Its providers outlast it by a moment, and its budget does not.
        let Some(team_settings) = settings.map(|team| team.value.settings) else {
            return rejected("the team has been deleted".into());
        };
        let Some(item) = item else {
            return rejected(format!("there is no provider `{name}`: add it, or choose another model"));
        };
        let Named { id, name, body: provider, .. } = item.value;
        let plugin = match provider.plugin {
            Some(id) => {
                self.store.find_bound::<Plugin>(team, &Bound { id, name: provider.kind.clone() }).await?
            }
            None => None,
        };
        let built_in = kinds::find(&provider.kind).filter(|_| provider.plugin.is_none());
        let Some(manifest) = plugin.as_ref().map(|plugin| &plugin.body.manifest).or(built_in).cloned() else {
            return rejected(format!(
                "provider `{name}` is of kind `{}`, which no longer exists",
                provider.kind
            ));
        };
        let (settings, secrets) = (manifest.with_defaults(&provider.settings), BTreeMap::new());
        let budget = team_settings.quota().monthly_budget_usd;
        let mut account = Account {
            team,
            id,
            name,
            provider,
            manifest,
            plugin,
            settings,
            secrets,
            budget,
            transcription_model: team_settings.transcription_model.clone(),
            read_at,
            fault: None,
        };
        account.fault = match Self::fault(&account, &team_settings) {
            None => self.open_secrets(&mut account).await.err(),
            fault => fault,
        };
        Ok(Ok(account))
    }

    fn fault(account: &Account, team: &Settings) -> Option<Failure> {
        let Account { provider, manifest, .. } = account;
        let is_set = |key: &str| provider.settings.contains_key(key) || provider.secrets.contains_key(key);
        let by_role = BuiltIn::of(&provider.kind) == Some(BuiltIn::Bedrock)
            && kinds::uses_stack_role(&provider.settings);
        if !manifest.keeps_secrets_of(provider) {
            let message = "its kind now reaches hosts that its secrets were not given for: set them again";
            Some(FailureKind::KeyRejected.because(message))
        } else if let Some(setting) = manifest.missing(is_set) {
            Some(Failure::of_setup(format!("its kind now requires setting `{}`", setting.key)))
        } else if by_role && !team.bedrock_role {
            let message = "the operator has not allowed this team to use the stack's AWS role";
            Some(FailureKind::KeyRejected.because(message))
        } else {
            None
        }
    }

    async fn open_secrets(&self, account: &mut Account) -> Result<(), Failure> {
        let (team, now) = (account.team, self.ports.clock.now());
        for setting in account.manifest.settings.iter().filter(|setting| setting.is_secret()) {
            let key = &setting.key;
            let secret = match (account.provider.secrets.get(key), &setting.default) {
                (Some(sealed), _) => {
                    let open = async { self.ports.keys.open(team, Purpose::Provider, sealed).await };
                    self.opened.get_or_load((team, sealed.clone()), now, open).await.map_err(|error| {
                        FailureKind::Unavailable.because(format!("secret `{key}` cannot be opened: {error}"))
                    })?
                }
                (None, Some(Value::String(default))) => default.as_str().into(),
                (None, _) => continue,
            };
            account.secrets.insert(key.clone(), secret);
        }
        Ok(())
    }
}
