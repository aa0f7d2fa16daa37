//! Write-only values: taking them in, and keeping them across a replace.

use oa_domain::limits::KIB;
use oa_domain::resource::Patch;
use oa_domain::{Problem, Purpose, Sealed, TeamId};
use secrecy::{ExposeSecret, SecretString};

use crate::Api;
use crate::error::Result;

/// What the key service seals in one call.
const SECRET_BYTES: usize = 4 * KIB;

impl Api {
    /// Drops the line break that a secret picks up when it is pasted or read from a file.
    pub(crate) async fn seal(
        &self,
        team: TeamId,
        purpose: Purpose,
        field: &str,
        secret: &SecretString,
    ) -> Result<Sealed> {
        let secret = secret.expose_secret().trim();
        Problem::check_size(&format!("the secret `{field}`"), secret.len(), SECRET_BYTES)?;
        if secret.is_empty() {
            return Err(Problem::invalid(format!("{field}: a secret cannot be empty; null clears it")).into());
        }
        Ok(self.ports.keys.seal(team, purpose, &secret.into()).await?)
    }

    /// A tool's secret after a replace. `moved` says that it would now go somewhere else.
    pub(crate) async fn reseal(
        &self,
        team: TeamId,
        field: &str,
        given: &Patch<SecretString>,
        old: Option<&Sealed>,
        moved: bool,
    ) -> Result<Option<Sealed>> {
        match given {
            Patch::Set(secret) => Ok(Some(self.seal(team, Purpose::Tool, field, secret).await?)),
            Patch::Clear => Ok(None),
            Patch::Keep if moved && old.is_some() => Err(Problem::invalid(format!(
                "{field}: this secret was given for another address; give it again, or null to clear it"
            ))
            .into()),
            Patch::Keep => Ok(old.cloned()),
        }
    }
}
