//! A call that a model wrote as text, or that its vendor could not read. It is corrected, and never run.

use oa_domain::model::Message;
use oa_domain::run::ErrorCode;
use serde_json::Value;

use crate::{Draft, Step, answer, resolve};

const CORRECTIONS: usize = 3;
const CORRECTION: &str = "That was not a valid tool call, and nothing was run. To call a tool, use the tool-calling \
    feature with JSON arguments, and do not write the call in your reply. If you only meant to show one, put it in \
    backticks and explain it afterwards.";

/// How each family's template opens a call. A server that lacks the parser for it passes it on as text.
const OPENERS: [&str; 12] = [
    "<|START_ACTION|>",
    "<tool_call>",
    "<|tool_call",
    ":tool_call>",
    "<function=",
    "function_calls>",
    "<start_function_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "tool▁call▁begin",
    "DSML｜",
    "print(default_api.",
];
/// Each is a place from which the rest of the text is parsed.
const STARTS_TRIED: usize = 8;

pub fn is_in(draft: &Draft<'_>, text: &str) -> bool {
    let (state, offered) = (&draft.state, &draft.state.conversation.prefix.tools);
    if offered.is_empty() {
        return false;
    }
    let is_a_tool = |name: &str| {
        let name = name.trim_start_matches("functions.");
        let mut tools = offered
            .iter()
            .map(|tool| tool.name.as_str())
            .chain(resolve::callable_names(state, &draft.facts.grants));
        tools.any(|tool| tool == name || tool.split_once("__").is_some_and(|(_, own)| own == name))
    };
    (has_an_opener(text) || final_json(text).is_some_and(|json| is_a_call(&json, &is_a_tool)))
        && !answer::fits_schema(state, text)
}

pub fn correct(draft: &mut Draft<'_>) -> Step {
    let since_a_result =
        draft.state.conversation.messages.iter().rev().map_while(|message| match &**message {
            Message::User { text, .. } => (text == CORRECTION).then_some(1),
            Message::Assistant(_) => Some(0),
            Message::Tool { .. } => None,
        });
    if since_a_result.sum::<usize>() >= CORRECTIONS {
        let message = format!(
            "the model still wrote no valid tool call after {CORRECTIONS} corrections; check that its server parses this model's calls"
        );
        return draft.fail(ErrorCode::MalformedCall, message);
    }
    draft.tell(CORRECTION)
}

/// What stands between backticks is a quotation.
fn has_an_opener(text: &str) -> bool {
    text.split('`').step_by(2).any(|plain| OPENERS.iter().any(|opener| plain.contains(opener)))
}

/// The JSON that a text ends with, or the first of several, in a fence or not.
fn final_json(text: &str) -> Option<Value> {
    let text = text.trim_end().trim_end_matches("```").trim_end();
    if !text.ends_with(['}', ']']) {
        return None;
    }
    text.match_indices(['{', '[']).take(STARTS_TRIED).find_map(|(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        values.next()?.ok().filter(|_| values.all(|more| more.is_ok()))
    })
}

fn is_a_call(json: &Value, is_a_tool: &impl Fn(&str) -> bool) -> bool {
    if let Some(inner) =
        json.get(0).or(json.get("tool_calls")).or(json.get("function").filter(|it| it.is_object()))
    {
        return is_a_call(inner, is_a_tool);
    }
    let has =
        |keys: &[&str], test: &dyn Fn(&Value) -> bool| keys.iter().any(|key| json.get(key).is_some_and(test));
    has(&["name", "tool", "function"], &|name| name.as_str().is_some_and(is_a_tool))
        && has(&["arguments", "parameters", "args", "input"], &|_| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(text: &str) -> bool {
        has_an_opener(text) || final_json(text).is_some_and(|json| is_a_call(&json, &|name| name == "send"))
    }

    #[test]
    fn a_call_is_found_in_each_form_that_models_write() {
        for text in [
            r#"{"name": "send", "arguments": {"to": "a"}}"#,
            "I will send it.\n```json\n[{\"name\": \"send\", \"parameters\": {}}]\n```",
            r#"{"type": "function", "function": {"name": "send", "arguments": "{}"}}"#,
            "{\"name\": \"send\", \"arguments\": {}}\n{\"name\": \"send\", \"arguments\": {}}",
            "Sure.\n<tool_call>\n{\"name\": \"other\"",
            "[TOOL_CALLS]send[ARGS]{}",
            "<function=send>{}</function>",
        ] {
            assert!(is_found(text), "{text}");
        }
    }

    #[test]
    fn an_answer_about_calls_is_an_answer() {
        for text in [
            "Qwen wraps a call in `<tool_call>`.",
            "```\n<tool_call>{}</tool_call>\n```",
            r#"I called {"name": "send", "arguments": {}} and it worked."#,
            r#"{"name": "Ada", "arguments": 3}"#,
            r#"{"name": "send", "description": "Sends"}"#,
        ] {
            assert!(!is_found(text), "{text}");
        }
    }
}
