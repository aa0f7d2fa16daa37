//! The stored graph with the outbox laid over it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future;
use oa_domain::limits::MIB;
use oa_domain::{Nonce, TeamId};
use oa_graph::{Graph, Shard};
use oa_store::graph::{self, Head};
use oa_store::outbox::{self, Change};
use oa_store::{Item, StoreError};

use crate::Search;

/// Of stored shards, for all teams together. The team last searched stays whatever its size.
const WARM_BYTES: usize = 64 * MIB;

#[derive(Clone, Default)]
pub(crate) struct View {
    head: Option<Nonce>,
    stored: BTreeMap<usize, Loaded>,
    /// The outbox rows that `graph` has beyond `stored`.
    applied: BTreeSet<String>,
    pub graph: Graph,
}

#[derive(Clone)]
struct Loaded {
    writer: Nonce,
    bytes: usize,
    shard: Arc<Shard>,
}

impl View {
    fn bytes(&self) -> usize {
        self.stored.values().map(|loaded| loaded.bytes).sum()
    }
}

impl Search {
    /// With the number of rows in the outbox.
    pub(crate) async fn view(&self, team: TeamId) -> Result<(Arc<View>, usize), StoreError> {
        // The drain deletes rows after it moves the head, so in this order a change is in one or both.
        let mut rows = self.store.all::<Change>(outbox::partition(team).query()).await?;
        let warm = self.views.lock().get(&team).cloned().unwrap_or_default();
        let mut view = self.at_head(team, &warm).await?;

        let undrained = rows.len();
        rows.retain(|row| !view.applied.contains(&row.key.sort));
        if !rows.is_empty() {
            let next = Arc::make_mut(&mut view);
            next.applied.extend(rows.iter().map(|row| row.key.sort.clone()));
            let changes = rows.into_iter().map(|row| row.value).collect();
            next.graph.apply(self.sources(team).edits(changes).await?);
        }
        if !Arc::ptr_eq(&view, &warm) {
            self.keep_warm(team, view.clone());
        }
        Ok((view, undrained))
    }

    /// A shard can be deleted while it is being fetched, but only once the head has moved on.
    async fn at_head(&self, team: TeamId, warm: &Arc<View>) -> Result<Arc<View>, StoreError> {
        let mut tried = None;
        loop {
            let Some(head) = self.sources(team).head().await? else {
                return Ok(if warm.head.is_none() { warm.clone() } else { Arc::default() });
            };
            if warm.head == Some(head.revision) {
                return Ok(warm.clone());
            }
            if tried.replace(head.revision) == Some(head.revision) {
                let cause = "part of the graph is lost; run `oa graph rebuild`".into();
                return Err(StoreError::Corrupt { key: graph::key(team).to_string(), cause });
            }
            if let Some(view) = self.load(team, &head, warm).await? {
                return Ok(Arc::new(view));
            }
        }
    }

    async fn load(&self, team: TeamId, head: &Item<Head>, warm: &View) -> Result<Option<View>, StoreError> {
        let loads = head.value.shards.iter().map(|(index, stored)| async move {
            if let Some(same) = warm.stored.get(index).filter(|loaded| loaded.writer == stored.writer) {
                return Ok::<_, StoreError>(Some((*index, same.clone())));
            }
            let found = self.sources(team).shard(*index, stored).await?;
            Ok(found
                .map(|(shard, bytes)| (*index, Loaded { writer: stored.writer, bytes, shard: shard.into() })))
        });
        let loaded = future::try_join_all(loads.collect::<Vec<_>>()).await?;
        Ok(loaded.into_iter().collect::<Option<BTreeMap<_, _>>>().map(|stored| {
            let shard = |index| stored.get(&index).map(|loaded| loaded.shard.clone()).unwrap_or_default();
            let graph = Graph { shards: std::array::from_fn(shard) };
            View { head: Some(head.revision), stored, applied: BTreeSet::new(), graph }
        }))
    }

    /// Searches that race may leave the older view here, which only costs the next one some reads.
    fn keep_warm(&self, team: TeamId, view: Arc<View>) {
        let mut views = self.views.lock();
        views.put(team, view);
        while views.len() > 1 && views.iter().map(|(_, view)| view.bytes()).sum::<usize>() > WARM_BYTES {
            views.pop_lru();
        }
    }
}
