//! Using a sign-in, and keeping it fresh.
//!
//! Sending a rotating refresh token twice revokes the whole sign-in. So a worker takes a lease, notes that the token
//! is about to be spent, and only then sends it. If that note is still there when the lease ends, nobody sends it again.

use std::time::Duration;

use oa_domain::{AccountId, Backoff, Nonce, ResourceId, SealedParts, TeamId, Timestamp};
use oa_source::{Challenge, ToolError};
use oa_store::sign_ins::SignIn;
use oa_store::{Expect, Item, StoreError, Write};
use rmcp::transport::auth::{
    ClientCredentialsConfig, CredentialStore, StoredCredentials, WWWAuthenticateParams,
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Registration;
use crate::flow::{Flow, failed, failed_with};
use crate::http::Ending;
use crate::{Lack, OAuth, OAuthError, Target};

const LEASE: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(1) };
/// A token is refreshed this long before it expires, or a quarter of its life if that is less.
const MARGIN: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct Renewal {
    credentials: StoredCredentials,
    client: Registration,
    challenge: Option<String>,
}

/// A sign-in that this worker alone may refresh.
struct Lease<'a> {
    oauth: &'a OAuth,
    target: Target<'a>,
    sign_in: SignIn,
    expect: Expect,
}

impl OAuth {
    /// Gives `send` a token. If its server refuses that, and so has done nothing, it gets one other.
    /// After `until` no refresh is begun or waited for.
    pub async fn authorized<T, F>(
        &self,
        target: Target<'_>,
        until: Timestamp,
        send: impl Fn(SecretString) -> F,
    ) -> Result<Result<T, ToolError>, OAuthError>
    where
        F: Future<Output = Result<T, ToolError>>,
    {
        let (mut token, mut consent) = self.token(target, until, None).await?;
        let mut sent = send(token.clone()).await;
        if let Err(ToolError::Unauthorized { challenge: Challenge::BadToken(header), text }) = &sent {
            (token, consent) = match self.token(target, until, Some(&token)).await {
                Err(OAuthError::SignInNeeded(lack)) => {
                    let challenge = Some(header.clone()).filter(|header| !header.is_empty());
                    return Err(OAuthError::SignInNeeded(Lack {
                        challenge,
                        refusal: Some(text.clone()),
                        ..lack
                    }));
                }
                renewed => renewed?,
            };
            sent = send(token).await;
        }
        if let Err(ToolError::Unauthorized { challenge: Challenge::TooFewScopes(header), .. }) = &sent
            && self.could_step_up(target, consent, header).await?
        {
            return Err(OAuthError::SignInNeeded(Lack {
                challenge: Some(header.clone()),
                consent,
                refusal: None,
            }));
        }
        Ok(sent)
    }

    /// Whether somebody has signed in since `lacking` was found wanting.
    pub async fn has_new_consent(
        &self,
        team: TeamId,
        user: AccountId,
        server: ResourceId,
        lacking: Option<Nonce>,
    ) -> Result<bool, StoreError> {
        let now = self.store.get::<SignIn>(&oa_store::sign_ins::key(team, Some(user), server)).await?;
        Ok(now.is_some_and(|now| now.value.access_token.is_some() && now.value.consent != lacking))
    }

    /// Notes the scopes for the next sign-in. Asking again for those that were refused would go round for ever.
    async fn could_step_up(
        &self,
        target: Target<'_>,
        consent: Option<Nonce>,
        header: &str,
    ) -> Result<bool, StoreError> {
        let (Some(url), Some(mut item)) = (target.server.endpoint.url(), self.load(target).await?) else {
            return Ok(false);
        };
        if item.value.consent != consent {
            return Ok(true);
        }
        let needed = WWWAuthenticateParams::parse(header, url).scope.unwrap_or_default();
        let needed = Vec::from_iter(needed.split_whitespace().map(str::to_owned));
        if !target.server.auth.kind.needs_a_sign_in()
            || needed.iter().all(|scope| item.value.scopes.contains(scope))
        {
            return Ok(false);
        }
        // A write now would keep the holder of a lease from storing its token.
        if item.value.refreshing_until.is_none() {
            item.value.wanted = needed;
            match self
                .store
                .commit(Write::new().put(item.key, &item.value, Expect::Revision(item.revision))?)
                .await
            {
                Ok(_) | Err(StoreError::Refused) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    pub(crate) async fn load(&self, target: Target<'_>) -> Result<Option<Item<SignIn>>, StoreError> {
        self.store.get(&target.key()).await
    }

    /// With the consent that it comes from.
    async fn token(
        &self,
        target: Target<'_>,
        until: Timestamp,
        refused: Option<&SecretString>,
    ) -> Result<(SecretString, Option<Nonce>), OAuthError> {
        let (clock, mut looks) = (&self.ports.clock, 0);
        // Whatever a refresh that was waited for brings is good enough, however short its life.
        let mut first_seen = None;
        loop {
            let item = self.load(target).await?;
            let (expect, now) = (Expect::unchanged(item.as_ref()), clock.now());
            let consent = item.as_ref().and_then(|item| item.value.consent);
            let stored = item.map(|item| item.value).filter(|it| it.settings == target.settings());
            let sign_in =
                stored.unwrap_or_else(|| SignIn { settings: target.settings(), ..SignIn::default() });
            let is_new =
                *first_seen.get_or_insert_with(|| sign_in.access_token.clone()) != sign_in.access_token;
            if let Some(sealed) =
                sign_in.access_token.as_ref().filter(|_| is_new || sign_in.stale_at.is_none_or(|at| now < at))
            {
                let token = self.ports.keys.open_parts(target.team, target.purpose(), sealed).await?;
                if is_new || refused.is_none_or(|refused| refused.expose_secret() != token.expose_secret()) {
                    return Ok((token, sign_in.consent));
                }
            }
            if sign_in.renewal.is_none() && target.server.auth.kind.needs_a_sign_in() {
                return Err(OAuthError::SignInNeeded(Lack { consent, ..Lack::default() }));
            }
            if now > until {
                return Err(OAuthError::Failed("its token could not be refreshed in time".into()));
            }
            looks += 1;
            if sign_in.refreshing_until.is_some_and(|end| now < end) {
                clock.sleep(BETWEEN_LOOKS.after(looks, self.ports.ids.fresh())).await;
                continue;
            }
            match Box::pin(Lease { oauth: self, target, sign_in, expect }.renew()).await {
                Ok(()) | Err(OAuthError::Store(StoreError::Refused)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// What the flow has just been given, as it is stored. Without a client it cannot be refreshed.
    pub(crate) async fn signed_in(
        &self,
        target: Target<'_>,
        flow: &Flow,
        client: Option<Registration>,
    ) -> Result<SignIn, OAuthError> {
        let credentials = flow.credentials.load().await.map_err(failed)?;
        let credentials = credentials.ok_or_else(|| OAuthError::Failed("no token was given".into()))?;
        let (response, team, purpose) = (json!(credentials.token_response), target.team, target.purpose());
        let token = response["access_token"].as_str().unwrap_or_default();
        let life = response["expires_in"].as_u64().map(Duration::from_secs);
        let renewal = match client.filter(|_| response["refresh_token"].is_string()) {
            Some(client) => Some(
                self.seal(team, purpose, &Renewal { credentials, client, challenge: flow.challenge.clone() })
                    .await?,
            ),
            None => None,
        };
        Ok(SignIn {
            settings: target.settings(),
            issuer: flow.issuer().into(),
            access_token: Some(self.ports.keys.seal_parts(team, purpose, token).await?),
            stale_at: life.map(|life| self.ports.clock.now() + (life - MARGIN.min(life / 4))),
            renewal,
            ..SignIn::default()
        })
    }
}

impl Lease<'_> {
    async fn renew(mut self) -> Result<(), OAuthError> {
        if self.sign_in.may_be_spent && !self.sign_in.is_reusable {
            return self.end_with(self.signed_out()).await;
        }
        self.hold().await?;
        let renewed = match self.sign_in.renewal.clone() {
            Some(renewal) => self.refresh(&renewal).await,
            None => self.fetch().await,
        };
        match renewed {
            Ok(sign_in) => self.end_with(sign_in).await,
            Err(error) => self.end_with(self.sign_in.clone()).await.and(Err(error)),
        }
    }

    async fn hold(&mut self) -> Result<(), StoreError> {
        self.sign_in.refreshing_until = Some(self.oauth.ports.clock.now() + LEASE);
        let revision =
            self.oauth.store.commit(Write::new().put(self.target.key(), &self.sign_in, self.expect)?).await?;
        self.expect = Expect::Revision(revision);
        Ok(())
    }

    async fn end_with(&self, sign_in: SignIn) -> Result<(), OAuthError> {
        let SignIn { consent, scopes, wanted, .. } = self.sign_in.clone();
        let sign_in = SignIn { consent, scopes, wanted, refreshing_until: None, ..sign_in };
        Ok(self
            .oauth
            .store
            .commit(Write::new().put(self.target.key(), &sign_in, self.expect)?)
            .await
            .map(drop)?)
    }

    fn signed_out(&self) -> SignIn {
        SignIn { settings: self.target.settings(), ..SignIn::default() }
    }

    async fn refresh(&mut self, renewal: &SealedParts) -> Result<SignIn, OAuthError> {
        let (oauth, target) = (self.oauth, self.target);
        let Renewal { credentials, client, challenge } =
            oauth.open(target.team, target.purpose(), renewal).await?;
        let mut flow = oauth.discover(target, challenge).await?;
        if flow.issuer() != self.sign_in.issuer {
            return Ok(self.signed_out());
        }
        let (secret, spent) = (
            oauth.act_as(target, &mut flow, &client).await?,
            json!(credentials.token_response)["refresh_token"].take(),
        );
        flow.credentials.save(credentials).await.map_err(failed)?;
        self.sign_in.may_be_spent = true;
        self.hold().await?;
        match flow.manager.refresh_token().await {
            Ok(response) => Ok(SignIn {
                is_reusable: json!(response)["refresh_token"] == spent,
                ..oauth.signed_in(target, &flow, Some(client)).await?
            }),
            // Servers word a dead token in many ways. A team's wrong secret, which it can put right, ends no sign-in.
            Err(error)
                if flow.http.ending() == Ending::Answered
                    && !(target.server.auth.client_id.is_some()
                        && error.to_string().contains("invalid_client")) =>
            {
                Ok(self.signed_out())
            }
            Err(_) if flow.http.ending() == Ending::Lost && !self.sign_in.is_reusable => {
                Ok(self.signed_out())
            }
            Err(error) => {
                self.sign_in.may_be_spent = false;
                Err(failed_with(&error, secret.as_deref().into_iter().chain(spent.as_str())))
            }
        }
    }

    async fn fetch(&self) -> Result<SignIn, OAuthError> {
        let (oauth, target, auth) = (self.oauth, self.target, &self.target.server.auth);
        let mut flow = oauth.discover(target, None).await?;
        oauth.pin_issuer(target, &flow).await?;
        let secret = oauth.secret(target, auth.client_secret.as_ref()).await?.unwrap_or_default();
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: auth.client_id.clone().unwrap_or_default(),
            client_secret: secret.clone(),
            scopes: flow.scopes(auth, []).await,
            resource: Some(flow.resource.to_string()),
        };
        flow.manager.configure_client_credentials(&config).map_err(failed)?;
        flow.manager
            .exchange_client_credentials(&config)
            .await
            .map_err(|error| failed_with(&error, [secret.as_str()]))?;
        oauth.signed_in(target, &flow, None).await
    }
}
