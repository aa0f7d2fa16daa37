//! Deleting the runs that a team no longer keeps.

use oa_domain::TeamId;
use oa_domain::team::Team;
use oa_store::runs::{self, Row};
use oa_store::{StoreError, Write};

use crate::{RunsError, Upkeep};

const ROWS_AT_ONCE: usize = 100;
/// Bounds one pass; the next takes up the rest.
const EXPIRED_IN_A_PASS: usize = 1_000;

impl Upkeep<'_> {
    /// Deletes the runs that ended longer ago than the team keeps them. Gives how many.
    pub async fn expire(self, team: &Team) -> Result<usize, RunsError> {
        let now = self.runs.ports.clock.now();
        let is_old = |at| now.since(at) > team.settings.retention();
        // Most passes find nothing, and should read one row to learn that.
        let (mut expired, mut after, mut batch) = (0, None, 1);
        loop {
            let page =
                self.runs.store.page::<Row>(runs::list(team.id).query().after(after).limit(batch)).await?;
            for row in page.items.iter().map(|item| &item.value) {
                if !is_old(row.run.created_at) || expired >= EXPIRED_IN_A_PASS {
                    return Ok(expired);
                }
                if row.run.finished_at.is_some_and(is_old)
                    && !self.tree_is_live(team.id, row).await?
                    && !self.runs.threads().is_reading(team.id, row).await?
                {
                    self.delete(team.id, row, Write::new()).await?;
                    expired += 1;
                }
            }
            (after, batch) = (page.next, ROWS_AT_ONCE);
            if after.is_none() {
                return Ok(expired);
            }
        }
    }

    /// Deletes every run of a team that has been deleted.
    pub async fn purge(self, team: TeamId) -> Result<(), RunsError> {
        loop {
            let rows = self.runs.store.all::<Row>(runs::list(team).query().limit(ROWS_AT_ONCE)).await?;
            if rows.is_empty() {
                break;
            }
            for row in rows {
                self.delete(team, &row.value, Write::new()).await?;
            }
        }
        self.runs.threads().purge(team).await?;
        self.runs.store.delete_all(runs::waiting(team).query()).await?;
        Ok(self.runs.store.delete_all(runs::claims(team).query()).await?)
    }

    /// A parent may yet read a child that has ended.
    async fn tree_is_live(self, team: TeamId, row: &Row) -> Result<bool, StoreError> {
        if row.run.parent.is_none() {
            return Ok(false);
        }
        let root = self.runs.store.get::<Row>(&runs::list(team).key(row.run.root)).await?;
        Ok(root.is_some_and(|root| !root.value.run.status.is_finished()))
    }
}
