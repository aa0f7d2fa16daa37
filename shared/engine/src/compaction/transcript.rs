//! Messages as one text, for a model to summarise.

use std::fmt::Write as _;
use std::sync::Arc;

use oa_domain::model::Message;
use oa_domain::text::{clip, fair_share};

/// At most about `bytes`, taken from the longest messages first.
pub fn of(messages: &[Arc<Message>], bytes: usize) -> String {
    let lines: Vec<_> = messages.iter().map(|message| line(message)).collect();
    let share = fair_share(lines.iter().map(String::len), bytes);
    lines.iter().map(|line| clip(line, share)).collect::<Vec<_>>().join("\n")
}

fn line(message: &Message) -> String {
    let media: String = message.media().iter().map(|medium| format!("[{}] ", medium.label())).collect();
    match message {
        Message::User { text, .. } => format!("User: {media}{text}"),
        Message::Tool { name, text, is_error: true, .. } => format!("Error from {name}: {media}{text}"),
        Message::Tool { name, text, .. } => format!("Result of {name}: {media}{text}"),
        Message::Assistant(assistant) => {
            assistant.tool_calls.iter().fold(format!("Agent: {}", assistant.text), |mut line, call| {
                let _ = write!(line, " [calls {} {}]", call.name, call.arguments);
                line
            })
        }
    }
}
