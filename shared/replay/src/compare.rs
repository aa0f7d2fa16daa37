//! How a trial differs from its original.

use std::collections::BTreeMap;

use oa_domain::event::CallPurpose;
use oa_domain::limits::KIB;
use oa_domain::replay::{Comparison, Difference, How, Side, Verdict};
use oa_domain::run::ErrorCode;
use oa_domain::text::{clip, head};
use oa_domain::usage::Usage;
use oa_domain::{RunId, number};
use oa_engine::is_a_patterns_tool;
use oa_journal::{CallId, Ending, Entry, State};
use serde_json::Value;

use crate::Recording;
use crate::calls::delegate_of;
use crate::recording::RecordedCall;

const SHOWN_BYTES: usize = 2 * KIB;
/// Of what two texts have in common, on each side of where they differ.
const CONTEXT_BYTES: usize = 40;

/// What a model did in one step.
struct Step<'a> {
    number: u32,
    text: &'a str,
    /// The original ended in it, so how far each call had got was chance.
    is_cut: bool,
    calls: Vec<(&'a CallId, &'a RecordedCall)>,
}

/// A difference, with the step of the trial itself at which it shows.
struct Finding {
    step: u32,
    verdict: Verdict,
    difference: Difference,
}

struct Pair<'a> {
    original: &'a Recording,
    trial: &'a Recording,
    /// The first step that the trial took itself.
    from: u32,
}

/// `children` has the comparison of each of the trial's children that has one. `spent` is by the original's tree.
pub fn compare(
    original: &Recording,
    spent: Usage,
    trial: &Recording,
    children: &BTreeMap<RunId, Comparison>,
) -> Comparison {
    let pair = Pair { original, trial, from: trial.state.origin.trial.as_ref().map_or(1, |it| it.step) };
    let below = trial.calls.iter().filter_map(|(id, call)| {
        let Comparison { verdict, difference, .. } = children.get(&call.child?)?.clone();
        Some(Finding { step: id.turn, verdict, difference: difference? })
    });
    let findings = pair.of_calls().into_iter().chain(below).chain(pair.of_endings()).chain(pair.of_words());
    let first = findings.min_by_key(|it| (it.verdict == Verdict::Wording, it.step));

    let (state, replay) = (&trial.state, &trial.state.replay);
    let is_all_recorded = first.is_none() && state.tree_usage().tokens() == 0;
    let cost = if is_all_recorded { spent } else { state.tree_usage() + replay.spared + replay.spared_below };
    Comparison {
        verdict: first.as_ref().map_or(Verdict::Same, |it| it.verdict),
        difference: first.map(|it| it.difference),
        original: side(&original.state, spent),
        trial: side(state, cost),
    }
}

impl<'a> Pair<'a> {
    fn finding(&self, step: u32, verdict: Verdict, how: How, texts: [String; 2]) -> Finding {
        let [original, trial] = focused(texts);
        let (state, shown) = (&self.trial.state, |text: String| clip(&text, SHOWN_BYTES).into_owned());
        let agent = state.origin.definition.name.clone();
        let difference = Difference {
            run: state.run.id,
            agent,
            step,
            how,
            original: shown(original),
            trial: shown(trial),
        };
        Finding { step, verdict, difference }
    }

    fn steps(&self, recording: &'a Recording) -> Vec<Step<'a>> {
        // How far the scripts of an interrupted turn had got was chance.
        let cut_turn = self.original.ended_in_a_turn.then_some(self.original.state.steps);
        let replies = recording
            .exchanges
            .iter()
            .filter(|(at, it)| at.step >= self.from && it.purpose == CallPurpose::Step);
        let steps = replies.filter_map(|(at, exchange)| {
            let Some(Entry::Replied { assistant, .. }) = &exchange.answer else { return None };
            let calls = recording.calls.range(CallId { turn: at.step, position: 0, part: 0 }..);
            let calls = calls
                .take_while(|(id, _)| id.turn == at.step)
                .filter(|(id, _)| !id.is_part() || Some(id.turn) != cut_turn);
            Some(Step {
                number: at.step,
                text: &assistant.text,
                is_cut: Some(at.step) == cut_turn,
                calls: calls.collect(),
            })
        });
        steps.collect()
    }

    /// Steps with no call are passed over, so a draft more or less is a matter of words.
    fn of_calls(&self) -> Option<Finding> {
        let (then, now) = (self.steps(self.original), self.steps(self.trial));
        let [mut first, mut second] =
            [&then, &now].map(|steps| steps.iter().filter(|step| step.acts().next().is_some()));
        let (original, trial) = std::iter::repeat_with(|| (first.next(), second.next()))
            .find(|pair| !matches!(pair, (Some(one), Some(other)) if one.has_the_calls_of(other)))?;
        let is_stopped = |it: &Recording| {
            was_cut_short(&it.state)
                || it
                    .state
                    .error()
                    .is_some_and(|it| matches!(it.code, ErrorCode::Diverged | ErrorCode::RequestRejected))
        };
        let step = match (original, trial) {
            (None, None) => return None,
            (Some(_), None) if is_stopped(self.trial) => return None,
            (None, Some(_)) if was_cut_short(&self.original.state) => return None,
            (_, Some(step)) => step.number,
            (Some(step), None) => step.number.min(self.trial.state.steps.max(self.from)),
        };
        let shown = |step: Option<&Step<'_>>, state: &State| {
            step.map_or_else(|| ending_of(state), Step::acts_as_text)
        };
        Some(self.finding(
            step,
            Verdict::Changed,
            How::Calls,
            [shown(original, &self.original.state), shown(trial, &self.trial.state)],
        ))
    }

    fn of_endings(&self) -> Option<Finding> {
        let states @ [then, now] = [&self.original.state, &self.trial.state];
        let (step, code) = (now.steps.max(self.from), |state: &State| state.error().map(|error| error.code));
        let is_past_the_original = was_cut_short(then) && now.steps >= then.steps;
        let verdict =
            if was_cut_short(now) || is_past_the_original { Verdict::Inconclusive } else { Verdict::Changed };
        let asked_in_vain = now.replay.has_asked_a_model && was_cut_short(now);
        if then.status() != now.status() || code(then) != code(now) || asked_in_vain {
            let did = self
                .steps(self.original)
                .into_iter()
                .find(|it| it.number == step && code(now) == Some(ErrorCode::Diverged));
            let (how, original) =
                did.map_or((How::Status, ending_of(then)), |it| (How::Calls, it.acts_as_text()));
            return Some(self.finding(step, verdict, how, [original, ending_of(now)]));
        }
        let [first, second] = states.map(|state| state.view().output_json.unwrap_or_default());
        if !number::equal(&first, &second) {
            return Some(self.finding(
                step,
                Verdict::Changed,
                How::OutputJson,
                [first, second].map(|it| format!("{it:#}")),
            ));
        }
        // A trial that is cut short where its original was has none of that turn's files.
        let files = states.map(|state| {
            Vec::from_iter(
                state
                    .files
                    .outputs()
                    .map(|(name, node)| (name, node.extent().map(|it| (&it.sha256, it.size)))),
            )
        });
        let is_renamed = !files[0].iter().map(|it| it.0).eq(files[1].iter().map(|it| it.0));
        let listed = |files: &Vec<(&str, Option<(&String, u64)>)>| {
            files
                .iter()
                .map(|(name, it)| format!("{name} ({} bytes)\n", it.map_or(0, |(_, size)| size)))
                .collect()
        };
        let verdict = if is_renamed { Verdict::Changed } else { Verdict::Wording };
        (files[0] != files[1] && then.calls.is_empty())
            .then(|| self.finding(step, verdict, How::Files, files.each_ref().map(listed)))
    }

    fn of_words(&self) -> Option<Finding> {
        let (then, now) = (self.steps(self.original), self.steps(self.trial));
        let last = self.trial.state.steps.max(self.from);
        let outputs = [self.original, self.trial].map(|it| it.state.output().unwrap_or_default().to_owned());
        let steps = (0..then.len().max(now.len())).map(|index| {
            let [one, other] = [&then, &now].map(|steps| steps.get(index));
            (
                other.map_or(last, |it| it.number),
                [one, other].map(|step| step.map(Step::as_text).unwrap_or_default()),
            )
        });
        let (step, texts) = steps.chain([(last, outputs)]).find(|(_, [one, other])| one != other)?;
        Some(self.finding(step, Verdict::Wording, How::Text, texts))
    }
}

impl Step<'_> {
    /// The calls that count: not a script or a plan itself, but its parts.
    fn acts(&self) -> impl Iterator<Item = &RecordedCall> {
        self.calls.iter().map(|(_, call)| *call).filter(|call| !is_a_patterns_tool(&call.tool))
    }

    /// In any order among those that were started together, and whatever the words of a delegated task.
    fn has_the_calls_of(&self, other: &Self) -> bool {
        let mut others = Vec::from_iter(other.acts());
        let is_like = |one: &RecordedCall, other: &RecordedCall| match delegate_of(&one.tool, &one.arguments)
        {
            _ if one.tool != other.tool || one.round != other.round => false,
            _ if !self.is_cut && fate(one).zip(fate(other)).is_some_and(|(one, other)| one != other) => false,
            Some(agent) => {
                Some(agent) == delegate_of(&other.tool, &other.arguments)
                    && one.arguments["files"] == other.arguments["files"]
            }
            None => number::equal(&one.arguments, &other.arguments),
        };
        let all_found = self
            .acts()
            .all(|call| others.iter().position(|it| is_like(call, it)).map(|at| others.remove(at)).is_some());
        all_found && others.is_empty()
    }

    fn acts_as_text(&self) -> String {
        Vec::from_iter(self.acts().map(|call| line(call) + fate(call).unwrap_or_default())).join("\n")
    }

    fn as_text(&self) -> String {
        let mut lines =
            Vec::from_iter(self.calls.iter().filter(|(id, _)| !id.is_part()).map(|(_, call)| line(call)));
        lines.sort();
        [self.text.trim(), &lines.join("\n")].join("\n").trim().into()
    }
}

/// In words to follow the call. None for one that never ended.
fn fate(call: &RecordedCall) -> Option<&'static str> {
    call.outcome.as_ref().map(|_| match call.approval {
        Some(_) => " (needs approval)",
        None if call.was_taken_up() => "",
        None => " (refused)",
    })
}

/// Shortens a long start or end that both have, so that a reader finds what differs.
fn focused([one, other]: [String; 2]) -> [String; 2] {
    fn common(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        one.zip(other).take_while(|(one, other)| one == other).map(|(same, _)| same.len_utf8()).sum()
    }
    let start = common(one.chars(), other.chars());
    let end = common(one[start..].chars().rev(), other[start..].chars().rev());
    let short = |same: &str| match same.ceil_char_boundary(same.len().saturating_sub(CONTEXT_BYTES)) {
        tail if tail > 2 * CONTEXT_BYTES => format!("{} … {}", head(same, CONTEXT_BYTES), &same[tail..]),
        _ => same.into(),
    };
    [one, other].map(|text| {
        let (before, own, after) =
            (&text[..start], &text[start..text.len() - end], &text[text.len() - end..]);
        short(before) + own + &short(after)
    })
}

fn line(call: &RecordedCall) -> String {
    let mut arguments = Value::clone(&call.arguments);
    arguments.sort_all_objects();
    format!("{} {arguments}", call.tool)
}

/// By something that says nothing of its agent.
fn was_cut_short(state: &State) -> bool {
    use ErrorCode::{DeadLetter, KeyRejected, NoCredit, RateLimited, Unavailable};
    match state.ending() {
        Some(Ending::Failed { error, .. }) => {
            matches!(error.code, DeadLetter | KeyRejected | NoCredit | RateLimited | Unavailable)
        }
        Some(Ending::Succeeded { .. }) => false,
        Some(Ending::Cancelled { .. }) | None => true,
    }
}

fn ending_of(state: &State) -> String {
    match state.error() {
        Some(error) if error.code == ErrorCode::Diverged => error.message.clone(),
        Some(error) => format!("failed with {}: {}", error.code, error.message),
        None => {
            state.output().map_or_else(|| state.status().to_string(), |output| format!("answered: {output}"))
        }
    }
}

fn side(state: &State, spent: Usage) -> Side {
    let output = state.output().map(|output| clip(output, SHOWN_BYTES).into());
    Side { status: state.status(), output, steps: state.steps, cost_usd: spent.cost_usd }
}
