//! The one way to start, append to, finish and wake a run.
//!
//! Every change is a record, put on the condition that its number is free, in one transaction with
//! the indexes that it affects. Whoever loses that race reads again and decides again. The messages
//! that a record makes owed are sent after it, and the run's live item outlasts them, so that
//! [`Upkeep::sweep`] and [`Upkeep::recover`] can send whatever a crash kept back.

mod admission;
mod aftermath;
mod announce;
mod attachments;
mod commit;
mod control;
mod credentials;
mod dead_letters;
mod delete;
mod erase;
mod follow;
mod fork;
mod hints;
mod history;
mod indexes;
mod list;
mod load;
mod orphans;
mod progress;
mod queue;
mod recovery;
mod retention;
mod scope;
mod send;
mod share;
mod start;
#[cfg(test)]
mod tests;
mod threads;
mod waits;
mod warm;

use std::sync::Arc;
use std::time::Duration;

use oa_domain::{Problem, RunRef, TeamId};
use oa_journal::{Illegal, State, Timeline};
use oa_money::Books;
use oa_ports::{PortError, Ports, Retry};
use oa_store::{Store, StoreError};
use tokio::sync::Semaphore;

pub use aftermath::Aftermath;
pub use commit::Change;
pub use erase::Eraser;
pub use follow::{Events, Follower, Live, Position, Shown};
pub use fork::Fork;
pub use hints::Hints;
pub use history::as_history;
pub use list::{Filter, Root};
pub use oa_store::Page;
pub use queue::Queue;
pub use scope::{Scope, Viewer};
pub use start::Start;
pub use threads::{Context, ThreadFilter, Threads};
pub use waits::Waits;
use warm::Warm;

/// Reads journals, appends to them and sends what they are owed. Each other job is a type that borrows it.
#[derive(Clone)]
pub struct Runs {
    store: Store,
    ports: Ports,
    states: Arc<Warm<State>>,
    timelines: Arc<Warm<Timeline>>,
    turns: Arc<threads::TurnCache>,
    bases: Arc<threads::BaseCache>,
    cold_reads: Arc<Semaphore>,
}

impl Runs {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self {
            store,
            ports,
            states: Arc::default(),
            timelines: Arc::default(),
            turns: Arc::new(threads::turn_cache()),
            bases: Arc::new(threads::base_cache()),
            cold_reads: Arc::new(Semaphore::new(COLD_READS)),
        }
    }

    pub fn starts(&self) -> Starts<'_> {
        Starts { runs: self }
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { runs: self }
    }

    pub fn upkeep(&self) -> Upkeep<'_> {
        Upkeep { runs: self }
    }

    pub fn queue(&self, team: TeamId) -> Queue<'_> {
        Queue { runs: self, team }
    }

    pub fn eraser(&self, team: TeamId) -> Eraser<'_> {
        Eraser { runs: self, team, is_by_a_user: false }
    }

    pub fn hints(&self, team: TeamId) -> Hints<'_> {
        Hints { runs: self, team }
    }

    pub fn aftermath(&self) -> Aftermath<'_> {
        Aftermath { runs: self }
    }

    fn books(&self) -> Books<'_> {
        Books { store: &self.store, ports: &self.ports }
    }

    pub fn threads(&self) -> Threads<'_> {
        Threads { runs: self }
    }

    pub fn waits(&self) -> Waits<'_> {
        Waits { runs: self }
    }
}

/// Starting and retrying root runs.
#[derive(Clone, Copy)]
pub struct Starts<'a> {
    runs: &'a Runs,
}

/// Listing runs, and following one.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    runs: &'a Runs,
}

/// What no run asks for: recovery, dead letters, retention and deleting.
#[derive(Clone, Copy)]
pub struct Upkeep<'a> {
    runs: &'a Runs,
}

#[derive(Debug, thiserror::Error)]
pub enum RunsError {
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<PortError> for RunsError {
    fn from(error: PortError) -> Self {
        Self::Store(error.into())
    }
}

/// For work that no caller asked for, where a refusal can only be a lost race.
impl From<RunsError> for StoreError {
    fn from(error: RunsError) -> Self {
        match error {
            RunsError::Refused(_) => Self::Refused,
            RunsError::Store(error) => error,
        }
    }
}

impl From<RunsError> for Retry {
    fn from(error: RunsError) -> Self {
        match error {
            RunsError::Refused(problem) => Self::Failed(problem.detail),
            RunsError::Store(error) => error.into(),
        }
    }
}

fn corrupt(run: RunRef, cause: impl ToString) -> StoreError {
    StoreError::Corrupt { key: format!("the journal of {}", run.id), cause: cause.to_string() }
}

fn illegal(run: RunRef) -> impl Fn(Illegal) -> StoreError {
    move |cause| corrupt(run, cause)
}

/// Whole journals read at once. Each is in memory while it is, so a crowd of readers takes turns.
const COLD_READS: usize = 16;
/// Lost races that one operation sits through. Each means that another writer got on.
const RACES: u32 = 200;
/// For long work that a request begins: within what a gateway allows it. A later pass does the rest.
const TIME_OF_A_PASS: Duration = Duration::from_secs(15);

fn contended() -> RunsError {
    oa_domain::ProblemCode::Unavailable.because("too many writes at once; try again").into()
}
