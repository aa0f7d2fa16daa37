//! What OpenAI's two formats share: their options, their errors, and how a reply closes.

pub mod chat;
mod failure;
pub mod models;
pub mod responses;

use oa_domain::RunId;
use oa_domain::run::{ClientTool, ErrorCode};
use oa_domain::wait::Wait;
use oa_runs::{OutputFormat, Overrides};

use self::failure::Failure;
pub use self::failure::errors_in_their_shape;
use super::conversation::{Call, Conversation, File};
use super::door::Door;
use super::entry::Options;
use super::fields::{Fields, unsupported};
use super::reply::Ending;
use crate::prelude::*;

/// They steer a vendor's caches, billing or logs. `user` is not identity: `OA-User` is.
const IGNORED: [&str; 6] =
    ["user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention", "service_tier", "include"];

/// What a request has, in either format, beside its messages.
struct Request {
    agent: Name,
    options: Options,
    calling: Calling,
    idempotency: Option<oa_domain::Idempotency>,
}

#[derive(Clone, Copy, Default)]
struct Calling {
    /// An answer that no call of the client's came before is an error.
    is_required: bool,
    is_one_at_a_time: bool,
}

impl Request {
    /// Also gives the fields that are particular to the format.
    async fn read(door: &Door, mut body: Value) -> Result<(Self, Fields)> {
        let credentials = body.as_object_mut().and_then(|fields| fields.remove("credentials"));
        let credentials = Fields::of(json!({"credentials": credentials})).or_default("credentials")?;
        let (idempotency, mut fields) = (door.idempotency(&body).await?, Fields::of(body));
        let model: String = fields.require("model")?;
        let agent =
            model.parse().map_err(|_| Problem::not_found("agent", oa_domain::text::clip(&model, 80)))?;
        let mut tools =
            fields.or_default::<Vec<Value>>("tools")?.iter().map(tool).collect::<Result<Vec<_>, _>>()?;
        let is_required = choose(&mut tools, &fields.or_default("tool_choice")?)?;
        let calling =
            Calling { is_required, is_one_at_a_time: fields.take("parallel_tool_calls")? == Some(false) };
        let overrides = Overrides {
            temperature: fields.take("temperature")?,
            top_p: fields.take("top_p")?,
            ..Overrides::default()
        };
        let (metadata, stream) = (fields.or_default("metadata")?, fields.or_default("stream")?);
        fields.ignore(&IGNORED);
        let options = Options { tools, overrides, metadata, credentials, stream, ..Options::default() };
        Ok((Self { agent, options, calling, idempotency }, fields))
    }

    /// No vendor is made to call a client's tool, since the agent may need its own first.
    fn tell_of_choice(&self, conversation: &mut Conversation) {
        if self.calling.is_required {
            let names = Vec::from_iter(self.options.tools.iter().map(|tool| &*tool.name));
            conversation
                .note(format!("Before you answer, you must call one of these tools: {}.", names.join(", ")));
        }
    }
}

/// Chat Completions nests what Responses has flat.
fn within<'a>(value: &'a Value, name: &str) -> &'a Value {
    value.get(name).unwrap_or(value)
}

fn tool(written: &Value) -> Result<ClientTool, Problem> {
    if written["type"] != "function" {
        return Err(Problem::invalid(
            "tools: only the type `function` can be given; an agent's other tools are granted to it",
        ));
    }
    // Arguments are always held to their schema, as `strict` asks.
    let mut fields = Fields::of(within(written, "function").clone());
    let parameters = fields.take::<Value>("parameters")?.filter(|it| *it != json!({}));
    let parameters = parameters.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
    Ok(ClientTool {
        name: fields.require("name")?,
        description: fields.or_default("description")?,
        parameters,
    })
}

/// Leaves the tools that may be called, and says whether one must be.
fn choose(tools: &mut Vec<ClientTool>, choice: &Value) -> Result<bool, Problem> {
    match (choice.as_str(), within(choice, "function")["name"].as_str()) {
        _ if choice.is_null() => return Ok(false),
        (Some("auto"), _) => return Ok(false),
        (Some("none"), _) => {
            tools.clear();
            return Ok(false);
        }
        (Some("required"), _) => {}
        (None, Some(name)) => tools.retain(|tool| tool.name == name),
        _ => return Err(unsupported("tool_choice")),
    }
    if tools.is_empty() {
        Err(Problem::invalid("tool_choice: it requires a tool that `tools` does not have"))
    } else {
        Ok(true)
    }
}

fn output_format(format: &Value) -> Result<Option<OutputFormat>, Problem> {
    match (format["type"].as_str(), &within(format, "json_schema")["schema"]) {
        _ if format.is_null() => Ok(None),
        (Some("text"), _) => Ok(None),
        (Some("json_object"), _) => Ok(Some(OutputFormat::AnyObject)),
        (Some("json_schema"), schema @ Value::Object(_)) => Ok(Some(OutputFormat::Schema(schema.clone()))),
        _ => Err(Problem::invalid(
            "the answer's format must be `text`, `json_object`, or `json_schema` with a `schema`",
        )),
    }
}

fn file(kind: &str, part: &Value) -> Result<Option<File>, Problem> {
    let (data, name) = match kind {
        "image_url" | "input_image" => (within(&part["image_url"], "url"), &Value::Null),
        "file" | "input_file" => (&within(part, "file")["file_data"], &within(part, "file")["filename"]),
        "input_audio" => (&part["input_audio"]["data"], &Value::Null),
        _ => return Ok(None),
    };
    data.as_str().map(|data| File::decode(data, name.as_str())).transpose()
}

enum Close {
    /// With the titles and addresses of the run's files.
    Answered(Vec<(String, String)>),
    Calls(Vec<Call>),
    Question(String),
    Notice(String),
    Cut,
    Filtered,
    Failed(Failure),
}

impl Close {
    fn of(ending: Ending, run: RunId, calling: Calling) -> Self {
        let most = if calling.is_one_at_a_time { 1 } else { usize::MAX };
        let calls = Vec::from_iter(ending.calls().into_iter().take(most).map(Call::of));
        if let Some(question) = ending.question() {
            return Self::Question(in_words(question));
        }
        match ending {
            Ending::Answer { .. } if calling.is_required => Self::Failed(Failure::no_call(run)),
            Ending::Answer { files, .. } => {
                Self::Answered(files.into_iter().map(|(file, address)| (file.path, address)).collect())
            }
            Ending::Waiting(waits) if calls.is_empty() => Self::Notice(Ending::notice(waits.first(), run)),
            Ending::Waiting(_) => Self::Calls(calls),
            Ending::Failed(error) if error.code == ErrorCode::MaxTokens => Self::Cut,
            Ending::Failed(error) if error.code == ErrorCode::ContentFilter => Self::Filtered,
            Ending::Failed(error) => Self::Failed(Failure::of_run(run, error)),
            Ending::Cancelled => Self::Failed(Failure::cancelled(run)),
            Ending::Unfinished(_) => Self::Failed(Failure::unfinished(run)),
            Ending::Broken(problem) => Self::Failed(problem.into()),
        }
    }
}

fn in_words(question: &Wait) -> String {
    let choices = question.choices.iter().flatten().map(|choice| format!("\n- {choice}"));
    let form = question.schema.iter().map(|schema| format!("\n\nAnswer with JSON of this schema: {schema}"));
    question.question.clone().into_iter().chain(choices).chain(form).collect()
}
