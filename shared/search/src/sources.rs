//! Reads what a team's graph is made of: stored shards, and the source items that changes name.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::agent::Agent;
use oa_domain::graph::NodeKind;
use oa_domain::skill::Skill;
use oa_domain::tool::{Tool, ToolServer};
use oa_domain::{Name, TeamId};
use oa_graph::{Edit, Resource, Shard, Task};
use oa_ports::{BlobKey, Ports};
use oa_store::graph::{self, Head, StoredShard};
use oa_store::outbox::{Change, Handled};
use oa_store::{Item, Named, Store, StoreError};

const READS_AT_ONCE: usize = 16;
/// A definition may take 256 KiB, and only its description and grants are kept.
const ITEMS_A_PAGE: usize = 200;

/// Shared by search and the drain, so that both make the same graph of the same changes.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub store: &'a Store,
    pub ports: &'a Ports,
    pub team: TeamId,
}

impl Sources<'_> {
    pub async fn head(&self) -> Result<Option<Item<Head>>, StoreError> {
        match self.store.graph_head(self.team).await? {
            Some(head) if head.value.layout > Shard::LAYOUT => {
                Err(StoreError::TooNew { key: graph::key(self.team).to_string(), format: head.value.layout })
            }
            head => Ok(head),
        }
    }

    /// With its size in bytes. None when it is gone or damaged.
    pub async fn shard(
        &self,
        index: usize,
        stored: &StoredShard,
    ) -> Result<Option<(Shard, usize)>, StoreError> {
        let bytes = self.ports.blobs.get(&stored.blob(self.team, index)).await?;
        Ok(bytes.and_then(|bytes| Some((Shard::decode(&bytes).ok()?, bytes.len()))))
    }

    /// Each resource that the changes name is read once, as it is now.
    pub async fn edits(&self, changes: Vec<Change>) -> Result<Vec<Edit>, StoreError> {
        let (mut edits, mut named) = (Vec::new(), BTreeMap::new());
        for change in changes {
            let (kind, name) = match change {
                Change::Agent(name) => (NodeKind::Agent, name),
                Change::Server(name) => (NodeKind::Server, name),
                Change::Skill(name) => (NodeKind::Skill, name),
                Change::Handled(handled) => {
                    edits.extend(Self::lessons(&handled));
                    continue;
                }
                Change::Forgotten(Handled { run, agent, tools, skills, .. }) => {
                    let taught = tools.into_iter().map(|(server, _)| server).chain(skills).chain([agent]);
                    edits.extend(taught.map(|resource| Edit::Forget(resource.name, run)));
                    continue;
                }
                Change::Settings | Change::Rebuild { .. } | Change::Relearn { .. } => continue,
            };
            named.insert((kind, name.key()), name);
        }
        let reads: Vec<_> = named.into_iter().map(|((kind, _), name)| self.read(kind, name)).collect();
        edits.extend(stream::iter(reads).buffered(READS_AT_ONCE).try_collect::<Vec<_>>().await?);
        Ok(edits)
    }

    /// What a run teaches about its agent, and about each tool and skill that it used.
    pub fn lessons(handled: &Handled) -> Vec<Edit> {
        let task = Task::new(handled.run, handled.at, &handled.agent, &handled.task, &handled.delegates);
        let tools = handled.tools.iter().map(|(server, tool)| (server, Some(tool.as_str())));
        let helpers = tools.chain(handled.skills.iter().map(|skill| (skill, None)));
        let mut edits: Vec<_> = helpers
            .map(|(helper, tool)| Edit::Learn(helper.name.clone(), task.helped_by(helper, tool)))
            .collect();
        edits.push(Edit::Learn(handled.agent.name.clone(), task));
        edits
    }

    /// Every agent, skill and server of the team.
    pub async fn resources(&self) -> Result<Vec<Edit>, StoreError> {
        let mut all = self.each(|agent: Named<Agent>| Resource::agent(agent.bound(), &agent.body)).await?;
        all.extend(self.each(|skill: Named<Skill>| Resource::skill(skill.bound(), &skill.body)).await?);
        for name in self.each(|server: Named<ToolServer>| server.name).await? {
            all.extend(self.server(&name).await?);
        }
        Ok(all.into_iter().map(Edit::Put).collect())
    }

    async fn each<T: oa_store::Resource, U>(&self, keep: fn(Named<T>) -> U) -> Result<Vec<U>, StoreError> {
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let page =
                self.store.page(T::partition(self.team).query().after(after).limit(ITEMS_A_PAGE)).await?;
            all.extend(page.items.into_iter().map(|item| keep(item.value)));
            after = page.next;
            if after.is_none() {
                return Ok(all);
            }
        }
    }

    async fn read(&self, kind: NodeKind, name: Name) -> Result<Edit, StoreError> {
        let resource = match kind {
            NodeKind::Agent => {
                self.find(&name).await?.map(|agent| Resource::agent(agent.bound(), &agent.body))
            }
            NodeKind::Skill => {
                self.find(&name).await?.map(|skill| Resource::skill(skill.bound(), &skill.body))
            }
            NodeKind::Server | NodeKind::Tool => self.server(&name).await?,
        };
        Ok(resource.map_or(Edit::Remove(kind, name), Edit::Put))
    }

    async fn find<T: oa_store::Resource>(&self, name: &Name) -> Result<Option<Named<T>>, StoreError> {
        Ok(self.store.find(self.team, name).await?.map(|item| item.value))
    }

    /// A list of tools can go between the two reads, when its server is discovered again or deleted.
    async fn server(&self, name: &Name) -> Result<Option<Resource>, StoreError> {
        let mut missing = None;
        while let Some(server) = self.find::<ToolServer>(name).await? {
            let key = BlobKey::resource(self.team, server.id).join(&server.body.tools_sha256);
            let bytes = self.ports.blobs.get(&key).await?;
            let tools = match bytes.and_then(|bytes| serde_json::from_slice::<Vec<Tool>>(&bytes).ok()) {
                Some(tools) => tools,
                None if missing.replace(key.clone()) != Some(key) => continue,
                // One server must not stop the whole team's graph.
                None => {
                    tracing::warn!(team = %self.team, server = %name, "a list of tools is lost; discover it again");
                    Vec::new()
                }
            };
            return Ok(Some(Resource::server(server.bound(), &tools)));
        }
        Ok(None)
    }
}
