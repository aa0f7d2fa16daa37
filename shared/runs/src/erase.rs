//! Erasing a run, a thread or a user.
//!
//! One write puts it out of reach, with the audit's entry and a reminder for the sweep. The request then deletes
//! for as long as it may. Every step can be done again, so the sweep does them all once more.

mod trees;

use std::time::Duration;

use oa_domain::audit::{Action, AuditEntry, AuditKind};
use oa_domain::user::UserId;
use oa_domain::{
    AccountId, Nonce, Principal, Problem, RunId, RunRef, TeamId, ThreadId, ThreadRef, Timestamp,
};
use oa_ports::BlobKey;
use oa_ports::message::Cause;
use oa_store::erasures::{self, Erased};
use oa_store::notes::Owner;
use oa_store::runs::{self, Claim, Due, Row};
use oa_store::threads::{self, Head};
use oa_store::{Expect, Item, StoreError, Write, sign_ins, users};

use self::trees::Reason;
use crate::start::conflict;
use crate::{RACES, Runs, RunsError, TIME_OF_A_PASS, contended};

/// Longer than a request that was let in before the erasure can go on writing.
const SECOND_PASS: Duration = Duration::from_secs(3 * 60);
const AT_ONCE: usize = 100;

#[derive(Clone, Copy)]
pub struct Eraser<'a> {
    pub(crate) runs: &'a Runs,
    pub(crate) team: TeamId,
    /// An end user's deleting takes nothing of the team's.
    pub(crate) is_by_a_user: bool,
}

impl Eraser<'_> {
    /// With its children and its later retries.
    pub async fn run(self, id: RunId, by: &Principal) -> Result<(), RunsError> {
        let Row { run, .. } =
            self.runs.reader().row(self.team, id).await?.ok_or_else(|| Problem::not_found("run", id))?;
        if run.parent.is_some() {
            return Err(conflict(format!("run {id} was delegated to; delete its root, {}", run.root)));
        }
        if let Some(state) = self.runs.load(RunRef { team: self.team, id }).await?
            && let Some(name) = &state.origin.thread
        {
            let thread = run.thread_id.map_or_else(|| format!("`{name}`"), |thread| thread.to_string());
            return Err(conflict(format!("run {id} is part of a conversation; delete its thread, {thread}")));
        }
        self.runs.store.commit(&self.begin(Erased::Run(id), by, AuditKind::Run, id.to_string())?).await?;
        self.first_pass(Erased::Run(id)).await
    }

    /// `check` is given the thread's revision.
    pub async fn thread(
        mut self,
        id: ThreadId,
        by: &Principal,
        check: impl Fn(Nonce) -> Result<(), Problem>,
    ) -> Result<(), RunsError> {
        self.is_by_a_user = matches!(by, Principal::User(_));
        let threads = self.runs.threads();
        for _ in 0..RACES {
            let head = threads.require(ThreadRef { team: self.team, id }).await?;
            check(head.revision)?;
            let write = self.begin(Erased::Thread(id), by, AuditKind::Thread, id.to_string())?;
            match threads.delete_head(self.team, head, write).await {
                Ok(()) => return self.first_pass(Erased::Thread(id)).await,
                Err(StoreError::Refused) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(contended())
    }

    /// A user of whom nothing is kept is in the audit all the same, as proof that the request was met.
    pub async fn user(self, id: &UserId, by: &Principal) -> Result<(), RunsError> {
        let store = &self.runs.store;
        let Some(entry) = store.user(self.team, id).await? else {
            return Ok(store.commit(&self.audited(by, AuditKind::User, id.sha256())?).await.map(drop)?);
        };
        let account = entry.value.account;
        let mut write = self.begin(Erased::User(account), by, AuditKind::User, id.sha256())?;
        write.delete(entry.key, Expect::Revision(entry.revision));
        store.commit(write.delete(users::account_key(self.team, account), Expect::Anything)).await?;
        self.first_pass(Erased::User(account)).await
    }

    fn audited(self, by: &Principal, kind: AuditKind, name: String) -> Result<Write, StoreError> {
        let (at, mut write) = (self.runs.ports.clock.now(), Write::new());
        let entry =
            AuditEntry { at, by: by.pseudonym(), action: Action::Erase, kind, name, changed: Vec::new() };
        self.runs.store.audit(&mut write, self.team, &entry).map(|()| write)
    }

    fn begin(
        self,
        erased: Erased,
        by: &Principal,
        kind: AuditKind,
        name: String,
    ) -> Result<Write, StoreError> {
        let mut write = self.audited(by, kind, name)?;
        write
            .put(erasures::key(self.team, erased), &erased, Expect::Anything)?
            .extend(self.reminder(erased)?);
        Ok(write)
    }

    fn reminder(self, erased: Erased) -> Result<Write, StoreError> {
        let (team, at, mut write) = (self.team, self.runs.ports.clock.now() + SECOND_PASS, Write::new());
        write.put(
            runs::team_due_key(team, erased, at),
            &Due::Erasure { team, erased, is_by_a_user: self.is_by_a_user, at },
            Expect::Anything,
        )?;
        Ok(write)
    }

    async fn first_pass(self, erased: Erased) -> Result<(), RunsError> {
        if let Err(error) = Box::pin(self.finish(erased, TIME_OF_A_PASS)).await {
            tracing::warn!(team = %self.team, %error, "the rest of an erasure is left to the sweep");
        }
        Ok(())
    }

    /// False when the time ran out first.
    pub(crate) async fn finish(self, erased: Erased, time: Duration) -> Result<bool, RunsError> {
        let (store, until) = (&self.runs.store, self.runs.ports.clock.now() + time);
        store.delete_notes_by(self.team, erased).await?;
        let is_done = match erased {
            Erased::Run(root) => self.delete_with_retries(root).await.map(|()| true)?,
            Erased::Thread(id) => self.delete_thread(id, Reason::Erasure, until).await?,
            Erased::User(account) => self.delete_user(account, until).await?,
        };
        if is_done {
            store.commit(Write::new().delete(erasures::key(self.team, erased), Expect::Anything)).await?;
            self.runs.ports.shredder.request();
        }
        Ok(is_done)
    }

    /// For a thread whose last run has passed the team's retention. False when the time ran out first.
    pub(crate) async fn clear_away(self, thread: ThreadId) -> Result<bool, RunsError> {
        self.delete_thread(thread, Reason::Retention, self.runs.ports.clock.now() + TIME_OF_A_PASS).await
    }

    /// The last first, since each is found through the one before.
    async fn delete_with_retries(self, first: RunId) -> Result<(), RunsError> {
        let (store, mut chain, mut last) = (&self.runs.store, vec![first], first);
        while let Some(retry) = store.get::<RunId>(&Claim::Successor(last).key(self.team)).await? {
            last = retry.value;
            chain.push(last);
        }
        for root in chain.into_iter().rev() {
            store
                .commit(Write::new().put(
                    erasures::key(self.team, Erased::Run(root)),
                    &Erased::Run(root),
                    Expect::Anything,
                )?)
                .await?;
            store.delete_notes_by(self.team, Erased::Run(root)).await?;
            self.delete_tree(root, None, Reason::Erasure).await?;
            store
                .commit(Write::new().delete(erasures::key(self.team, Erased::Run(root)), Expect::Anything))
                .await?;
        }
        Ok(())
    }

    /// The newest run first, so that whatever is live stops before anything that it reads is gone.
    async fn delete_thread(self, id: ThreadId, reason: Reason, until: Timestamp) -> Result<bool, RunsError> {
        let (store, clock, thread) =
            (&self.runs.store, &self.runs.ports.clock, ThreadRef { team: self.team, id });
        loop {
            let members =
                store.all::<RunId>(threads::members(thread).query().descending().limit(AT_ONCE)).await?;
            if members.is_empty() {
                break;
            }
            for member in members {
                if clock.now() > until {
                    return Ok(false);
                }
                self.delete_tree(member.value, Some(thread), reason).await?;
                store.commit(Write::new().delete(member.key, Expect::Anything)).await?;
            }
        }
        store.delete_all(threads::log(thread).query()).await?;
        store.delete_all(threads::layers(thread).query()).await?;
        // Only a worker can sign in to the servers that hold them.
        let sessions = threads::sessions(self.team, oa_domain::tool::Scope::Thread(id));
        if !store.keys(sessions.query().limit(1)).await?.is_empty() {
            let first = RunRef { team: self.team, id: RunId(id.0) };
            self.runs.step_at(first, Cause::ThreadDeleted, clock.now()).await?;
        }
        Ok(true)
    }

    async fn delete_user(self, account: AccountId, until: Timestamp) -> Result<bool, RunsError> {
        let (store, team, user) = (&self.runs.store, self.team, Some(account));
        self.delete_belongings(account).await?;
        store.delete_notes_of(team, Owner::User(account)).await?;
        while let Some(listed) =
            store.all::<Head>(threads::recent(team, user).query().descending().limit(1)).await?.pop()
        {
            let thread = ThreadRef { team, id: listed.value.id };
            if let Some(head) = self.runs.threads().head(thread).await? {
                match self
                    .runs
                    .threads()
                    .delete_head(team, head, self.reminder(Erased::Thread(thread.id))?)
                    .await
                {
                    Err(StoreError::Refused) => continue,
                    deleted => deleted?,
                }
            }
            if !self.delete_thread(thread.id, Reason::Erasure, until).await? {
                return Ok(false);
            }
        }
        loop {
            let rows =
                store.all::<Row>(runs::list(team).of_user(user).query().descending().limit(AT_ONCE)).await?;
            if rows.is_empty() {
                return Ok(true);
            }
            for Item { key, value: Row { run, .. }, .. } in rows {
                if self.runs.ports.clock.now() > until {
                    return Ok(false);
                }
                // A child whose root has passed the team's retention is found only here.
                self.delete_tree(run.root, None, Reason::Erasure).await?;
                self.delete_tree(run.id, None, Reason::Erasure).await?;
                store.commit(Write::new().delete(key, Expect::Anything)).await?;
            }
        }
    }

    async fn delete_belongings(self, account: AccountId) -> Result<(), StoreError> {
        let (team, user) = (self.team, Some(account));
        for partition in
            [users::own(team, account), sign_ins::partition(team, user), sign_ins::pending(team, user)]
        {
            self.runs.store.delete_all(partition.query()).await?;
        }
        Ok(self.runs.ports.blobs.delete_under(&BlobKey::uploads_of(team, user)).await?)
    }

    /// For a team that has been deleted, whose runs, threads and notes go with all the others.
    pub(crate) async fn purge_users(self) -> Result<(), StoreError> {
        loop {
            let entries = self
                .runs
                .store
                .all::<users::UserEntry>(users::directory(self.team).query().limit(AT_ONCE))
                .await?;
            if entries.is_empty() {
                return Ok(());
            }
            for entry in entries {
                self.delete_belongings(entry.value.account).await?;
                self.runs.store.commit(Write::new().delete(entry.key, Expect::Anything)).await?;
            }
        }
    }
}
