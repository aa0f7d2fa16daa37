//! The small items that change in the same transaction as a journal.

use std::time::Duration;

use oa_domain::run::{Run, Status};
use oa_domain::text::{clip, head};
use oa_journal::{Seat, State, Used};
use oa_store::outbox::{Change, Handled};
use oa_store::runs::{self, Claim, Live, Row};
use oa_store::{Expect, StoreError, Write};

use crate::Runs;

/// How long a write's messages have to go out before the sweep looks at the run.
const GRACE: Duration = Duration::from_secs(30);
const TEXT_IN_A_ROW: usize = 512;
const TOOLS_TAUGHT: usize = 50;

impl Runs {
    /// An ordinary turn of a root run changes none of them, so its write is a plain put.
    pub(crate) fn index(
        &self,
        write: &mut Write,
        before: Option<&State>,
        after: &State,
    ) -> Result<(), StoreError> {
        let (run, status) = (after.run, after.status());
        let was = before.map(State::status);
        let handled = (status == Status::Succeeded).then(|| handled(after));
        if was != Some(status) {
            let row = Row {
                run: abridged(after.view()),
                has_children: !after.children.is_empty(),
                claims: claims(after),
                handled: handled.clone(),
            };
            write.put(runs::list(run.team).key(run.id), &row, Expect::Anything)?;
        }
        // A waiting run is not due for days, and this write may owe messages now.
        if was != Some(status) || status == Status::Waiting {
            write.put(runs::live_key(run), &live(after, self.ports.clock.now() + GRACE), Expect::Anything)?;
        }

        let asks = |state: &State| state.own_pending_approvals().next().is_some();
        let asking = runs::asking(run.team).key(run.id);
        match (before.is_some_and(asks), asks(after)) {
            (false, true) => drop(write.put(asking, &run.id, Expect::Anything)?),
            (true, false) => drop(write.delete(asking, Expect::Anything)),
            _ => {}
        }

        if let Some(new) = seat(after).filter(|new| before.and_then(seat).as_ref() != Some(new)) {
            // Two runs that delegate at once cannot both take the same seat, which bounds the tree.
            let expect = if before.is_none() { Expect::Absent } else { Expect::Anything };
            write.put(runs::seat_key(run.sibling(after.root()), after.origin.seat), &new, expect)?;
        }

        if status.is_finished() {
            self.store.charge(write, run.team, Some(&after.origin.definition.name), &after.usage_by_model);
        }
        handled.map_or(Ok(()), |handled| self.store.note_change(write, run.team, &Change::Handled(handled)))
    }
}

pub(crate) fn live(state: &State, due: oa_domain::Timestamp) -> Live {
    Live { run: state.run, due, counts: state.origin.parent().is_none() && !state.is_finished() }
}

fn seat(state: &State) -> Option<Seat> {
    let in_a_tree = state.origin.parent().is_some() || !state.children.is_empty();
    let lineage = state.origin.ancestors.iter().map(|ancestor| ancestor.run).chain([state.run.id]);
    in_a_tree.then(|| Seat { lineage: lineage.collect(), usage: state.usage() })
}

fn claims(state: &State) -> Vec<String> {
    let origin = &state.origin;
    let thread = origin.thread.as_deref().map(|thread| Claim::Thread(origin.agent_id, thread));
    let key = origin.idempotency.as_ref().map(Claim::IdempotencyKey);
    thread.into_iter().chain(key).map(|claim| claim.key(state.run.team).sort).collect()
}

fn handled(state: &State) -> Handled {
    let mut handled = Handled {
        run: state.run.id,
        at: state.finished.as_ref().map_or(state.created_at, |(at, _)| *at),
        agent: state.origin.agent(),
        task: head(&state.origin.input, TEXT_IN_A_ROW).into(),
        tools: Vec::new(),
        skills: Vec::new(),
        delegates: Vec::new(),
    };
    for used in state.used.iter().cloned() {
        match used {
            Used::Tool(server, tool) => handled.tools.push((server, tool)),
            Used::Skill(skill) => handled.skills.push(skill),
            Used::Agent(agent) => handled.delegates.push(agent),
        }
    }
    handled.tools.truncate(TOOLS_TAUGHT);
    handled
}

/// Cuts a run down to what a list shows.
pub(crate) fn abridged(mut run: Run) -> Run {
    let mut cut = false;
    let error = run.error.as_mut().map(|error| &mut error.message);
    for text in
        [&mut run.input].into_iter().chain(&mut run.output).chain(error).chain(&mut run.unread_messages)
    {
        cut |= text.len() > TEXT_IN_A_ROW;
        *text = clip(text, TEXT_IN_A_ROW).into_owned();
    }
    let is_long = |value: &serde_json::Value| value.to_string().len() > TEXT_IN_A_ROW;
    cut |= run.output_json.take_if(|json| is_long(json)).is_some();
    cut |= run.pending_approvals.len() > 10;
    run.pending_approvals.truncate(10);
    for approval in run.pending_approvals.iter_mut().filter(|approval| is_long(&approval.arguments)) {
        (approval.arguments, cut) = (serde_json::Value::Null, true);
    }
    Run { abridged: cut, ..run }
}
