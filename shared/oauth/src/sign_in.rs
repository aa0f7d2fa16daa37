//! From a link to a sign-in.
//!
//! Anybody can open a link, so coming back from one attaches nothing. It gives the browser a code, and only whoever
//! the link was made for can redeem that.

use std::time::Duration;

use oa_domain::tool::sha256_hex;
use oa_domain::{AccountId, Bound, Principal, Purpose, TeamId, Timestamp};
use oa_store::sign_ins::{self, Arrival, Awaited, Pending, SignIn};
use oa_store::{Expect, Item, Key, StoreError, Write, users};
use rmcp::transport::auth::{StateStore, StoredAuthorizationState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::client::Registration;
use crate::flow::{Flow, failed, failed_with};
use crate::{Home, OAuth, OAuthError, Target};

const CODE_LIFETIME: Duration = Duration::from_secs(10 * 60);

pub struct Link {
    pub awaited: Awaited,
    pub expires_at: Timestamp,
    /// What the server asked for, if it was reached.
    pub challenge: Option<String>,
}

/// What an authorization server sends the browser back with.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Callback {
    pub state: String,
    pub code: Option<String>,
    pub iss: Option<String>,
    pub error: Option<String>,
}

pub struct Arrived {
    pub team: TeamId,
    pub server: Bound,
    pub awaited: Awaited,
    /// None when the authorization server gave an error.
    pub code: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Begun {
    state: StoredAuthorizationState,
    client: Registration,
    issuer: String,
    challenge: Option<String>,
}

/// A link's `state`, which says where its [`Pending`] is.
struct Address<'a> {
    team: TeamId,
    user: Option<AccountId>,
    nonce: &'a str,
}

impl<'a> Address<'a> {
    fn parse(state: &'a str) -> Option<Self> {
        let [team, user, nonce] = Vec::from_iter(state.split('.'))[..] else { return None };
        let user = if user.is_empty() { None } else { Some(user.parse().ok()?) };
        Some(Self { team: team.parse().ok()?, user, nonce })
    }

    fn state(&self) -> String {
        format!("{}.{}.{}", self.team, self.user.map(|user| user.to_string()).unwrap_or_default(), self.nonce)
    }

    fn key(&self) -> Key {
        sign_ins::pending(self.team, self.user).key(sha256_hex(self.nonce))
    }
}

impl OAuth {
    /// Gives the URL at which to sign in.
    pub async fn begin(&self, target: Target<'_>, home: &Home, link: Link) -> Result<String, OAuthError> {
        let mut flow = self.discover(target, link.challenge).await?;
        let earlier =
            self.load(target).await?.map(|item| item.value).filter(|it| it.settings == target.settings());
        let SignIn { scopes, wanted, .. } = earlier.unwrap_or_default();
        let scopes = flow.scopes(&target.server.auth, scopes.into_iter().chain(wanted)).await;
        let client = self.register(target, &mut flow, home, &scopes, target.user.is_none()).await?;
        self.act_as(target, &mut flow, &client).await?;
        let made =
            flow.manager.get_authorization_url(&Vec::from_iter(scopes.iter().map(String::as_str))).await;
        let mut url: Url = made.map_err(failed)?.parse().map_err(failed)?;
        let (own, query): (Vec<_>, Vec<_>) =
            url.query_pairs().into_owned().partition(|(name, _)| name == "state");
        let nonce = own.last().map_or("", |(_, nonce)| nonce);
        let state = flow.states.load(nonce).await.map_err(failed)?;
        let state = state.ok_or_else(|| OAuthError::Failed("the link has no state".into()))?;
        let address = Address { team: target.team, user: target.user, nonce };
        let consent = Flow::needs_consent(&scopes).then_some(("prompt", "consent"));
        url.query_pairs_mut()
            .clear()
            .extend_pairs(query)
            .extend_pairs(consent)
            .append_pair("state", &address.state());

        let begun = Begun { state, client, issuer: flow.issuer().into(), challenge: flow.challenge };
        let pending = Pending {
            server: target.bound.clone(),
            settings: target.settings(),
            purpose: link.awaited,
            request: self.seal(target.team, Purpose::Tool, &begun).await?,
            expires_at: link.expires_at,
            arrival: None,
        };
        let mut write = Write::new();
        write.put_until(address.key(), &pending, Expect::Absent, link.expires_at)?;
        self.commit_for(target, &mut write).await.map(|()| url.into())
    }

    /// None when no link that is still good has this state.
    pub async fn arrive(&self, callback: &Callback) -> Result<Option<Arrived>, StoreError> {
        let (Some(address), now) = (Address::parse(&callback.state), self.ports.clock.now()) else {
            return Ok(None);
        };
        let found = self.store.get::<Pending>(&address.key()).await?;
        let Some(Item { key, revision, value: mut pending }) = found.filter(|it| now < it.value.expires_at)
        else {
            return Ok(None);
        };
        let mut arrived = Arrived {
            team: address.team,
            server: pending.server.clone(),
            awaited: pending.purpose.clone(),
            code: None,
        };
        if callback.code.is_some() && callback.error.is_none() {
            let code = format!("{}.{}", key.sort, hex::encode(rand::random::<[u8; 16]>()));
            let response = self.seal(address.team, Purpose::Tool, callback).await?;
            pending.arrival =
                Some(Arrival { code_sha256: sha256_hex(&code), response, expires_at: now + CODE_LIFETIME });
            self.store
                .commit(Write::new().put_until(
                    key,
                    &pending,
                    Expect::Revision(revision),
                    pending.expires_at,
                )?)
                .await?;
            arrived.code = Some(code);
        }
        Ok(Some(arrived))
    }

    /// Redeems a code that was given for this target, and for a login to `by`. False for any other.
    /// `also` is written with the sign-in.
    pub async fn complete(
        &self,
        target: Target<'_>,
        by: &Principal,
        code: &str,
        mut also: Write,
    ) -> Result<bool, OAuthError> {
        let Some((pending, arrival)) = self.take(target, by, code.trim()).await? else { return Ok(false) };
        let Begun { state, client, issuer, challenge } =
            self.open(target.team, Purpose::Tool, &pending.request).await?;
        let response: Callback = self.open(target.team, Purpose::Tool, &arrival.response).await?;
        let mut flow = self.discover(target, challenge).await?;
        if flow.issuer() != issuer {
            return Err(OAuthError::Failed("the server now names another authorization server".into()));
        }
        let secret = self.act_as(target, &mut flow, &client).await?;
        let (nonce, scopes, code) =
            (state.csrf_token.clone(), state.requested_scopes.clone(), response.code.unwrap_or_default());
        flow.states.save(&nonce, state).await.map_err(failed)?;
        let issuer = response.iss.filter(|issuer| !flow.is_at(issuer));
        let redeemed =
            flow.manager.exchange_code_for_token_with_issuer(&code, &nonce, issuer.as_deref()).await;
        redeemed
            .map_err(|error| failed_with(&error, secret.as_deref().into_iter().chain([code.as_str()])))?;
        let sign_in = SignIn {
            consent: Some(self.ports.ids.fresh().into()),
            scopes,
            ..self.signed_in(target, &flow, Some(client)).await?
        };
        self.commit_for(target, also.put(target.key(), &sign_in, Expect::Anything)?).await.map(|()| true)
    }

    /// The link stays good, so a sign-in that fails from here on can be tried again.
    async fn take(
        &self,
        target: Target<'_>,
        by: &Principal,
        code: &str,
    ) -> Result<Option<(Pending, Arrival)>, StoreError> {
        let Some((sort, _)) = code.split_once('.').filter(|(sort, _)| sort.len() == 64) else {
            return Ok(None);
        };
        let found = self.store.get::<Pending>(&sign_ins::pending(target.team, target.user).key(sort)).await?;
        let Some(Item { key, revision, value: mut pending }) = found else { return Ok(None) };
        let is_theirs = pending.server.id == target.bound.id
            && pending.settings == target.settings()
            && match &pending.purpose {
                Awaited::Run(_) => true,
                Awaited::Login { by: member, .. } => member == by,
            };
        let is_good = |arrival: &Arrival| {
            is_theirs
                && arrival.code_sha256 == sha256_hex(code)
                && self.ports.clock.now() < arrival.expires_at
        };
        let Some(arrival) = pending.arrival.take().filter(is_good) else { return Ok(None) };
        match self
            .store
            .commit(Write::new().put_until(key, &pending, Expect::Revision(revision), pending.expires_at)?)
            .await
        {
            Ok(_) => Ok(Some((pending, arrival))),
            Err(StoreError::Refused) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Nothing is kept for a user who has been erased.
    async fn commit_for(&self, target: Target<'_>, write: &mut Write) -> Result<(), OAuthError> {
        if let Some(account) = target.user {
            write.check(users::account_key(target.team, account), Expect::Present);
        }
        Ok(self.store.commit(write).await.map(drop)?)
    }
}
