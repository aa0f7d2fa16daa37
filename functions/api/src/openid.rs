//! JWTs of a team's OpenID provider, as end users' tokens.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use oa_domain::limits;
use oa_domain::text::clip;
use oa_domain::user::{EndUsers, UserId};
use oa_net::Request;
use oa_ports::Cache;

use crate::access::EndUser;
use crate::prelude::*;

/// A key that its provider withdraws is trusted for this long.
const KEYS_AGE: Duration = Duration::from_secs(10 * 60);
/// Anybody can send a token that names an unknown key, so they cannot have the keys fetched more often.
const BETWEEN_FETCHES: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(5);
const CLOCK_SKEW_SECONDS: u64 = 30;

pub struct Issuers {
    net: oa_net::Client,
    keys: Cache<String, Keys>,
    fetched: Cache<String, Arc<tokio::sync::OnceCell<Result<Keys, String>>>>,
}

type Keys = Arc<[Jwk]>;

#[derive(Deserialize)]
struct Claims {
    sub: UserId,
    exp: serde_json::Number,
    aud: Option<Value>,
    /// Cognito's access tokens have this in place of `aud`.
    client_id: Option<Value>,
    /// A logout token has these, and is signed like any other.
    events: Option<Value>,
}

impl Api {
    /// None for what is no JWT, and for a team that takes none.
    pub(crate) async fn subject_of(&self, token: &str, team: &str) -> Result<Option<EndUser>> {
        let (3, Ok(team)) = (token.split('.').count(), team.parse()) else {
            return Ok(None);
        };
        let Some(team) = self.store.team_named(&team).await?.map(|item| item.value) else { return Ok(None) };
        let Some(EndUsers { issuer: Some(issuer), audience: Some(audience), agents: Some(agents), .. }) =
            team.settings.end_users.clone()
        else {
            return Ok(None);
        };
        let header = jsonwebtoken::decode_header(token).map_err(|_| {
            refused(
                "its header cannot be read, or names an algorithm other than RS, PS, ES256, ES384 and EdDSA",
            )
        })?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(refused("it is not signed with a public key's pair"));
        }
        let now = self.ports.clock.now();
        let keys = self.issuers.keys(&issuer, &header, now).await.map_err(|cause| {
            tracing::warn!(team = %team.id, cause, "an OpenID provider's keys could not be fetched");
            ProblemCode::Unavailable
                .because("the token cannot be checked, since its issuer's keys could not be fetched")
        })?;
        let id = verify(token, &header, &keys, (&issuer, &audience), now)?;
        let user = self.store.enrol(team.id, &id).await?;
        Ok(Some(EndUser { team, user, agents }))
    }
}

fn verify(
    token: &str,
    header: &Header,
    keys: &[Jwk],
    (issuer, audience): (&str, &str),
    now: Timestamp,
) -> Result<UserId> {
    let mut validation = Validation::new(header.alg);
    validation.set_issuer(&[issuer]);

    validation.set_required_spec_claims(&["iss", "sub"]);
    validation.leeway = CLOCK_SKEW_SECONDS;
    validation.validate_nbf = true;
    // Both are checked below: the first has a stand-in, and the second goes by the host's clock with no leeway.
    validation.validate_aud = false;
    validation.validate_exp = false;
    let mut cause = "its issuer has no such key".to_owned();
    for key in keys.iter().filter(|key| fits(key, header)).filter_map(|key| DecodingKey::from_jwk(key).ok()) {
        let claims = match jsonwebtoken::decode::<Claims>(token, &key, &validation) {
            Ok(verified) => verified.claims,
            Err(error) => {
                cause = clip(&error.to_string(), 200).into();
                continue;
            }
        };
        if claims.events.is_some() {
            return Err(refused("it reports an event, such as a logout"));
        }
        let mut audiences = match claims.aud {
            Some(Value::Array(all)) => all,
            one => Vec::from_iter(one),
        };
        if audiences.is_empty() {
            audiences.extend(claims.client_id);
        }
        if !audiences.contains(&audience.into()) {
            return Err(refused("it is for another audience"));
        }
        if claims.exp.as_f64().is_none_or(|seconds| seconds * 1e3 <= now.0 as f64) {
            return Err(refused("it has expired"));
        }
        return Ok(claims.sub);
    }
    Err(refused(&cause))
}

fn fits(key: &Jwk, header: &Header) -> bool {
    let key = &key.common;
    (header.kid.is_none() || header.kid == key.key_id)
        && key.public_key_use.as_ref().is_none_or(|used| *used == PublicKeyUse::Signature)
        && key
            .key_algorithm
            .as_ref()
            .is_none_or(|own| own.to_string().parse::<Algorithm>().is_ok_and(|own| own == header.alg))
}

fn refused(cause: &str) -> ApiError {
    ProblemCode::Unauthenticated.because(format!("the JWT was refused: {cause}")).into()
}

impl Issuers {
    pub fn new(net: oa_net::Client) -> Self {
        Self { net, keys: Cache::new(256, KEYS_AGE), fetched: Cache::new(256, BETWEEN_FETCHES) }
    }

    async fn keys(&self, issuer: &String, header: &Header, now: Timestamp) -> Result<Keys, String> {
        let known = self.keys.get(issuer, now);
        if let Some(keys) = known.as_ref().filter(|keys| keys.iter().any(|key| fits(key, header))) {
            return Ok(keys.clone());
        }
        let fetch =
            self.fetched.get_or_load(issuer.clone(), now, async { Ok::<_, String>(Arc::default()) }).await?;
        let fetched = fetch.get_or_init(|| self.fetch(issuer)).await.clone();
        fetched
            .inspect(|keys| self.keys.put(issuer.clone(), now, keys.clone()))
            .or_else(|cause| known.ok_or(cause))
    }

    async fn fetch(&self, issuer: &str) -> Result<Keys, String> {
        let about =
            self.json(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))).await?;
        if about["issuer"] != issuer {
            return Err(
                "its configuration names another issuer; `end_users.issuer` must match to the letter".into(),
            );
        }
        let set = self.json(about["jwks_uri"].as_str().unwrap_or_default()).await?;
        // One of a type that is not known must not spoil the others.
        Ok(set["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|key| Jwk::deserialize(key).ok())
            .collect())
    }

    async fn json(&self, url: &str) -> Result<Value, String> {
        let url =
            url.parse().ok().filter(oa_domain::is_protected).ok_or("its `jwks_uri` is not an https URL")?;
        let request = Request::get(url).within_its_origin().timeout(PATIENCE).limit(limits::MIB);
        let reply = self.net.send(request).await.map_err(|error| error.to_string())?;
        if !reply.status().is_success() {
            return Err(format!("it answered HTTP {}", reply.status()));
        }
        serde_json::from_slice(&reply.bytes().await.map_err(|error| error.to_string())?)
            .map_err(|_| "its answer is not JSON".into())
    }
}
