//! Lists of runs.

use std::str::FromStr;

use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::run::{Run, Status};
use oa_domain::user::UserId;
use oa_domain::{BadId, Name, Problem, RunId, RunRef, TeamId, Timestamp};
use oa_store::runs::{self, Row};
use oa_store::{Page, StoreError};

use crate::indexes::abridged;
use crate::scope::Owner;
use crate::{Reader, RunsError, Scope, Viewer};

/// A filter that matches little ends its page after this many rows, with a cursor to go on from.
const ROWS_SEARCHED: usize = 5_000;
const ROWS_AT_ONCE: usize = 500;
const READS_AT_ONCE: usize = 16;

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub agent: Option<Name>,
    pub status: Option<Status>,
    pub trigger: Option<Name>,
    pub thread: Option<String>,
    pub user: Option<UserId>,
    pub root: Option<Root>,
    pub since: Option<Timestamp>,
    /// Whether trials are listed too. They are when it asks for a tree, or for those of one run.
    pub trials: bool,
    pub trial_of: Option<RunId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// Only root runs, or only children.
    Is(bool),
    /// The runs of one tree.
    Of(RunId),
}

impl FromStr for Root {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        text.parse().map(Self::Is).or_else(|_| text.parse().map(Self::Of))
    }
}

impl Filter {
    fn has_trials(&self) -> bool {
        self.trials || self.trial_of.is_some() || matches!(self.root, Some(Root::Of(_)))
    }

    fn admits(&self, run: &Run) -> bool {
        (!run.is_trial || self.has_trials() && (self.user.is_none() || self.user == run.user))
            && (self.trial_of.is_none() || self.trial_of == run.trial_of)
            && self.agent.as_ref().is_none_or(|agent| agent.is(&run.agent))
            && self.status.is_none_or(|status| status == run.status)
            && self.trigger.as_ref().is_none_or(|wanted| run.trigger.as_ref().is_some_and(|t| wanted.is(t)))
            && (self.thread.is_none() || self.thread == run.thread)
            && self
                .root
                .is_none_or(|root| root == Root::Is(run.parent.is_none()) || root == Root::Of(run.root))
    }

    /// Whether neither this run nor any older one can match.
    fn ends_at(&self, run: &Run) -> bool {
        self.since.is_some_and(|since| run.created_at < since)
            || self.trial_of.is_some_and(|original| run.id < original)
            || matches!(self.root, Some(Root::Of(root)) if run.id < root)
    }
}

impl Reader<'_> {
    /// Newest first.
    pub async fn list(
        self,
        scope: &Scope,
        filter: &Filter,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<Run>, RunsError> {
        let user = match self.owner(scope, filter.user.as_ref()).await? {
            Owner::Team => None,
            Owner::User(account) => Some(account),
            Owner::Nobody => return Ok(Page { items: Vec::new(), next: None }),
        };
        let team = scope.team;
        let of_runs = filter.trial_of.is_none().then(|| runs::list(team).of_user(user));
        let of_trials =
            (filter.has_trials() && scope.viewer == Viewer::Member).then(|| runs::rows(team, true));
        let partitions = Vec::from_iter(of_runs.into_iter().chain(of_trials));
        let mut after: Option<RunId> = cursor.map(str::parse).transpose().map_err(|_| bad_cursor())?;
        let (mut found, mut searched, mut batch) = (Vec::new(), 0, limit.saturating_add(1));
        let more = 'search: loop {
            let mut rows = Vec::new();
            for partition in &partitions {
                let query = partition.clone().query().descending().after(after).limit(batch);
                rows.extend(self.runs.store.all::<Row>(query).await?);
            }
            rows.sort_by_key(|row| std::cmp::Reverse(row.value.run.id));
            rows.dedup_by_key(|row| row.value.run.id);
            rows.truncate(batch);
            let is_last_page = rows.len() < batch;
            searched += rows.len();
            for row in rows.into_iter().map(|row| row.value) {
                let admitted = filter.admits(&row.run) && self.sees_row(scope, &row).await?;
                if filter.ends_at(&row.run) || (admitted && found.len() >= limit) {
                    break 'search !filter.ends_at(&row.run);
                }
                after = Some(row.run.id);
                found.extend(admitted.then_some(row));
            }
            if is_last_page || searched >= ROWS_SEARCHED {
                break !is_last_page;
            }
            batch = ROWS_AT_ONCE;
        };
        let current = stream::iter(found).map(|row| self.refreshed(team, row)).buffered(READS_AT_ONCE);
        let mut items: Vec<Run> = current.try_collect().await?;
        items.retain(|run| filter.admits(run));
        Ok(Page { items, next: after.filter(|_| more).map(|id| id.to_string()) })
    }

    /// In the order of their delegation.
    pub async fn children(self, run: RunRef) -> Result<Vec<Run>, RunsError> {
        let children = self.runs.require(run).await?.children.clone();
        let rows = stream::iter(children).map(|child| async move {
            match self.row(run.team, child).await? {
                Some(row) => self.refreshed(run.team, row).await.map(Some),
                None => Ok(None),
            }
        });
        let rows: Vec<_> = rows.buffered(READS_AT_ONCE).try_collect().await?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// A row changes only with the status, so a live run's steps and spend come from its journal.
    async fn refreshed(self, team: TeamId, Row { run, has_children, .. }: Row) -> Result<Run, StoreError> {
        if run.status.is_finished() {
            let run = self.runs.with_successor(team, run).await?;
            return if has_children { self.runs.with_descendants(team, run).await } else { Ok(run) };
        }
        match self.runs.load(RunRef { team, id: run.id }).await? {
            Some(state) => self.runs.view(&state).await.map(abridged),
            None => Ok(run),
        }
    }
}

pub(crate) fn bad_cursor() -> Problem {
    Problem::invalid("`cursor` is not one that this list gave; pass `next_cursor` as it came")
}
