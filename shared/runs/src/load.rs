//! Reading a journal.

use std::sync::Arc;

use oa_domain::run::Run;
use oa_domain::{Problem, RunRef};
use oa_journal::{Record, Seat, State};
use oa_ports::BlobKey;
use oa_store::StoreError;
use oa_store::runs::{self, Stored};

use crate::warm::{Fold, Warm};
use crate::{Runs, RunsError, corrupt, illegal};

/// Bounds what is in memory at once while a long journal is folded.
const RECORDS_AT_ONCE: usize = 200;

impl Runs {
    pub async fn get(&self, run: RunRef) -> Result<Run, RunsError> {
        Ok(self.view(&*self.require(run).await?).await?)
    }

    /// The state as of now. None when there is no such run.
    pub async fn load(&self, run: RunRef) -> Result<Option<Arc<State>>, StoreError> {
        self.fold(&self.states, run).await
    }

    /// The state as last seen here, with no read. Only a commit proves it current.
    pub fn remembered(&self, run: RunRef) -> Option<Arc<State>> {
        self.states.get(run, self.ports.clock.now())
    }

    /// Every run of the tree that `state` is in. Empty until its root has delegated.
    pub async fn seats(&self, state: &State) -> Result<Vec<Seat>, StoreError> {
        let seats = self.store.all(runs::tree(state.run.sibling(state.root())).query()).await?;
        Ok(seats.into_iter().map(|item| item.value).collect())
    }

    pub(crate) async fn require(&self, run: RunRef) -> Result<Arc<State>, RunsError> {
        Ok(self.load(run).await?.ok_or_else(|| Problem::not_found("run", run.id))?)
    }

    /// Adds what the journal cannot know: the spend of descendants that have not reported back.
    pub async fn view(&self, state: &State) -> Result<Run, StoreError> {
        let mut run = state.view();
        if state.live_children().next().is_some() {
            let seats = self.seats(state).await?;
            let below = seats.iter().filter(|seat| seat.lineage.iter().rev().skip(1).any(|id| *id == run.id));
            run.tree_usage = run.usage + below.map(|seat| seat.usage).sum();
        }
        Ok(run)
    }

    pub(crate) async fn fold<F: Fold>(
        &self,
        warm: &Warm<F>,
        run: RunRef,
    ) -> Result<Option<Arc<F>>, StoreError> {
        let mut fold = warm.get(run, self.ports.clock.now());
        let next = |fold: &Option<Arc<F>>| fold.as_ref().map_or(0, |fold| fold.state().records);
        'journal: loop {
            let last = next(&fold).checked_sub(1).map(|number| runs::record_key(run, number).sort);
            let items = self.store.all(runs::journal(run).query().after(last).limit(RECORDS_AT_ONCE)).await?;
            let is_last_page = items.len() < RECORDS_AT_ONCE;
            for item in items {
                // Retention deletes the first record first, so a journal without one is no run.
                if item.key != runs::record_key(run, next(&fold)) {
                    break 'journal;
                }
                let record = self.unspill(run, item.value).await?;
                match &mut fold {
                    Some(fold) => Arc::make_mut(fold).replay(&record).map_err(illegal(run))?,
                    None => fold = Some(Arc::new(F::begin(run, &record).map_err(illegal(run))?)),
                }
            }
            if is_last_page {
                break;
            }
        }
        Ok(fold.inspect(|fold| warm.keep(fold, self.ports.clock.now())))
    }

    async fn unspill(&self, run: RunRef, stored: Stored) -> Result<Record, StoreError> {
        match stored {
            Stored::Inline(record) => Ok(record),
            Stored::Spilled(name) => serde_json::from_slice(&self.blob(run, &name).await?)
                .map_err(|error| corrupt(run, format!("blob {name} is bad at column {}", error.column()))),
        }
    }

    /// One of the blobs that the run's journal names.
    pub async fn blob(&self, run: RunRef, name: &str) -> Result<bytes::Bytes, StoreError> {
        let blob = self.ports.blobs.get(&BlobKey::run(run).join(name)).await?;
        blob.ok_or_else(|| corrupt(run, format!("blob {name} is missing")))
    }
}
