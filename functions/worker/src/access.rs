//! What a run can reach, read afresh often enough that a revoked grant stops within 5 s.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{try_join, try_join_all};
use oa_domain::team::Team;
use oa_domain::tool::{Endpoint, McpServer, Tool};
use oa_domain::{Bound, Purpose, ResourceId, Sealed, TeamId, limits};
use oa_engine::Grants;
use oa_journal::State;
use oa_ports::{BlobKey, Cache, PortError};
use oa_store::StoreError;
use secrecy::SecretString;

use crate::Worker;

/// For what is cached under its own content, and so cannot go stale.
const IMMUTABLE_AGE: Duration = Duration::from_secs(15 * 60);

pub struct Access {
    pub team: Team,
    pub grants: Arc<Grants>,
    pub servers: BTreeMap<ResourceId, McpServer>,
}

/// A team, an agent, its version, and whether the run is too deep to delegate.
type AccessKey = (TeamId, ResourceId, u32, bool);
type Tools = Arc<[Arc<Tool>]>;

pub struct Caches {
    access: Cache<AccessKey, Option<Arc<Access>>>,
    tools: Cache<BlobKey, Tools>,
    secrets: Cache<(TeamId, Sealed), SecretString>,
}

impl Default for Caches {
    fn default() -> Self {
        Self {
            access: Cache::new(128, limits::CACHE_AGE),
            tools: Cache::new(64, IMMUTABLE_AGE),
            secrets: Cache::new(256, IMMUTABLE_AGE),
        }
    }
}

impl Worker {
    /// None once the team is deleted.
    pub(crate) async fn access(&self, state: &State) -> Result<Option<Arc<Access>>, StoreError> {
        let origin = &state.origin;
        let key = (state.run.team, origin.agent_id, origin.agent_version, origin.depth() >= limits::DEPTH);
        self.caches.access.get_or_load(key, self.ports.clock.now(), self.read_access(state)).await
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

    async fn read_access(&self, state: &State) -> Result<Option<Arc<Access>>, StoreError> {
        let (team, origin) = (state.run.team, &state.origin);
        let servers =
            try_join_all(origin.bindings.servers.iter().map(|server| self.read_server(team, server)));
        let (Some(team), servers) = try_join(self.store.team(team), servers).await? else { return Ok(None) };
        let (team, servers): (_, Vec<_>) = (team.value, servers.into_iter().flatten().collect());
        let listed: Vec<_> = servers.iter().map(|(bound, _, tools)| (bound.clone(), tools.clone())).collect();
        let grants = match self.runs.agent(&team, &origin.definition.name).await? {
            Some((id, current)) if id == origin.agent_id => Grants::new(origin, &current, &listed),
            // Deleting an agent removes its grants.
            _ => Grants::default(),
        };
        let servers = servers.into_iter().map(|(bound, server, _)| (bound.id, server)).collect();
        Ok(Some(Arc::new(Access { team, grants: Arc::new(grants), servers })))
    }

    async fn read_server(
        &self,
        team: TeamId,
        bound: &Bound,
    ) -> Result<Option<(Bound, McpServer, Tools)>, StoreError> {
        let Some(server) = self.store.find_bound::<McpServer>(team, bound).await? else { return Ok(None) };
        let key = BlobKey::resource(team, bound.id).join(&server.body.tools_sha256);
        let corrupt = |cause: &str| StoreError::Corrupt { key: key.to_string(), cause: cause.into() };
        let read = async {
            let json = self.ports.blobs.get(&key).await?.ok_or_else(|| corrupt("it is missing"))?;
            serde_json::from_slice(&json).map_err(|_| corrupt("it is not a list of tools"))
        };
        let tools = self.caches.tools.get_or_load(key.clone(), self.ports.clock.now(), read).await?;
        Ok(Some((bound.clone(), server.body, tools)))
    }
}
