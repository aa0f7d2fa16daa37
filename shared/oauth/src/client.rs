//! Which OAuth client oa is: the team's own, its metadata document, or one that it registers.

use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::{Purpose, Sealed};
use oa_ports::PortError;
use oa_store::sign_ins::{self, Client};
use oa_store::{Expect, Write};
use rmcp::transport::auth::OAuthClientConfig;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::flow::{Flow, failed};
use crate::{OAuth, OAuthError, Target};

const NAME: &str = "oa";

/// Where browsers and authorization servers reach this oa.
#[derive(Debug, Clone)]
pub struct Home(pub Url);

impl Home {
    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }

    pub fn callback(&self) -> String {
        self.at("/oauth/callback")
    }

    fn document_url(&self) -> String {
        self.at("/oauth/client.json")
    }

    pub fn client_metadata(&self) -> Value {
        json!({
            "client_id": self.document_url(), "client_name": NAME, "redirect_uris": [self.callback()],
            "grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        })
    }
}

/// What a sign-in began with, which its later steps need too.
#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    id: String,
    /// Only one that registering gave. The team's own is read afresh, so that it can be rotated.
    secret: Option<String>,
    redirect_uri: String,
}

impl OAuth {
    /// `afresh` registers again, which replaces a registration that its server has dropped.
    pub(crate) async fn register(
        &self,
        target: Target<'_>,
        flow: &mut Flow,
        home: &Home,
        scopes: &[String],
        afresh: bool,
    ) -> Result<Registration, OAuthError> {
        let (auth, redirect_uri) = (&target.server.auth, home.callback());
        if let Some(id) = auth.client_id.clone() {
            self.pin_issuer(target, flow).await?;
            return Ok(Registration { id, secret: None, redirect_uri });
        }
        let own = (home.0.scheme() == "https").then(|| home.document_url());
        let takes_documents = flow.metadata.additional_fields.get("client_id_metadata_document_supported")
            == Some(&true.into());
        if let Some(id) =
            auth.client_metadata_url.as_ref().map(Url::to_string).or(own).filter(|_| takes_documents)
        {
            return Ok(Registration { id, secret: None, redirect_uri });
        }
        // A registration may be held to the scopes that it named.
        let key = sign_ins::clients(target.team).key(format_args!(
            "{}#{}",
            target.bound.id,
            sha256_hex(json!([redirect_uri, scopes]).to_string())
        ));
        let is_current = |client: &Client| {
            !afresh && client.settings == target.settings() && client.issuer == flow.issuer()
        };
        if let Some(Client { id, secret, .. }) =
            self.store.get(&key).await?.map(|item| item.value).filter(is_current)
        {
            return Ok(Registration {
                id,
                secret: self.secret(target, secret.as_ref()).await?,
                redirect_uri,
            });
        }
        if flow.metadata.registration_endpoint.is_none() {
            return Err(OAuthError::Failed(format!(
                "the authorization server registers no clients; register one with the redirect URI {redirect_uri}, and give its `client_id`"
            )));
        }
        let application = if oa_domain::is_loopback(&home.0) { "native" } else { "web" };
        flow.manager
            .configure_client(OAuthClientConfig::new(NAME, &redirect_uri).with_application_type(application))
            .map_err(failed)?;
        let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
        let made = flow.manager.register_client(NAME, &redirect_uri, &scopes).await.map_err(failed)?;
        let secret = match &made.client_secret {
            Some(secret) => {
                Some(self.ports.keys.seal(target.team, Purpose::Tool, &secret.as_str().into()).await?)
            }
            None => None,
        };
        let client =
            Client { settings: target.settings(), issuer: flow.issuer().into(), id: made.client_id, secret };
        self.store.commit(Write::new().put(key, &client, Expect::Anything)?).await?;
        Ok(Registration { id: client.id, secret: made.client_secret, redirect_uri })
    }

    /// Gives the secret that the flow will send, for blanking.
    pub(crate) async fn act_as(
        &self,
        target: Target<'_>,
        flow: &mut Flow,
        client: &Registration,
    ) -> Result<Option<String>, OAuthError> {
        let mut config = OAuthClientConfig::new(&client.id, &client.redirect_uri);
        let secret =
            self.secret(target, target.server.auth.client_secret.as_ref()).await?.or(client.secret.clone());
        config.client_secret = secret.clone();
        flow.manager.configure_client(config).map(|()| secret).map_err(failed)
    }

    pub(crate) async fn secret(
        &self,
        target: Target<'_>,
        sealed: Option<&Sealed>,
    ) -> Result<Option<String>, PortError> {
        let Some(sealed) = sealed else { return Ok(None) };
        Ok(Some(self.ports.keys.open(target.team, Purpose::Tool, sealed).await?.expose_secret().into()))
    }

    /// A server names its own authorization server, so it could otherwise have the team's secret sent anywhere.
    pub(crate) async fn pin_issuer(&self, target: Target<'_>, flow: &Flow) -> Result<(), OAuthError> {
        let (auth, key) = (&target.server.auth, sign_ins::clients(target.team).key(target.bound.id));
        let settings = sha256_hex(json!([auth.client_id, auth.client_secret, auth.issuer]).to_string());
        match self
            .store
            .get::<Client>(&key)
            .await?
            .map(|item| item.value)
            .filter(|pin| pin.settings == settings)
        {
            Some(pin) if pin.issuer == flow.issuer() => Ok(()),
            Some(pin) => Err(OAuthError::Failed(format!(
                "the client belongs to {}, and the server now names {}; if that is right, give it as `issuer`",
                clip(&pin.issuer, 200),
                clip(flow.issuer(), 200)
            ))),
            None => {
                let pin = Client {
                    settings,
                    issuer: flow.issuer().into(),
                    id: auth.client_id.clone().unwrap_or_default(),
                    secret: None,
                };
                Ok(self.store.commit(Write::new().put(key, &pin, Expect::Anything)?).await.map(drop)?)
            }
        }
    }
}
