//! How much of a team one end user may take with their own token.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use oa_domain::run::Status;
use oa_domain::team::Team;
use oa_domain::{AccountId, Principal, Problem, ProblemCode, RunId, RunRef, TeamId, Timestamp, limits};
use oa_journal::Origin;
use oa_store::users::{self, Account};
use oa_store::{Expect, Item, StoreError, Write};

use crate::start::conflict;
use crate::{Runs, RunsError};

const MINUTE_MS: i64 = 60_000;
/// An hour, and the minute that counts are rounded down to.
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
        let mut account = runs.account(team.id, account).await?;
        let is_limited = matches!(origin.started_by, Principal::User(_));
        if is_limited {
            let most = team.settings.end_users.clone().unwrap_or_default().runs_per_hour();
            count(&mut account.value.starts, runs.ports.clock.now(), most, "runs")?;
        }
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

impl Runs {
    /// Refuses a user who has uploaded all that they may this hour.
    pub async fn count_upload(&self, team: TeamId, account: AccountId) -> Result<(), RunsError> {
        let (Item { key, revision, mut value }, mut write) =
            (self.account(team, account).await?, Write::new());
        count(&mut value.uploads, self.ports.clock.now(), limits::HOURLY_UPLOADS_OF_A_USER, "uploads")?;
        write.put(key, &value, Expect::Revision(revision))?;
        self.store.commit(&write).await?;
        Ok(())
    }

    async fn account(&self, team: TeamId, account: AccountId) -> Result<Item<Account>, RunsError> {
        let found = self.store.get(&users::account_key(team, account)).await?;
        found.ok_or_else(|| conflict("the user was erased meanwhile".into()))
    }
}

/// Adds one to this minute, unless the last hour has `most`.
fn count(
    by_minute: &mut BTreeMap<Timestamp, u32>,
    now: Timestamp,
    most: u32,
    what: &str,
) -> Result<(), Problem> {
    by_minute.retain(|minute, _| now.since(*minute) < WINDOW);
    if by_minute.values().sum::<u32>() >= most {
        let next = by_minute.keys().next().map_or(now, |first| *first + WINDOW);
        let detail =
            format!("you are at your limit of {what}, which is {most} an hour; try again after {next}");
        return Err(ProblemCode::RateLimited.because(detail));
    }
    *by_minute.entry(Timestamp(now.0 - now.0.rem_euclid(MINUTE_MS))).or_default() += 1;
    Ok(())
}
