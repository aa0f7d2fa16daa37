//! Deleting one run. Interrupted, it can be done again: the run's row is the last to go.

use std::time::Duration;

use oa_domain::run::Status;
use oa_domain::tool::Scope;
use oa_domain::{RunId, RunRef, TeamId, ThreadRef};
use oa_ports::BlobKey;
use oa_store::runs::{self, Claim, Due, Row, Stored};
use oa_store::{Expect, StoreError, Write, threads};

use crate::{Upkeep, warm};

/// Longer than a function runs, and than it remembers a run after that.
const REMEMBERED: Duration = warm::MAX_AGE.saturating_mul(3);
const RECORDS_OF_A_WRITE: usize = 100;

impl Upkeep<'_> {
    /// `last` is written with the end of its row.
    pub(crate) async fn delete(self, team: TeamId, row: &Row, mut last: Write) -> Result<(), StoreError> {
        let run = RunRef { team, id: row.run.id };
        if !row.run.is_trial {
            self.delete_trials(run).await?;
        }
        for sort in &row.claims {
            let key = runs::claims(team).key(sort);
            if let Some(held) = self.runs.store.get::<RunId>(&key).await?.filter(|held| held.value == run.id)
            {
                match self.runs.store.commit(Write::new().delete(key, Expect::Revision(held.revision))).await
                {
                    Ok(_) | Err(StoreError::Refused) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        if let Some(id) = row.run.thread_id {
            self.runs.threads().leave(ThreadRef { team, id }, run.id, row.turn).await?;
        }
        match row.run.finished_at {
            Some(at) if self.runs.ports.clock.now().since(at) < REMEMBERED => self.erase_journal(run).await?,
            _ => self.delete_journal(run).await?,
        }
        self.delete_belongings(run).await?;
        let mut keys = Vec::new();
        if let Some(id) = row.run.thread_id {
            keys.push(threads::members(ThreadRef { team, id }).key(run.id));
        }

        if row.run.finished_at.is_none_or(|at| self.runs.ports.clock.now().since(at) < REMEMBERED) {
            keys.push(runs::live_key(run));
        }
        for key in keys {
            self.runs.store.commit(Write::new().delete(key, Expect::Anything)).await?;
        }
        last.delete(runs::rows(team, row.run.is_trial).key(run.id), Expect::Anything);
        if row.account.is_some() {
            last.delete(runs::list(team).of_user(row.account).key(run.id), Expect::Anything);
        }
        if row.run.status == Status::Failed {
            last.delete(Claim::Successor(run.id).key(team), Expect::Anything);
        }
        self.runs.store.commit(&last).await.map(drop)
    }

    /// They hold its text, and refer to its files.
    async fn delete_trials(self, original: RunRef) -> Result<(), StoreError> {
        let (store, prefix) = (&self.runs.store, runs::forks_of(original.id));
        loop {
            let next = store
                .all::<RunId>(runs::claims(original.team).query().after(Some(&prefix)).limit(1))
                .await?
                .pop();
            let Some(claim) = next.filter(|claim| claim.key.sort.starts_with(&prefix)) else { return Ok(()) };
            self.runs.eraser(original.team).delete_trial(claim.value).await?;
            store.commit(Write::new().delete(claim.key, Expect::Anything)).await?;
        }
    }

    /// The first record goes first: a journal without it is no run.
    pub(crate) async fn delete_journal(self, run: RunRef) -> Result<(), StoreError> {
        let store = &self.runs.store;
        store.commit(Write::new().delete(runs::record_key(run, 0), Expect::Anything)).await?;
        loop {
            let keys = store.keys(runs::journal(run).query().limit(RECORDS_OF_A_WRITE)).await?;
            store.delete_each(&keys).await?;
            if keys.len() < RECORDS_OF_A_WRITE {
                return Ok(());
            }
        }
    }

    pub(crate) async fn delete_belongings(self, run: RunRef) -> Result<(), StoreError> {
        for partition in [runs::tree(run), threads::sessions(run.team, Scope::Run(run.id))] {
            self.runs.store.delete_each(&self.runs.store.keys(partition.query()).await?).await?;
        }
        Ok(self.runs.ports.blobs.delete_under(&BlobKey::run(run)).await?)
    }

    /// A worker that remembers the run as live would find its next record's number free, and go on with it.
    async fn erase_journal(self, run: RunRef) -> Result<(), StoreError> {
        let until = self.runs.ports.clock.now() + REMEMBERED;
        // A call that is under way may yet store its result.
        let leftovers = Due::Leftovers { run, at: until };
        self.runs
            .store
            .commit(Write::new().put(runs::wake_key(run, until), &leftovers, Expect::Anything)?)
            .await?;
        for keys in self.runs.store.keys(runs::journal(run).query()).await?.chunks(RECORDS_OF_A_WRITE) {
            let mut write = Write::new();
            for key in keys {
                write.put_until(key.clone(), &Stored::Erased, Expect::Anything, until)?;
            }
            self.runs.store.commit(&write).await?;
        }
        Ok(())
    }
}
