//! One run's events as spans in OpenTelemetry's GenAI conventions. No prompt, argument or result is in them.

use std::collections::BTreeMap;

use oa_domain::event::{CallPurpose, Event, EventKind};
use oa_domain::model::ModelName;
use oa_domain::run::{ErrorCode, Run, Status};
use oa_domain::text::{clip, head};
use oa_domain::tool::sha256_hex;
use oa_domain::usage::Usage;
use oa_domain::{Name, RunId, Timestamp};
use serde_json::{Value, json};

/// OTLP's numbers for the kinds of span, and for the status of one that failed.
const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const FAILED: u8 = 2;

/// The codes with which a run fails because its last model call did.
const MODEL_FAILURES: [ErrorCode; 5] = [
    ErrorCode::KeyRejected,
    ErrorCode::NoCredit,
    ErrorCode::RateLimited,
    ErrorCode::Unavailable,
    ErrorCode::RequestRejected,
];

pub(super) struct Subject<'a> {
    pub team: &'a Name,
    pub run: &'a Run,
    pub provider: Option<String>,
    /// The span of the call that delegated to it.
    pub parent_span: Option<String>,
    /// Ends the span of a child that has not stopped yet.
    pub now: Timestamp,
}

struct Span {
    /// Unique in its run.
    label: String,
    parent: Option<String>,
    name: String,
    kind: u8,
    start: Timestamp,
    end: Timestamp,
    attributes: Value,
    error: Option<String>,
    events: Vec<Value>,
}

pub(super) fn model(events: &[Event]) -> Option<&ModelName> {
    events.iter().find_map(|event| match &event.kind {
        EventKind::Started { model, .. } => Some(model),
        _ => None,
    })
}

/// Each child, with the span that it goes under.
pub(super) fn children(run: RunId, events: &[Event]) -> impl Iterator<Item = (RunId, String)> {
    events.iter().filter_map(move |event| match &event.kind {
        EventKind::Delegated { call, run: child, .. } => Some((*child, span_id(run, call))),
        _ => None,
    })
}

impl Subject<'_> {
    pub fn spans(&self, events: &[Event]) -> Vec<Value> {
        let model = model(events);
        let mut whole = self.agent(model);
        let (mut spans, mut open) = (Vec::new(), BTreeMap::new());
        // A model is asked as soon as the run has nothing else to wait for.
        let mut asked = whole.start;
        for Event { seq, at, kind } in events {
            let chat = |model| self.chat(*seq, model, asked, *at);
            match kind {
                EventKind::ModelReply { step, purpose, stop_reason, usage, .. } => {
                    // The parser may be another model, which the events do not name.
                    let mut span = chat(model.filter(|_| *purpose != CallPurpose::Parser));
                    span.attributes["gen_ai.response.finish_reasons"] = json!([stop_reason]);
                    span.attributes["oa.step"] = json!(step);
                    span.attributes["oa.purpose"] = json!(purpose);
                    add_usage(&mut span.attributes, usage);
                    spans.push(span);
                }
                EventKind::Retrying { code, .. } => {
                    spans.push(Span { error: Some(code.to_string()), ..chat(model) })
                }
                EventKind::Finished { error: Some(error), .. } if MODEL_FAILURES.contains(&error.code) => {
                    spans.push(Span { error: Some(error.code.to_string()), ..chat(model) });
                }
                EventKind::ToolCall { call, tool, .. } => {
                    open.insert(call, self.tool(call, tool, *at, whole.end));
                }
                EventKind::ToolResult { call, tool, is_error, .. } => {
                    let span = open.remove(call).unwrap_or_else(|| self.tool(call, tool, asked, *at));
                    spans.push(Span { end: *at, error: is_error.then(|| "tool_error".into()), ..span });
                }
                EventKind::ApprovalRequested { approval } | EventKind::ApprovalDecided { approval } => {
                    let about = json!({"oa.approval.id": approval.id, "oa.approval.status": approval.status});
                    whole.events.push(moment("oa.approval", *at, about));
                }
                EventKind::Message { .. } => whole.events.push(moment("oa.message", *at, json!({}))),
                _ => {}
            }
            asked = match kind {
                EventKind::Retrying { retry_at, .. } => *retry_at,
                EventKind::Started { .. } | EventKind::ModelReply { .. } | EventKind::ToolResult { .. } => {
                    *at
                }
                _ => asked,
            };
        }
        [whole].into_iter().chain(spans).chain(open.into_values()).map(|span| self.encode(span)).collect()
    }

    fn agent(&self, model: Option<&ModelName>) -> Span {
        let run = self.run;
        let mut attributes = json!({
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": self.provider,
            "gen_ai.request.model": model.map(|model| &model.id),
            "gen_ai.agent.name": run.agent,
            "gen_ai.agent.version": run.agent_version.to_string(),
            "gen_ai.conversation.id": run.thread,
            "oa.team": self.team,
            "oa.run.id": run.id,
            "oa.run.status": run.status,
            "oa.trigger": run.trigger,
        });
        add_usage(&mut attributes, &run.usage);
        let error =
            run.error.as_ref().filter(|_| run.status == Status::Failed).map(|error| error.code.to_string());
        Span {
            parent: self.parent_span.clone(),
            attributes,
            error,
            ..self.span(
                "run",
                format!("invoke_agent {}", run.agent),
                run.created_at,
                run.finished_at.unwrap_or(self.now),
            )
        }
    }

    fn chat(&self, seq: u64, model: Option<&ModelName>, start: Timestamp, end: Timestamp) -> Span {
        let attributes = json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": self.provider,
            "gen_ai.request.model": model.map(|model| &model.id),
        });
        let name = model.map_or_else(|| "chat".into(), |model| format!("chat {}", model.id));
        Span { kind: CLIENT, attributes, ..self.span(&format!("event {seq}"), name, start.min(end), end) }
    }

    fn tool(&self, call: &str, tool: &str, start: Timestamp, end: Timestamp) -> Span {
        // The model wrote the name, and it need not be a tool's.
        let tool = clip(tool, 64);
        let mut span = self.span(call, format!("execute_tool {tool}"), start, end);
        span.attributes = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": call});
        // A third number marks a call that a plan or a script made.
        if let Some((maker, _)) = call.rsplit_once('.').filter(|(maker, _)| maker.contains('.')) {
            span.parent = Some(span_id(self.run.id, maker));
        }
        span
    }

    fn span(&self, label: &str, name: String, start: Timestamp, end: Timestamp) -> Span {
        Span {
            label: label.into(),
            parent: Some(span_id(self.run.id, "run")),
            name,
            kind: INTERNAL,
            start,
            end,
            attributes: Value::Null,
            error: None,
            events: Vec::new(),
        }
    }

    fn encode(&self, mut span: Span) -> Value {
        span.attributes["error.type"] = json!(span.error);
        json!({
            "traceId": format!("{:032x}", self.run.root.0),
            "spanId": span_id(self.run.id, &span.label),
            "parentSpanId": span.parent.unwrap_or_default(),
            "name": span.name,
            "kind": span.kind,
            "startTimeUnixNano": nanos(span.start),
            "endTimeUnixNano": nanos(span.end.max(span.start)),
            "attributes": attributes(span.attributes),
            "events": span.events,
            "status": span.error.map_or_else(|| json!({}), |error| json!({"code": FAILED, "message": error})),
        })
    }
}

fn add_usage(attributes: &mut Value, usage: &Usage) {
    attributes["gen_ai.usage.input_tokens"] = json!(usage.input_tokens);
    attributes["gen_ai.usage.output_tokens"] = json!(usage.output_tokens);
    attributes["gen_ai.usage.cache_read.input_tokens"] = json!(usage.cached_tokens);
    attributes["oa.cost_usd"] = json!(usage.cost_usd);
}

fn moment(name: &str, at: Timestamp, about: Value) -> Value {
    json!({"name": name, "timeUnixNano": nanos(at), "attributes": attributes(about)})
}

/// An object's members that are not null, as OTLP's list of typed values.
pub(super) fn attributes(object: Value) -> Value {
    let members = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members.map(|(key, value)| json!({"key": key, "value": typed(value)})).collect()
}

fn typed(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        Value::Array(items) => json!({"arrayValue": {"values": items.iter().map(typed).collect::<Value>()}}),
        text => json!({"stringValue": text}),
    }
}

fn span_id(run: RunId, label: &str) -> String {
    head(&sha256_hex(format!("{run}/{label}")), 16).into()
}

fn nanos(at: Timestamp) -> String {
    (i128::from(at.0) * 1_000_000).to_string()
}
