//! What a run can reach as of now: its own grants, less those revoked since, on its servers' latest tools.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{try_join, try_join_all};
use oa_domain::team::Team;
use oa_domain::tool::{Tool, ToolServer};
use oa_domain::{Bound, ResourceId, TeamId};
use oa_engine::{GrantedNotes, Grants};
use oa_journal::State;
use oa_ports::{BlobKey, Cache, Ports};
use oa_store::erasures::{self, Erased};
use oa_store::notes::Owner;
use oa_store::{Store, StoreError};

use crate::BUILTINS;

/// A list is kept under its own content, and so cannot go stale.
const LIST_AGE: Duration = Duration::from_secs(15 * 60);

pub struct Access {
    pub team: Team,
    pub agent_is_deleted: bool,
    erasing: Vec<Erased>,
    pub grants: Arc<Grants>,
    pub servers: BTreeMap<ResourceId, ToolServer>,
}

impl Access {
    /// An erasure may take minutes to reach a run, which must not act for anybody meanwhile.
    pub fn is_erasing(&self, state: &State) -> bool {
        let own = [
            Some(Erased::Run(state.root())),
            state.place.map(|it| Erased::Thread(it.thread)),
            state.origin.account().map(Erased::User),
        ];
        own.iter().flatten().any(|erased| self.erasing.contains(erased))
    }

    /// Whose notes the run reads.
    pub fn notes_owner(&self, state: &State) -> Option<Owner> {
        match self.grants.notes? {
            GrantedNotes::OfItsUser => state.origin.account().map(Owner::User),
            GrantedNotes::OfItsAgent { .. } => Some(Owner::Agent(state.origin.agent_id)),
        }
    }
}

type Tools = Arc<[Arc<Tool>]>;

pub struct AccessReader {
    store: Store,
    ports: Ports,
    lists: Cache<BlobKey, Tools>,
}

impl AccessReader {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { store, ports, lists: Cache::new(64, LIST_AGE) }
    }

    /// None once the team is deleted.
    pub async fn read(&self, state: &State) -> Result<Option<Arc<Access>>, StoreError> {
        let (team, origin) = (state.run.team, &state.origin);
        let servers =
            try_join_all(origin.bindings.servers.iter().map(|server| self.read_server(team, server)));
        let (Some(team), servers) = try_join(self.store.team(team), servers).await? else { return Ok(None) };
        let (team, servers): (_, Vec<_>) = (team.value, servers.into_iter().flatten().collect());
        let listed: Vec<_> = servers.iter().map(|(bound, _, tools)| (bound.clone(), tools.clone())).collect();
        let agent =
            self.store.agent(&team, &origin.definition.name).await?.filter(|(id, _)| *id == origin.agent_id);
        // `hub` is never deleted, though it is not there without a default model.
        let agent_is_deleted = agent.is_none() && origin.agent_id != ResourceId::HUB;
        let grants =
            agent.map(|(_, current)| Grants::new(origin, &current, &listed, BUILTINS)).unwrap_or_default();
        let servers = servers.into_iter().map(|(bound, server, _)| (bound.id, server)).collect();
        let erasing = self
            .store
            .all(erasures::unfinished(team.id).query())
            .await?
            .into_iter()
            .map(|it| it.value)
            .collect();
        Ok(Some(Arc::new(Access { team, erasing, agent_is_deleted, grants: Arc::new(grants), servers })))
    }

    async fn read_server(
        &self,
        team: TeamId,
        bound: &Bound,
    ) -> Result<Option<(Bound, ToolServer, Tools)>, StoreError> {
        let Some(server) = self.store.find_bound::<ToolServer>(team, bound).await? else { return Ok(None) };
        let key = BlobKey::resource(team, bound.id).join(&server.body.tools_sha256);
        let corrupt = |cause: &str| StoreError::Corrupt { key: key.to_string(), cause: cause.into() };
        let read = async {
            let json = self.ports.blobs.get(&key).await?.ok_or_else(|| corrupt("it is missing"))?;
            serde_json::from_slice(&json).map_err(|_| corrupt("it is not a list of tools"))
        };
        let tools = self.lists.get_or_load(key.clone(), self.ports.clock.now(), read).await?;
        Ok(Some((bound.clone(), server.body, tools)))
    }
}
