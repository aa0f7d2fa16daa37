//! What an end user sees of a run. Each field is named here, so a new one stays hidden until it is added.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::UserId;
use crate::agent::{Definition, Pattern};
use crate::event::{CallPurpose, Event, EventKind};
use crate::model::Stop;
use crate::run::{ErrorCode, Run, RunError, RunFile, Status};
use crate::wait::{Wait, WaitKind};
use crate::{Name, Principal, RunId, ThreadId, Timestamp};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct UserRun {
    pub id: RunId,
    pub agent: Name,
    pub user: Option<UserId>,
    pub thread: Option<String>,
    pub thread_id: Option<ThreadId>,
    pub status: Status,
    pub input: String,
    pub output: Option<String>,
    pub output_json: Option<Value>,
    pub files: Vec<RunFile>,
    pub error: Option<RunError>,
    pub unread_messages: Vec<String>,
    pub pending_waits: Vec<Wait>,
    pub metadata: BTreeMap<String, String>,
    pub retry_of: Option<RunId>,
    pub retried_by: Option<RunId>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abridged: bool,
}

impl From<Run> for UserRun {
    fn from(run: Run) -> Self {
        Self {
            pending_waits: run.pending_waits.into_iter().filter_map(|it| wait(it, &run.agent)).collect(),
            id: run.id,
            agent: run.agent,
            user: run.user,
            thread: run.thread,
            thread_id: run.thread_id,
            status: run.status,
            input: run.input,
            // What a failed run had in hand may be a draft that was turned down.
            output: run.output.filter(|_| run.status == Status::Succeeded),
            output_json: run.output_json,
            files: run.files,
            error: run.error.as_ref().map(error),
            unread_messages: run.unread_messages,
            metadata: if matches!(run.started_by, Principal::User(_)) {
                run.metadata
            } else {
                BTreeMap::new()
            },
            retry_of: run.retry_of,
            retried_by: run.retried_by,
            created_at: run.created_at,
            started_at: run.started_at,
            finished_at: run.finished_at,
            abridged: run.abridged,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct UserEvent {
    /// Counts the events that the user sees.
    pub seq: u64,
    at: Timestamp,
    #[serde(flatten)]
    pub kind: UserEventKind,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum UserEventKind {
    Started { agent: Name },
    ModelReply { text: String },
    ToolCall { call: String, tool: String },
    ToolResult { call: String, tool: String, is_error: bool },
    Message { text: String },
    WaitStarted { wait: Wait },
    WaitEnded { wait: Wait },
    Finished { status: Status, output: Option<String>, error: Option<RunError> },
}

/// Shows the events and waits of a root run of this agent.
#[derive(Clone, Copy)]
pub struct UserView<'a>(pub &'a Definition);

impl UserView<'_> {
    /// Under any other pattern, or with a parser, a turn may be a plan, a critique or a draft.
    pub fn shows_turns(self) -> bool {
        self.0.pattern == Pattern::React && !self.0.parser
    }

    pub fn wait(self, of_its_tree: Wait) -> Option<Wait> {
        wait(of_its_tree, &self.0.name)
    }

    pub fn events<'e>(self, all: impl Iterator<Item = &'e Event>) -> impl Iterator<Item = UserEvent> {
        let seen = all.filter_map(move |event| Some((event.at, self.kind(&event.kind)?)));
        seen.zip(1..).map(|((at, kind), seq)| UserEvent { seq, at, kind })
    }

    fn kind(self, kind: &EventKind) -> Option<UserEventKind> {
        Some(match kind {
            EventKind::Started { agent, .. } => UserEventKind::Started { agent: agent.clone() },
            EventKind::ModelReply {
                purpose: CallPurpose::Step,
                text,
                stop_reason: Stop::Stop | Stop::ToolCalls,
                ..
            } if self.shows_turns() => UserEventKind::ModelReply { text: text.clone() },
            EventKind::ToolCall { call, tool, .. } => {
                UserEventKind::ToolCall { call: call.clone(), tool: tool.clone() }
            }
            EventKind::ToolResult { call, tool, is_error, .. } => {
                UserEventKind::ToolResult { call: call.clone(), tool: tool.clone(), is_error: *is_error }
            }
            EventKind::Message { text, .. } => UserEventKind::Message { text: text.clone() },
            EventKind::WaitStarted { wait } => UserEventKind::WaitStarted { wait: self.wait(wait.clone())? },
            EventKind::WaitEnded { wait } => UserEventKind::WaitEnded { wait: self.wait(wait.clone())? },
            EventKind::Finished { status, output, error: cause, .. } => UserEventKind::Finished {
                status: *status,
                output: output.clone().filter(|_| *status == Status::Succeeded),
                error: cause.as_ref().map(error),
            },
            _ => return None,
        })
    }
}

/// As if it were the root's own.
fn wait(wait: Wait, agent: &Name) -> Option<Wait> {
    (wait.kind != WaitKind::Budget).then(|| Wait {
        id: wait.id,
        kind: wait.kind,
        run: wait.root_run,
        root_run: wait.root_run,
        agent: agent.clone(),
        status: wait.status,
        expires_at: wait.expires_at,
        tool: wait.tool,
        arguments: wait.arguments.filter(|_| wait.kind == WaitKind::ClientTool),
        question: wait.question,
        choices: wait.choices,
        schema: wait.schema,
        url: wait.url,
        server: wait.server,
        approved_arguments: None,
        answer: wait.answer,
        reason: None,
        decided_by: None,
    })
}

fn error(error: &RunError) -> RunError {
    match error.code {
        code @ ErrorCode::ContentFilter => code.because("the agent cannot answer that"),
        code @ ErrorCode::ContextOverflow => code.because("that is too long for the agent"),
        code @ (ErrorCode::MaxSteps
        | ErrorCode::OutputSchema
        | ErrorCode::MaxTokens
        | ErrorCode::EmptyReply
        | ErrorCode::MalformedCall) => code.because("the agent did not reach an answer"),
        _ => ErrorCode::Unavailable.because("the agent could not finish; try again later"),
    }
}
