//! A team's graph: its index and ranking, with no input or output.
//!
//! A [`Graph`] is a fixed number of [`Shard`]s, and a name always falls in the same one, so a change
//! costs one shard however large the team. A shard depends only on the resources as they now are
//! and on the set of tasks handled, never on the order in which it heard of them or how often.
//! That is what lets the drain overlap, repeat and die.

mod centre;
mod history;
mod index;
mod notes;
mod picture;
mod rank;
mod resource;
mod score;
mod shard;
#[cfg(test)]
mod tests;
mod text;
mod vector;
mod words;

use std::collections::BTreeSet;
use std::sync::Arc;

use oa_domain::model::ModelName;

pub use history::Task;
pub use notes::Notes;
pub use rank::{Query, Scope};
pub use resource::Resource;
pub use shard::{Edit, SHARDS, Shard, shard_of};
pub use vector::Vector;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Graph {
    /// Indexed by [`shard_of`].
    pub shards: [Arc<Shard>; SHARDS],
}

impl Graph {
    /// Copies only the shards that the edits fall in.
    pub fn apply(&mut self, edits: Vec<Edit>) {
        let mut by_shard: [Vec<Edit>; SHARDS] = Default::default();
        for edit in edits {
            by_shard[edit.shard()].push(edit);
        }
        for (shard, edits) in self.shards.iter_mut().zip(by_shard).filter(|(_, edits)| !edits.is_empty()) {
            *shard = Arc::new(shard.edited(edits));
        }
    }

    /// How many texts have no vector from `model`.
    pub fn unembedded_by(&self, model: &ModelName) -> usize {
        let waiting = |shard: &Arc<Shard>| {
            let mut shard = Shard::clone(shard);
            shard.use_model(Some(model));
            shard.unembedded().count()
        };
        self.shards.iter().map(waiting).sum()
    }

    /// Of the descriptions' vectors from `model`: one number, unless the model changed under its name.
    pub fn dimensions(&self, model: &ModelName) -> BTreeSet<usize> {
        let shards = self.shards.iter().filter(|shard| shard.model() == Some(model));
        shards.flat_map(|shard| shard.index().vectors.dimensions()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.resources().next().is_none()
    }

    fn resources(&self) -> impl Iterator<Item = (&Shard, &Resource)> {
        self.shards.iter().flat_map(|shard| shard.resources().map(move |resource| (&**shard, resource)))
    }
}
