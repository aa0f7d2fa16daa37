//! The conversation that a caller brings with a start.

use std::sync::Arc;

use oa_domain::agent::Definition;
use oa_domain::model::{Assistant, Message, ToolCall};
use oa_domain::run::{EarlierCall, EarlierMessage};
use oa_domain::text::clip;
use oa_domain::thread::Speaker;
use oa_domain::tool::is_portable;
use oa_domain::{Problem, limits};
use serde_json::Value;

pub(crate) fn messages(
    history: Vec<EarlierMessage>,
    agent: &Definition,
) -> Result<Vec<Arc<Message>>, Problem> {
    let mut messages = Vec::new();
    for (number, EarlierMessage { role, text, calls }) in history.into_iter().enumerate() {
        let (mut tool_calls, mut results) = (Vec::new(), Vec::new());
        for (position, EarlierCall { tool, arguments, result }) in calls.into_iter().enumerate() {
            // A caller must not be able to put words in the mouth of one of the agent's own tools.
            let server = tool.split_once("__").map(|(server, _)| server);
            let is_the_agents = agent.server_grants().any(|grant| server.is_some_and(|it| grant.name.is(it)));
            if role == Speaker::User || !agent.client_tools || is_the_agents || !is_portable(&tool) {
                return Err(Problem::invalid(format!(
                    "history: `{}` is not an assistant's call of a tool of the caller's own",
                    clip(&tool, 80)
                )));
            }
            let id = format!("earlier_{number}_{position}");
            tool_calls.push(ToolCall {
                id: id.clone(),
                name: tool.clone(),
                arguments: Value::Object(arguments).to_string(),
            });
            results.push(Message::Tool {
                call_id: id,
                name: tool,
                text: result,
                is_error: false,
                media: Vec::new(),
            });
        }
        match role {
            // Vendors refuse a blank message, and some a conversation that their model begins.
            _ if text.trim().is_empty() && results.is_empty() => {}
            Speaker::User => messages.push(Message::user(text)),
            Speaker::Assistant => {
                messages.extend(messages.is_empty().then(|| Message::user("(The conversation begins.)")));
                messages.push(Message::Assistant(Assistant { text, tool_calls, thinking: None }));
                messages.extend(results);
            }
        }
    }
    Problem::check_size("`history`", messages.iter().map(Message::size).sum(), limits::FILE_BYTES)?;
    Ok(messages.into_iter().map(Arc::new).collect())
}

/// The reverse of `messages`: a `history` that gives the same conversation again.
pub fn as_history(messages: &[Arc<Message>]) -> Vec<EarlierMessage> {
    let said = |(at, message): (usize, &Arc<Message>)| match &**message {
        Message::User { text, .. } => {
            Some(EarlierMessage { role: Speaker::User, text: text.clone(), calls: Vec::new() })
        }
        Message::Assistant(Assistant { text, tool_calls, .. }) => {
            let calls = tool_calls.iter().zip(&messages[at + 1..]).filter_map(|(call, result)| {
                let Message::Tool { text, .. } = &**result else { return None };
                let arguments = serde_json::from_str(&call.arguments).ok()?;
                Some(EarlierCall { tool: call.name.clone(), arguments, result: text.clone() })
            });
            Some(EarlierMessage { role: Speaker::Assistant, text: text.clone(), calls: calls.collect() })
        }
        Message::Tool { .. } => None,
    };
    messages.iter().enumerate().filter_map(said).collect()
}
