//! A call's life: awaiting approval, intended, then done or unknown.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::run::{Approval, ApprovalStatus};
use oa_domain::{Nonce, limits};
use oa_journal::{Call, CallId, Entry, Intent, Outcome, Phase};
use serde_json::Value;

use crate::resolve::{Action, resolve};
use crate::{Draft, Job, Returned, Step, delegation, patterns, tidy};

/// A call that kills its worker every time must not do so for ever.
const TRIES: u32 = 3;
/// A holder renews its message well within this, so a younger intent's redelivery is a mere duplicate.
const SUSPECT_AFTER: Duration = Duration::from_secs(20);

const UNKNOWN: &str = "The outcome of this call is unknown: oa was interrupted while making it, and it may or \
    may not have taken effect. It was not repeated. Check before you call it again.";

pub fn advance(draft: &mut Draft<'_>) -> Step {
    let now = draft.facts.now;
    give_up(draft, |intent| now >= intent.deadline())?;
    for id in draft.unended() {
        let Some(call) = draft.state.calls.get(&id).cloned() else { continue };
        match call.phase {
            Phase::Open | Phase::Expanded => act(draft, id, &call)?,
            Phase::Asked => expire_if_due(draft, id, &call)?,
            Phase::Intended(_) | Phase::Delegated { .. } | Phase::Ended(_) => {}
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
        Returned::Outcome(outcome) => draft.end(id, Outcome::clone(outcome)),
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
            Phase::Intended(_) => draft.refuse(id, UNKNOWN)?,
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
    if let Some(refused) = approval.as_ref().filter(|approval| approval.status != ApprovalStatus::Approved) {
        let reason = match (refused.status, &refused.reason) {
            (ApprovalStatus::Expired, _) => "The approval expired: nobody decided it within 7 days.".into(),
            (_, Some(reason)) => format!("A person denied it, with this reason: {reason}"),
            (_, None) => "A person denied it.".into(),
        };
        return draft.refuse(id, format!("This call was not made. {reason}"));
    }
    let is_first = call.phase == Phase::Open;
    // An approval names the tool itself, which the model may have reached through `call_tool`.
    let (tool, arguments) = match approval.as_deref() {
        Some(Approval { tool, approved_arguments: Some(approved), .. }) => {
            (tool.as_str(), Arc::new(approved.clone()))
        }
        _ => (&*call.tool, call.arguments.clone()),
    };
    match resolve(&draft.state, &draft.facts.grants, tool, &arguments) {
        Ok(Action::Ask { tool, arguments, .. }) if approval.is_none() && is_first => {
            let expires_at = draft.facts.now + limits::APPROVAL_WAIT;
            draft.push(Entry::Asked { call: id, tool, arguments: Value::clone(&arguments), expires_at })
        }
        Ok(Action::Ask { .. }) if approval.is_none() => draft.refuse(id, UNKNOWN),
        Ok(Action::Run { job, repeatable } | Action::Ask { job, repeatable, .. })
            if is_first || repeatable =>
        {
            intend(draft, id, job, repeatable)
        }
        Ok(Action::Delegate { agent, task }) => delegation::delegate(draft, id, &agent, task),
        Err(reason) if is_first => draft.refuse(id, reason),
        // It was intended once, and its grant has changed since.
        _ => draft.refuse(id, UNKNOWN),
    }
}

fn expire_if_due(draft: &mut Draft<'_>, id: CallId, call: &Call) -> Step {
    if draft.state.approval_of(call).is_some_and(|approval| draft.facts.now < approval.expires_at) {
        return Ok(());
    }
    draft.push(Entry::Decided {
        call: id,
        status: ApprovalStatus::Expired,
        by: None,
        reason: None,
        arguments: None,
    })
}
