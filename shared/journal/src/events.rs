//! The events that a journal shows to followers.

use std::sync::Arc;

use oa_domain::event::{Event, EventKind};
use oa_domain::run::{Approval, ApprovalStatus};
use oa_domain::{RunRef, Timestamp};

use crate::{AsideKind, Call, CallId, Entry, Illegal, Record, Spent, State};

/// A state with every event that led to it.
#[derive(Debug, Clone)]
pub struct History {
    pub state: State,
    pub events: Vec<Arc<Event>>,
}

impl History {
    pub fn begin(run: RunRef, record: &Record) -> Result<Self, Illegal> {
        Ok(Self { state: State::begin(run, record)?, events: Vec::new() })
    }

    pub fn replay(&mut self, record: &Record) -> Result<(), Illegal> {
        for entry in &record.entries {
            let before = self.shown_before(entry);
            self.state.apply(record.at, entry)?;
            let after = self.shown_after(entry);
            self.number(record.at, before.into_iter().chain(after));
        }
        self.state.records += 1;
        Ok(())
    }

    fn number(&mut self, at: Timestamp, kinds: impl Iterator<Item = EventKind>) {
        let first = self.events.len() as u64 + 1;
        self.events.extend(kinds.zip(first..).map(|(kind, seq)| Arc::new(Event { seq, at, kind })));
    }

    /// The events that need what the entry is about to remove from the state.
    fn shown_before(&self, entry: &Entry) -> Vec<EventKind> {
        let state = &self.state;
        match entry {
            Entry::Ended { call, outcome } => vec![EventKind::ToolResult {
                call: call.to_string(),
                tool: state.calls.get(call).map(|call| call.tool.to_string()).unwrap_or_default(),
                output: outcome.text.clone(),
                is_error: outcome.is_error,
                usage: outcome.spent.as_ref().map(|(Spent::Model(_, usage) | Spent::Tree(usage))| *usage),
            }],
            Entry::Compacted { .. } => match state.aside.as_ref().map(|aside| aside.kind) {
                Some(AsideKind::Summary { covers }) => vec![EventKind::Compacted { messages: covers }],
                _ => Vec::new(),
            },
            Entry::Relayed { approvals, .. } => {
                let unseen = approvals.iter().filter(|approval| !state.approvals.contains_key(&approval.id));
                let decided = approvals.iter().filter(|approval| approval.status != ApprovalStatus::Pending);
                unseen.map(|approval| requested(approval)).chain(decided.map(|a| decision(a))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn shown_after(&self, entry: &Entry) -> Vec<EventKind> {
        let state = &self.state;
        let approval_of = |call| state.approval_of(state.calls.get(call)?);
        let event = match entry {
            Entry::Started(_) => Some(EventKind::Started {
                agent: state.origin.definition.name.clone(),
                agent_version: state.origin.agent_version,
                model: state.model().name.clone(),
            }),
            Entry::Steered { text, by, .. } => {
                Some(EventKind::Message { text: text.clone(), by: by.clone() })
            }
            Entry::Replied { assistant, stop, usage } => {
                let thinking = assistant.thinking.as_ref().map(|thinking| thinking.text.clone());
                let reply = EventKind::ModelReply {
                    step: state.steps,
                    purpose: state.purpose(),
                    text: assistant.text.clone(),
                    thinking: thinking.filter(|text| !text.is_empty()),
                    stop_reason: *stop,
                    usage: *usage,
                };
                return std::iter::once(reply).chain(state.calls.iter().map(tool_call)).collect();
            }
            Entry::Retrying { code, message, at } => state.attempt.map(|attempt| EventKind::Retrying {
                attempt: attempt.number,
                code: *code,
                message: message.clone(),
                retry_at: *at,
            }),
            Entry::Opened { call, .. } => state.calls.get_key_value(call).map(tool_call),
            Entry::Asked { call, .. } => approval_of(call).map(|approval| requested(approval)),
            Entry::Decided { call, .. } => approval_of(call).map(|approval| decision(approval)),
            Entry::Delegated { call, agent, child } => {
                Some(EventKind::Delegated { call: call.to_string(), agent: agent.clone(), run: *child })
            }
            Entry::Finished(_) => Some(EventKind::Finished {
                status: state.status(),
                output: state.output().map(Into::into),
                error: state.error().cloned(),
                steps: state.steps,
                usage: state.usage(),
            }),
            _ => None,
        };
        event.into_iter().collect()
    }
}

fn tool_call((id, call): (&CallId, &Call)) -> EventKind {
    EventKind::ToolCall {
        call: id.to_string(),
        tool: call.tool.to_string(),
        arguments: (*call.arguments).clone(),
    }
}

/// The approval as it was when it was requested, whatever has happened to it since.
fn requested(approval: &Approval) -> EventKind {
    let approval = Approval {
        status: ApprovalStatus::Pending,
        decided_by: None,
        reason: None,
        approved_arguments: None,
        ..approval.clone()
    };
    EventKind::ApprovalRequested { approval }
}

fn decision(approval: &Approval) -> EventKind {
    EventKind::ApprovalDecided { approval: approval.clone() }
}
