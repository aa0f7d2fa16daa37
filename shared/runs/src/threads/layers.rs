//! A thread's files, as the layers that its runs have left.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::files::Tree;
use oa_domain::{RunRef, ThreadRef, Timestamp};
use oa_journal::{Layer, Place, State};
use oa_ports::Cache;
use oa_store::threads::{self, Logged};
use oa_store::{Expect, StoreError, Write};

use super::Threads;

const LAYERS_AT_ONCE: usize = 25;

/// What a run starts with never changes.
pub(crate) type BaseCache = Cache<(RunRef, Timestamp), Base>;

pub(crate) fn base_cache() -> BaseCache {
    Cache::new(8, Duration::from_secs(15 * 60))
}

#[derive(Clone, Default)]
pub(crate) struct Base {
    tree: Arc<Tree>,
    /// How many changes it was read from.
    changes: usize,
}

impl Threads<'_> {
    /// The files that the run's thread had before its turn, less those stored before `since`.
    pub async fn files(self, state: &State, since: Timestamp) -> Result<Arc<Tree>, StoreError> {
        Ok(self.base(state, since).await?.tree)
    }

    /// The run's files as they are now.
    pub async fn tree(self, state: &State) -> Result<Tree, StoreError> {
        Ok(state.files.over(&*match state.files.since {
            Some(since) => self.files(state, since).await?,
            None => Arc::default(),
        }))
    }

    pub(super) async fn put_layer(
        self,
        write: &mut Write,
        thread: ThreadRef,
        number: u64,
        state: &State,
    ) -> Result<(), StoreError> {
        let Some(since) = state.files.since.filter(|_| !state.files.changes.is_empty()) else {
            return Ok(());
        };
        let base = self.base(state, since).await?;
        let layer = self.logged(state.run, state.files.layer(state.run.id, &base.tree, base.changes)).await?;
        write.put(threads::layer_key(thread, number), &layer, Expect::Anything).map(drop)
    }

    async fn base(self, state: &State, since: Timestamp) -> Result<Base, StoreError> {
        let Some(Place { thread, turn: Some(turn @ 1..) }) =
            state.place.or_else(|| state.origin.trial.as_ref()?.place)
        else {
            return Ok(Base::default());
        };
        let read = self.read_base(ThreadRef { team: state.run.team, id: thread }, turn, since);
        self.runs.bases.get_or_load((state.run, since), self.runs.ports.clock.now(), read).await
    }

    async fn read_base(self, thread: ThreadRef, turn: u64, since: Timestamp) -> Result<Base, StoreError> {
        let (mut layers, mut after) = (Vec::<Layer>::new(), Some(threads::layer_key(thread, turn).sort));
        'pages: while after.is_some() {
            let query = threads::layers(thread).query().descending().after(after).limit(LAYERS_AT_ONCE);
            let page = self.runs.store.page::<Logged<Layer>>(query).await?;
            for item in page.items {
                layers.extend(self.unspill(thread.team, item).await?);
                if layers.last().is_some_and(|layer| layer.is_whole) {
                    break 'pages;
                }
            }
            after = page.next;
        }
        let mut tree = Tree::default();
        layers.iter().rev().for_each(|layer| tree.apply(&layer.changes));
        tree.0.retain(|_, node| node.stored_at >= since);
        Ok(Base { tree: tree.into(), changes: layers.iter().map(|layer| layer.changes.len()).sum() })
    }
}
