//! What becomes of a call when a wait of its ends.

use std::time::Duration;

use oa_domain::limits::INLINE_RESULT_BYTES;
use oa_domain::{Timestamp, WaitId};
use oa_journal::{Call, CallId, Entry, Outcome, Resolution, Resumption, SignIn, Subject, Suspension, Wait};
use serde_json::Value;

use crate::{Draft, Job, Step, calls};

/// A source that keeps asking, with no task to show for it, is in a loop.
const SUSPENSIONS: u32 = 25;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// Each look at a task is journalled, so they thin out as it goes on, down to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

pub fn expire_if_due(draft: &mut Draft<'_>, call: CallId, wait: WaitId) -> Step {
    if draft.state.waits.get(wait).is_some_and(|wait| draft.facts.now < wait.expires_at) {
        return Ok(());
    }
    draft.push(Entry::Resolved { call, resolution: Resolution::Expired, by: None, idempotency: None })
}

/// Why a call that needed approval is not made.
pub fn refusal(approval: &Wait) -> Option<String> {
    let reason = match approval.resolution()? {
        Resolution::Approved { .. } => return None,
        Resolution::Denied { reason: Some(reason) } => {
            format!("A person denied it, with this reason: {reason}")
        }
        Resolution::Denied { reason: None } => "A person denied it.".into(),
        _ => format!("The approval expired: nobody decided it within {}.", length(approval)),
    };
    Some(format!("This call was not made. {reason}"))
}

/// Ends a call whose whole work was this wait.
pub fn conclude(draft: &mut Draft<'_>, call: CallId, wait: &Wait) -> Step {
    let now = draft.facts.time(&draft.state, call);
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let outcome = match (&wait.subject, wait.resolution()) {
        (_, Some(Resolution::Answered(answer))) => Outcome::text(text(answer)),
        (_, Some(Resolution::Returned { result, is_error })) => {
            Outcome { is_error: *is_error, ..Outcome::text(text(result)) }
        }
        (_, Some(Resolution::Declined)) => Outcome::error("The person declined to answer."),
        (_, Some(Resolution::Woken)) => {
            Outcome::text(format!("A person ended the sleep early. It is now {now}."))
        }
        (Subject::Sleep, _) => Outcome::text(format!("The sleep is over. It is now {now}.")),
        (Subject::ClientTool { .. }, _) => Outcome::error(format!(
            "The call expired: no result came within {}, so its outcome is unknown.",
            length(wait)
        )),
        _ => Outcome::error(unanswered(wait)),
    };
    if outcome.text.len() <= INLINE_RESULT_BYTES {
        return draft.end(call, outcome);
    }
    calls::intend(draft, call, Job::Keep { text: outcome.text, is_error: outcome.is_error }, true)
}

/// Waits for the next thing that a suspended call needs, or gives its source what it has asked for.
pub fn resume(draft: &mut Draft<'_>, id: CallId, call: &Call, mut job: Job, repeatable: bool) -> Step {
    let Some((since, suspension)) = &call.suspended else { return Ok(()) };
    let Suspension { questions, is_task, state, .. } = &**suspension;
    let (now, patience) = (draft.facts.now, draft.state.origin.definition.patience());
    if call.suspensions > SUSPENSIONS && !is_task {
        return draft.refuse(
            id,
            format!("The tool did not finish: it asked for input more than {SUSPENSIONS} times."),
        );
    }
    if let Some(sign_in) = &suspension.sign_in {
        return sign_in_first(draft, id, call, sign_in, job, repeatable);
    }
    let mut answers = Vec::new();
    for wait in call.waits.iter().filter_map(|wait| draft.state.waits.get(*wait)) {
        match (&wait.subject, wait.resolution()) {
            (Subject::Task, _) => {}
            (_, Some(Resolution::Answered(answer))) => answers.push(Some(answer.clone())),
            (_, Some(Resolution::Declined)) => answers.push(None),
            _ => return draft.refuse(id, format!("The tool did not finish. {}", unanswered(wait))),
        }
    }
    if let Some(question) = questions.get(answers.len()) {
        let subject = Subject::Question(question.clone());
        return draft.push(Entry::Waiting { call: id, subject, expires_at: now + patience });
    }
    if call.waits.is_empty() {
        let last_look = *since + patience;
        if now >= last_look {
            let waited = in_words(patience);
            return draft
                .refuse(id, format!("The tool had not finished after {waited}, so its outcome is unknown."));
        }
        let expires_at = next_look(now, *since, suspension).min(last_look);
        return draft.push(Entry::Waiting { call: id, subject: Subject::Task, expires_at });
    }
    if let Job::Source { resumption, .. } = &mut job {
        *resumption = Some(Resumption { state: state.clone(), answers });
    }
    calls::intend(draft, id, job, repeatable || *is_task)
}

fn sign_in_first(
    draft: &mut Draft<'_>,
    id: CallId,
    call: &Call,
    sign_in: &SignIn,
    mut job: Job,
    repeatable: bool,
) -> Step {
    let SignIn { server, url, then, .. } = sign_in.clone();
    let Some(wait) = call.waits.last().and_then(|wait| draft.state.waits.get(*wait)) else {
        let expires_at = draft.facts.now + draft.state.origin.definition.patience();
        return draft.push(Entry::Waiting { call: id, subject: Subject::SignIn { server, url }, expires_at });
    };
    let why = match wait.resolution() {
        Some(Resolution::SignedIn) => {
            if let Job::Source { resumption, .. } = &mut job {
                *resumption = then;
            }
            return calls::intend(draft, id, job, repeatable);
        }
        Some(Resolution::Declined) => format!("the user declined to sign in to `{}`", server.name),
        _ => format!("the user did not sign in to `{}` within {}", server.name, length(wait)),
    };
    draft.refuse(
        id,
        format!(
            "{}: {why}.",
            if then.is_some() { "The tool did not finish" } else { "This call was not made" }
        ),
    )
}

fn next_look(now: Timestamp, since: Timestamp, suspension: &Suspension) -> Timestamp {
    let thinned = (now.since(since) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    now + thinned.max(Duration::from_millis(suspension.pause_ms))
}

fn unanswered(question: &Wait) -> String {
    format!("The question expired: nobody answered it within {}.", length(question))
}

fn length(wait: &Wait) -> String {
    in_words(wait.expires_at.since(wait.started_at))
}

fn in_words(time: Duration) -> String {
    let seconds = time.as_secs();
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap_or((1, "second"));
    format!("{} {unit}{}", seconds / size, if seconds == size { "" } else { "s" })
}
