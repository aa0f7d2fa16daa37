//! Gives a log to a thread of format 1, which was only a claim on its name by its last run.
//!
//! Each of its runs names the one before, and holds a copy of the whole conversation so far. The last
//! that began is enough to go on from. The earlier ones are logged only when somebody lists the messages.

use std::sync::Arc;

use oa_domain::{ProblemCode, RunId, RunRef, TeamId, ThreadId, ThreadRef};
use oa_journal::{Entry, Place, Predecessor, State, Turn};
use oa_store::runs::{self, Row};
use oa_store::threads::{self, Head};
use oa_store::{Expect, Item, StoreError, Write};

use super::Threads;
use crate::{Change, RACES, RunsError, TIME_OF_A_PASS, contended};

pub(super) async fn give_all_logs(threads: Threads<'_>, team: TeamId) -> Result<(), RunsError> {
    let (store, clock) = (&threads.runs.store, &threads.runs.ports.clock);
    let until = clock.now() + TIME_OF_A_PASS;
    while let Some(claim) = store.all::<RunId>(runs::unlogged_threads(team).limit(1)).await?.pop() {
        if clock.now() > until {
            return Err(unfinished());
        }
        give_a_log(threads, team, claim).await?;
    }
    Ok(())
}

pub(super) async fn give_a_log(
    threads: Threads<'_>,
    team: TeamId,
    claim: Item<RunId>,
) -> Result<(), RunsError> {
    for _ in 0..RACES {
        if try_once(threads, team, &claim).await?
            || threads.runs.store.get::<RunId>(&claim.key).await?.is_none()
        {
            return Ok(());
        }
    }
    Err(contended())
}

async fn try_once(threads: Threads<'_>, team: TeamId, claim: &Item<RunId>) -> Result<bool, StoreError> {
    let (runs, mut write) = (threads.runs, Write::new());
    write.delete(claim.key.clone(), Expect::Revision(claim.revision));
    let (thread, last) =
        (ThreadRef { team, id: ThreadId(claim.value.0) }, runs.load(RunRef { team, id: claim.value }).await?);
    if let Some(last) = &last {
        let is_live = !last.is_finished();
        let head = Head {
            id: thread.id,
            agent: last.origin.agent(),
            name: last.origin.thread.clone().unwrap_or_default(),
            user: None,
            last_run: last.run.id,
            turns: Place::LAST_OLD_TURN + 1 + u64::from(is_live),
            created_at: last.created_at,
            used_at: last.created_at,
        };
        threads.create(&mut write, team, &head)?;
        let (mut next, mut number) =
            (if is_live { before(threads, last).await? } else { Some(last.clone()) }, Place::LAST_OLD_TURN);
        while let Some(state) = next.take() {
            log(threads, thread, state.turn(number)).await?;
            if state.started_at.is_none() {
                next = before(threads, &state).await?;
                number -= 1;
            }
        }
        if is_live {
            let admitted = Change::of(
                runs.ports.clock.now(),
                Entry::Admitted { thread: thread.id, turn: Place::LAST_OLD_TURN + 1 },
            );
            let Some(after) = runs.commit_with(last, admitted, write).await? else { return Ok(false) };
            runs.send_or_leave(Some(last), &after).await;
            return Ok(true);
        }
        write.put(threads::members(thread).key(last.run.id), &last.run.id, Expect::Anything)?;
    }
    match runs.store.commit(&write).await {
        Err(StoreError::Refused) => Ok(false),
        committed => committed.map(|_| true),
    }
}

/// Logs what was said in the runs before the oldest that has a turn. Interrupted, it goes on from there.
pub(super) async fn log_earlier_runs(
    threads: Threads<'_>,
    thread: ThreadRef,
    head: &Head,
) -> Result<(), RunsError> {
    if head.turns <= Place::LAST_OLD_TURN {
        return Ok(());
    }
    let (runs, until) = (threads.runs, threads.runs.ports.clock.now() + TIME_OF_A_PASS);
    let oldest = threads.read(thread, threads::log(thread).query().limit(1)).await?.pop();
    let Some(oldest) = oldest.filter(|turn| turn.number <= Place::LAST_OLD_TURN) else { return Ok(()) };
    let Some(mut later) = runs.load(RunRef { team: thread.team, id: oldest.run }).await? else {
        return Ok(());
    };
    for number in (0..oldest.number).rev() {
        let Some(state) = before(threads, &later).await? else { break };
        if runs.ports.clock.now() > until {
            return Err(unfinished());
        }
        log(threads, thread, Turn { messages: Vec::new(), results: Vec::new(), ..state.turn(number) })
            .await?;
        later = state;
    }
    Ok(())
}

async fn before(threads: Threads<'_>, state: &State) -> Result<Option<Arc<State>>, StoreError> {
    match state.origin.follows {
        Some(Predecessor::Thread(id) | Predecessor::Retry(id)) => {
            threads.runs.load(state.run.sibling(id)).await
        }
        None => Ok(None),
    }
}

/// The run's row learns of the turn, so that the two are deleted together.
async fn log(threads: Threads<'_>, thread: ThreadRef, turn: Turn) -> Result<(), StoreError> {
    let (store, mut write) = (&threads.runs.store, Write::new());
    let row = store.get::<Row>(&runs::list(thread.team).key(turn.run)).await?;
    let Some(Item { key, value: mut row, .. }) = row else { return Ok(()) };
    row.run.thread_id = Some(thread.id);
    row.turn = Some(turn.number);
    write.put(key, &row, Expect::Present)?;
    threads.put_turn(&mut write, thread, turn).await?;
    match store.commit(&write).await {
        Ok(_) | Err(StoreError::Refused) => Ok(()),
        Err(error) => Err(error),
    }
}

fn unfinished() -> RunsError {
    ProblemCode::Unavailable.because("the team's threads are being upgraded; try again").into()
}
