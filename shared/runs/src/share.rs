//! How much of a team one end user may take with their own token.

use std::time::Duration;

use futures::future::try_join_all;
use oa_domain::run::Status;
use oa_domain::team::Team;
use oa_domain::{Principal, ProblemCode, RunId, RunRef, Timestamp, limits};
use oa_journal::Origin;
use oa_store::users::{self, Account};
use oa_store::{Expect, Item, StoreError, Write};

use crate::start::conflict;
use crate::{Runs, RunsError};

const MINUTE_MS: i64 = 60_000;
/// An hour, and the minute that starts are rounded down to.
const WINDOW: Duration = Duration::from_secs(61 * 60);

/// A user's account, for the write that creates a run of theirs.
pub(crate) struct Share<'a> {
    runs: &'a Runs,
    run: RunRef,
    account: Item<Account>,
    /// A runner's starts for a user are held only to the team's limits.
    is_limited: bool,
}

impl<'a> Share<'a> {
    /// Refuses a user who has started all that they may this hour.
    pub async fn open(
        runs: &'a Runs,
        team: &Team,
        run: RunRef,
        origin: &Origin,
    ) -> Result<Option<Self>, RunsError> {
        let Some(account) = origin.account() else { return Ok(None) };
        let found = runs.store.get::<Account>(&users::account_key(team.id, account)).await?;
        let mut account = found.ok_or_else(|| conflict("the user was erased meanwhile".into()))?;
        let is_limited = matches!(origin.started_by, Principal::User(_));
        let (now, starts) = (runs.ports.clock.now(), &mut account.value.starts);
        starts.retain(|minute, _| now.since(*minute) < WINDOW);
        let most = team.settings.end_users.clone().unwrap_or_default().runs_per_hour();
        if is_limited && starts.values().sum::<u32>() >= most {
            let next = starts.keys().next().map_or(now, |first| *first + WINDOW);
            let detail =
                format!("you are at your limit of runs, which is {most} an hour; try again after {next}");
            return Err(ProblemCode::RateLimited.because(detail).into());
        }
        *starts.entry(Timestamp(now.0 - now.0.rem_euclid(MINUTE_MS))).or_default() += 1;
        Ok(Some(Self { runs, run, account, is_limited }))
    }

    pub async fn check_room_in_queue(&self) -> Result<(), RunsError> {
        if !self.is_limited || self.still_queued().await?.len() < limits::QUEUED_RUNS_OF_A_USER {
            return Ok(());
        }
        Err(ProblemCode::QueueFull
            .because(format!("you have {} runs queued, the most allowed", limits::QUEUED_RUNS_OF_A_USER))
            .into())
    }

    /// Either way the write is refused once the user is erased.
    pub async fn take(&self, write: &mut Write, is_queued: bool) -> Result<(), StoreError> {
        let Item { key, revision, mut value } = self.account.clone();
        if !self.is_limited {
            write.check(key, Expect::Present);
            return Ok(());
        }
        if is_queued {
            value.queued = self.still_queued().await?;
            value.queued.push(self.run.id);
        }
        write.put(key, &value, Expect::Revision(revision)).map(drop)
    }

    async fn still_queued(&self) -> Result<Vec<RunId>, StoreError> {
        let rows = self.account.value.queued.iter().map(|id| self.runs.reader().row(self.run.team, *id));
        let runs = try_join_all(rows).await?.into_iter().flatten().map(|row| row.run);
        Ok(runs.filter(|run| run.status == Status::Queued).map(|run| run.id).collect())
    }
}
