//! Recently folded journals, so that a warm function reads only their tails.

use std::sync::Arc;
use std::time::Duration;

use lru::LruCache;
use oa_domain::limits::{KIB, MIB};
use oa_domain::{RunRef, Timestamp};
use oa_journal::{Illegal, Record, State, Timeline};
use parking_lot::Mutex;

const CAPACITY_BYTES: usize = 24 * MIB;
/// Far less than the shortest retention, so that a deleted run is not brought back from here.
pub const MAX_AGE: Duration = Duration::from_secs(15 * 60);

/// Something that a journal folds into.
pub trait Fold: Clone + Send + Sync {
    fn begin(run: RunRef, record: &Record) -> Result<Self, Illegal>;

    fn replay(&mut self, record: &Record) -> Result<(), Illegal>;

    fn state(&self) -> &State;

    /// Roughly the memory that it holds.
    fn weight(&self) -> usize;
}

impl Fold for State {
    fn begin(run: RunRef, record: &Record) -> Result<Self, Illegal> {
        Self::begin(run, record)
    }

    fn replay(&mut self, record: &Record) -> Result<(), Illegal> {
        self.replay(record)
    }

    fn state(&self) -> &State {
        self
    }

    fn weight(&self) -> usize {
        let (prefix, messages) = (&self.conversation.prefix, &self.conversation.messages);
        let text = self.origin.input.len()
            + prefix.system.len() * 2
            + messages.iter().map(|it| it.size()).sum::<usize>();
        text + (4
            + prefix.tools.len() * 2
            + self.calls.len()
            + self.waits.count()
            + self.files.changes.len() / 2)
            * KIB
    }
}

impl Fold for Timeline {
    fn begin(run: RunRef, record: &Record) -> Result<Self, Illegal> {
        Self::begin(run, record)
    }

    fn replay(&mut self, record: &Record) -> Result<(), Illegal> {
        self.replay(record)
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn weight(&self) -> usize {
        self.state.weight() * 2 + self.events.len() * KIB
    }
}

pub struct Warm<F>(Mutex<Shelf<F>>);

struct Shelf<F> {
    folds: LruCache<RunRef, Kept<F>>,
    weight: usize,
}

struct Kept<F> {
    fold: Arc<F>,
    at: Timestamp,
    weight: usize,
}

impl<F> Default for Warm<F> {
    fn default() -> Self {
        Self(Mutex::new(Shelf { folds: LruCache::unbounded(), weight: 0 }))
    }
}

impl<F: Fold> Warm<F> {
    pub fn get(&self, run: RunRef, now: Timestamp) -> Option<Arc<F>> {
        let mut shelf = self.0.lock();
        shelf.folds.get(&run).filter(|kept| now.since(kept.at) < MAX_AGE).map(|kept| kept.fold.clone())
    }

    pub fn forget(&self, run: RunRef) {
        let mut shelf = self.0.lock();
        shelf.weight -= shelf.folds.pop(&run).map_or(0, |kept| kept.weight);
    }

    /// Keeps `fold` unless a later one is kept. A finished run is dropped: nothing follows it.
    pub fn keep(&self, fold: &Arc<F>, now: Timestamp) {
        let (state, weight) = (fold.state(), fold.weight());
        let mut shelf = self.0.lock();
        if shelf.folds.peek(&state.run).is_some_and(|kept| kept.fold.state().records > state.records) {
            return;
        }
        shelf.weight -= shelf.folds.pop(&state.run).map_or(0, |kept| kept.weight);
        if !state.is_finished() {
            shelf.folds.put(state.run, Kept { fold: fold.clone(), at: now, weight });
            shelf.weight += weight;
        }
        while shelf.weight > CAPACITY_BYTES && shelf.folds.len() > 1 {
            shelf.weight -= shelf.folds.pop_lru().map_or(0, |(_, kept)| kept.weight);
        }
    }
}
