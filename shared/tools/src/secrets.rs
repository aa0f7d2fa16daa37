//! Opens the secrets of a team's tools.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use oa_domain::tool::Endpoint;
use oa_domain::{Purpose, Sealed, TeamId};
use oa_ports::{Cache, PortError, Ports};
use secrecy::SecretString;

/// A new secret has a new ciphertext, so an opened one cannot go stale.
const AGE: Duration = Duration::from_secs(15 * 60);

pub struct Secrets {
    ports: Ports,
    opened: Cache<(TeamId, Sealed), SecretString>,
}

impl Secrets {
    pub(crate) fn new(ports: Ports) -> Self {
        Self { ports, opened: Cache::new(256, AGE) }
    }

    async fn open(&self, team: TeamId, sealed: &Sealed) -> Result<SecretString, PortError> {
        let opening = self.ports.keys.open(team, Purpose::Tool, sealed);
        self.opened.get_or_load((team, sealed.clone()), self.ports.clock.now(), opening).await
    }

    pub(crate) async fn open_any(
        &self,
        team: TeamId,
        sealed: Option<&Sealed>,
    ) -> Result<Option<SecretString>, PortError> {
        match sealed {
            Some(sealed) => self.open(team, sealed).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn open_endpoint(
        &self,
        team: TeamId,
        endpoint: &Endpoint<Sealed>,
    ) -> Result<Endpoint<SecretString>, PortError> {
        Ok(match endpoint {
            Endpoint::Http { url, token, headers } => Endpoint::Http {
                url: url.clone(),
                token: self.open_any(team, token.as_ref()).await?,
                headers: self.open_each(team, headers).await?,
            },
            Endpoint::Command { command, env } => {
                Endpoint::Command { command: command.clone(), env: self.open_each(team, env).await? }
            }
        })
    }

    async fn open_each(
        &self,
        team: TeamId,
        secrets: &BTreeMap<String, Sealed>,
    ) -> Result<BTreeMap<String, SecretString>, PortError> {
        let opened = try_join_all(secrets.values().map(|sealed| self.open(team, sealed))).await?;
        Ok(secrets.keys().cloned().zip(opened).collect())
    }
}
