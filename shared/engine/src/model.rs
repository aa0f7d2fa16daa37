//! Asking the model, and taking in what comes back.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::event::CallPurpose;
use oa_domain::model::{Assistant, Failure, FailureKind, Reply, Stop};
use oa_domain::run::{ErrorCode, RunError};
use oa_domain::text::clip;
use oa_domain::usage::Usage;
use oa_domain::{Backoff, limits};
use oa_journal::{AsideKind, Entry, Flaw, ModelWait, Receipt, Resolution, Stage};

use crate::budget::Moment;
use crate::{Draft, Step, answer, budget, compaction, miscall, patterns, tidy};

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };

/// For a run with no call under way.
pub fn request_next(draft: &mut Draft<'_>) -> Step {
    match draft.state.attempt.map(|attempt| attempt.wait) {
        Some(ModelWait::Sent { .. }) => return Ok(()),
        Some(ModelWait::Backoff { until }) if draft.facts.now < until => return Ok(()),
        Some(ModelWait::Budget(wait)) => {
            if draft.state.waits.get(wait).is_some_and(|wait| draft.facts.now < wait.expires_at) {
                return Ok(());
            }
            draft.push(Entry::Released { wait, resolution: Resolution::Expired })?;
        }
        _ => {}
    }
    if let Some(error) = budget::overspend(draft, Moment::BeforeACall)? {
        return draft.push(draft.state.failure(error));
    }
    if draft.state.aside.is_none() && draft.state.attempt.is_none() && draft.state.steps_left() > 0 {
        prepare_step(draft)?;
    }
    let (state, agent) = (&draft.state, &draft.state.origin.definition);
    let native_schema = match state.purpose() {
        CallPurpose::Step if state.steps_left() == 0 => return out_of_steps(draft),
        CallPurpose::Step => !agent.parser && matches!(state.drafts.stage, Stage::Work | Stage::Final),
        CallPurpose::Parser => true,
        CallPurpose::Summary => false,
    };
    draft.push(Entry::Requested { native_schema: native_schema && agent.output_schema.is_some() })
}

fn prepare_step(draft: &mut Draft<'_>) -> Step {
    compaction::begin_if_due(draft)?;
    let day = draft.facts.day(&draft.state);
    if draft.state.aside.is_none() && draft.state.conversation.day.as_ref().is_some_and(|told| *told != day) {
        draft.push(Entry::Dated { day })?;
    }
    Ok(())
}

pub fn take_reply(draft: &mut Draft<'_>, reply: &Reply, receipt: Option<Receipt>) -> Step {
    let purpose = draft.state.purpose();
    let mut assistant = match purpose {
        CallPurpose::Step => reply.assistant.clone(),
        _ => Assistant { text: reply.assistant.text.clone(), ..Assistant::default() },
    };
    tidy::drop_repeats(&mut assistant.tool_calls);
    let past =
        if assistant.tool_calls.is_empty() { Arc::default() } else { draft.facts.past(&draft.state)? };
    let faults = tidy::tidy_calls(&draft.state, &past, &mut assistant.tool_calls);
    let usage = Usage::of(reply.tokens, reply.cost_usd);
    let is_an_answer = purpose == CallPurpose::Step && reply.stop == Stop::Stop && faults.is_empty();
    let stop =
        if is_an_answer && miscall::is_in(draft, &assistant.text) { Stop::MalformedCall } else { reply.stop };
    reply.warnings.iter().try_for_each(|text| draft.warn(text))?;
    let faults =
        faults.into_iter().enumerate().filter_map(|(position, fault)| Some((position, fault?))).collect();
    let context_window = reply.context_window;
    let replied =
        Entry::Replied { assistant, stop, usage, context_window, receipt, faults, is_recorded: false };
    go_on_from(draft, replied, reply.max_tokens)
}

/// Journals a reply that has been tidied, and acts on it.
pub fn go_on_from(draft: &mut Draft<'_>, replied: Entry, max_tokens: Option<u32>) -> Step {
    let (purpose, earlier_flaw) = (draft.state.purpose(), draft.state.flaw);
    draft.push(replied.clone())?;
    let Entry::Replied { assistant, stop, faults, .. } = replied else { return Ok(()) };

    // A summary that was paid for is kept for the thread, even if it ends the run's budget.
    if purpose != CallPurpose::Summary
        && let Some(error) = budget::overspend(draft, Moment::AfterAReply)?
    {
        return draft.push(draft.state.failure(error));
    }
    if stop == Stop::ContentFilter {
        let message = "the model refused, or its vendor's filter stopped the reply";
        return refused(draft, ErrorCode::ContentFilter.because(message), false);
    }
    let (text, limit) = (&assistant.text, max_tokens.unwrap_or(draft.state.model().params.max_tokens()));
    match (purpose, draft.state.flaw) {
        (CallPurpose::Summary, _) => compaction::finish(draft, text, Flaw::of(&assistant, stop)),
        (CallPurpose::Parser, _) if stop == Stop::Length => draft.fail(
            ErrorCode::MaxTokens,
            format!("the parser was cut off at {limit} tokens; raise its max_tokens"),
        ),
        (CallPurpose::Parser, _) => answer::conclude(draft, text),
        (CallPurpose::Step, Some(flaw)) => take_flaw(draft, flaw, earlier_flaw == Some(flaw), limit),
        (CallPurpose::Step, None) if assistant.tool_calls.is_empty() => {
            patterns::of(&draft.state).on_text(draft, text)
        }
        (CallPurpose::Step, None) => {
            let calls = draft.unended();
            for (position, fault) in faults {
                calls.get(position).map_or(Ok(()), |call| draft.refuse(*call, fault))?;
            }
            patterns::of(&draft.state).on_calls(draft)
        }
    }
}

/// Only ever the same model again: no other is substituted.
pub fn take_failure(draft: &mut Draft<'_>, failure: &Failure) -> Step {
    if failure.context_overflow {
        return compaction::begin_after(draft, failure);
    }
    let attempts = draft.state.attempt.map_or(1, |attempt| attempt.number);
    let (code, message) = (ErrorCode::from(failure.kind), clip(&failure.message, 2_000).into_owned());
    if failure.stop == Some(Stop::ContentFilter) {
        return refused(draft, ErrorCode::ContentFilter.because(message), false);
    }
    if !failure.kind.is_retried() {
        return refused(draft, code.because(message), failure.is_of_setup);
    }
    let (now, seconds) = (draft.facts.now, draft.state.origin.definition.retry_seconds);
    let since = draft.state.attempt.and_then(|attempt| attempt.failing_since).unwrap_or(now);
    let left = (since + Duration::from_secs(seconds.into())).since(now);
    let asked = Duration::from_millis(failure.retry_after_ms.unwrap_or(0));
    let tried = format!("after {attempts} attempt{}", if attempts == 1 { "" } else { "s" });
    if failure.may_be_lasting && attempts >= limits::MODEL_ATTEMPTS {
        return draft.fail(code, format!("{message} ({tried})"));
    }
    if asked >= left {
        let vendor = if left.is_zero() {
            String::new()
        } else {
            format!("the vendor asks for {} s more, and ", asked.as_secs())
        };
        return draft
            .fail(code, format!("{message} ({tried}; {vendor}the agent's retry_seconds is {seconds})"));
    }
    let (least, jittered) = (BACKOFF.after(attempts, 0), BACKOFF.after(attempts, draft.facts.nonce.0));
    draft.push(Entry::Retrying { code, message, at: now + asked.max(least) + (jittered - least) })
}

/// A run that could go on without a summary does, or its thread would fail on the same summary for ever.
fn refused(draft: &mut Draft<'_>, error: RunError, is_of_setup: bool) -> Step {
    match (draft.state.aside.as_ref().map(|aside| &aside.kind), error.code) {
        (
            Some(AsideKind::Summary { is_optional: true, .. }),
            ErrorCode::ContentFilter | ErrorCode::RequestRejected,
        ) => draft.push(Entry::SummaryDropped),
        _ => draft.push(draft.state.failure_of(error, is_of_setup)),
    }
}

pub fn give_up_if_silent(draft: &mut Draft<'_>) -> Step {
    match draft.state.attempt.map(|attempt| attempt.wait) {
        Some(ModelWait::Sent { at, .. }) if draft.facts.now.since(at) > limits::MODEL_SILENCE => {
            take_failure(draft, &FailureKind::Unavailable.because("the model call was never answered"))
        }
        _ => Ok(()),
    }
}

fn take_flaw(draft: &mut Draft<'_>, flaw: Flaw, is_second: bool, limit: u32) -> Step {
    const CUT_OFF: &str = "Your reply was cut off at the token limit, so none of it counted and no call in it ran. \
        Try again, more briefly.";
    match flaw {
        Flaw::CutOff if is_second => {
            let message =
                format!("two turns in a row were cut off at {limit} tokens; raise the model's max_tokens");
            draft.fail(ErrorCode::MaxTokens, message)
        }
        Flaw::CutOff if draft.state.calls.is_empty() => draft.tell(CUT_OFF),
        Flaw::CutOff => draft.refuse_rest(CUT_OFF),
        Flaw::MalformedCall => miscall::correct(draft),
        Flaw::Empty if is_second => {
            draft.fail(ErrorCode::EmptyReply, "two replies in a row had no text and no call")
        }
        Flaw::Empty => draft.tell("Your reply was empty. Call a tool, or give your answer."),
    }
}

fn out_of_steps(draft: &mut Draft<'_>) -> Step {
    if let Some(misfit) = answer::misfit_of_last_draft(&draft.state) {
        return answer::fail_uncorrected(draft, &misfit);
    }
    let max_steps = draft.state.origin.definition.max_steps;
    draft.fail(ErrorCode::MaxSteps, format!("the run needed another step, and its max_steps is {max_steps}"))
}
