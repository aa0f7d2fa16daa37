//! What a door makes of an event, after the API has decided how much of it the caller sees.

use oa_domain::event::{CallPurpose, EventKind};
use oa_domain::model::Stop;
use oa_domain::usage::Usage;
use oa_domain::user::UserEventKind;
use oa_domain::wait::Wait;
use oa_runs::Shown;
use serde_json::Value;

pub enum Seen {
    Turn {
        text: String,
        thinking: String,
        usage: Usage,
    },
    /// It was cut short or malformed, so the model is asked again or the run fails.
    Attempt {
        text: String,
        usage: Usage,
    },
    Spent(Usage),
    Call {
        id: String,
        tool: String,
        arguments: Option<Value>,
    },
    Result {
        id: String,
        tool: String,
        output: Option<String>,
        is_error: bool,
        usage: Usage,
    },
    WaitStarted(Wait),
    WaitEnded(Wait),
}

impl Seen {
    pub fn of(event: Shown) -> Option<Self> {
        match event {
            Shown::Whole(event) => Self::by_a_member(event.kind),
            Shown::ToItsUser(event) => Self::by_its_user(event.kind),
        }
    }

    fn by_a_member(event: EventKind) -> Option<Self> {
        Some(match event {
            EventKind::ModelReply {
                purpose: CallPurpose::Step,
                text,
                thinking,
                usage,
                stop_reason: Stop::Stop | Stop::ToolCalls,
                ..
            } => Self::Turn { text, thinking: thinking.unwrap_or_default(), usage },
            EventKind::ModelReply { purpose: CallPurpose::Step, text, usage, .. } => {
                Self::Attempt { text, usage }
            }
            EventKind::ModelReply { usage, .. } => Self::Spent(usage),
            EventKind::ToolCall { call, tool, arguments } => {
                Self::Call { id: call, tool, arguments: Some(arguments) }
            }
            EventKind::ToolResult { call, tool, output, is_error, usage } => Self::Result {
                id: call,
                tool,
                output: Some(output),
                is_error,
                usage: usage.unwrap_or_default(),
            },
            EventKind::WaitStarted { wait } => Self::WaitStarted(wait),
            EventKind::WaitEnded { wait } => Self::WaitEnded(wait),
            _ => return None,
        })
    }

    fn by_its_user(event: UserEventKind) -> Option<Self> {
        let usage = Usage::default();
        Some(match event {
            UserEventKind::ModelReply { text } => Self::Turn { text, thinking: String::new(), usage },
            UserEventKind::ToolCall { call, tool } => Self::Call { id: call, tool, arguments: None },
            UserEventKind::ToolResult { call, tool, is_error } => {
                Self::Result { id: call, tool, output: None, is_error, usage }
            }
            UserEventKind::WaitStarted { wait } => Self::WaitStarted(wait),
            UserEventKind::WaitEnded { wait } => Self::WaitEnded(wait),
            _ => return None,
        })
    }
}
