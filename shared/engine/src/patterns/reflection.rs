//! A react draft, then a critique; revise and repeat until the critique approves.

use oa_domain::model::ToolSpec;
use oa_journal::{Call, CallId, Entry, Outcome, Stage};
use serde::Deserialize;
use serde_json::json;

use super::{spec, text};
use crate::{Draft, Step, answer, read_arguments, tidy};

const TOOL: &str = "submit_critique";
const REVISE: &str = "Revise your answer to meet the critique, and reply with the whole new answer.";

pub struct Reflection;

#[derive(Deserialize)]
struct Critique {
    approved: bool,
}

impl super::Pattern for Reflection {
    fn guidance(&self) -> &'static str {
        "Each answer you give is a draft, which you will then be asked to critique with submit_critique."
    }

    fn offer(&self, mut granted: Vec<ToolSpec>) -> Vec<ToolSpec> {
        let properties =
            json!({"approved": {"type": "boolean"}, "critique": text("What is wrong or missing.")});
        granted.push(spec(
            TOOL,
            "Judges your draft, when you are asked to.",
            properties,
            &["approved", "critique"],
        ));
        granted
    }

    fn on_text(&self, draft: &mut Draft<'_>, text: &str) -> Step {
        if draft.state.drafts.stage == Stage::Critique {
            return critique_in_prose(draft, text);
        }
        draft.push(Entry::Drafted)?;
        let is_last = draft.state.drafts.stage == Stage::Final || draft.state.steps_left() == 0;
        if is_last && !draft.state.drafts.was_rejected(text) {
            return answer::conclude(draft, text);
        }
        draft.tell(
            "Check that draft against the task, as a strict reviewer would, and call submit_critique. Approve it \
             only if it needs no change.",
        )?;
        draft.push(Entry::Staged(Stage::Critique))
    }

    /// A verdict is given before anything else in its turn can run, because it may end the run.
    fn on_calls(&self, draft: &mut Draft<'_>) -> Step {
        let verdict = draft.state.calls.iter().find_map(|(id, call)| {
            let is_due = draft.state.drafts.stage == Stage::Critique
                && &*call.tool == TOOL
                && call.outcome().is_none();
            Some((*id, read_arguments::<Critique>(&call.arguments).ok().filter(|_| is_due)?.approved))
        });
        match verdict {
            None => Ok(()),
            Some((id, false)) => {
                draft.push(Entry::ended(id, Outcome::text(REVISE)))?;
                draft.push(Entry::Staged(Stage::Work))
            }
            Some((id, true)) => {
                draft.push(Entry::ended(id, Outcome::text("The draft stands.")))?;
                draft.refuse_rest("Not run: you approved the draft in the same turn.")?;
                approve(draft)
            }
        }
    }

    fn own_tool(&self) -> Option<&'static str> {
        Some(TOOL)
    }

    /// Reached only by a critique that is malformed or out of turn.
    fn drive(&self, draft: &mut Draft<'_>, id: CallId, call: &Call) -> Step {
        let reason = read_arguments::<Critique>(&call.arguments).err();
        draft.refuse(id, reason.unwrap_or("No critique is due. Reply with your answer first.".into()))
    }
}

fn approve(draft: &mut Draft<'_>) -> Step {
    let approved = draft.state.drafts.standing.clone().unwrap_or_default();
    answer::conclude(draft, &approved)
}

/// Prose with no verdict gives nothing to loop on, so it earns one last revision.
fn critique_in_prose(draft: &mut Draft<'_>, text: &str) -> Step {
    let (words, stage) = match serde_json::from_str(tidy::unfenced(text)) {
        Ok(Critique { approved: true }) => return approve(draft),
        Err(_) if !rejects(text) => {
            ("Now reply with your whole final answer, changed as your critique calls for.", Stage::Final)
        }
        _ => (REVISE, Stage::Work),
    };
    draft.tell(words)?;
    draft.push(Entry::Staged(stage))
}

/// Whether prose spells out the verdict that the tool would have given.
fn rejects(critique: &str) -> bool {
    let letters = critique.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    letters.starts_with("reject") || ["approvedfalse", "notapprove"].iter().any(|it| letters.contains(it))
}
