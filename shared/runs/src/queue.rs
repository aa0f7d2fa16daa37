//! The runs that a team's limits hold back, and letting them go on.
//!
//! A queued run joins the team's line once its thread is free. Whoever queues a run, and whoever frees a
//! thread or a place, looks at the line after their own write. So one of them sees the other's.

use oa_domain::team::{Quota, Team};
use oa_domain::wait::WaitKind;
use oa_domain::{Problem, ProblemCode, RunId, RunRef, TeamId, ThreadRef, Timestamp};
use oa_journal::{Entry, Resolution, State};
use oa_ports::do_all;
use oa_store::runs::{self, Claim, Due, Waiting};
use oa_store::{Expect, Item, StoreError, Write, queue};

use crate::{Change, RACES, Runs, RunsError, TIME_OF_A_PASS};

/// An end frees one place. Beginning a few more helps to drain a line whose limit has been raised.
const BEGUN_BY_A_RUN: usize = 4;
const WAITING_IN_A_PAGE: usize = 200;
const RELEASES_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub struct Queue<'a> {
    pub(crate) runs: &'a Runs,
    pub(crate) team: TeamId,
}

impl Queue<'_> {
    /// Adds to `write` a reminder for the sweep to [`reopen`](Self::reopen) at that time.
    pub fn reopen_at(self, write: &mut Write, at: Timestamp) -> Result<(), StoreError> {
        let due = Due::Limits { team: self.team, at };
        write.put(runs::team_due_key(self.team, "limits", at), &due, Expect::Anything).map(drop)
    }

    /// Lets go on whatever the limits now have room for. False when the time ran out first.
    pub async fn reopen(self) -> Result<bool, RunsError> {
        let (store, clock) = (&self.runs.store, &self.runs.ports.clock);
        let (until, mut after) = (clock.now() + TIME_OF_A_PASS, None);
        while self.has_money().await? {
            let query = runs::waiting(self.team).query().after(after).limit(WAITING_IN_A_PAGE);
            let page = store.page::<Waiting>(query).await?;
            let held = page.items.iter().filter(|item| item.value.kinds.contains(&WaitKind::Budget));
            do_all(RELEASES_AT_ONCE, held.map(|item| self.release(item.value.run)).collect()).await?;
            after = page.next;
            if after.is_none() || clock.now() > until {
                break;
            }
        }
        while clock.now() <= until {
            if Box::pin(self.fill(BEGUN_BY_A_RUN)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For a run that has just begun to wait for the budget.
    pub(crate) async fn release_if_raised(self, run: RunId) -> Result<(), RunsError> {
        if self.has_money().await? { self.release(run).await } else { Ok(()) }
    }

    /// For a root run that has been queued, has ended or has begun to wait.
    pub(crate) async fn advance(self, state: &State) -> Result<(), StoreError> {
        if let Some(place) = state.place.filter(|_| state.is_finished() || state.is_held()) {
            self.offer(ThreadRef { team: self.team, id: place.thread }).await?;
        }
        Box::pin(self.fill(BEGUN_BY_A_RUN)).await.map(drop)
    }

    pub(crate) async fn first(self) -> Result<Option<Item<RunId>>, StoreError> {
        Ok(self.runs.store.all(queue::line(self.team).query().limit(1)).await?.pop())
    }

    /// Gives what must be written with a run's beginning, or why it cannot begin.
    pub(crate) async fn claim_room(
        self,
        team: &Team,
        run: RunId,
    ) -> Result<Result<Write, Problem>, StoreError> {
        let (store, mut write) = (&self.runs.store, Write::new());
        if let Some(budget) = self.runs.books().budget(team)
            && let Some(refusal) = budget.refusal().await?
        {
            return Ok(Err(refusal));
        }
        if let Some(limit) = team.settings.quota().max_live_runs {
            let key = Claim::Admission.key(team.id);
            let turn = Expect::unchanged(store.get::<RunId>(&key).await?.as_ref());
            let running = store.run_counts(team.id).await?.running;
            if running >= limit.into() {
                let detail = format!("the team has {running} live runs, and its max_live_runs is {limit}");
                return Ok(Err(ProblemCode::MaxLiveRuns.because(detail)));
            }
            write.put(key, &run, turn)?;
        }
        Ok(Ok(write))
    }

    /// Puts the thread's next run in the line if the thread is free. With no limit, it begins at once.
    async fn offer(self, thread: ThreadRef) -> Result<(), StoreError> {
        for _ in 0..RACES {
            let Some((next, _)) = self.runs.threads().next_up(thread).await? else { return Ok(()) };
            let Some(team) = self.team().await? else { return Ok(()) };
            if team.settings.quota() != Quota::default() {
                let key = queue::line_key(self.run(next));
                return self
                    .runs
                    .store
                    .commit(Write::new().put(key, &next, Expect::Anything)?)
                    .await
                    .map(drop);
            }
            if self.begin(next, Write::new()).await? == Began::Yes {
                return Ok(());
            }
        }
        Err(StoreError::Refused)
    }

    /// Begins runs from the front of the line. False when it stopped only because `most` had begun.
    async fn fill(self, most: usize) -> Result<bool, StoreError> {
        let (store, mut begun) = (&self.runs.store, 0);
        for _ in 0..RACES {
            let Some(first) = self.first().await? else { return Ok(true) };
            let Some(team) = self.team().await? else { return Ok(true) };
            let mut write = Write::new();
            match self.claim_room(&team, first.value).await? {
                Ok(_) if begun == most => return Ok(false),
                Ok(room) => match Box::pin(self.begin(first.value, room)).await? {
                    Began::Yes => begun += 1,
                    Began::LostARace => {}
                    Began::NotItsTurn => _ = write.delete(first.key, Expect::Revision(first.revision)),
                },
                Err(refusal) => {
                    if refusal.code == ProblemCode::MonthlyBudget {
                        self.reopen_at(&mut write, self.runs.ports.clock.now().next_month())?;
                    }
                    return store.commit(&write).await.map(|_| true);
                }
            }
            match store.commit(&write).await {
                Ok(_) | Err(StoreError::Refused) => {}
                Err(error) => return Err(error),
            }
        }
        Err(StoreError::Refused)
    }

    async fn begin(self, run: RunId, mut write: Write) -> Result<Began, StoreError> {
        let runs = self.runs;
        let Some(before) = runs.load(self.run(run)).await?.filter(|state| state.is_held()) else {
            return Ok(Began::NotItsTurn);
        };
        let entry = match before.place {
            None => Entry::Dequeued,
            Some(place) => {
                match runs.threads().next_up(ThreadRef { team: self.team, id: place.thread }).await? {
                    Some((next, head)) if next == run => {
                        runs.threads().give_turn(&mut write, self.team, head, run)?
                    }
                    _ => return Ok(Began::NotItsTurn),
                }
            }
        };
        let change = Change::of(runs.ports.clock.now(), entry);
        let Some(after) = runs.commit_with(&before, change, write).await? else {
            return Ok(Began::LostARace);
        };
        runs.send_or_leave(Some(&before), &after).await;
        Ok(Began::Yes)
    }

    /// Also tells the team when it has none.
    async fn has_money(self) -> Result<bool, StoreError> {
        let Some(team) = self.team().await? else { return Ok(false) };
        let Some(budget) = self.runs.books().budget(&team) else { return Ok(true) };
        if budget.refusal().await?.is_none() {
            return Ok(true);
        }
        budget.announce_if_spent().await.map(|()| false)
    }

    async fn release(self, run: RunId) -> Result<(), RunsError> {
        let woken = |state: &State| {
            Ok(state.budget_wait().map(|wait| Entry::Released { wait, resolution: Resolution::Woken }))
        };
        match self.runs.append(self.run(run), woken).await {
            Err(RunsError::Refused(problem)) if problem.code == ProblemCode::NotFound => Ok(()),
            released => released.map(drop),
        }
    }

    /// Never from a cache: a limit that was changed a moment ago must count.
    async fn team(self) -> Result<Option<Team>, StoreError> {
        Ok(self.runs.store.team(self.team).await?.map(|item| item.value))
    }

    fn run(self, id: RunId) -> RunRef {
        RunRef { team: self.team, id }
    }
}

#[derive(PartialEq)]
enum Began {
    Yes,
    LostARace,
    /// It has left the queue, or its thread is not free for it.
    NotItsTurn,
}
