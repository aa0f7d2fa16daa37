//! Threads. A head names the run whose turn it is, a queue holds those that wait for theirs, and a
//! log holds what each has left.

mod delete;
mod format_1;
mod layers;
mod list;
mod log;
mod turns;

use oa_domain::{AccountId, ResourceId, RunId, TeamId, ThreadId, ThreadRef};
use oa_store::runs::Claim;
use oa_store::threads::{self, Head};
use oa_store::{Item, StoreError};

use crate::{Runs, RunsError};

pub(crate) use self::layers::{BaseCache, base_cache};
pub use self::list::ThreadFilter;
pub use self::log::Context;
pub(crate) use self::log::{TurnCache, turn_cache};

#[derive(Clone, Copy)]
pub struct Threads<'a> {
    pub(crate) runs: &'a Runs,
}

impl Threads<'_> {
    pub async fn head(self, thread: ThreadRef) -> Result<Option<Item<Head>>, StoreError> {
        self.runs.store.get(&threads::head_key(thread)).await
    }

    pub(crate) async fn named(
        self,
        team: TeamId,
        agent: ResourceId,
        user: Option<AccountId>,
        name: &str,
    ) -> Result<Option<Item<Head>>, RunsError> {
        let (store, key) = (&self.runs.store, Claim::ThreadName(agent, user, name).key(team));
        let mut first = store.get::<RunId>(&key).await?;
        if first.is_none() && user.is_none() {
            if let Some(claim) = store.get::<RunId>(&Claim::UnloggedThread(agent, name).key(team)).await? {
                format_1::give_a_log(self, team, claim).await?;
            }
            first = store.get(&key).await?;
        }
        match first {
            Some(first) => Ok(self.head(ThreadRef { team, id: ThreadId(first.value.0) }).await?),
            None => Ok(None),
        }
    }
}
