//! A call's life: perhaps approved, intended or waiting, then done or unknown.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::Nonce;
use oa_journal::{Call, CallId, Entry, Intent, Outcome, Phase, Resolution, Subject, Wait};
use serde_json::Value;

use crate::budget::{self, Moment};
use crate::resolve::{Action, Permit, resolve};
use crate::{Draft, Job, Returned, Step, delegation, files, patterns, tidy, waits};

/// A call that kills its worker every time must not do so for ever.
const TRIES: u32 = 3;
/// A holder renews its message well within this, so a younger intent's redelivery is a mere duplicate.
const SUSPECT_AFTER: Duration = Duration::from_secs(20);

const UNKNOWN: &str = "The outcome of this call is unknown: oa was interrupted while making it, and it may or \
    may not have taken effect. It was not repeated. Check before you call it again.";

pub fn advance(draft: &mut Draft<'_>) -> Step {
    let now = draft.facts.now;
    give_up(draft, |intent| now >= intent.deadline())?;
    // A script can spend on decisions and speech without another turn.
    if (draft.state.origin.definition.decide || draft.state.origin.definition.speak)
        && draft.state.calls.values().any(|call| call.phase == Phase::Open)
        && let Some(error) = budget::overspend(draft, Moment::AfterAReply)?
    {
        return draft.push(draft.state.failure(error));
    }
    for id in draft.unended() {
        let Some(call) = draft.state.calls.get(&id).cloned() else { continue };
        match call.phase {
            Phase::Open | Phase::Expanded => act(draft, id, &call)?,
            Phase::Waiting(wait) => waits::expire_if_due(draft, id, wait)?,
            Phase::Deferred(_) | Phase::Intended(_) | Phase::Delegated { .. } | Phase::Ended(_) => {}
        }
    }
    Ok(())
}

pub fn take_result(draft: &mut Draft<'_>, id: CallId, holder: Nonce, result: &Returned) -> Step {
    let phase = draft.state.calls.get(&id).map(|call| &call.phase);
    if !matches!(phase, Some(Phase::Intended(intent)) if intent.holder == holder) {
        return Ok(());
    }
    match result {
        Returned::Report(report) => {
            let outcome = files::take_report(draft, id, report)?;
            draft.end(id, outcome)
        }
        Returned::Recorded(outcome) => draft.push(Entry::Ended { call: id, outcome: outcome.clone() }),
        Returned::Suspended(suspension) => {
            draft.push(Entry::Suspended { call: id, suspension: suspension.clone() })
        }
        Returned::Awaits(calls) => {
            let first = draft.state.parts(id).count() as u32 + 1;
            draft.push(Entry::Expanded { call: id })?;
            calls.iter().zip(first..).try_for_each(|((tool, arguments), part)| {
                open_part(draft, id.with_part(part), tool, arguments.clone())
            })
        }
    }
}

/// Opens a call for a plan or a script, which then lives like any other.
pub fn open_part(draft: &mut Draft<'_>, call: CallId, tool: &str, arguments: Value) -> Step {
    let fault = tidy::check_arguments(&arguments).err();
    let arguments = if fault.is_some() { Value::Object(Default::default()) } else { arguments };
    draft.push(Entry::Opened { call, tool: tool.into(), arguments: Arc::new(arguments) })?;
    fault.map_or(Ok(()), |fault| draft.refuse(call, fault))
}

/// Leaves the call as it is when this invocation cannot take on another.
pub fn intend(draft: &mut Draft<'_>, call: CallId, job: Job, repeatable: bool) -> Step {
    let is_repeat = draft.state.calls.get(&call).is_some_and(|call| matches!(call.phase, Phase::Intended(_)));
    if !is_repeat && (!draft.facts.may_call || draft.state.free_slots() == 0) {
        return Ok(());
    }
    draft.decision.tasks.push((call, job));
    draft.push(Entry::Intended { call, holder: draft.facts.nonce, repeatable })
}

/// The holder may still be at work, so only what is safe to repeat is touched.
pub fn repeat_suspects(draft: &mut Draft<'_>) -> Step {
    let now = draft.facts.now;
    give_up(draft, |intent| intent.repeatable && now.since(intent.at) >= SUSPECT_AFTER)
}

/// Repeats each lost call that is safe to repeat, and reports the others as unknown.
pub fn give_up(draft: &mut Draft<'_>, is_lost: impl Fn(&Intent) -> bool) -> Step {
    for id in draft.unended() {
        let Some(call) = draft.state.calls.get(&id).cloned() else { continue };
        match call.phase {
            Phase::Intended(intent) if !is_lost(&intent) => {}
            Phase::Intended(intent) if intent.repeatable && call.tries < TRIES => act(draft, id, &call)?,
            Phase::Intended(_) => draft.end(id, Outcome::accident(UNKNOWN))?,
            _ => {}
        }
    }
    Ok(())
}

fn act(draft: &mut Draft<'_>, id: CallId, call: &Call) -> Step {
    let pattern = patterns::of(&draft.state);
    if !id.is_part() && pattern.own_tool() == Some(&*call.tool) {
        return pattern.drive(draft, id, call);
    }
    let approval = draft.state.approval_of(call).cloned();
    if let Some(reason) = approval.as_ref().and_then(waits::refusal) {
        return draft.refuse(id, reason);
    }
    let last_wait = call.waits.last().and_then(|wait| draft.state.waits.get(*wait)).cloned();
    if let Some(wait) = last_wait.filter(|_| call.suspended.is_none()) {
        return waits::conclude(draft, id, &wait);
    }
    let (tool, arguments) =
        approval.as_ref().and_then(replacement).unwrap_or((&call.tool, call.arguments.clone()));
    let facts = draft.facts;
    let time = facts.time(&draft.state, id);
    let is_open = call.phase == Phase::Open;
    let is_first = is_open && call.suspended.is_none();
    // A call that has gone out is stopped by a change to its grant, with its outcome unknown.
    match resolve(&draft.state, &facts.grants, time, tool, &arguments) {
        Err(reason) => draft.refuse(id, if is_first { &reason } else { UNKNOWN }),
        Ok(Permit { approval: Some(subject), .. }) if approval.is_none() && is_first => {
            let expires_at = facts.now + draft.state.origin.definition.patience();
            draft.push(Entry::Waiting { call: id, subject, expires_at })
        }
        Ok(Permit { approval: Some(_), .. }) if approval.is_none() => draft.refuse(id, UNKNOWN),
        Ok(Permit { uses_files: true, .. }) if is_open && files::defer(draft, id)? => Ok(()),
        Ok(Permit { action, .. }) => match action {
            Action::Run { job, repeatable }
                if call.suspended.as_ref().is_some_and(|(_, it)| is_open || repeatable || it.is_task) =>
            {
                waits::resume(draft, id, call, job, repeatable)
            }
            Action::Run { job, repeatable } if is_open || repeatable => intend(draft, id, job, repeatable),
            Action::Run { .. } => draft.refuse(id, UNKNOWN),
            Action::Wait { subject, expires_at } => draft.push(Entry::Waiting {
                call: id,
                subject,
                expires_at: facts.now + expires_at.since(time),
            }),
            Action::Delegate { agent, task, files } => delegation::delegate(draft, id, &agent, task, files),
        },
    }
}

/// An approval names the tool itself, which the model may have reached through `call_tool`.
fn replacement(approval: &Wait) -> Option<(&str, Arc<Value>)> {
    match (&approval.subject, approval.resolution()?) {
        (Subject::Approval { tool, .. }, Resolution::Approved { arguments: Some(arguments), .. }) => {
            Some((tool, Arc::new(arguments.clone())))
        }
        _ => None,
    }
}
