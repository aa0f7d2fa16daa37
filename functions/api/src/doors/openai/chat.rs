//! Chat Completions. The client keeps the conversation, so each request is a run with a history.

use axum::response::sse::Event;
use oa_domain::RunId;
use oa_domain::usage::Usage;

use super::{Calling, Close, Request, file, output_format};
use crate::doors::conversation::{Call, CallResult, Content, Conversation, Message};
use crate::doors::door::Door;
use crate::doors::entry::{Keeping, Turn};
use crate::doors::fields::Fields;
use crate::doors::reply::{Mode, Piece, Reply, Writer};
use crate::prelude::*;

pub async fn complete(door: Door, Json(body): Json<Value>) -> Result<Response> {
    let (request, mut fields) = Request::read(&door, body).await?;
    let messages = fields.require::<Vec<Value>>("messages")?.into_iter().map(message);
    let conversation = Conversation::of(messages.collect::<Result<_, _>>()?);
    let Request { agent, mut options, calling, idempotency } = request;
    options.overrides.max_tokens = fields.take("max_completion_tokens")?.or(fields.take("max_tokens")?);
    options.overrides.output = output_format(&fields.or_default("response_format")?)?;
    options.overrides.stop = match fields.take::<Value>("stop")? {
        Some(Value::String(one)) => vec![one],
        many => Fields::of(json!({"stop": many})).or_default("stop")?,
    };
    let gives_usage = fields.or_default::<Value>("stream_options")?["include_usage"] == true;
    fields.ignore(&["store"]);
    fields.finish(&json!({"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "logprobs": false, "logit_bias": {}, "modalities": ["text"]}))?;

    let turn =
        Turn { agent, conversation, answers: Vec::new(), keeping: Keeping::Client, options, idempotency };
    let (hint, is_streamed) = (door.question_after(&turn, &turn.conversation.digest()), turn.options.stream);
    let (entry, created) = (door.enter(turn).await?, door.api.ports.clock.now().0 / 1000);
    let mut reply = Reply::open(door, &entry, if is_streamed { Mode::Streamed } else { Mode::Whole }).await?;
    reply.question_hint = Some(hint);
    let completion = Completion {
        run: entry.run.id,
        head: json!({"id": format!("chatcmpl-{}", entry.since.first().map_or(entry.run.id.to_string(), ToString::to_string)), "created": created, "model": reply.origin.definition.name}),
        calling,
        gives_usage,
        content: String::new(),
        reasoning: String::new(),
        has_ended_a_message: false,
        end: None,
    };
    Ok(if is_streamed { reply.stream(completion) } else { reply.whole(completion, Completion::whole).await })
}

fn message(written: Value) -> Result<Message, Problem> {
    let mut fields = Fields::of(written);
    let (role, content) = (fields.require::<String>("role")?, fields.or_default("content")?);
    if fields.take::<Value>("function_call")?.is_some() {
        return Err(Problem::invalid("function_call: it has been replaced by `tool_calls`"));
    }
    Ok(match &*role {
        "system" | "developer" => Message::Note(Content::text(&content)?),
        "user" => Message::User(Content::read(&content, file)?),
        "assistant" => {
            let calls = fields.or_default::<Vec<Value>>("tool_calls")?.into_iter().map(Call::read);
            Message::Assistant { text: Content::text(&content)?, calls: calls.collect::<Result<_, _>>()? }
        }
        "tool" => Message::Result(CallResult {
            call: fields.require("tool_call_id")?,
            text: Content::text(&content)?,
            is_error: false,
        }),
        _ => return Err(Problem::invalid("messages: a role is system, developer, user, assistant or tool")),
    })
}

struct Completion {
    run: RunId,
    /// The fields that every chunk has.
    head: Value,
    calling: Calling,
    gives_usage: bool,
    content: String,
    reasoning: String,
    has_ended_a_message: bool,
    end: Option<(Close, Option<Usage>)>,
}

impl Writer for Completion {
    fn open(&mut self) -> Vec<Event> {
        vec![self.chunk(json!({"role": "assistant", "content": ""}), None)]
    }

    fn write(&mut self, piece: Piece) -> Vec<Event> {
        match piece {
            Piece::Text(text) => return vec![self.say(&text)],
            Piece::Reasoning(text) => {
                self.reasoning += &text;
                return vec![self.chunk(json!({"reasoning_content": text}), None)];
            }
            Piece::TextEnd => self.has_ended_a_message = true,
            Piece::End(ending, usage) => {
                return self.close(Close::of(ending, self.run, &self.calling), usage);
            }
            Piece::Call { .. } | Piece::Result { .. } | Piece::Retraction => {}
        }
        Vec::new()
    }
}

impl Completion {
    fn with(&self, object: &str, choices: Value) -> Value {
        let mut body = self.head.clone();
        (body["object"], body["choices"]) = (object.into(), choices);
        body
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Event {
        let choice = json!({"index": 0, "delta": delta, "logprobs": null, "finish_reason": finish_reason});
        frame(&self.with("chat.completion.chunk", json!([choice])))
    }

    /// A reply has one message, so the agent's several are its paragraphs.
    fn say(&mut self, text: &str) -> Event {
        let text =
            if std::mem::take(&mut self.has_ended_a_message) { format!("\n\n{text}") } else { text.into() };
        self.content += &text;
        self.chunk(json!({"content": text}), None)
    }

    fn close(&mut self, close: Close, usage: Option<Usage>) -> Vec<Event> {
        let mut frames = Vec::new();
        match &close {
            Close::Question(text) | Close::Notice(text) => frames.push(self.say(text)),
            Close::Calls(calls) => {
                let mut calls = Vec::from_iter(calls.iter().map(Call::written));
                calls.iter_mut().zip(0..).for_each(|(call, index)| call["index"] = json!(index));
                frames.push(self.chunk(json!({"tool_calls": calls}), None));
            }
            Close::Answered(files) if !files.is_empty() => {
                frames.push(self.chunk(json!({"annotations": annotations(files)}), None))
            }
            _ => {}
        }
        if let Close::Failed(failure) = &close {
            frames.push(frame(&json!({"error": failure.body()})));
        } else {
            frames.push(self.chunk(json!({}), Some(finish_reason(&close))));
            if let Some(usage) = usage.filter(|_| self.gives_usage) {
                let mut last = self.with("chat.completion.chunk", json!([]));
                last["usage"] = counted(usage);
                frames.push(frame(&last));
            }
            frames.push(Event::default().data("[DONE]"));
        }
        self.end = Some((close, usage));
        frames
    }

    fn whole(mut self) -> Response {
        let (close, usage) = self.end.take().unwrap_or((Close::Cut, None));
        let mut message =
            json!({"role": "assistant", "content": self.content, "refusal": null, "annotations": []});
        let finish_reason = finish_reason(&close);
        match close {
            Close::Failed(failure) => return failure.into_response(),
            Close::Answered(files) => message["annotations"] = annotations(&files),
            Close::Calls(calls) => {
                message["content"] = json!(Some(&self.content).filter(|text| !text.is_empty()));
                message["tool_calls"] = calls.iter().map(Call::written).collect();
            }
            _ => {}
        }
        if !self.reasoning.is_empty() {
            message["reasoning_content"] = json!(self.reasoning);
        }
        let choice =
            json!({"index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason});
        let mut body = self.with("chat.completion", json!([choice]));
        if let Some(usage) = usage {
            body["usage"] = counted(usage);
        }
        Json(body).into_response()
    }
}

fn frame(data: &Value) -> Event {
    Event::default().data(data.to_string())
}

fn finish_reason(close: &Close) -> &'static str {
    match close {
        Close::Calls(_) => "tool_calls",
        Close::Cut => "length",
        Close::Filtered => "content_filter",
        _ => "stop",
    }
}

fn annotations(files: &[(String, String)]) -> Value {
    let cited = |(title, url): &(String, String)| json!({"title": title, "url": url, "start_index": 0, "end_index": 0});
    files.iter().map(|file| json!({"type": "url_citation", "url_citation": cited(file)})).collect()
}

fn counted(usage: Usage) -> Value {
    json!({
        "prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens, "total_tokens": usage.tokens(),
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    })
}
