//! What the model is told about a call besides its result.

use std::fmt::Write as _;

use oa_domain::limits::{INLINE_RESULT_BYTES, KIB};
use oa_domain::model::{Message, ToolCall};
use oa_domain::text::clip;
use serde_json::Value;

use crate::{Call, CallId, Outcome, Phase, Resolution, State, Wait};

const ARGUMENTS_SHOWN: usize = 8 * KIB;

/// Enough to see a write that alternates with another call.
const RECENT_TURNS: usize = 4;
const REPEATED: &str = "Note: you have now made this same call at least three times. Do not \
    make it again unless you mean it to take effect again.";

impl State {
    /// The outcome of one of the model's own calls, after what approvers and oa said about it and its parts.
    /// A part's own outcome goes to a script or a plan as data, so it must stay as the tool gave it.
    pub fn with_notices(&self, id: CallId, outcome: Outcome) -> Outcome {
        let mut notices = Vec::new();
        for (id, call) in self.calls.get_key_value(&id).into_iter().chain(self.parts(id)) {
            notices.extend(self.approval_of(call).and_then(|wait| verdict(*id, call, wait, &outcome.text)));
            notices.extend(call.outcome().and_then(|outcome| outcome.notice.clone()));
        }
        notices.extend(outcome.notice.clone());
        notices.extend(self.is_a_third_same_write(id).then(|| REPEATED.into()));
        if notices.is_empty() {
            return outcome;
        }
        let text = format!("{}\n\n{}", clip(&notices.join("\n"), INLINE_RESULT_BYTES), outcome.text);
        Outcome { text, notice: None, ..outcome }
    }

    fn is_a_third_same_write(&self, id: CallId) -> bool {
        let is_a_write = |call: &&Call| matches!(call.phase, Phase::Intended(intent) if !intent.repeatable);
        let Some(call) = self.calls.get(&id).filter(is_a_write) else { return false };
        let is_same = |earlier: &ToolCall| {
            earlier.name == *call.tool
                && serde_json::from_str(&earlier.arguments).is_ok_and(|it: Value| it == *call.arguments)
        };
        let turns = self.conversation.messages.iter().rev().filter_map(|message| match &**message {
            Message::Assistant(turn) => Some(turn),
            _ => None,
        });
        // The first is the turn under way.
        turns.skip(1).take(RECENT_TURNS).filter(|turn| turn.tool_calls.iter().any(is_same)).count() >= 2
    }

    /// Stands in for the result of a call that the run's end interrupted.
    pub(crate) fn interruption(&self, id: CallId, call: &Call) -> String {
        let listed = |wanted: Fate| {
            let parts = self.parts(id).filter(|(_, part)| Fate::of(part) == wanted);
            parts.map(|(id, part)| format!("{} ({})", id.part, part.tool)).collect::<Vec<_>>().join(", ")
        };
        if self.parts(id).next().is_none() {
            return match Fate::of(call) {
                Fate::NotMade => "The run stopped before this call was made.".into(),
                _ => "The run stopped while this call was under way, so its outcome is unknown.".into(),
            };
        }
        let mut text = String::from("The run stopped partway through.");
        for (fate, words) in [
            (Fate::Made, "These of its calls were made, and must not be repeated without checking"),
            (Fate::Failed, "These ended in an error, so check before you repeat them"),
            (Fate::UnderWay, "These were under way, so their outcome is unknown"),
            (Fate::NotMade, "These were not made"),
        ] {
            let calls = listed(fate);
            if !calls.is_empty() {
                let _ = write!(text, " {words}: {calls}.");
            }
        }
        text
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Made,
    Failed,
    UnderWay,
    NotMade,
}

impl Fate {
    fn of(call: &Call) -> Self {
        match &call.phase {
            _ if !call.was_started => Self::NotMade,
            Phase::Ended(outcome) if outcome.is_error => Self::Failed,
            Phase::Ended(_) => Self::Made,
            _ => Self::UnderWay,
        }
    }
}

/// None when there is nothing to add to `result`.
fn verdict(id: CallId, call: &Call, approval: &Wait, result: &str) -> Option<String> {
    let call = if id.is_part() { format!("call {} ({})", id.part, call.tool) } else { "this call".into() };
    let resolution = approval.resolution()?;
    let (Resolution::Approved { reason, .. } | Resolution::Denied { reason }) = resolution else {
        return None;
    };
    let reason = reason.as_deref().filter(|reason| !reason.trim().is_empty());
    let mut text = match resolution {
        Resolution::Approved { arguments: Some(arguments), .. } => format!(
            "A person approved {call}, but replaced its arguments with: {}",
            clip(&arguments.to_string(), ARGUMENTS_SHOWN)
        ),
        Resolution::Approved { .. } if reason.is_some() => format!("A person approved {call}."),
        // A script can catch a denial, and say nothing of it.
        Resolution::Denied { .. } if reason.is_some_and(|reason| !result.contains(reason)) => {
            format!("A person denied {call}.")
        }
        _ => return None,
    };
    if let Some(reason) = reason {
        let _ = write!(text, "\nTheir reason: {reason}");
    }
    Some(text)
}
