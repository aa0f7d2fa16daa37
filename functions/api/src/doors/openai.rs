//! What OpenAI's two formats share: their options, their errors, and how a reply closes.

pub mod chat;
mod failure;
pub mod models;
pub mod responses;

use oa_domain::RunId;
use oa_domain::run::{ClientTool, ErrorCode};
use oa_domain::wait::Wait;
use oa_journal::{OutputFormat, Overrides};

use self::failure::Failure;
pub use self::failure::errors_in_their_shape;
use super::conversation::{Call, File};
use super::door::Door;
use super::entry::Options;
use super::fields::{Fields, unsupported};
use super::reply::Ending;
use crate::prelude::*;

/// They steer a vendor's caches or billing.
const IGNORED: [&str; 3] = ["prompt_cache_key", "prompt_cache_retention", "service_tier"];

/// What a request has, in either format, beside its messages.
struct Request {
    agent: Name,
    options: Options,
    calling: Calling,
    idempotency: Option<oa_domain::Idempotency>,
}

#[derive(Default)]
struct Calling {
    /// Unless it is empty, a reply that calls none of these is an error. No vendor is forced to, since the agent
    /// may need its own tools first.
    required: Vec<String>,
    is_forbidden: bool,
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
        let choice = fields.or_default("tool_choice")?;
        let (required, is_forbidden) = (required_by(&choice, &tools)?, choice == "none");
        let reminder = (!required.is_empty())
            .then(|| format!("Before you answer, call one of these tools: {}.", required.join(", ")));
        tools.retain(|_| !is_forbidden);
        let calling = Calling {
            required,
            is_forbidden,
            is_one_at_a_time: fields.take("parallel_tool_calls")? == Some(false),
        };
        let overrides = Overrides {
            temperature: fields.take("temperature")?,
            top_p: fields.take("top_p")?,
            is_a_users: door.caller.viewer.user().is_some(),
            ..Overrides::default()
        };
        let (metadata, stream) = (fields.or_default("metadata")?, fields.or_default("stream")?);
        let sender =
            json!([fields.take::<Value>("user")?, fields.take::<Value>("safety_identifier")?, &metadata]);
        if fields.or_default::<Vec<String>>("include")?.iter().any(|more| more.ends_with("logprobs")) {
            return Err(unsupported("include").into());
        }
        fields.ignore(&IGNORED);
        let options = Options {
            tools,
            overrides,
            metadata,
            credentials,
            sender,
            reminder,
            stream,
            ..Options::default()
        };
        Ok((Self { agent, options, calling, idempotency }, fields))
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

fn required_by(choice: &Value, tools: &[ClientTool]) -> Result<Vec<String>, Problem> {
    let mut names = Vec::from_iter(tools.iter().map(|tool| tool.name.clone()));
    match (choice.as_str(), within(choice, "function")["name"].as_str()) {
        _ if choice.is_null() => return Ok(Vec::new()),
        (Some("auto" | "none"), _) => return Ok(Vec::new()),
        (Some("required"), _) => {}
        (None, Some(named)) => names.retain(|name| name == named),
        _ => return Err(unsupported("tool_choice")),
    }
    if names.is_empty() {
        Err(Problem::invalid("tool_choice: it requires a tool that `tools` does not have"))
    } else {
        Ok(names)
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
    fn of(ending: Ending, run: RunId, calling: &Calling) -> Self {
        let most = if calling.is_one_at_a_time { 1 } else { usize::MAX };
        let calls = Vec::from_iter(ending.calls().into_iter().take(most).map(Call::of));
        let is_unmet =
            !calling.required.is_empty() && !calls.iter().any(|call| calling.required.contains(&call.tool));
        if is_unmet && (matches!(ending, Ending::Answer { .. }) || !calls.is_empty()) {
            return Self::Failed(Failure::against_choice(
                run,
                "did not make the call that tool_choice requires",
            ));
        }
        if let Some(question) = ending.question() {
            return Self::Question(in_words(question));
        }
        match ending {
            Ending::Answer { files, .. } => {
                Self::Answered(files.into_iter().map(|(file, address)| (file.path, address)).collect())
            }
            Ending::Waiting(waits) if calls.is_empty() => Self::Notice(Ending::notice(waits.first(), run)),
            Ending::Waiting(_) if calling.is_forbidden => {
                Self::Failed(Failure::against_choice(run, "called a tool though tool_choice is none"))
            }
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
