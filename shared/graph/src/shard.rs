//! The unit in which a graph is stored, loaded and changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use oa_domain::graph::NodeKind;
use oa_domain::model::ModelName;
use oa_domain::{Name, RunId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::index::{Index, LazyIndex};
use crate::text::Text;
use crate::{Resource, Task, Vector, words};

pub const SHARDS: usize = 16;

pub fn shard_of(name: &Name) -> usize {
    // The low bits of this hash mix poorly.
    (words::hash(name.key().as_bytes()) >> 16) as usize % SHARDS
}

#[derive(Debug, Clone)]
pub enum Edit {
    Put(Resource),
    Remove(NodeKind, Name),
    /// With the name of the task's agent, skill or server.
    Learn(Name, Task),
    /// Takes back what a run taught about the one with this name.
    Forget(Name, RunId),
}

impl Edit {
    pub fn shard(&self) -> usize {
        match self {
            Self::Put(resource) => shard_of(&resource.bound.name),
            Self::Remove(_, name) | Self::Learn(name, _) | Self::Forget(name, _) => shard_of(name),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// What made its vectors.
    model: Option<ModelName>,
    resources: BTreeMap<(NodeKind, String), Arc<Resource>>,
    pub(crate) history: History,
    #[serde(skip)]
    index: LazyIndex,
}

impl Shard {
    /// Raised with any change to the encoding, to how words become terms, or to [`shard_of`].
    pub const LAYOUT: u32 = 1;

    pub fn encode(&self) -> Result<Vec<u8>, postcard::Error> {
        postcard::to_stdvec(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, postcard::Error> {
        postcard::from_bytes(bytes)
    }

    /// Text that was here before keeps its vector.
    pub(crate) fn edited(&self, edits: Vec<Edit>) -> Self {
        let (mut next, mut tasks, mut forgotten) = (self.clone(), Vec::new(), HashSet::new());
        for edit in edits {
            match edit {
                Edit::Put(new) => drop(next.resources.insert((new.kind, new.bound.name.key()), new.into())),
                Edit::Remove(kind, name) => drop(next.resources.remove(&(kind, name.key()))),
                Edit::Learn(_, task) => tasks.push(task),
                Edit::Forget(_, run) => drop(forgotten.insert(run)),
            }
        }
        next.history.learn(tasks);
        next.history.forget(&forgotten);
        next.fill(&self.vectors().collect());
        next
    }

    pub fn forget_before(&mut self, cutoff: Timestamp) {
        self.index.0.take();
        self.history.forget_before(cutoff);
    }

    pub fn oldest_task(&self) -> Option<Timestamp> {
        self.history.oldest()
    }

    pub fn model(&self) -> Option<&ModelName> {
        self.model.as_ref()
    }

    /// Drops the vectors of any other model.
    pub fn use_model(&mut self, model: Option<&ModelName>) {
        if self.model() != model {
            self.model = model.cloned();
            self.change_texts(|text| text.vector.is_some(), |text| text.vector = None);
        }
    }

    /// The texts that wait for the shard's model, descriptions before tasks.
    pub fn unembedded(&self) -> impl Iterator<Item = &str> {
        self.texts().filter(|text| self.model.is_some() && text.wants_vector()).map(|text| &*text.whole)
    }

    pub fn vectors(&self) -> impl Iterator<Item = (&str, Arc<Vector>)> {
        self.texts().filter_map(|text| Some((&*text.whole, text.vector.clone()?)))
    }

    /// Gives each text that has no vector the one that `known` has for it.
    pub fn fill(&mut self, known: &HashMap<&str, Arc<Vector>>) {
        self.change_texts(
            |text| text.wants_vector() && known.contains_key(&*text.whole),
            |text| text.vector = known.get(&*text.whole).cloned(),
        );
    }

    pub(crate) fn index(&self) -> &Index {
        self.index.0.get_or_init(|| Index::new(self.resources.values(), &self.history))
    }

    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values().map(|resource| &**resource)
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        let described = self.resources().flat_map(|resource| &resource.entries).map(|entry| &entry.text);
        described.chain(self.history.0.iter().map(|task| &task.text))
    }

    /// Whatever holds no chosen text stays shared with the shard that this one was copied from.
    fn change_texts(&mut self, chosen: impl Fn(&Text) -> bool, change: impl Fn(&mut Text)) {
        self.index.0.take();
        let resources = self.resources.values_mut();
        let resources = resources.filter(|resource| resource.entries.iter().any(|entry| chosen(&entry.text)));
        let entries = resources.flat_map(|resource| &mut Arc::make_mut(resource).entries);
        let tasks = self.history.0.iter_mut().filter(|task| chosen(&task.text));
        let texts =
            entries.map(|entry| &mut entry.text).chain(tasks.map(|task| &mut Arc::make_mut(task).text));
        texts.filter(|text| chosen(text)).for_each(change);
    }
}
