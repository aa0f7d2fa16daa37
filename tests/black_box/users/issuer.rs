//! An OpenID provider, with a key made for the test.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, KeyInit, Mac};

use super::*;

pub const AUDIENCE: &str = "the-shop";

pub struct Issuer {
    pub site: Site,
    key: KeyPair,
}

impl Issuer {
    pub async fn start() -> Self {
        let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
        let public = PublicKeyComponents::<Vec<u8>>::from(key.public_key());
        let (n, e) = (BASE64.encode(public.n), BASE64.encode(public.e));
        let keys = json!({"keys": [{"kty": "RSA", "use": "sig", "kid": "one", "n": n, "e": e}]});
        let site = Site::start(move |hit| {
            let url = format!("http://{}", hit.header("host"));
            match hit.uri.path() {
                "/.well-known/openid-configuration" => {
                    Json(json!({"issuer": url, "jwks_uri": format!("{url}/keys")})).into_response()
                }
                "/keys" => Json(keys.clone()).into_response(),
                _ => StatusCode::NOT_FOUND.into_response(),
            }
        });
        Self { site: site.await, key }
    }

    /// Has the team take this provider's tokens for the agent `a`.
    pub async fn trusted_by(&self, team: &Team) {
        let end_users = json!({"issuer": self.site.url, "audience": AUDIENCE, "agents": ["a"]});
        team.patch("settings", json!({"end_users": end_users})).await.expect(200);
    }

    /// Good for an hour.
    pub fn claims(&self, user: &str) -> Value {
        json!({"iss": self.site.url, "aud": AUDIENCE, "sub": user, "iat": now(), "exp": now() + 3_600})
    }

    pub fn sign(&self, claims: &Value) -> String {
        jwt("RS256", claims, |message| {
            let mut signature = vec![0; self.key.public_modulus_len()];
            self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature).unwrap();
            signature
        })
    }

    /// Tokens that name `user` and must be refused, each with what is wrong with it.
    pub fn bad_tokens(&self, other: &Self, user: &str) -> Vec<(&'static str, String)> {
        let claims = self.claims(user);
        let changed = |fields: Value| self.sign(&with(claims.clone(), fields));
        let mut endless = claims.clone();
        endless.as_object_mut().unwrap().remove("exp");
        let with_the_public_key = jwt("HS256", &claims, |message| {
            let mac = Hmac::<sha2::Sha256>::new_from_slice(self.key.public_key().as_ref()).unwrap();
            mac.chain_update(message).finalize().into_bytes().to_vec()
        });
        vec![
            ("another issuer's", other.sign(&other.claims(user))),
            ("another issuer's name", changed(json!({"iss": other.site.url}))),
            ("another issuer's key", other.sign(&claims)),
            ("another audience", changed(json!({"aud": "another-app"}))),
            (
                "another audience, and our client",
                changed(json!({"aud": "another-app", "client_id": AUDIENCE})),
            ),
            ("expired", changed(json!({"exp": now() - 3_600}))),
            ("not yet valid", changed(json!({"nbf": now() + 3_000}))),
            ("no expiry", self.sign(&endless)),
            ("HS256", with_the_public_key),
            ("unsigned", jwt("none", &claims, |_| Vec::new())),
        ]
    }
}

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn jwt(algorithm: &str, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let header = json!({"alg": algorithm, "typ": "JWT", "kid": "one"});
    let message = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
    format!("{message}.{}", BASE64.encode(sign(message.as_bytes())))
}
