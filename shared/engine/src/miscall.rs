//! A call that a model wrote as text, or that its vendor could not read. It is corrected, and never run.

use std::collections::HashSet;

use oa_domain::model::Message;
use oa_domain::run::ErrorCode;
use oa_domain::text::head;
use oa_domain::tool::is_portable_char;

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
/// What stands just before the name in a call that has no opener.
const LEADS: [&str; 3] = ["invoke name=\"", "to=functions.", "\nAction: "];
const NAME_KEYS: [&str; 5] = ["\"name\"", "\"tool\"", "\"function\"", "\"action\"", "\"tool_name\""];
const ARGUMENT_KEYS: [&str; 4] = ["\"arguments\"", "\"parameters\"", "\"args\"", "input\""];
/// How far from a name the rest of its call is looked for.
const NEARBY: usize = 200;

pub fn is_in(draft: &Draft<'_>, text: &str) -> bool {
    let (state, offered) = (&draft.state, &draft.state.conversation.prefix.tools);
    // A plan or a critique has every reason to spell out calls.
    if offered.is_empty() || !state.expects_an_answer() {
        return false;
    }
    let tools = offered
        .iter()
        .map(|tool| tool.name.as_str())
        .chain(resolve::callable_names(state, &draft.facts.grants));
    has_a_call(text, &tools.collect()) && !answer::fits_schema(state, text)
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

fn has_a_call(text: &str, tools: &HashSet<&str>) -> bool {
    let text = format!("\n{}", unquoted(text));
    let short = HashSet::<_>::from_iter(tools.iter().filter_map(|tool| Some(tool.split_once("__")?.1)));
    let mut start = 0;
    let mut words = text.split_inclusive(|c| !is_portable_char(c)).map(|piece| {
        let (word, at) = (piece.trim_end_matches(|c| !is_portable_char(c)), start);
        start += piece.len();
        (
            &text[text.ceil_char_boundary(at.saturating_sub(NEARBY))..at],
            word,
            head(&text[at + word.len()..], NEARBY),
        )
    });
    has_an_opener(&text)
        || words.any(|(before, word, after)| match tools.contains(word) {
            true => is_in_json(before, after) || is_in_code(before, after),
            false => {
                short.contains(word)
                    && is_in_json(before, after)
                    && ARGUMENT_KEYS.iter().any(|key| after.contains(key))
            }
        })
}

/// Without what stands between backticks, unless that is a fence with which the text ends.
fn unquoted(text: &str) -> String {
    let parts = Vec::from_iter(text.trim_end().split("```"));
    let is_kept =
        |index: usize| index.is_multiple_of(2) || parts[index + 1..].iter().all(|rest| rest.is_empty());
    let kept =
        parts.iter().enumerate().filter(|(index, _)| is_kept(*index)).flat_map(|(_, part)| part.lines());
    let plain = |line: &str| match line.matches('`').count() % 2 {
        0 => line.split('`').step_by(2).collect(),
        _ => line.to_owned(),
    };
    kept.map(plain).collect::<Vec<_>>().join("\n")
}

/// One that a sentence only names is followed by a space and a word, or by a stop.
fn has_an_opener(text: &str) -> bool {
    let opens = |after: &str| {
        after.trim_start().starts_with(['{', '[', '<'])
            || after.starts_with(|c: char| c.is_alphanumeric() || "_|｜\n".contains(c))
    };
    OPENERS.iter().any(|opener| text.split(opener).skip(1).any(opens))
}

/// As the name in an object that begins its line, and is not the tool's definition.
fn is_in_json(before: &str, after: &str) -> bool {
    let key = before
        .trim_end_matches("functions.")
        .strip_suffix('"')
        .and_then(|it| it.trim_end().strip_suffix(':'));
    let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
    key.is_some_and(|key| NAME_KEYS.iter().any(|known| key.trim_end().ends_with(known)))
        && line.starts_with(['{', '[', '<', '"'])
        && !after.trim_start_matches(['"', ',', ' ', '\n']).starts_with("description")
}

fn is_in_code(before: &str, after: &str) -> bool {
    let takes_arguments = after.strip_prefix('(').is_some_and(|inside| {
        inside.starts_with('{') || inside.trim_start_matches(is_portable_char).starts_with('=')
    });
    let begins_its_line = before.trim_end_matches('[').ends_with('\n');
    LEADS.iter().any(|lead| before.ends_with(lead))
        || (begins_its_line && (takes_arguments || after.starts_with("[ARGS]")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(text: &str) -> bool {
        has_a_call(text, &["send", "s__list"].into())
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
            "{\"name\": \"send\", \"arguments\": {}}\nI have sent it.",
            "```xml\n<tool_call>{}</tool_call>\n```",
            "It`s here: <tool_call>{",
            r#"<tools>{"name": "list", "arguments": {}}</tools>"#,
            r#"{"name":"s__list""#,
            r#"<invoke name="send">"#,
            r#"[send(to="a")]"#,
            "Thought: now.\nAction: send",
            "<function=send>{}</function>",
        ] {
            assert!(is_found(text), "{text}");
        }
    }

    #[test]
    fn an_answer_about_calls_is_an_answer() {
        for text in [
            "Qwen wraps a call in `<tool_call>`.",
            "```\n<tool_call>{}</tool_call>\n```\nThat is its form.",
            "Qwen wraps each call in <tool_call> tags.",
            "send(2) is a system call, and I can send it.",
            r#"{"name": "list"}"#,
            r#"I called {"name": "send", "arguments": {}} and it worked."#,
            r#"{"name": "Ada", "arguments": 3}"#,
            r#"{"name": "send", "description": "Sends", "parameters": {}}"#,
        ] {
            assert!(!is_found(text), "{text}");
        }
    }
}
