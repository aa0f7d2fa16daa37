//! Which runs and threads a caller can see. An id from outside becomes a [`RunRef`] only here.

use oa_domain::user::{User, UserId};
use oa_domain::{AccountId, Name, Problem, RunId, RunRef, TeamId};
use oa_store::StoreError;
use oa_store::erasures::{self, Erased};
use oa_store::runs::{self, Row};
use oa_store::threads::Head;

use crate::{Reader, RunsError};

#[derive(Debug, Clone, PartialEq)]
pub enum Viewer {
    Member,
    /// Sees only their own root runs and threads, of these agents.
    User {
        user: User,
        agents: Vec<Name>,
    },
}

#[derive(Debug, Clone)]
pub struct Scope {
    pub team: TeamId,
    pub viewer: Viewer,
    erasing: Vec<Erased>,
}

impl Viewer {
    pub fn user(&self) -> Option<&User> {
        if let Self::User { user, .. } = self { Some(user) } else { None }
    }

    pub fn may_run(&self, agent: &Name) -> bool {
        match self {
            Self::Member => true,
            Self::User { agents, .. } => agents.iter().any(|own| own.is(agent)),
        }
    }
}

impl Scope {
    pub fn is_erasing(&self, erased: Erased) -> bool {
        self.erasing.contains(&erased)
    }

    fn is_whole(&self) -> bool {
        self.viewer == Viewer::Member && self.erasing.is_empty()
    }

    fn has(&self, account: Option<AccountId>, agent: &Name) -> bool {
        self.viewer.may_run(agent)
            && self.viewer.user().is_none_or(|user| Some(user.account) == account)
            && !account.is_some_and(|account| self.is_erasing(Erased::User(account)))
    }

    fn has_root(&self, Row { run, account, .. }: &Row) -> bool {
        self.has(*account, &run.agent)
            && (!run.is_trial || self.viewer == Viewer::Member)
            && !self.is_erasing(run.thread_id.map_or(Erased::Run(run.id), Erased::Thread))
    }

    pub(crate) fn has_thread(&self, head: &Head) -> bool {
        self.has(head.account(), &head.agent.name)
    }
}

/// Whose list to read.
pub(crate) enum Owner {
    Team,
    User(AccountId),
    Nobody,
}

impl Reader<'_> {
    pub async fn scope(self, team: TeamId, viewer: Viewer) -> Result<Scope, StoreError> {
        let erasing = self.runs.store.all(erasures::unfinished(team).query()).await?;
        Ok(Scope { team, viewer, erasing: erasing.into_iter().map(|item| item.value).collect() })
    }

    /// A run that is out of scope is not told from one that never was.
    pub async fn find(self, scope: &Scope, id: RunId) -> Result<RunRef, RunsError> {
        match self.sees(scope, id).await? {
            true => Ok(RunRef { team: scope.team, id }),
            false => Err(Problem::not_found("run", id).into()),
        }
    }

    pub(crate) async fn sees(self, scope: &Scope, id: RunId) -> Result<bool, StoreError> {
        if scope.is_whole() {
            return Ok(true);
        }
        let Some(row) = self.row(scope.team, id).await? else { return Ok(false) };
        self.sees_row(scope, &row).await
    }

    pub(crate) async fn sees_row(self, scope: &Scope, row: &Row) -> Result<bool, StoreError> {
        Ok(match row.run.parent {
            None => scope.has_root(row),
            Some(_) if scope.viewer != Viewer::Member => false,
            Some(_) => {
                scope.is_whole()
                    || self.row(scope.team, row.run.root).await?.is_none_or(|root| scope.has_root(&root))
            }
        })
    }

    pub(crate) async fn row(self, team: TeamId, id: RunId) -> Result<Option<Row>, StoreError> {
        let row = match self.runs.store.get(&runs::list(team).key(id)).await? {
            None => self.runs.store.get(&runs::rows(team, true).key(id)).await?,
            row => row,
        };
        Ok(row.map(|item| item.value))
    }

    pub(crate) async fn owner(self, scope: &Scope, wanted: Option<&UserId>) -> Result<Owner, StoreError> {
        Ok(match (scope.viewer.user(), wanted) {
            (Some(own), Some(wanted)) if own.id != *wanted => Owner::Nobody,
            (Some(own), _) => Owner::User(own.account),
            (None, Some(wanted)) => self
                .runs
                .store
                .user(scope.team, wanted)
                .await?
                .map_or(Owner::Nobody, |it| Owner::User(it.value.account)),
            (None, None) => Owner::Team,
        })
    }
}
