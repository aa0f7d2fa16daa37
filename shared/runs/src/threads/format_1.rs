//! Gives a log to a thread of format 1, which was only a claim on its name by its last run.
//!
//! That run holds a copy of the whole conversation, which becomes the log's first turn.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::model::Message;
use oa_domain::thread::Speaker;
use oa_domain::{ProblemCode, RunId, RunRef, TeamId, ThreadId, ThreadRef};
use oa_journal::{Entry, Predecessor, Said, State, Turn};
use oa_store::runs::{self, Row};
use oa_store::threads::{self, Head};
use oa_store::{Expect, Item, StoreError, Write};

use super::Threads;
use crate::{Change, RACES, RunsError, contended};

const TIME_OF_A_PASS: Duration = Duration::from_secs(15);

pub(super) async fn give_all_logs(threads: Threads<'_>, team: TeamId) -> Result<(), RunsError> {
    let (store, clock) = (&threads.runs.store, &threads.runs.ports.clock);
    let until = clock.now() + TIME_OF_A_PASS;
    while let Some(claim) = store.all::<RunId>(runs::unlogged_threads(team).limit(1)).await?.pop() {
        if clock.now() > until {
            return Err(ProblemCode::Unavailable
                .because("the team's threads are being upgraded; try again")
                .into());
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
            last_run: last.run.id,
            turns: 1 + u64::from(is_live),
            created_at: last.created_at,
            used_at: last.created_at,
        };
        threads.create(&mut write, team, &head)?;
        if let Some(turn) = first_turn(threads, last.clone()).await? {
            adopt_row(threads, &mut write, thread, turn.run).await?;
            threads.put_turn(&mut write, thread, turn).await?;
        }
        if is_live {
            let admitted = Change::of(runs.ports.clock.now(), Entry::Admitted { thread: thread.id, turn: 1 });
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

/// From the last run that both began and ended, with the messages that later ones left unread.
async fn first_turn(threads: Threads<'_>, mut state: Arc<State>) -> Result<Option<Turn>, StoreError> {
    let mut unread = Vec::new();
    while !state.is_finished() || state.started_at.is_none() {
        if state.is_finished() {
            unread.splice(..0, state.closed_conversation());
        }
        let Some(Predecessor::Thread(id) | Predecessor::Retry(id)) = state.origin.follows else {
            return Ok(None);
        };
        let Some(earlier) = threads.runs.load(state.run.sibling(id)).await? else { return Ok(None) };
        state = earlier;
    }
    let mut turn = state.turn(0);
    turn.messages.extend(unread);
    let at = turn.ended_at;
    let said = turn.messages.iter().filter_map(|message| match &**message {
        Message::User { text, .. } => Some((Speaker::User, text)),
        Message::Assistant(reply) if reply.tool_calls.is_empty() => Some((Speaker::Assistant, &reply.text)),
        _ => None,
    });
    let said = said.map(|(by, text)| Said { by, text: text.clone(), files: Vec::new(), at }).collect();
    Ok(Some(Turn { said, ..turn }))
}

/// So that the turn is deleted with its run.
async fn adopt_row(
    threads: Threads<'_>,
    write: &mut Write,
    thread: ThreadRef,
    run: RunId,
) -> Result<(), StoreError> {
    if let Some(Item { key, revision, mut value }) =
        threads.runs.store.get::<Row>(&runs::list(thread.team).key(run)).await?
    {
        value.run.thread_id = Some(thread.id);
        value.turn = Some(0);
        write.put(key, &value, Expect::Revision(revision))?;
    }
    Ok(())
}
