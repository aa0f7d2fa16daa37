//! Encryption of secrets at rest.

use async_trait::async_trait;
use oa_domain::{Purpose, Sealed, TeamId};
use secrecy::SecretString;

use crate::PortError;

/// A secret is at most 4,096 bytes, and opens only for the team and purpose that sealed it.
#[async_trait]
pub trait Keys: Send + Sync {
    async fn seal(&self, team: TeamId, purpose: Purpose, secret: &SecretString) -> Result<Sealed, PortError>;

    async fn open(&self, team: TeamId, purpose: Purpose, sealed: &Sealed) -> Result<SecretString, PortError>;
}
