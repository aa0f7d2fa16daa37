//! Retention, and removing what deleted teams had.

use std::time::Duration;

use oa_domain::{TeamId, Timestamp};
use oa_ports::{BlobKey, do_all};
use oa_runs::RunsError;
use oa_store::teams::DeletedTeam;

use crate::Housekeeping;

const AT_ONCE: usize = 8;
/// Teams take turns, so that a tick costs the same however many there are.
const TEAMS_OF_A_TICK: usize = 50;
/// For retention. The next tick takes up the rest.
const TIME_OF_A_TICK: Duration = Duration::from_secs(45);
/// Longer than any function runs. Work that was under way when a team was deleted may write until then.
const SETTLING: Duration = Duration::from_secs(20 * 60);

impl Housekeeping {
    pub(crate) async fn expire_runs(&self) -> Result<(), RunsError> {
        let teams = self.store.teams().await?;
        let until = self.ports.clock.now() + TIME_OF_A_TICK;
        let minute = self.ports.clock.now().0.unsigned_abs() / 60_000;
        let turn = minute as usize % teams.len().div_ceil(TEAMS_OF_A_TICK).max(1);
        let teams = teams.iter().skip(turn * TEAMS_OF_A_TICK).take(TEAMS_OF_A_TICK);
        do_all(AT_ONCE, teams.map(|team| self.expire(team.id, until)).collect()).await
    }

    async fn expire(&self, team: TeamId, until: Timestamp) -> Result<(), RunsError> {
        if let Some(team) = self.store.team(team).await? {
            self.runs.upkeep().expire(&team.value, until).await?;
        }
        Ok(())
    }

    pub(crate) async fn purge_teams(&self) -> Result<(), RunsError> {
        do_all(AT_ONCE, self.store.deleted_teams().await?.into_iter().map(|team| self.purge(team)).collect())
            .await
    }

    async fn purge(&self, DeletedTeam { id: team, at }: DeletedTeam) -> Result<(), RunsError> {
        let settled = self.ports.clock.now().since(at) > SETTLING;
        // First, so that no cron starts a run meanwhile.
        self.store.purge_triggers(team).await?;
        self.runs.upkeep().purge(team).await?;
        self.store.purge_team(team).await?;
        for folder in [BlobKey::team(team), BlobKey::uploads(team)] {
            self.ports.blobs.delete_under(&folder).await?;
        }
        self.ports.shredder.request();
        if settled {
            self.store.forget_team(team).await?;
        }
        Ok(())
    }
}
