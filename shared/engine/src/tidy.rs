//! Makes whatever a model wrote safe to keep and to send back.

use std::collections::{BTreeSet, HashSet};

use oa_domain::model::{Message, ToolCall};
use oa_domain::text::{clip, head};
use oa_domain::tool::{is_portable, is_portable_char};
use oa_domain::{limits, number};
use oa_journal::{Past, State};
use serde_json::Value;

/// A call with the id, name and arguments of an earlier one is that call, sent twice. Without an id,
/// or under another, the model may mean both.
pub fn drop_repeats(calls: &mut Vec<ToolCall>) {
    let mut seen = HashSet::new();
    calls.retain(|ToolCall { id, name, arguments }| {
        let written = if arguments.trim().is_empty() { "{}" } else { arguments };
        let arguments = serde_json::from_str::<Value>(written).unwrap_or_else(|_| written.into());
        id.is_empty() || seen.insert((id.clone(), name.clone(), arguments))
    });
}

/// Gives each call a unique id, and a name and arguments that every vendor takes back.
/// Returns, for each, why it cannot run.
pub fn tidy_calls(state: &State, past: &Past, calls: &mut [ToolCall]) -> Vec<Option<String>> {
    let earlier =
        past.messages.iter().chain(&state.conversation.messages).filter_map(|message| match &**message {
            Message::Tool { call_id, .. } => Some(call_id.as_str()),
            _ => None,
        });
    let mut taken: BTreeSet<String> = earlier
        .filter(|id| id.starts_with("oa_") || calls.iter().any(|call| call.id == *id))
        .map(Into::into)
        .collect();
    let mut spare_ids = (1..).map(|n| format!("oa_{}_{n}", state.steps + 1));
    let mut faults = Vec::new();
    for (position, call) in calls.iter_mut().enumerate() {
        while !(is_usable_id(&call.id) && taken.insert(call.id.clone())) {
            call.id = spare_ids.next().unwrap_or_default();
        }
        let too_many = (position >= limits::CALLS_OF_A_TURN)
            .then(|| format!("Not run: a turn makes at most {} calls.", limits::CALLS_OF_A_TURN));
        faults.push(tidy_name(call).or(tidy_arguments(call)).or(too_many));
    }
    faults
}

pub fn check_arguments(arguments: &Value) -> Result<(), String> {
    if !arguments.is_object() {
        Err("The arguments must be a JSON object.".into())
    } else if nests_too_deep(arguments) {
        Err(format!("The arguments nest more than {} deep.", limits::NESTING))
    } else if arguments.to_string().len() > limits::FILE_BYTES {
        Err("The arguments are larger than 4 MiB.".into())
    } else {
        number::check_range(arguments).map_err(|error| format!("In the arguments, {error}."))
    }
}

pub fn nests_too_deep(value: &Value) -> bool {
    fn within(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| within(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|field| within(field, levels - 1)),
            _ => true,
        }
    }
    !within(value, limits::NESTING)
}

/// The text inside a Markdown code fence, if that is all there is.
pub fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let fenced =
        text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")).and_then(|r| r.split_once('\n'));
    fenced.map_or(text, |(_language, inside)| inside.trim())
}

/// A gateway may pack a signature into one. The provider function changes it for a model that did not write it.
fn is_usable_id(id: &str) -> bool {
    (1..=16 * limits::KIB).contains(&id.len()) && id.chars().all(|c| c.is_ascii_graphic())
}

fn tidy_name(call: &mut ToolCall) -> Option<String> {
    if is_portable(&call.name) {
        return None;
    }
    let fault = format!("Unknown tool: `{}` is not the name of a tool.", clip(&call.name, 80));
    call.name = format!("unknown_{}", head(&call.name.replace(|c| !is_portable_char(c), "_"), 56));
    Some(fault)
}

fn tidy_arguments(call: &mut ToolCall) -> Option<String> {
    let fault = match serde_json::from_str(&call.arguments) {
        Ok(arguments) => Some(check_arguments(&arguments).err()?),
        Err(_) if call.arguments.trim().is_empty() => None,
        Err(error) => Some(format!("The arguments are not valid JSON ({error}).")),
    };
    let written = std::mem::replace(&mut call.arguments, "{}".into());
    fault.map(|fault| format!("{fault} You wrote: {}", clip(&written, 500)))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn any_call_is_left_as_one_that_vendors_take_back(
            name in "[a9_.é]{0,70}",
            arguments in r#"(\{"a":|\{\}|[\[\]{}"1, é]){0,6}"#,
        ) {
            let mut call = ToolCall { id: String::new(), name, arguments };
            tidy_name(&mut call);
            tidy_arguments(&mut call);
            assert!(is_portable(&call.name));
            assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object());
        }

        #[test]
        fn a_fence_gives_up_whatever_is_inside_it(language in "[a-z]{0,4}", inside in r"[`a é\n]{0,12}") {
            assert_eq!(unfenced(&format!(" ```{language}\n{inside}\n```\n")), inside.trim());
        }
    }
}
