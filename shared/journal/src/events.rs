//! The events that a journal shows to followers.

use std::sync::Arc;

use oa_domain::event::{Event, EventKind};
use oa_domain::{RunRef, Timestamp};

use crate::{AsideKind, Call, CallId, Entry, Illegal, Record, Spent, State, Wait};

/// A state with every event that led to it.
#[derive(Debug, Clone)]
pub struct Timeline {
    pub state: State,
    pub events: Vec<Arc<Event>>,
}

impl Timeline {
    pub fn begin(run: RunRef, record: &Record) -> Result<Self, Illegal> {
        Ok(Self { state: State::begin(run, record)?, events: Vec::new() })
    }

    pub fn replay(&mut self, record: &Record) -> Result<(), Illegal> {
        for entry in &record.entries {
            let before = self.shown_before(entry);
            self.state.apply(record.at, entry)?;
            let after = self.shown_after(entry);
            let is_in_format_1 = self.state.conversation.day.is_none();
            let shown = before.into_iter().chain(after).filter(|kind| match kind {
                // Such a run's events keep the numbers that its followers have seen.
                EventKind::WaitStarted { wait } | EventKind::WaitEnded { wait } => {
                    !(is_in_format_1 && wait.id.is_approval)
                }
                _ => true,
            });
            self.number(record.at, shown);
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
                usage: outcome.spent.as_ref().map(Spent::usage),
            }],
            Entry::Compacted(_) => match state.aside.as_ref().map(|aside| aside.kind) {
                Some(AsideKind::Summary { covers, .. }) => vec![EventKind::Compacted { messages: covers }],
                _ => Vec::new(),
            },
            Entry::Relayed { waits, .. } => {
                let unseen = waits.iter().filter(|wait| state.waits.get(wait.id).is_none());
                let over = waits.iter().filter(|wait| !wait.is_pending());
                unseen.flat_map(|wait| started(wait)).chain(over.flat_map(|wait| ended(wait))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn shown_after(&self, entry: &Entry) -> Vec<EventKind> {
        let state = &self.state;
        let event = match entry {
            Entry::Started(_) => Some(EventKind::Started {
                agent: state.origin.definition.name.clone(),
                agent_version: state.origin.agent_version,
                model: state.model().name.clone(),
            }),
            Entry::Steered { text, by, .. } => {
                Some(EventKind::Message { text: text.clone(), by: by.clone() })
            }
            Entry::Replied { assistant, stop, usage, is_recorded, .. } => {
                let thinking = assistant.thinking.as_ref().map(|thinking| thinking.text.clone());
                let reply = EventKind::ModelReply {
                    step: state.steps,
                    purpose: state.purpose(),
                    text: assistant.text.clone(),
                    thinking: thinking.filter(|text| !text.is_empty()),
                    stop_reason: *stop,
                    usage: if *is_recorded { Default::default() } else { *usage },
                };
                return std::iter::once(reply).chain(state.calls.iter().map(tool_call)).collect();
            }
            Entry::Retrying { code, message, at } => state.attempt.map(|attempt| EventKind::Retrying {
                attempt: attempt.number,
                code: *code,
                message: message.clone(),
                retry_at: *at,
            }),
            Entry::Warned { text } => Some(EventKind::Warning { text: text.clone() }),
            Entry::Opened { call, .. } => state.calls.get_key_value(call).map(tool_call),
            Entry::Waiting { call, .. } => {
                return self.last_wait(*call).into_iter().flat_map(started).collect();
            }
            Entry::Resolved { call, .. } => {
                return self.last_wait(*call).into_iter().flat_map(ended).collect();
            }
            Entry::Held { .. } => {
                return state
                    .budget_wait()
                    .and_then(|id| state.waits.get(id))
                    .into_iter()
                    .flat_map(started)
                    .collect();
            }
            Entry::Released { wait, .. } => {
                return state.waits.get(*wait).into_iter().flat_map(ended).collect();
            }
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

    fn last_wait(&self, call: CallId) -> Option<&Wait> {
        let call = self.state.calls.get(&call)?;
        self.state.waits.get(call.waits.last().copied().or(call.approval)?)
    }
}

fn tool_call((id, call): (&CallId, &Call)) -> EventKind {
    EventKind::ToolCall {
        call: id.to_string(),
        tool: call.tool.to_string(),
        arguments: (*call.arguments).clone(),
    }
}

fn started(wait: &Wait) -> impl Iterator<Item = EventKind> + use<> {
    let wait = wait.view_when_started();
    let approval = wait.clone().into_approval().map(|approval| EventKind::ApprovalRequested { approval });
    approval.into_iter().chain([EventKind::WaitStarted { wait }])
}

fn ended(wait: &Wait) -> impl Iterator<Item = EventKind> + use<> {
    let wait = wait.view();
    let approval = wait.clone().into_approval().map(|approval| EventKind::ApprovalDecided { approval });
    approval.into_iter().chain([EventKind::WaitEnded { wait }])
}
