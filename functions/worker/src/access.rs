//! What a run can reach, read afresh often enough that a revoked grant stops within 5 s.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use oa_domain::tool::Endpoint;
use oa_domain::{Purpose, ResourceId, Sealed, TeamId, limits};
use oa_journal::State;
use oa_ports::{Cache, PortError};
use oa_runs::Access;
use oa_store::StoreError;
use secrecy::SecretString;

use crate::Worker;

/// For what is cached under its own content, and so cannot go stale.
const IMMUTABLE_AGE: Duration = Duration::from_secs(15 * 60);

/// A team, an agent, its version, and whether the run is too deep to delegate.
type AccessKey = (TeamId, ResourceId, u32, bool);

pub struct Caches {
    access: Cache<AccessKey, Option<Arc<Access>>>,
    secrets: Cache<(TeamId, Sealed), SecretString>,
}

impl Default for Caches {
    fn default() -> Self {
        Self { access: Cache::new(128, limits::CACHE_AGE), secrets: Cache::new(256, IMMUTABLE_AGE) }
    }
}

impl Worker {
    /// None once the team is deleted.
    pub(crate) async fn access(&self, state: &State) -> Result<Option<Arc<Access>>, StoreError> {
        let origin = &state.origin;
        let key = (state.run.team, origin.agent_id, origin.agent_version, origin.depth() >= limits::DEPTH);
        self.caches.access.get_or_load(key, self.ports.clock.now(), self.access.read(state)).await
    }

    pub(crate) async fn open(&self, team: TeamId, sealed: &Sealed) -> Result<SecretString, PortError> {
        let opening = self.ports.keys.open(team, Purpose::Tool, sealed);
        self.caches.secrets.get_or_load((team, sealed.clone()), self.ports.clock.now(), opening).await
    }

    pub(crate) async fn open_endpoint(
        &self,
        team: TeamId,
        endpoint: &Endpoint<Sealed>,
    ) -> Result<Endpoint<SecretString>, PortError> {
        Ok(match endpoint {
            Endpoint::Http { url, token, headers } => Endpoint::Http {
                url: url.clone(),
                token: try_join_all(token.iter().map(|token| self.open(team, token))).await?.pop(),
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
