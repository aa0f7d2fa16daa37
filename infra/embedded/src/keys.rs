//! Secrets sealed with XChaCha20-Poly1305 under one key.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use oa_domain::{Purpose, Sealed, TeamId};
use oa_ports::{Keys, PortError};
use secrecy::{ExposeSecret, SecretString};

const NONCE_BYTES: usize = 24;

pub struct LocalKeys(XChaCha20Poly1305);

impl LocalKeys {
    pub fn new(key: [u8; 32]) -> Self {
        Self(XChaCha20Poly1305::new(&key.into()))
    }

    fn decrypt(&self, context: &str, sealed: &Sealed) -> Option<String> {
        let bytes = STANDARD.decode(&sealed.0).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let plain = self.0.decrypt(&(*nonce).into(), Payload { msg, aad: context.as_bytes() }).ok()?;
        String::from_utf8(plain).ok()
    }
}

fn context(team: TeamId, purpose: Purpose) -> String {
    format!("{team}/{purpose}")
}

#[async_trait]
impl Keys for LocalKeys {
    async fn seal(&self, team: TeamId, purpose: Purpose, secret: &SecretString) -> Result<Sealed, PortError> {
        let (nonce, context) = (rand::random::<[u8; NONCE_BYTES]>(), context(team, purpose));
        let payload = Payload { msg: secret.expose_secret().as_bytes(), aad: context.as_bytes() };
        let sealed = self.0.encrypt(&nonce.into(), payload);
        let sealed = sealed.map_err(|e| PortError { operation: "sealing a secret", cause: e.to_string() })?;
        Ok(Sealed(STANDARD.encode([&nonce[..], &sealed].concat())))
    }

    async fn open(&self, team: TeamId, purpose: Purpose, sealed: &Sealed) -> Result<SecretString, PortError> {
        self.decrypt(&context(team, purpose), sealed).map(Into::into).ok_or_else(|| PortError {
            operation: "opening a secret",
            cause: "it was sealed with another key; set the secret again".into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_secret_opens_only_for_its_key_team_and_purpose() {
        let keys = LocalKeys::new([1; 32]);
        let sealed = keys.seal(TeamId(1), Purpose::Tool, &"hush".into()).await.unwrap();
        assert_eq!(keys.open(TeamId(1), Purpose::Tool, &sealed).await.unwrap().expose_secret(), "hush");
        assert!(keys.open(TeamId(2), Purpose::Tool, &sealed).await.is_err());
        assert!(keys.open(TeamId(1), Purpose::Provider, &sealed).await.is_err());
        assert!(LocalKeys::new([2; 32]).open(TeamId(1), Purpose::Tool, &sealed).await.is_err());
    }
}
