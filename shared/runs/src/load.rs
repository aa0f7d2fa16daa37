//! Reading a journal.

use std::sync::Arc;

use oa_domain::files::Extent;
use oa_domain::run::{Run, Status};
use oa_domain::{Problem, RunId, RunRef, TeamId};
use oa_journal::{Origin, Record, Seat, State};
use oa_ports::BlobKey;
use oa_store::runs::{self, Claim, Stored};
use oa_store::{Item, StoreError, format};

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

    pub async fn require(&self, run: RunRef) -> Result<Arc<State>, RunsError> {
        Ok(self.load(run).await?.ok_or_else(|| Problem::not_found("run", run.id))?)
    }

    pub async fn view(&self, state: &State) -> Result<Run, StoreError> {
        let run = self.with_successor(state.run.team, state.view()).await?;
        if state.children.is_empty() { Ok(run) } else { self.with_descendants(state.run.team, run).await }
    }

    pub(crate) async fn with_successor(&self, team: TeamId, run: Run) -> Result<Run, StoreError> {
        if run.status != Status::Failed || run.parent.is_some() {
            return Ok(run);
        }
        let claim = self.store.get::<RunId>(&Claim::Successor(run.id).key(team)).await?;
        Ok(Run { retried_by: claim.map(|claim| claim.value), ..run })
    }

    /// Adds what neither a journal nor a row can know: the spend of descendants that have not reported back.
    pub(crate) async fn with_descendants(&self, team: TeamId, run: Run) -> Result<Run, StoreError> {
        let seats = self.store.all::<Seat>(runs::tree(RunRef { team, id: run.root }).query()).await?;
        // Retention takes the seats with the root, a moment before its descendants.
        if seats.is_empty() {
            return Ok(run);
        }
        let below =
            seats.iter().filter(|seat| seat.value.lineage.iter().rev().skip(1).any(|id| *id == run.id));
        Ok(Run { tree_usage: run.usage + below.map(|seat| seat.value.usage).sum(), ..run })
    }

    /// The definition that the run started with, whatever has become of its agent.
    pub async fn origin(&self, run: RunRef) -> Result<Arc<Origin>, RunsError> {
        Ok(self.require(run).await?.origin.clone())
    }

    pub(crate) async fn fold<F: Fold>(
        &self,
        warm: &Warm<F>,
        run: RunRef,
    ) -> Result<Option<Arc<F>>, StoreError> {
        let mut fold = warm.get(run, self.ports.clock.now());
        let _turn = if fold.is_none() { Some(self.cold_reads.acquire().await) } else { None };
        // Whoever had the turn before may have read the same run.
        fold = fold.or_else(|| warm.get(run, self.ports.clock.now()));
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
                let Some(record) = self.unspill(run, item).await? else {
                    warm.forget(run);
                    return Ok(None);
                };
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

    /// Its whole journal. None when there is no such run.
    pub async fn records(&self, run: RunRef) -> Result<Option<Vec<Record>>, StoreError> {
        let (_turn, mut records) = (self.cold_reads.acquire().await, Vec::new());
        for item in self.store.all(runs::journal(run).query()).await? {
            let is_next = item.key == runs::record_key(run, records.len() as u64);
            let Some(record) = self.unspill(run, item).await?.filter(|_| is_next) else { return Ok(None) };
            records.push(record);
        }
        Ok(Some(records).filter(|records| !records.is_empty()))
    }

    async fn unspill(&self, run: RunRef, item: Item<Stored>) -> Result<Option<Record>, StoreError> {
        match item.value {
            Stored::Inline(record) => Ok(Some(record)),
            Stored::Erased => Ok(None),
            Stored::Spilled { blob, format } => {
                format::read(&item.key, format, &self.blob(run, &blob).await?).map(Some)
            }
        }
    }

    /// None once the run that stored it has been deleted.
    pub async fn file(&self, run: RunRef, extent: &Extent) -> Result<Option<bytes::Bytes>, StoreError> {
        if extent.size == 0 {
            return Ok(Some(bytes::Bytes::new()));
        }
        Ok(self
            .ports
            .blobs
            .get_range(&BlobKey::of(run, &extent.blob), extent.range())
            .await?
            .map(|slice| slice.bytes))
    }

    /// One of the blobs that the run's journal names.
    pub async fn blob(&self, run: RunRef, name: &str) -> Result<bytes::Bytes, StoreError> {
        let blob = self.ports.blobs.get(&BlobKey::run(run).join(name)).await?;
        blob.ok_or_else(|| corrupt(run, format!("blob {name} is missing")))
    }
}
