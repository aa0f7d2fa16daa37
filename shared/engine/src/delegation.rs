//! Handing a task to a child run, and hearing back from it.

use std::sync::Arc;

use oa_domain::files::{INPUTS, range_within};
use oa_domain::{Name, ResourceId, RunId, limits};
use oa_journal::{Attached, CallId, Entry, Origin, State, Trial};

use crate::{Draft, Halt, Report, Step, files};

/// Each child is up to five items of its parent's transaction. Further ones are created by the next step.
const CHILDREN_OF_A_WRITE: usize = 12;

pub fn delegate(
    draft: &mut Draft<'_>,
    call: CallId,
    name: &Name,
    task: String,
    paths: Option<Vec<String>>,
) -> Step {
    let facts = draft.facts;
    if task.trim().is_empty() || task.len() > limits::INPUT_BYTES {
        return draft.refuse(call, "The task must not be empty, or longer than 1 MiB.");
    }
    let Some((id, agent)) = facts.agent(name)?.filter(|(id, _)| facts.grants.delegates.permit(*id)) else {
        let reason =
            format!("`{name}` is not an agent that you may delegate to. find_agents shows those that are.");
        return draft.refuse(call, reason);
    };
    let born = facts.born + draft.decision.children.len();
    // A root has no seat until it first delegates.
    let seat = (facts.seats()?.len().max(1) + born) as u32;
    if seat >= limits::RUNS_OF_A_TREE {
        let reason = format!("This tree already has {} runs, the most allowed.", limits::RUNS_OF_A_TREE);
        return draft.refuse(call, reason);
    }
    if born >= CHILDREN_OF_A_WRITE {
        return Ok(());
    }
    let attachments = match attachments(draft, paths)? {
        Ok(attachments) => attachments,
        Err(reason) => return draft.refuse(call, reason),
    };
    let parent = &draft.state.origin;
    let origin = Origin {
        ancestors: parent.ancestors.iter().copied().chain([draft.state.as_ancestor()]).collect(),
        seat,
        attachments,
        user: parent.user.clone(),
        trial: parent.trial.as_ref().map(Trial::for_a_child),
        ..Origin::new(*id, agent.clone(), task, parent.started_by.clone())
    };
    let child = RunId(facts.nonce.0.wrapping_add(seat.into()));
    draft.decision.children.push((child, origin));
    draft.push(Entry::Delegated { call, agent: agent.definition.name.clone(), child })
}

/// `hub` only routes, so what it was given is meant for whoever does the work.
fn attachments(draft: &Draft<'_>, paths: Option<Vec<String>>) -> Result<Result<Vec<Attached>, String>, Halt> {
    let (state, mut paths) = (&draft.state, paths.unwrap_or_default());
    if paths.is_empty() && state.origin.agent_id == ResourceId::HUB {
        let attached = state.files.changes.range(range_within(INPUTS)).map(|(path, _)| path);
        paths.extend(attached.filter(|path| path.matches('/').count() == 1).cloned());
    }
    Ok(if paths.is_empty() { Ok(Vec::new()) } else { files::pass_on(&draft.tree()?, state.run.id, &paths) })
}

pub fn take_child(draft: &mut Draft<'_>, child: &State, report: Option<&Arc<Report>>) -> Step {
    if let Some(news) = draft.state.relay(child) {
        draft.push(news)?;
    }
    let call = draft.state.live_children().find(|(_, id)| *id == child.run.id);
    match call.zip(report) {
        Some(((call, _), report)) => {
            let outcome = files::take_report(draft, call, report)?;
            draft.push(Entry::ended(call, outcome))
        }
        None => Ok(()),
    }
}
