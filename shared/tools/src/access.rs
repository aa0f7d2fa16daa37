//! What a run can reach as of now: its own grants, less those revoked since, on its servers' latest tools.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{try_join, try_join_all};
use oa_domain::agent::Agent;
use oa_domain::replay::Overlay;
use oa_domain::skill::Skill;
use oa_domain::team::Team;
use oa_domain::tool::{Tool, ToolServer};
use oa_domain::{Bound, Name, ResourceId, TeamId};
use oa_engine::{GrantedNotes, Grants};
use oa_journal::State;
use oa_ports::{BlobKey, Cache, Ports};
use oa_store::erasures::{self, Erased};
use oa_store::notes::Owner;
use oa_store::{Store, StoreError};
use serde::de::DeserializeOwned;

use crate::BUILTINS;

/// A list is kept under its own content, and so cannot go stale.
const LIST_AGE: Duration = Duration::from_secs(15 * 60);

pub struct Access {
    pub team: Team,
    pub agent_is_deleted: bool,
    erasing: Vec<Erased>,
    pub grants: Arc<Grants>,
    /// How to reach each. A trial has none.
    pub servers: BTreeMap<ResourceId, ToolServer>,
    /// What each says about using its tools.
    pub instructions: BTreeMap<ResourceId, String>,
    /// Empty but for a trial.
    pub overlay: Arc<Overlay>,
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

    pub async fn agent(&self, store: &Store, name: &Name) -> Result<Option<(ResourceId, Agent)>, StoreError> {
        match self.overlay.agent(name) {
            Some(agent) => Ok(Some(agent.clone())),
            None => store.agent(&self.team, name).await,
        }
    }

    /// With the folder that has its files.
    pub async fn skill(&self, store: &Store, bound: &Bound) -> Result<Option<(Skill, BlobKey)>, StoreError> {
        let team = self.team.id;
        Ok(match self.overlay.skill(bound.id) {
            Some(skill) => Some((skill.clone(), BlobKey::overlay_files(team))),
            None => store
                .find_bound::<Skill>(team, bound)
                .await?
                .map(|it| (it.body, BlobKey::resource(team, bound.id))),
        })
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
    overlays: Cache<BlobKey, Arc<Overlay>>,
}

impl AccessReader {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { store, ports, lists: Cache::new(64, LIST_AGE), overlays: Cache::new(4, LIST_AGE) }
    }

    /// None once the team is deleted.
    pub async fn read(&self, state: &State) -> Result<Option<Arc<Access>>, StoreError> {
        let (team, origin) = (state.run.team, &state.origin);
        let servers =
            try_join_all(origin.bindings.servers.iter().map(|server| self.read_server(team, server)));
        let (Some(team), servers) = try_join(self.store.team(team), servers).await? else { return Ok(None) };
        let (team, servers): (_, Vec<_>) = (team.value, servers.into_iter().flatten().collect());
        let listed: Vec<_> = servers.iter().map(|(bound, _, tools)| (bound.clone(), tools.clone())).collect();
        let current = match origin.trial {
            // It can do no harm, so nothing is revoked from it.
            Some(_) => Some((origin.definition.clone(), origin.bindings.clone())),
            None => {
                let agent = self.store.agent(&team, &origin.definition.name).await?;
                agent.filter(|(id, _)| *id == origin.agent_id).map(|(_, it)| (it.definition, it.bindings))
            }
        };
        // `hub` is never deleted, though it is not there without a default model.
        let agent_is_deleted = current.is_none() && origin.agent_id != ResourceId::HUB;
        let grants = current
            .map(|(now, bindings)| Grants::new(origin, &now, &bindings, &listed, BUILTINS))
            .unwrap_or_default();
        let instructions =
            servers.iter().map(|(bound, server, _)| (bound.id, server.instructions.clone())).collect();
        let servers = servers
            .into_iter()
            .filter(|_| !state.is_a_trial())
            .map(|(bound, server, _)| (bound.id, server))
            .collect();
        let overlay = match origin.trial.as_ref().and_then(|trial| trial.overlay.as_ref()) {
            Some(digest) => self.read_json(&self.overlays, BlobKey::overlays(team.id).join(digest)).await?,
            None => Arc::default(),
        };
        let erasing = self
            .store
            .all(erasures::unfinished(team.id).query())
            .await?
            .into_iter()
            .map(|it| it.value)
            .collect();
        Ok(Some(Arc::new(Access {
            team,
            erasing,
            agent_is_deleted,
            grants: Arc::new(grants),
            servers,
            instructions,
            overlay,
        })))
    }

    async fn read_server(
        &self,
        team: TeamId,
        bound: &Bound,
    ) -> Result<Option<(Bound, ToolServer, Tools)>, StoreError> {
        let Some(server) = self.store.find_bound::<ToolServer>(team, bound).await? else { return Ok(None) };
        let key = BlobKey::resource(team, bound.id).join(&server.body.tools_sha256);
        Ok(Some((bound.clone(), server.body, self.read_json(&self.lists, key).await?)))
    }

    async fn read_json<T: DeserializeOwned + Clone>(
        &self,
        cache: &Cache<BlobKey, T>,
        key: BlobKey,
    ) -> Result<T, StoreError> {
        let corrupt = |cause: &str| StoreError::Corrupt { key: key.to_string(), cause: cause.into() };
        let read = async {
            let json = self.ports.blobs.get(&key).await?.ok_or_else(|| corrupt("it is missing"))?;
            serde_json::from_slice(&json).map_err(|_| corrupt("it is not the JSON that was stored"))
        };
        cache.get_or_load(key.clone(), self.ports.clock.now(), read).await
    }
}
