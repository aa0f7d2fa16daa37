//! Threads and their messages, as callers see them.

use oa_domain::limits::MIB;
use oa_domain::team::Team;
use oa_domain::thread::{Thread, ThreadMessage};
use oa_domain::user::UserId;
use oa_domain::{Name, Nonce, Problem, RunId, RunRef, ThreadId, ThreadRef};
use oa_journal::Said;
use oa_store::threads::{self, Head};
use oa_store::{Item, Page};

use super::{Threads, format_1};
use crate::list::bad_cursor;
use crate::scope::Owner;
use crate::{RunsError, Scope};

/// A filter that matches little ends its page after this many, with a cursor to go on from.
const THREADS_SEARCHED: usize = 5_000;
const TURNS_AT_ONCE: usize = 25;
const PAGE_BYTES: usize = 2 * MIB;

#[derive(Debug, Clone, Default)]
pub struct ThreadFilter {
    pub agent: Option<Name>,
    pub name: Option<String>,
    pub user: Option<UserId>,
}

impl Threads<'_> {
    /// With its revision, which changes when a run begins.
    pub async fn get(self, thread: ThreadRef) -> Result<(Thread, Nonce), RunsError> {
        self.require(thread).await.map(|head| (view(head.value), head.revision))
    }

    /// A thread that is out of scope is not told from one that never was.
    pub async fn find(self, scope: &Scope, id: ThreadId) -> Result<ThreadRef, RunsError> {
        let thread = ThreadRef { team: scope.team, id };
        match self.head(thread).await? {
            Some(head) if scope.has_thread(&head.value) => Ok(thread),
            _ => Err(Problem::not_found("thread", id).into()),
        }
    }

    pub(crate) async fn require(self, thread: ThreadRef) -> Result<Item<Head>, RunsError> {
        Ok(self.head(thread).await?.ok_or_else(|| Problem::not_found("thread", thread.id))?)
    }

    /// By last use, the latest first.
    pub async fn list(
        self,
        team: &Team,
        scope: &Scope,
        filter: &ThreadFilter,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<Thread>, RunsError> {
        let store = &self.runs.store;
        let user = match self.runs.reader().owner(scope, filter.user.as_ref()).await? {
            Owner::Team => None,
            Owner::User(account) => Some(account),
            Owner::Nobody => return Ok(Page { items: Vec::new(), next: None }),
        };
        if let ThreadFilter { agent: Some(agent), name: Some(name), .. } = filter
            && let Some((agent, _)) = store.agent(team, agent).await?
        {
            let found =
                self.named(team.id, agent, user, name).await?.filter(|head| scope.has_thread(&head.value));
            return Ok(Page { items: found.map(|head| view(head.value)).into_iter().collect(), next: None });
        }
        if user.is_none() {
            format_1::give_all_logs(self, team.id).await?;
        }
        let is_filtered = filter.agent.is_some() || filter.name.is_some();
        let query = threads::recent(team.id, user).query().descending().after(cursor);
        let page =
            store.page::<Head>(query.limit(if is_filtered { THREADS_SEARCHED } else { limit })).await?;
        let admits = |head: &Head| {
            scope.has_thread(head)
                && filter.agent.as_ref().is_none_or(|agent| agent.is(&head.agent.name))
                && filter.name.as_ref().is_none_or(|name| *name == head.name)
        };
        let mut found = page.items.into_iter().filter(|item| admits(&item.value));
        let items: Vec<_> = found.by_ref().take(limit).collect();
        let next =
            if found.next().is_some() { items.last().map(|last| last.key.sort.clone()) } else { page.next };
        Ok(Page { items: items.into_iter().map(|item| view(item.value)).collect(), next })
    }

    /// Oldest first, with what the live run has so far. A cursor is a turn and a place in it.
    pub async fn messages(
        self,
        thread: ThreadRef,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<ThreadMessage>, RunsError> {
        let head = self.require(thread).await?.value;
        format_1::log_earlier_runs(self, thread, &head).await?;
        let start = cursor.map_or(Some((0, 0)), |cursor| {
            let (turn, place) = cursor.split_once('.')?;
            turn.parse::<u64>().ok().zip(place.parse::<usize>().ok())
        });
        let mut page = Filling { start: start.ok_or_else(bad_cursor)?, limit, bytes: 0, items: Vec::new() };
        let mut next = page.start.0;
        while next < head.turns {
            let before = next.checked_sub(1).map(|number| threads::turn_key(thread, number).sort);
            let turns =
                self.read(thread, threads::log(thread).query().after(before).limit(TURNS_AT_ONCE)).await?;
            let Some(last) = turns.last() else { break };
            next = last.number + 1;
            for turn in turns {
                if let Some(cursor) = page.add(turn.number, turn.run, turn.said) {
                    return Ok(Page { items: page.items, next: Some(cursor) });
                }
            }
        }
        let mut cursor = None;
        if next < head.turns
            && let Some(live) = self.runs.load(RunRef { team: thread.team, id: head.last_run }).await?
        {
            cursor = page.add(head.turns - 1, live.run.id, live.said());
        }
        Ok(Page { items: page.items, next: cursor })
    }
}

struct Filling {
    start: (u64, usize),
    limit: usize,
    bytes: usize,
    items: Vec<ThreadMessage>,
}

impl Filling {
    /// Gives the cursor of the first message that does not fit.
    fn add(&mut self, turn: u64, run: RunId, said: Vec<Said>) -> Option<String> {
        for (place, Said { by, text, files, at }) in said.into_iter().enumerate() {
            if (turn, place) < self.start {
                continue;
            }
            self.bytes += text.len();
            if !self.items.is_empty() && (self.items.len() >= self.limit || self.bytes > PAGE_BYTES) {
                return Some(format!("{turn}.{place}"));
            }
            self.items.push(ThreadMessage { role: by, text, files, run, at });
        }
        None
    }
}

fn view(Head { id, agent, name, user, last_run, created_at, used_at, .. }: Head) -> Thread {
    Thread {
        id,
        agent: agent.name,
        name,
        user: user.map(|user| user.id),
        last_run,
        created_at,
        last_used_at: used_at,
    }
}
