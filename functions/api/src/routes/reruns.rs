//! What a run was started with, and starting another like it.

use oa_domain::RunId;
use oa_domain::limits::INPUT_BYTES;
use oa_domain::model::Message;
use oa_domain::run::{Attachment, ClientTool, EarlierMessage, Run, RunRequest};
use oa_journal::{Origin, OutputFormat, Overrides};
use oa_runs::Start;

use super::runs::without_incidentals;
use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/teams/{team}/runs/{id}/start", Member, started_with)
            .named("get_run_start", "Get the history, attachments, tools and options that a run began with"),
        Route::post("/teams/{team}/runs/{id}/rerun", Needs(Permission::RunWrite), rerun)
            .named("rerun", "Start a run with the system messages and options of an earlier one")
            .holds("the run's input", INPUT_BYTES)
            .example(json!({"agent": "triage", "input": "The export button does nothing."})),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Beginning {
    history: Vec<EarlierMessage>,
    attachments: Vec<Attachment>,
    tools: Vec<ClientTool>,
    /// As the model was given them: a front door's client's, and oa's reminder of a `tool_choice`.
    system_messages: Vec<String>,
    options: RunOptions,
}

/// What a front door's request changed of the agent, for one run.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stop: Vec<String>,
    /// The answer is a JSON object of any shape, unless `json_schema` gives one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    json_object: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    json_schema: Option<Value>,
}

impl RunOptions {
    fn of(origin: &Origin) -> Self {
        let Overrides { max_tokens, temperature, top_p, stop, output, is_a_users } = origin.overrides.clone();
        // What an end user asked for in vain would count if a member gave it again.
        let in_force = origin.definition.model.params.max_tokens;
        Self {
            max_tokens: max_tokens.filter(|_| !is_a_users || max_tokens == in_force),
            temperature,
            top_p,
            stop,
            json_object: output == Some(OutputFormat::AnyObject),
            json_schema: if let Some(OutputFormat::Schema(schema)) = output { Some(schema) } else { None },
        }
    }
}

impl TryFrom<RunOptions> for Overrides {
    type Error = Problem;

    fn try_from(options: RunOptions) -> Result<Self, Problem> {
        let RunOptions { max_tokens, temperature, top_p, stop, json_object, json_schema } = options;
        // As a schema, OpenAI's `{name, schema}` would let any answer pass.
        if json_schema.as_ref().is_some_and(|it| it.get("schema").is_some()) {
            return Err(Problem::invalid("json_schema: give the schema itself, and not `{name, schema}`"));
        }
        let output = json_schema.map(OutputFormat::Schema).or(json_object.then_some(OutputFormat::AnyObject));
        Ok(Self { max_tokens, temperature, top_p, stop, output, is_a_users: false })
    }
}

fn system_messages(origin: &Origin) -> Vec<String> {
    let text = |note: &Message| if let Message::User { text, .. } = note { Some(text.clone()) } else { None };
    origin.notes.iter().filter_map(|note| text(note)).collect()
}

/// An attachment's bytes are at `files/{sha256}?run=ID`.
async fn started_with(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
) -> Result<Json<Beginning>> {
    let origin = api.runs.origin(api.run(&caller, id).await?).await?;
    let attachments = origin.attachments.iter().cloned().map(|it| Attachment {
        sha256: it.sha256,
        name: it.name,
        content_type: it.content_type,
    });
    let tools = origin.tools.iter().cloned().map(|it| ClientTool {
        name: it.name,
        description: it.description,
        parameters: it.parameters,
    });
    Ok(Json(Beginning {
        history: oa_runs::as_history(&origin.history),
        attachments: attachments.collect(),
        tools: tools.collect(),
        system_messages: system_messages(&origin),
        options: RunOptions::of(&origin),
    }))
}

async fn rerun(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    key: IdempotencyKey,
    Json(mut request): Json<RunRequest>,
) -> Result<Accepted<Run>> {
    request.user = caller.acting_for(request.user.take())?;
    let idempotency = key.of(&caller, || json!({"rerun": id, "with": without_incidentals(&request)}));
    // By the time of a repeat, the earlier run may be gone.
    let is_a_repeat = match &idempotency {
        Some(key) => api.runs.starts().has_used(&caller.team, request.user.as_ref(), key).await?,
        None => false,
    };
    let mut start = Start { idempotency, ..Start::new(request, caller.principal.clone()) };
    if !is_a_repeat {
        let was = api.runs.origin(api.run(&caller, id).await?).await?;
        if was.user.as_ref().map(|user| &user.id) != start.request.user.as_ref() {
            return Err(Problem::invalid(format!(
                "user: it must be the same as run {id}'s, whose system messages may be about that person"
            ))
            .into());
        }
        (start.overrides, start.notes) = (was.overrides.clone(), system_messages(&was));
    }
    Ok(Accepted(api.start_run(&caller, start).await?))
}
