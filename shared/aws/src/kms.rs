//! Secrets sealed by KMS. Roles are confined by the `purpose` in the encryption context.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_kms::primitives::Blob;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use oa_domain::{Purpose, Sealed, TeamId};
use oa_ports::{Cache, Clock, Keys, PortError, SystemClock};
use secrecy::{ExposeSecret, SecretString};

/// A new secret is a new ciphertext, so this delays only the effect of disabling the key.
const REMEMBER: Duration = Duration::from_secs(5 * 60);

pub(crate) struct Kms {
    client: aws_sdk_kms::Client,
    key: String,
    opened: Cache<(TeamId, Purpose, Sealed), SecretString>,
}

impl Kms {
    pub(crate) fn new(config: &SdkConfig, key: String) -> Self {
        Self { client: aws_sdk_kms::Client::new(config), key, opened: Cache::new(256, REMEMBER) }
    }

    async fn decrypt(
        &self,
        team: TeamId,
        purpose: Purpose,
        sealed: &Sealed,
    ) -> Result<SecretString, PortError> {
        let operation = "opening a secret";
        let sealed = STANDARD.decode(&sealed.0).map_err(|error| PortError::new(operation, &error))?;
        let request = self.client.decrypt().key_id(&self.key).ciphertext_blob(Blob::new(sealed));
        let output = request.set_encryption_context(context(team, purpose)).send().await;
        let plain = output.map_err(|error| PortError::new(operation, &error))?.plaintext.unwrap_or_default();
        String::from_utf8(plain.into_inner()).map(Into::into).map_err(|e| PortError::new(operation, &e))
    }
}

fn context(team: TeamId, purpose: Purpose) -> Option<HashMap<String, String>> {
    Some([("team".into(), team.to_string()), ("purpose".into(), purpose.to_string())].into())
}

#[async_trait]
impl Keys for Kms {
    async fn seal(&self, team: TeamId, purpose: Purpose, secret: &SecretString) -> Result<Sealed, PortError> {
        let request = self.client.encrypt().key_id(&self.key).plaintext(Blob::new(secret.expose_secret()));
        let output = request.set_encryption_context(context(team, purpose)).send().await;
        let output = output.map_err(|error| PortError::new("sealing a secret", &error))?;
        Ok(Sealed(STANDARD.encode(output.ciphertext_blob.unwrap_or_default())))
    }

    async fn open(&self, team: TeamId, purpose: Purpose, sealed: &Sealed) -> Result<SecretString, PortError> {
        let key = (team, purpose, sealed.clone());
        self.opened.get_or_load(key, SystemClock.now(), self.decrypt(team, purpose, sealed)).await
    }
}
