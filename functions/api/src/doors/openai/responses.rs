//! Responses. oa keeps the conversation, as a thread.

mod output;

use std::fmt;
use std::str::FromStr;

use oa_domain::run::OnBusy;
use oa_domain::{RunId, WaitId};

use self::output::Output;
use super::{Calling, Request, file, output_format, within};
use crate::doors::conversation::{Call, CallResult, Content, Conversation, Message};
use crate::doors::door::Door;
use crate::doors::entry::{Entry, Keeping, Turn};
use crate::doors::fields::{Fields, unsupported};
use crate::doors::reply::{Mode, Reply};
use crate::prelude::*;

/// What a response says back of its request.
const ECHOED: [&str; 11] = [
    "instructions",
    "previous_response_id",
    "temperature",
    "top_p",
    "max_output_tokens",
    "tool_choice",
    "parallel_tool_calls",
    "store",
    "background",
    "metadata",
    "text",
];

/// A run has one response from its start, and another from each answer that its client gives.
#[derive(Clone, Copy)]
pub enum ResponseId {
    First(RunId),
    After(WaitId),
}

impl fmt::Display for ResponseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First(run) => write!(f, "resp_{run}"),
            Self::After(wait) => write!(f, "resp_{wait}"),
        }
    }
}

impl FromStr for ResponseId {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let id = text.strip_prefix("resp_").unwrap_or_default();
        let parsed = id.parse().map(Self::First).or_else(|_| id.parse().map(Self::After));
        parsed.map_err(|_| Problem::not_found("response", oa_domain::text::clip(text, 80)))
    }
}

impl ResponseId {
    fn of(entry: &Entry) -> Self {
        entry.since.first().map_or(Self::First(entry.run.id), |wait| Self::After(*wait))
    }

    async fn entry(self, door: &Door) -> Result<Entry> {
        let (root, since) = match self {
            Self::First(run) => (run, Vec::new()),
            Self::After(id) => {
                (door.wait(id).await?.ok_or_else(|| Problem::not_found("response", self))?.root, vec![id])
            }
        };
        let run = door.api.run(&door.caller, root).await?;
        let origin = door.api.runs.origin(run).await?;
        // A runner that acts for a user must not be made to fetch another's.
        if door.user.is_some() && origin.user.as_ref().map(|user| &user.id) != door.user.as_ref() {
            return Err(Problem::not_found("run", root).into());
        }
        Ok(Entry { run, since })
    }
}

pub async fn create(door: Door, Json(body): Json<Value>) -> Result<Response> {
    let echo = ECHOED
        .iter()
        .filter_map(|name| Some((*name, body.get(name).filter(|it| !it.is_null())?.clone())))
        .collect();
    let (request, mut fields) = Request::read(&door, body).await?;
    let mut conversation = Conversation::of(messages(fields.require("input")?)?);
    conversation.note(&fields.or_default::<String>("instructions")?);
    let Request { agent, mut options, calling, idempotency } = request;
    options.overrides.max_tokens = fields.take("max_output_tokens")?;
    let mut text = Fields::of(fields.or_default("text")?);
    options.overrides.output = output_format(&text.or_default("format")?)?;
    text.finish(&json!({"verbosity": "medium"}))?;
    if !fields.or_default::<Value>("reasoning")?["effort"].is_null() {
        return Err(unsupported("reasoning.effort").into());
    }
    let mode = match (options.stream, fields.or_default("background")?) {
        (is_streamed, true) => {
            options.on_busy = OnBusy::Queue;
            if is_streamed { Mode::Streamed } else { Mode::Recalled }
        }
        (true, false) => Mode::Streamed,
        (false, false) => Mode::Whole,
    };
    let keeping = keeping(&door, &mut fields).await?;
    fields.ignore(&["stream_options"]);
    fields.finish(
        &json!({"truncation": "disabled", "frequency_penalty": 0, "presence_penalty": 0, "top_logprobs": 0}),
    )?;

    let turn = Turn { agent, conversation, answers: Vec::new(), keeping, options, idempotency };
    let hint = door.question_after(&turn, &turn.conversation.digest());
    let entry = door.enter(turn).await?;
    let (mut reply, output) = open(door, &entry, mode, calling, echo).await?;
    reply.question_hint = Some(hint);
    Ok(if mode == Mode::Streamed { reply.stream(output) } else { reply.whole(output, Output::whole).await })
}

pub async fn get(door: Door, Path(id): Path<ResponseId>) -> Result<Response> {
    let entry = id.entry(&door).await?;
    let (reply, output) = open(door, &entry, Mode::Recalled, Calling::default(), Vec::new()).await?;
    Ok(reply.whole(output, Output::whole).await)
}

pub async fn cancel(door: Door, Path(id): Path<ResponseId>) -> Result<Response> {
    door.api.runs.cancel(id.entry(&door).await?.run, door.caller.principal.to_string()).await?;
    get(door, Path(id)).await
}

pub async fn compact(_: Raw) -> Result<Response> {
    Err(ProblemCode::NotFound
        .because("there is nothing to compact, since oa summarises a thread by itself")
        .into())
}

async fn open(
    door: Door,
    entry: &Entry,
    mode: Mode,
    calling: Calling,
    echo: Vec<(&str, Value)>,
) -> Result<(Reply, Output)> {
    let (run, now) = (door.api.runs.get(entry.run).await?, door.api.ports.clock.clone());
    // What a member gave a user's run is not the user's to see.
    let is_own = door.caller.viewer.user().is_none() || run.started_by == door.caller.principal;
    let (metadata, reply) =
        (if is_own { run.metadata } else { Default::default() }, Reply::open(door, entry, mode).await?);
    let tools = reply.origin.tools.iter().filter(|_| is_own).map(|it| json!({"type": "function", "name": it.name, "description": it.description, "parameters": it.parameters, "strict": false}));
    let mut head = json!({
        "id": ResponseId::of(entry).to_string(), "object": "response", "model": run.agent, "created_at": run.created_at.0 / 1000,
        "completed_at": null, "status": "in_progress", "error": null, "incomplete_details": null, "output": [], "usage": null,
        "instructions": null, "previous_response_id": null, "metadata": metadata, "store": true, "background": false,
        "tools": Vec::from_iter(tools), "tool_choice": "auto", "parallel_tool_calls": true, "max_tool_calls": null,
    });
    // The format requires these. They are its defaults, since the agent's own are no business of a client's.
    let defaults = json!({
        "temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "top_logprobs": 0, "truncation": "disabled",
        "max_output_tokens": null, "reasoning": null, "text": {}, "service_tier": "default", "safety_identifier": null, "prompt_cache_key": null,
    });
    let defaults = defaults.as_object().into_iter().flatten().map(|(name, value)| (&**name, value.clone()));
    defaults.chain(echo).for_each(|(name, value)| head[name] = value);
    if head["text"]["format"].is_null() {
        head["text"]["format"] = json!({"type": "text"});
    }
    let finished_at = run.finished_at;
    Ok((
        reply,
        Output::new(
            head,
            entry.run.id,
            mode,
            calling,
            Box::new(move || finished_at.unwrap_or_else(|| now.now())),
        ),
    ))
}

async fn keeping(door: &Door, fields: &mut Fields) -> Result<Keeping> {
    let named = fields
        .take::<Value>("conversation")?
        .map(|it| within(&it, "id").as_str().unwrap_or_default().to_owned());
    Ok(match (named, fields.take::<String>("previous_response_id")?, fields.take("store")?) {
        (Some(_), Some(_), _) => {
            return Err(Problem::invalid("conversation: give it or previous_response_id, not both").into());
        }
        (Some(name), None, _) if name.is_empty() => {
            return Err(Problem::invalid("conversation: give a name, or an object with an `id`").into());
        }
        (Some(name), None, _) => Keeping::Thread { name, after: None },
        (None, Some(previous), _) => {
            let run = door.api.runs.require(previous.parse::<ResponseId>()?.entry(door).await?.run).await?;
            let name = run.origin.thread.clone().ok_or_else(|| {
                Problem::invalid("previous_response_id: that response was made with `store: false`")
            })?;
            Keeping::Thread { name, after: Some(run) }
        }
        (None, None, Some(false)) => Keeping::Client,
        (None, None, _) => Keeping::NewThread(format!("responses-{:032x}", door.api.ports.ids.fresh())),
    })
}

fn messages(input: Value) -> Result<Vec<Message>, Problem> {
    let items = match input {
        Value::Array(items) => items,
        text => vec![json!({"role": "user", "content": text})],
    };
    let mut messages = Vec::new();
    for mut item in items.into_iter().map(Fields::of) {
        let (kind, content) = (item.or_default::<String>("type")?, item.or_default("content")?);
        match (&*kind, &*item.or_default::<String>("role")?) {
            ("message" | "", "system" | "developer") => {
                messages.push(Message::Note(Content::text(&content)?))
            }
            ("message" | "", "user") => messages.push(Message::User(Content::read(&content, file)?)),
            ("message" | "", "assistant") => {
                messages.push(Message::Assistant { text: Content::text(&content)?, calls: Vec::new() })
            }
            ("function_call", _) => {
                let call = Call {
                    id: item.require("call_id")?,
                    tool: item.require("name")?,
                    arguments: item.or_default("arguments")?,
                };
                match messages.last_mut() {
                    Some(Message::Assistant { calls, .. }) => calls.push(call),
                    _ => messages.push(Message::Assistant { text: String::new(), calls: vec![call] }),
                }
            }
            ("function_call_output", _) => {
                let text = Content::text(&item.or_default("output")?)?;
                messages.push(Message::Result(CallResult {
                    call: item.require("call_id")?,
                    text,
                    is_error: false,
                }));
            }
            ("reasoning", _) => {}
            _ => {
                return Err(Problem::invalid(
                    "input: an item is a message with its role, a function_call, its output, or reasoning",
                ));
            }
        }
    }
    Ok(messages)
}
