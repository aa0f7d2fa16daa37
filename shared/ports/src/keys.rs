//! Encryption of secrets at rest.

use async_trait::async_trait;
use futures::future::try_join_all;
use oa_domain::tool::Endpoint;
use oa_domain::{Purpose, Sealed, SealedParts, TeamId};
use secrecy::{ExposeSecret, SecretString};

use crate::PortError;

/// A secret is at most 4,096 bytes, and opens only for the team and purpose that sealed it.
#[async_trait]
pub trait Keys: Send + Sync {
    async fn seal(&self, team: TeamId, purpose: Purpose, secret: &SecretString) -> Result<Sealed, PortError>;

    async fn open(&self, team: TeamId, purpose: Purpose, sealed: &Sealed) -> Result<SecretString, PortError>;
}

impl dyn Keys {
    pub async fn seal_parts(
        &self,
        team: TeamId,
        purpose: Purpose,
        mut secret: &str,
    ) -> Result<SealedParts, PortError> {
        let mut parts = Vec::new();
        while !secret.is_empty() {
            let part = oa_domain::text::head(secret, 4_096);
            parts.push(self.seal(team, purpose, &part.into()).await?);
            secret = &secret[part.len()..];
        }
        Ok(SealedParts(parts))
    }

    pub async fn open_parts(
        &self,
        team: TeamId,
        purpose: Purpose,
        sealed: &SealedParts,
    ) -> Result<SecretString, PortError> {
        let parts = try_join_all(sealed.0.iter().map(|part| self.open(team, purpose, part))).await?;
        Ok(String::from_iter(parts.iter().map(|part| part.expose_secret())).into())
    }

    /// A tool server's address with its secrets.
    pub async fn open_endpoint(
        &self,
        team: TeamId,
        endpoint: &Endpoint<Sealed>,
    ) -> Result<Endpoint<SecretString>, PortError> {
        let opened =
            try_join_all(endpoint.secrets().map(|(_, sealed)| self.open(team, Purpose::Tool, sealed)))
                .await?;
        let mut opened = opened.into_iter();
        Ok(match endpoint {
            Endpoint::Http { url, token, headers } => Endpoint::Http {
                url: url.clone(),
                token: token.as_ref().and_then(|_| opened.next()),
                headers: headers.keys().cloned().zip(opened).collect(),
            },
            Endpoint::Command { command, env } => {
                Endpoint::Command { command: command.clone(), env: env.keys().cloned().zip(opened).collect() }
            }
            Endpoint::Lambda { arn } => Endpoint::Lambda { arn: arn.clone() },
        })
    }
}
