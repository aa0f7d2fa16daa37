//! A response's output items, and the events that stream them.

use axum::response::sse::Event;
use oa_domain::RunId;
use oa_domain::run::Status;
use oa_domain::usage::Usage;

use crate::doors::conversation::Call;
use crate::doors::openai::{Calling, Close, Failure};
use crate::doors::reply::{Ending, Mode, Piece, Writer};
use crate::prelude::*;

/// When the response was completed.
type Completion = Box<dyn Fn() -> Timestamp + Send>;

pub struct Output {
    response: Value,
    run: RunId,
    mode: Mode,
    calling: Calling,
    completed_at: Completion,
    items: Vec<Value>,
    /// The item that is being written, and its text so far.
    open: Option<(Kind, String)>,
    failure: Option<Failure>,
    sequence: u64,
    frames: Vec<Event>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
}

impl Kind {
    /// The stems of its part's and its text's events, and the name of the part's index.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Message => ["content_part", "output_text", "content_index"],
            Self::Reasoning => ["reasoning_summary_part", "reasoning_summary_text", "summary_index"],
        }
    }

    fn part(self, text: &str) -> Value {
        match self {
            Self::Message => json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []}),
            Self::Reasoning => json!({"type": "summary_text", "text": text}),
        }
    }

    fn item(self, id: String, status: &str, parts: Value) -> Value {
        match self {
            Self::Message => {
                json!({"id": id, "type": "message", "role": "assistant", "status": status, "content": parts})
            }
            Self::Reasoning => json!({"id": id, "type": "reasoning", "summary": parts}),
        }
    }
}

impl Writer for Output {
    fn open(&mut self) -> Vec<Event> {
        for name in ["created", "in_progress"] {
            self.emit(name, json!({"response": self.response}));
        }
        std::mem::take(&mut self.frames)
    }

    fn write(&mut self, piece: Piece) -> Vec<Event> {
        match piece {
            Piece::Text(text) => self.add(Kind::Message, &text),
            Piece::Reasoning(text) => self.add(Kind::Reasoning, &text),
            Piece::TextEnd => self.close_item("completed"),
            Piece::End(ending, usage) => self.close(ending, usage),
            Piece::Call { .. } | Piece::Result { .. } | Piece::Retraction => {}
        }
        std::mem::take(&mut self.frames)
    }
}

impl Output {
    pub(super) fn new(
        response: Value,
        run: RunId,
        mode: Mode,
        calling: Calling,
        completed_at: Completion,
    ) -> Self {
        Self {
            response,
            run,
            mode,
            calling,
            completed_at,
            items: Vec::new(),
            open: None,
            failure: None,
            sequence: 0,
            frames: Vec::new(),
        }
    }

    /// A response that is fetched reports its failure inside itself.
    pub fn whole(self) -> Response {
        match self.failure.filter(|_| self.mode == Mode::Whole) {
            Some(failure) => failure.into_response(),
            None => Json(self.response).into_response(),
        }
    }

    fn emit(&mut self, name: &str, data: Value) {
        self.emit_as(&format!("response.{name}"), data);
    }

    fn emit_as(&mut self, name: &str, mut data: Value) {
        (data["type"], data["sequence_number"]) = (name.into(), self.sequence.into());
        self.sequence += 1;
        self.frames.push(Event::default().event(name).data(data.to_string()));
    }

    /// Of the item that is being written.
    fn item_id(&self) -> String {
        format!("item_{}_{}", self.response["id"].as_str().unwrap_or_default(), self.items.len())
    }

    fn emit_of_item(&mut self, name: &str, mut data: Value) {
        (data["item_id"], data["output_index"]) = (self.item_id().into(), self.items.len().into());
        self.emit(name, data);
    }

    fn begin_item(&mut self, item: Value) {
        self.emit("output_item.added", json!({"output_index": self.items.len(), "item": item}));
    }

    fn end_item(&mut self, item: Value) {
        self.emit("output_item.done", json!({"output_index": self.items.len(), "item": item}));
        self.items.push(item);
    }

    fn add(&mut self, kind: Kind, text: &str) {
        let [part, stem, index] = kind.names();
        if self.open.as_ref().is_none_or(|(open, _)| *open != kind) {
            self.close_item("completed");
            self.begin_item(kind.item(self.item_id(), "in_progress", json!([])));
            self.emit_of_item(&format!("{part}.added"), json!({index: 0, "part": kind.part("")}));
        }
        self.open.get_or_insert((kind, String::new())).1 += text;
        self.emit_of_item(&format!("{stem}.delta"), json!({index: 0, "delta": text, "logprobs": []}));
    }

    fn close_item(&mut self, status: &str) {
        let Some((kind, text)) = self.open.take() else { return };
        let [part, stem, index] = kind.names();
        self.emit_of_item(&format!("{stem}.done"), json!({index: 0, "text": text, "logprobs": []}));
        self.emit_of_item(&format!("{part}.done"), json!({index: 0, "part": kind.part(&text)}));
        self.end_item(kind.item(self.item_id(), status, json!([kind.part(&text)])));
    }

    fn call(&mut self, Call { id, tool, arguments }: Call) {
        let item_id = self.item_id();
        let item = |status, arguments: &str| json!({"id": item_id, "type": "function_call", "call_id": id, "name": tool, "arguments": arguments, "status": status});
        self.begin_item(item("in_progress", ""));
        self.emit_of_item("function_call_arguments.delta", json!({"delta": arguments}));
        self.emit_of_item("function_call_arguments.done", json!({"name": tool, "arguments": arguments}));
        self.end_item(item("completed", &arguments));
    }

    fn say(&mut self, text: &str) {
        self.add(Kind::Message, text);
        self.close_item("completed");
    }

    fn close(&mut self, ending: Ending, usage: Option<Usage>) {
        self.close_item(if matches!(ending, Ending::Answer { .. } | Ending::Waiting(_)) {
            "completed"
        } else {
            "incomplete"
        });
        let status = match ending {
            Ending::Unfinished(Status::Queued) if self.mode == Mode::Recalled => "queued",
            Ending::Unfinished(_) if self.mode == Mode::Recalled => "in_progress",
            Ending::Cancelled if self.mode == Mode::Recalled => "cancelled",
            // The response itself has not failed, so a fetch must not say so.
            Ending::Broken(problem) if self.mode == Mode::Recalled => {
                self.mode = Mode::Whole;
                self.settle(Close::Failed(problem.into()))
            }
            ending => self.settle(Close::of(ending, self.run, &self.calling)),
        };
        self.response["status"] = status.into();
        self.response["output"] = std::mem::take(&mut self.items).into();
        self.response["usage"] = json!(usage.map(counted));
        self.response["completed_at"] =
            json!((status == "completed").then(|| (self.completed_at)().0 / 1000));
        self.emit(status, json!({"response": self.response}));
        // Clients raise only for this.
        if let Some(error) = self.failure.as_ref().map(Failure::body) {
            self.emit_as("error", json!({"code": error["code"], "message": error["message"], "param": error["param"], "error": error}));
        }
    }

    /// Gives the response's status.
    fn settle(&mut self, close: Close) -> &'static str {
        let mut reason = None;
        match close {
            Close::Answered(files) => self.cite(&files),
            Close::Calls(calls) => calls.into_iter().for_each(|call| self.call(call)),
            Close::Question(text) => self.say(&text),
            Close::Notice(text) => {
                self.say(&text);
                // So that a client which polls goes on until the answer.
                if self.mode == Mode::Recalled {
                    return "in_progress";
                }
                reason = Some("waiting");
            }
            Close::Cut => reason = Some("max_output_tokens"),
            Close::Filtered => reason = Some("content_filter"),
            Close::Failed(failure) => {
                self.response["error"] = json!({"code": failure.code, "message": failure.message});
                self.failure = Some(failure);
                return "failed";
            }
        }
        self.response["incomplete_details"] = json!(reason.map(|reason| json!({"reason": reason})));
        if reason.is_some() { "incomplete" } else { "completed" }
    }

    fn cite(&mut self, files: &[(String, String)]) {
        let cited = |(title, url): &(String, String)| json!({"type": "url_citation", "title": title, "url": url, "start_index": 0, "end_index": 0});
        if let Some(notes) =
            self.items.last_mut().and_then(|answer| answer.pointer_mut("/content/0/annotations"))
        {
            *notes = files.iter().map(cited).collect();
        }
    }
}

fn counted(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "total_tokens": usage.tokens(),
        "input_tokens_details": {"cached_tokens": usage.cached_tokens}, "output_tokens_details": {"reasoning_tokens": 0},
    })
}
