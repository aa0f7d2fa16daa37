//! A reply as AG-UI's events.

use axum::response::sse::Event;
use oa_domain::RunId;
use oa_domain::usage::Usage;
use oa_domain::wait::{Wait, WaitKind};

use crate::doors::conversation::Call;
use crate::doors::reply::{Ending, Piece, Writer};
use crate::prelude::*;

/// How the id of a call of the agent's own tools begins.
const OWN_CALL: &str = "oa:";

pub fn is_the_agents(call: &str) -> bool {
    call.starts_with(OWN_CALL)
}

pub struct Events {
    /// The client's names for the thread and for this reply.
    thread_id: String,
    run_id: String,
    run: RunId,
    /// As the client has them, but for the one that is being written.
    messages: Vec<Value>,
    /// The id and the text so far of the message that is being written.
    text: Option<(String, String)>,
    reasoning: Option<String>,
    ids: u32,
    frames: Vec<Event>,
}

impl Writer for Events {
    const CAN_RETRACT: bool = true;

    fn open(&mut self) -> Vec<Event> {
        self.emit(
            "RUN_STARTED",
            json!({"threadId": self.thread_id, "runId": self.run_id, "protocolVersion": "1.0"}),
        );
        std::mem::take(&mut self.frames)
    }

    fn write(&mut self, piece: Piece) -> Vec<Event> {
        if !matches!(piece, Piece::Reasoning(_)) {
            self.end_reasoning();
        }
        match piece {
            Piece::Reasoning(text) => self.think(&text),
            Piece::Text(text) => self.say(&text),
            Piece::TextEnd => self.end_text(true),
            Piece::Retraction => {
                self.end_text(false);
                self.emit("MESSAGES_SNAPSHOT", json!({"messages": self.messages}));
            }
            Piece::Call { id, tool, arguments } => {
                let arguments = arguments.unwrap_or_else(|| json!({})).to_string();
                self.call(&[Call { id: self.own(&id), tool, arguments }]);
            }
            Piece::Result { id, output, is_error } => {
                let content = output.unwrap_or_else(|| if is_error { "failed" } else { "done" }.into());
                let (message, call) = (self.fresh_id(), self.own(&id));
                self.emit(
                    "TOOL_CALL_RESULT",
                    json!({"messageId": message, "toolCallId": call, "role": "tool", "content": content}),
                );
                self.messages
                    .push(json!({"id": message, "role": "tool", "toolCallId": call, "content": content}));
            }
            Piece::End(ending, usage) => self.finish(ending, usage),
        }
        std::mem::take(&mut self.frames)
    }
}

impl Events {
    pub fn new(thread_id: String, run_id: String, run: RunId, messages: Vec<Value>) -> Self {
        Self { thread_id, run_id, run, messages, text: None, reasoning: None, ids: 0, frames: Vec::new() }
    }

    fn emit(&mut self, kind: &str, mut data: Value) {
        data["type"] = kind.into();
        self.frames.push(Event::default().data(without_nulls(data).to_string()));
    }

    fn fresh_id(&mut self) -> String {
        self.ids += 1;
        format!("{}-{}", self.run_id, self.ids)
    }

    fn own(&self, call: &str) -> String {
        format!("{OWN_CALL}{}:{call}", self.run)
    }

    fn think(&mut self, text: &str) {
        if self.reasoning.is_none() {
            let id = self.fresh_id();
            self.emit("REASONING_START", json!({"messageId": id}));
            self.emit("REASONING_MESSAGE_START", json!({"messageId": id, "role": "reasoning"}));
            self.reasoning = Some(id);
        }
        self.emit("REASONING_MESSAGE_CONTENT", json!({"messageId": self.reasoning, "delta": text}));
    }

    fn end_reasoning(&mut self) {
        if let Some(id) = self.reasoning.take() {
            self.emit("REASONING_MESSAGE_END", json!({"messageId": id}));
            self.emit("REASONING_END", json!({"messageId": id}));
        }
    }

    fn say(&mut self, text: &str) {
        let (id, so_far) = self.text.take().unwrap_or_else(|| {
            let id = self.fresh_id();
            self.emit("TEXT_MESSAGE_START", json!({"messageId": id, "role": "assistant"}));
            (id, String::new())
        });
        self.emit("TEXT_MESSAGE_CONTENT", json!({"messageId": id, "delta": text}));
        self.text = Some((id, so_far + text));
    }

    fn end_text(&mut self, stands: bool) {
        if let Some((id, text)) = self.text.take() {
            self.emit("TEXT_MESSAGE_END", json!({"messageId": id}));
            self.messages.extend(stands.then(|| json!({"id": id, "role": "assistant", "content": text})));
        }
    }

    /// In one message, so that all their results come after the assistant's last.
    fn call(&mut self, calls: &[Call]) {
        let parent = self.fresh_id();
        for Call { id, tool, arguments } in calls {
            self.emit(
                "TOOL_CALL_START",
                json!({"toolCallId": id, "toolCallName": tool, "parentMessageId": parent}),
            );
            self.emit("TOOL_CALL_ARGS", json!({"toolCallId": id, "delta": arguments}));
            self.emit("TOOL_CALL_END", json!({"toolCallId": id}));
        }
        self.messages.push(json!({"id": parent, "role": "assistant", "toolCalls": Vec::from_iter(calls.iter().map(Call::written))}));
    }

    fn finish(&mut self, ending: Ending, usage: Option<Usage>) {
        self.end_text(true);
        let calls = Vec::from_iter(ending.calls().into_iter().map(Call::of));
        self.call(&calls);
        let (run, mut result) = (self.run, None);
        let outcome = match ending {
            Ending::Answer { json, files, .. } => {
                for (file, url) in files {
                    self.emit("CUSTOM", json!({"name": "oa.file", "value": {"path": file.path, "size": file.size, "contentType": file.content_type, "url": url}}));
                }
                result = json;
                Ok(json!({"type": "success"}))
            }
            Ending::Waiting(waits) if waits.is_empty() => Err(("waiting".into(), Ending::notice(None, run))),
            Ending::Waiting(waits) if waits.len() == calls.len() => Ok(
                json!({"type": "success", "pendingToolCallIds": Vec::from_iter(calls.iter().map(|call| &call.id))}),
            ),
            Ending::Waiting(waits) => {
                let others = waits.iter().filter(|wait| wait.kind != WaitKind::ClientTool);
                Ok(
                    json!({"type": "interrupt", "interrupts": Vec::from_iter(others.map(|wait| interrupt(wait, run)))}),
                )
            }
            Ending::Cancelled => Ok(json!({"type": "cancelled"})),
            Ending::Failed(error) => Err((error.code.to_string(), error.message)),
            Ending::Unfinished(_) => Err((
                "still_running".into(),
                format!("{run} goes on; send the same input again to follow it"),
            )),
            Ending::Broken(problem) => Err((problem.code.to_string(), problem.detail)),
        };
        let usage = usage.map(|it| json!([{"inputTokens": it.input_tokens, "outputTokens": it.output_tokens, "totalTokens": it.tokens(), "cachedInputTokens": it.cached_tokens}]));
        match outcome {
            Ok(outcome) => self.emit("RUN_FINISHED", json!({"threadId": self.thread_id, "runId": self.run_id, "outcome": outcome, "result": result, "usage": usage})),
            Err((code, message)) => self.emit("RUN_ERROR", json!({"code": code, "message": message, "usage": usage})),
        }
    }
}

/// `metadata.wait` is the wait as the API shows it to this caller.
fn interrupt(wait: &Wait, run: RunId) -> Value {
    let object = |name: &str, schema: Value| json!({"type": "object", "properties": {name: schema}, "required": [name]});
    let (reason, schema) = match wait.kind {
        WaitKind::Question => (
            "input_required".into(),
            Some(wait.schema.clone().unwrap_or_else(|| object("answer", json!({"type": "string"})))),
        ),
        WaitKind::Approval => ("confirmation".into(), Some(object("approved", json!({"type": "boolean"})))),
        kind => (format!("oa:{kind}"), None),
    };
    without_nulls(json!({
        "id": wait.id, "reason": reason, "responseSchema": schema, "metadata": {"wait": wait},
        "message": wait.question.clone().unwrap_or_else(|| Ending::notice(Some(wait), run)),
        // A client refuses to resume what has expired, and the end of a timer is just when it should.
        "expiresAt": wait.kind.needs_an_answer().then_some(wait.expires_at),
    }))
}

/// AG-UI's optional fields may be absent, and not null.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
