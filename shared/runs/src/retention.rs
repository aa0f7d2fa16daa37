//! Deleting the runs that a team no longer keeps.

use futures::{StreamExt, stream};
use oa_domain::team::Team;
use oa_domain::{TeamId, Timestamp};
use oa_store::runs::{self, Row};
use oa_store::{StoreError, Write, queue};

use crate::{RunsError, Upkeep};

const ROWS_AT_ONCE: usize = 200;
/// A run takes several requests in turn, and a team can start a hundred in a second.
const RUNS_AT_ONCE: usize = 32;

impl Upkeep<'_> {
    /// Deletes the runs that ended longer ago than the team keeps them, up to `until`. Gives how many.
    pub async fn expire(self, team: &Team, until: Timestamp) -> Result<usize, RunsError> {
        Ok(self.expire_among(team, false, until).await? + self.expire_among(team, true, until).await?)
    }

    async fn expire_among(self, team: &Team, trials: bool, until: Timestamp) -> Result<usize, RunsError> {
        let (store, clock) = (&self.runs.store, &self.runs.ports.clock);
        let cutoff = clock.now() - team.settings.retention();
        // Most passes find nothing, and should read one row to learn that.
        let (mut expired, mut after, mut batch) = (0, None, 1);
        loop {
            let page =
                store.page::<Row>(runs::rows(team.id, trials).query().after(after).limit(batch)).await?;
            let rows = page.items.iter().map(|item| &item.value);
            let old = rows.clone().filter(|row| row.run.finished_at.is_some_and(|at| at < cutoff));
            let deletions: Vec<_> = old.map(|row| self.delete_unless_needed(team.id, row)).collect();
            for was_deleted in
                stream::iter(deletions).buffer_unordered(RUNS_AT_ONCE).collect::<Vec<_>>().await
            {
                expired += usize::from(was_deleted?);
            }
            let is_last = page.next.is_none() || rows.clone().any(|row| row.run.created_at >= cutoff);
            if is_last || clock.now() > until {
                return Ok(expired);
            }
            after = page.next;
            batch = ROWS_AT_ONCE;
        }
    }

    async fn delete_unless_needed(self, team: TeamId, row: &Row) -> Result<bool, StoreError> {
        if self.tree_is_live(team, row).await? || self.runs.threads().is_reading(team, row).await? {
            return Ok(false);
        }
        self.delete(team, row, Write::new()).await.map(|()| true)
    }

    /// Deletes every run of a team that has been deleted.
    pub async fn purge(self, team: TeamId) -> Result<(), RunsError> {
        loop {
            let mut rows = Vec::new();
            for trials in [true, false] {
                rows.extend(
                    self.runs.store.all::<Row>(runs::rows(team, trials).query().limit(ROWS_AT_ONCE)).await?,
                );
            }
            if rows.is_empty() {
                break;
            }
            for row in rows {
                self.delete(team, &row.value, Write::new()).await?;
            }
        }
        self.runs.threads().purge(team).await?;
        self.runs.eraser(team).purge_users().await?;
        for partition in [runs::waiting(team), runs::claims(team), queue::line(team), queue::counts(team)] {
            self.runs.store.delete_all(partition.query()).await?;
        }
        Ok(())
    }

    /// A parent may yet read a child that has ended.
    async fn tree_is_live(self, team: TeamId, row: &Row) -> Result<bool, StoreError> {
        if row.run.parent.is_none() {
            return Ok(false);
        }
        let root = self.runs.store.get::<Row>(&runs::rows(team, row.run.is_trial).key(row.run.root)).await?;
        Ok(root.is_some_and(|root| !root.value.run.status.is_finished()))
    }
}
