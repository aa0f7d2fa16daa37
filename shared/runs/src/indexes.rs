//! The small items that change in the same transaction as a journal.

use std::time::Duration;

use oa_domain::Timestamp;
use oa_domain::run::{Run, Status};
use oa_domain::text::{clip, head};
use oa_journal::{Seat, State, Used};
use oa_store::outbox::{Change, Handled};
use oa_store::queue::{self, Counts};
use oa_store::runs::{self, Claim, Live, Row, Waiting};
use oa_store::{Expect, StoreError, Write};

use crate::{Runs, announce};

/// How long a write's messages have to go out before the sweep looks at the run.
const GRACE: Duration = Duration::from_secs(30);
const TEXT_IN_A_ROW: usize = 512;
const WAITS_IN_A_ROW: usize = 10;
const FILES_IN_A_ROW: usize = 10;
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
        // What one end user asked must not show in what another is found.
        let handled = (status == Status::Succeeded && after.origin.user.is_none() && !after.is_a_trial())
            .then(|| handled(after));
        let had_ended = was.is_some_and(Status::is_finished);
        if had_ended || was != Some(status) || before.is_some_and(|before| before.place != after.place) {
            let trial = after.origin.trial.as_ref();
            let original = trial.and_then(|trial| trial.of).filter(|_| after.origin.parent().is_none());
            let fork = original.map(|original| Claim::Fork { original, trial: run.id });
            let row = Row {
                run: abridged(after.view()),
                has_children: !after.children.is_empty(),
                turn: after.place.and_then(|place| place.turn),
                claims: after
                    .origin
                    .idempotency
                    .iter()
                    .map(Claim::IdempotencyKey)
                    .chain(fork)
                    .map(|claim| claim.key(run.team).sort)
                    .collect(),
                handled: handled.clone(),
                account: after.origin.account(),
            };
            // A run that has ended may be being deleted.
            write.put(
                runs::rows(run.team, trial.is_some()).key(run.id),
                &row,
                if had_ended { Expect::Present } else { Expect::Anything },
            )?;
            // A user's erasure finds a trial through its original or its root, if it has either.
            if row.account.is_some() && (trial.is_none() || original.or(after.origin.parent()).is_none()) {
                write.put(runs::list(run.team).of_user(row.account).key(run.id), &row, Expect::Anything)?;
            }
        }
        if after.has_credentials && after.is_finished() && !had_ended {
            write.delete(runs::credentials(run.team).key(run.id), Expect::Anything);
        }
        if before.is_none_or(|before| needs_watching(before, after)) {
            write.put(runs::live_key(run), &live(after, self.ports.clock.now() + GRACE), Expect::Anything)?;
        }
        if let Some(at) = before.and_then(parked_until) {
            write.delete(runs::wake_key(run, at), Expect::Anything);
        }
        if let Some((key, notices)) = before.and_then(|before| announce::item(before, after)) {
            write.put(key, &notices, Expect::Anything)?;
        }
        let key = runs::waiting(run.team).key(run.id);
        match waiting(after) {
            now if now == before.and_then(waiting) => {}
            Some(waiting) => drop(write.put(key, &waiting, Expect::Anything)?),
            None => drop(write.delete(key, Expect::Anything)),
        }

        if let Some(new) = seat(after).filter(|new| before.and_then(seat).as_ref() != Some(new)) {
            // Two runs that delegate at once cannot both take the same seat, which bounds the tree.
            let expect = if before.is_none() { Expect::Absent } else { Expect::Anything };
            write.put(runs::seat_key(run.sibling(after.root()), after.origin.seat), &new, expect)?;
        }

        let (was, is) = (before.map(counts).unwrap_or_default(), counts(after));
        if was != is {
            write.count_runs(
                run,
                Counts { queued: is.queued - was.queued, running: is.running - was.running },
            );
        }
        if was.queued > is.queued {
            write.delete(queue::line_key(run), Expect::Anything);
        }
        match handled.filter(|_| !had_ended) {
            Some(handled) => self.store.note_change(write, run.team, &Change::Handled(handled)),
            None => Ok(()),
        }
    }
}

/// Whether the sweep should look soon. It may be putting off its next look, or the run may be parked.
fn needs_watching(before: &State, after: &State) -> bool {
    let shape = |state: &State| {
        (
            state.status(),
            state.is_held(),
            state.place,
            state.next_timer(),
            state.waits.count(),
            state.waits.pending().count(),
        )
    };
    before.is_idle() || shape(before) != shape(after)
}

pub(crate) fn live(state: &State, due: Timestamp) -> Live {
    Live { run: state.run, due, has_ended: state.is_finished() }
}

fn counts(state: &State) -> Counts {
    let is_at_work = state.origin.parent().is_none() && !state.is_finished() && !state.is_idle();
    Counts { queued: state.is_held().into(), running: (is_at_work && state.origin.is_counted).into() }
}

/// A descendant's wait counts too, in case its message is lost.
pub(crate) fn parked_until(state: &State) -> Option<Timestamp> {
    state.waits.pending().map(|wait| wait.expires_at).min().filter(|_| state.is_idle())
}

fn waiting(state: &State) -> Option<Waiting> {
    let mut kinds: Vec<_> = state.waits.pending_in(state.run.id).map(|wait| wait.subject.kind()).collect();
    kinds.dedup();
    (!kinds.is_empty()).then_some(Waiting { run: state.run.id, kinds })
}

fn seat(state: &State) -> Option<Seat> {
    let in_a_tree = state.origin.parent().is_some() || !state.children.is_empty();
    let lineage = state.origin.ancestors.iter().map(|ancestor| ancestor.run).chain([state.run.id]);
    in_a_tree.then(|| Seat { lineage: lineage.collect(), usage: state.usage() })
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
    let late = run.late_results.iter_mut().map(|late| &mut late.output);
    for text in [&mut run.input]
        .into_iter()
        .chain(&mut run.output)
        .chain(error)
        .chain(late)
        .chain(&mut run.unread_messages)
    {
        cut |= text.len() > TEXT_IN_A_ROW;
        *text = clip(text, TEXT_IN_A_ROW).into_owned();
    }
    let is_long = |value: &serde_json::Value| value.to_string().len() > TEXT_IN_A_ROW;
    cut |= run.output_json.take_if(|json| is_long(json)).is_some();
    cut |= run.files.len() > FILES_IN_A_ROW;
    run.files.truncate(FILES_IN_A_ROW);
    cut |= run.pending_waits.len() > WAITS_IN_A_ROW;
    run.pending_waits.truncate(WAITS_IN_A_ROW);
    for wait in &mut run.pending_waits {
        for value in
            [&mut wait.arguments, &mut wait.schema].into_iter().flatten().filter(|value| is_long(value))
        {
            *value = serde_json::Value::Null;
            cut = true;
        }
        let texts = wait.question.iter().chain(wait.choices.iter().flatten());
        if texts.map(String::len).sum::<usize>() > TEXT_IN_A_ROW {
            wait.question = wait.question.as_ref().map(|text| clip(text, TEXT_IN_A_ROW).into());
            wait.choices = None;
            cut = true;
        }
    }
    run.pending_approvals =
        run.pending_waits.iter().filter_map(|wait| wait.clone().into_approval()).collect();
    Run { abridged: cut, ..run }
}
