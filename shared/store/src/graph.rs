//! The head of each team's stored graph, which names the blobs that hold its shards.

use std::collections::BTreeMap;

use oa_domain::model::ModelName;
use oa_domain::{Nonce, TeamId, Timestamp};
use oa_ports::BlobKey;
use serde::{Deserialize, Serialize};

use crate::{Item, Key, Partition, Store, StoreError};

/// Replacing it is what publishes a drain's work, all at once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// How the shards are encoded.
    pub layout: u32,
    /// A shard that never held anything is absent.
    pub shards: BTreeMap<usize, StoredShard>,
    /// The shards and versions that this head replaced, whose blobs the next drain deletes.
    pub retired: Vec<(usize, u64)>,
}

/// Where a shard is, and enough about it that a drain need not load one that it has no work in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredShard {
    pub version: u64,
    /// Drains that race for a version each write a blob of their own.
    pub writer: Nonce,
    pub model: Option<ModelName>,
    pub unembedded: usize,
    pub oldest_task: Option<Timestamp>,
}

impl StoredShard {
    pub fn blob(&self, team: TeamId, shard: usize) -> BlobKey {
        folder(team, shard, self.version).join(self.writer)
    }
}

/// Holds one version of a shard, with what drains that died left of their tries at it.
pub fn folder(team: TeamId, shard: usize, version: u64) -> BlobKey {
    BlobKey::team(team).join("graph").join(format_args!("{shard}-{version}"))
}

pub fn partition(team: TeamId) -> Partition {
    Partition::of_team("GRAPH", team)
}

pub fn key(team: TeamId) -> Key {
    partition(team).key("head")
}

impl Store {
    /// None until the team's first drain.
    pub async fn graph_head(&self, team: TeamId) -> Result<Option<Item<Head>>, StoreError> {
        self.get(&key(team)).await
    }

    /// The shards go with the team's other blobs.
    pub async fn purge_graph(&self, team: TeamId) -> Result<(), StoreError> {
        self.delete_all(partition(team).query()).await
    }
}
