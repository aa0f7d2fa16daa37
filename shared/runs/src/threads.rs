//! Threads. A head names the run whose turn it is, a queue holds those that wait for theirs, and a
//! log holds what each has left.

mod delete;
mod format_1;
mod layers;
mod list;
mod log;
mod turns;

use std::sync::Arc;

use oa_domain::team::Team;
use oa_domain::user::UserId;
use oa_domain::{AccountId, Name, ResourceId, RunId, RunRef, TeamId, ThreadId, ThreadRef};
use oa_journal::State;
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

    /// The last run to have had its turn in the thread of this name, if there is one.
    pub async fn latest(
        self,
        team: &Team,
        agent: &Name,
        user: Option<&UserId>,
        name: &str,
    ) -> Result<Option<Arc<State>>, RunsError> {
        let store = &self.runs.store;
        let Some((agent, _)) = store.agent(team, agent).await? else { return Ok(None) };
        let account = match user {
            Some(user) => match store.user(team.id, user).await? {
                Some(known) => Some(known.value.account),
                None => return Ok(None),
            },
            None => None,
        };
        let Some(head) = self.named(team.id, agent, account, name).await? else { return Ok(None) };
        Ok(self.runs.load(RunRef { team: team.id, id: head.value.last_run }).await?)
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
