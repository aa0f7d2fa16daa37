//! A scripted Chat Completions server.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Gate, Hit, Site};

pub struct Model {
    /// A provider's `baseUrl`.
    pub url: String,
    site: Site,
}

impl Model {
    pub async fn scripted(script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Self {
        let site = Site::start_async(move |hit| {
            let turn = Turn::of(hit);
            script(&turn).send(turn)
        });
        let site = site.await;
        Self { url: format!("{}/v1", site.url), site }
    }

    /// Gives each conversation these replies in order, and then the last for ever.
    pub async fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Vec::from_iter(replies);
        Self::scripted(move |turn| replies[turn.step().min(replies.len() - 1)].clone()).await
    }

    pub fn requests(&self) -> Vec<Turn> {
        self.site.hits().into_iter().map(Turn::of).collect()
    }

    #[track_caller]
    pub fn last(&self) -> Turn {
        Turn::of(self.site.hits().pop().expect("the model was never called"))
    }
}

/// One request to the model.
#[derive(Debug, Clone)]
pub struct Turn {
    pub hit: Hit,
    pub body: Value,
}

impl Turn {
    fn of(hit: Hit) -> Self {
        Self { body: hit.json(), hit }
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The text of each message of one role.
    pub fn said_by(&self, role: &str) -> Vec<String> {
        let text = |message: &Value| match &message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        self.messages().iter().filter(|message| message["role"] == role).map(text).collect()
    }

    /// How many turns the model has had in this conversation, so the same for a repeated request.
    pub fn step(&self) -> usize {
        self.messages().iter().filter(|message| message["role"] == "assistant").count()
    }

    pub fn system(&self) -> String {
        self.said_by("system").concat()
    }

    /// The system prompt up to the date that ends it.
    pub fn instructions(&self) -> String {
        self.system().split("The date is").next().unwrap().trim_end().into()
    }

    /// The first user message.
    pub fn input(&self) -> String {
        self.said_by("user").swap_remove(0)
    }

    /// Every tool result so far.
    pub fn results(&self) -> Vec<String> {
        self.said_by("tool")
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| super::text(&tool["function"]["name"])).collect()
    }
}

/// Streamed when the request asks for that. It reports 10 input and 5 output tokens unless told otherwise.
#[derive(Clone, Default)]
pub struct Reply {
    text: String,
    thinking: String,
    is_cut: bool,
    /// Id, name and arguments.
    calls: Vec<(Option<String>, String, String)>,
    finish: Option<&'static str>,
    usage: Option<Value>,
    raw: Option<(StatusCode, Value)>,
    headers: HeaderMap,
    gate: Option<Gate>,
    pause: Option<Gate>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((None, tool.into(), arguments.to_string()));
        self
    }

    /// A call exactly as given, however wrong.
    pub fn and_raw_call(mut self, id: &str, tool: &str, arguments: &str) -> Self {
        self.calls.push((Some(id.into()), tool.into(), arguments.into()));
        self
    }

    /// Any status and JSON body, never streamed.
    pub fn raw(status: u16, body: Value) -> Self {
        Self { raw: Some((StatusCode::from_u16(status).unwrap(), body)), ..Self::default() }
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::raw(status, json!({"error": {"code": code, "type": code, "message": message}}))
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    /// Sets `finish_reason`.
    pub fn finish(self, reason: &'static str) -> Self {
        Self { finish: Some(reason), ..self }
    }

    pub fn tokens(self, input: u64, output: u64) -> Self {
        self.usage(json!({"prompt_tokens": input, "completion_tokens": output}))
    }

    /// Null for none.
    pub fn usage(self, usage: Value) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// Sends nothing until the gate opens.
    pub fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Streamed before the text.
    pub fn thinking(self, thinking: &str) -> Self {
        Self { thinking: thinking.into(), ..self }
    }

    /// Its stream breaks off after the text.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    /// Streams the text, and ends the stream only when the gate opens.
    pub fn pausing(self, gate: &Gate) -> Self {
        Self { pause: Some(gate.clone()), ..self }
    }

    async fn send(self, turn: Turn) -> Response {
        if let Some(gate) = &self.gate {
            gate.pass().await;
        }
        if let Some((status, body)) = self.raw {
            return (status, self.headers, Json(body)).into_response();
        }
        let calls = Vec::from_iter(self.calls.iter().enumerate().map(|(index, (id, name, arguments))| {
            let id = id.clone().unwrap_or_else(|| format!("call_{}_{index}", turn.step()));
            json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
        }));
        let finish = self.finish.unwrap_or(if calls.is_empty() { "stop" } else { "tool_calls" });
        let usage = self.usage.unwrap_or(json!({"prompt_tokens": 10, "completion_tokens": 5}));
        if turn.body["stream"] != true {
            let message = json!({"role": "assistant", "content": self.text, "tool_calls": calls});
            let choice = json!({"index": 0, "message": message, "finish_reason": finish});
            return (self.headers, Json(json!({"choices": [choice], "usage": usage}))).into_response();
        }
        let event = |data: Value| format!("data: {data}\n\n");
        let delta = |delta: Value| event(json!({"choices": [{"index": 0, "delta": delta}]}));
        let (first, second) = self.text.split_at(self.text.floor_char_boundary(self.text.len() / 2));
        let mut start =
            delta(json!({"role": "assistant", "content": first})) + &delta(json!({"content": second}));
        if !self.thinking.is_empty() {
            start.insert_str(0, &delta(json!({"reasoning_content": self.thinking})));
        }
        let mut end: String = calls.iter().map(|call| delta(json!({"tool_calls": [call]}))).collect();
        end += &event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}));
        end += &event(json!({"choices": [], "usage": usage}));
        end += "data: [DONE]\n\n";
        let end = async move {
            if let Some(gate) = self.pause {
                gate.pass().await;
            }
            if self.is_cut { String::new() } else { end }
        };
        let body = Body::from_stream(stream::iter([start]).chain(stream::once(end)).map(Ok::<_, Infallible>));
        (self.headers, [("content-type", "text/event-stream")], body).into_response()
    }
}
