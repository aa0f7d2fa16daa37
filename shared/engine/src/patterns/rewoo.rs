//! One turn plans every call; the calls run with no model turn; one more turn answers.

use std::collections::BTreeSet;

use oa_domain::limits;
use oa_domain::model::ToolSpec;
use oa_journal::{Call, CallId, Entry, Outcome, Phase, Stage};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{spec, text};
use crate::{Draft, Halt, Step, answer, calls, read_arguments};

const TOOL: &str = "submit_plan";

pub struct Rewoo;

#[derive(Deserialize)]
struct Plan {
    steps: Vec<PlanStep>,
}

#[derive(Deserialize)]
struct PlanStep {
    tool: String,
    #[serde(default)]
    args: Map<String, Value>,
}

impl super::Pattern for Rewoo {
    fn guidance(&self) -> &'static str {
        "Plan every tool call that the task needs at once, in one call of submit_plan, and do not call the other \
         tools yourself. You will get all the results together, and then answer."
    }

    fn first_stage(&self) -> Stage {
        Stage::Plan
    }

    fn offer(&self, mut granted: Vec<ToolSpec>) -> Vec<ToolSpec> {
        let step = json!({
            "type": "object",
            "properties": {"tool": text("One of your other tools."), "args": {"type": "object"}},
            "required": ["tool", "args"],
        });
        let about = "Runs tool calls and returns their results. In a string argument, #E1 stands for the result of \
            step 1, #E2 for that of step 2, and so on. Steps that need no result of each other run together.";
        granted.insert(0, spec(TOOL, about, json!({"steps": {"type": "array", "items": step}}), &["steps"]));
        granted
    }

    /// A plan that was written out as text must not become the answer.
    fn on_text(&self, draft: &mut Draft<'_>, text: &str) -> Step {
        let looks_like_a_plan = ["#E1", TOOL, "\"steps\""].iter().any(|sign| text.contains(sign));
        if draft.state.drafts.stage != Stage::Plan || !looks_like_a_plan {
            return answer::conclude(draft, text);
        }
        draft
            .tell("Nothing ran. Call submit_plan with your plan, or give your answer if it needs no tool.")?;
        draft.push(Entry::Staged(Stage::Work))
    }

    fn on_calls(&self, draft: &mut Draft<'_>) -> Step {
        if draft.state.drafts.stage == Stage::Plan { draft.push(Entry::Staged(Stage::Work)) } else { Ok(()) }
    }

    fn own_tool(&self) -> Option<&'static str> {
        Some(TOOL)
    }

    fn drive(&self, draft: &mut Draft<'_>, id: CallId, call: &Call) -> Step {
        let steps = match read_plan(&call.arguments) {
            Ok(steps) => steps,
            Err(reason) => return draft.refuse(id, format!("Nothing ran. {reason}")),
        };
        if call.phase == Phase::Open {
            draft.push(Entry::Expanded { call: id })?;
        }
        for (step, number) in steps.iter().zip(1..) {
            if !draft.state.calls.contains_key(&id.with_part(number)) {
                open_if_ready(draft, id.with_part(number), step, steps.len())?;
            }
        }
        if draft.state.parts(id).count() < steps.len() || !draft.state.parts_have_ended(id) {
            return Ok(());
        }
        draft.end(id, evidence(draft, id))
    }
}

fn read_plan(arguments: &Value) -> Result<Vec<PlanStep>, String> {
    let Plan { steps } = read_arguments(arguments)?;
    if steps.len() > limits::CALLS_OF_A_TURN {
        return Err(format!("A plan has at most {} steps.", limits::CALLS_OF_A_TURN));
    }
    for (step, number) in steps.iter().zip(1..) {
        if let Some(later) = step.needs(steps.len()).range(number..).next() {
            return Err(format!(
                "Step {number} uses #E{later}, but a step can use only the results of earlier ones."
            ));
        }
    }
    Ok(steps)
}

fn open_if_ready(draft: &mut Draft<'_>, part: CallId, step: &PlanStep, steps: usize) -> Step {
    let outcome_of = |number| draft.state.calls.get(&part.with_part(number)).and_then(Call::outcome);
    let needs: Option<Vec<_>> =
        step.needs(steps).into_iter().map(|n| Some((n, outcome_of(n)?.clone()))).collect();
    let Some(needs) = needs else { return Ok(()) };
    let (facts, mut arguments) = (draft.facts, Value::Object(step.args.clone()));
    let whole = |outcome: &'_ Outcome| outcome.whole().map(|blob| facts.result(blob)).transpose();
    let results =
        needs.iter().map(|(number, outcome)| Ok((*number, whole(outcome)?.unwrap_or(&outcome.text))));
    let results: Vec<_> = results.collect::<Result<_, Halt>>()?;

    let mut room = limits::FILE_BYTES;
    let obstacle = match needs.iter().find(|(_, outcome)| outcome.is_error) {
        Some((failed, _)) => format!("Not run: it needs the result of step {failed}, which failed."),
        None if substitute(&mut arguments, &results, &mut room).is_none() => {
            "Not run: with the results put in, its arguments are larger than 4 MiB.".into()
        }
        None => return calls::open_part(draft, part, &step.tool, arguments),
    };
    draft.push(Entry::Opened {
        call: part,
        tool: step.tool.clone(),
        arguments: Value::from(step.args.clone()).into(),
    })?;
    draft.refuse(part, obstacle)
}

fn evidence(draft: &Draft<'_>, id: CallId) -> Outcome {
    let (mut lines, mut media) = (Vec::new(), Vec::new());
    for (part, call, outcome) in
        draft.state.parts(id).filter_map(|(id, call)| Some((id.part, call, call.outcome()?)))
    {
        lines.push(format!(
            "#E{part} ({}){}: {}",
            call.tool,
            if outcome.is_error { " failed" } else { "" },
            outcome.text
        ));
        media.extend(outcome.media.iter().cloned());
    }
    lines.push("The plan has run. Give your answer.".into());
    Outcome { media, ..Outcome::text(lines.join("\n\n")) }
}

impl PlanStep {
    /// A number beyond the plan is plain text, such as the colour #E12345.
    fn needs(&self, steps: usize) -> BTreeSet<u32> {
        let (mut needs, mut unseen) = (BTreeSet::new(), self.args.values().collect::<Vec<_>>());
        while let Some(value) = unseen.pop() {
            match value {
                Value::String(text) => needs.extend(references(text).map(|(_, number)| number)),
                Value::Array(items) => unseen.extend(items),
                Value::Object(fields) => unseen.extend(fields.values()),
                _ => {}
            }
        }
        needs.retain(|number| (1..=steps).contains(&(*number as usize)));
        needs
    }
}

/// One pass, so that a result which itself holds `#E2` stays as it is. None when `room` runs out.
fn substitute(value: &mut Value, results: &[(u32, &str)], room: &mut usize) -> Option<()> {
    match value {
        Value::String(text) => {
            let (mut filled, mut copied) = (String::new(), 0);
            for (span, number) in references(text) {
                if let Some((_, result)) = results.iter().find(|(step, _)| *step == number) {
                    *room = room.checked_sub(result.len())?;
                    filled.extend([&text[copied..span.start], result]);
                    copied = span.end;
                }
            }
            *text = filled + &text[copied..];
            Some(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| substitute(item, results, room)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| substitute(field, results, room)),
        _ => Some(()),
    }
}

fn references(text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, u32)> {
    text.match_indices("#E").filter_map(|(start, _)| {
        let word = text[start + 2..].split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        Some((start..start + 2 + word.len(), word.parse().ok().filter(|_| !word.starts_with('0'))?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_references_are_replaced_and_only_once() {
        let mut arguments = json!({"a": ["#E1, #E10 and #E2."], "colour": "#E1E1E1"});
        substitute(&mut arguments, &[(1, "#E2"), (2, "two")], &mut 100).unwrap();
        assert_eq!(arguments, json!({"a": ["#E2, #E10 and two."], "colour": "#E1E1E1"}));
    }

    #[test]
    fn a_step_cannot_use_its_own_or_a_later_result() {
        let plan = json!({"steps": [{"tool": "a", "args": {"x": "#E2"}}, {"tool": "b"}]});
        assert!(read_plan(&plan).err().unwrap().starts_with("Step 1 uses #E2"));
    }

    proptest::proptest! {
        #[test]
        fn each_reference_becomes_its_result_and_nothing_else_changes(
            pieces in proptest::collection::vec((1u32..4, "[ .é][aE1é]{0,3}#{0,1}"), 0..6),
        ) {
            let results = [(1, "#E2"), (2, ""), (3, "日本")];
            let (mut written, mut filled) = (String::new(), String::new());
            for (number, after) in &pieces {
                written += &format!("#E{number}{after}");
                filled.extend([results[*number as usize - 1].1, after.as_str()]);
            }
            let mut arguments = Value::String(written);
            substitute(&mut arguments, &results, &mut 100).unwrap();
            assert_eq!(arguments, Value::String(filled));
        }
    }
}
