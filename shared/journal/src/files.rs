//! What a run has changed among its files, and what that leaves to its thread.

use std::sync::Arc;

use oa_domain::files::{Changes, Node, OUTPUTS, Tree, output_name, range_within};
use oa_domain::run::RunFile;
use oa_domain::{RunId, Timestamp};
use serde::{Deserialize, Serialize};

/// Below this many, reading the changes costs no more than reading the whole.
const FEW_CHANGES: usize = 64;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Files {
    /// It has those of its thread's files that were stored since then. None when it has no thread.
    pub since: Option<Timestamp>,
    pub changes: Arc<Changes>,
}

/// What one turn of a thread did to its files. It is written with the run's end, and deleted with the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// Its blobs name their owners.
    pub changes: Changes,
    /// It has every file, so the layers below it need not be read.
    pub is_whole: bool,
}

impl Files {
    pub(crate) fn change(&mut self, changes: &Changes) {
        if !changes.is_empty() {
            Arc::make_mut(&mut self.changes).extend(changes.clone());
        }
    }

    /// All its files, given its thread's.
    pub fn over(&self, base: &Tree) -> Tree {
        let mut tree = base.clone();
        tree.apply(&self.changes);
        tree
    }

    /// The files that it has made or changed in `outputs`, by their paths in there.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &Node)> {
        let changed = self.changes.range(range_within(OUTPUTS));
        changed.filter_map(|(path, node)| {
            Some((output_name(path)?, node.as_ref().filter(|it| it.extent().is_some())?))
        })
    }

    pub(crate) fn listing(&self) -> Vec<RunFile> {
        let listed = |(path, node): (&str, &Node)| {
            let (size, content_type) = (node.extent()?.size, node.content_type.clone()?);
            Some(RunFile { path: path.into(), size, content_type })
        };
        self.outputs().filter_map(listed).collect()
    }

    /// `below` counts the changes that `base` was read from. Once they outnumber the files twice over the layer
    /// is whole, so that both what is stored and what is read stay in proportion.
    pub fn layer(&self, run: RunId, base: &Tree, below: usize) -> Layer {
        let owned = |node: Node| node.owned_by(run);
        if below > base.0.len() * 2 + FEW_CHANGES {
            let whole = self.over(base).0.into_iter().map(|(path, node)| (path, Some(owned(node))));
            return Layer { changes: whole.collect(), is_whole: true };
        }
        let changes = self.changes.iter().map(|(path, node)| (path.clone(), node.clone().map(owned)));
        Layer { changes: changes.collect(), is_whole: false }
    }
}
