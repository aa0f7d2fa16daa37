//! What a run's model was sent, rebuilt from its journal.

use oa_domain::RunId;
use oa_domain::event::CallPurpose;
use oa_domain::model::{Media, Message, ModelName, Request};
use oa_ports::provider::Render;
use oa_store::StoreError;

use crate::openapi::Documented;
use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/teams/{team}/runs/{id}/requests/{number}", Member, get)
            .named("get_run_request", "Get exactly what a run's nth model request held"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Form {
    format: Option<RequestFormat>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum RequestFormat {
    Oa,
    /// The body that this release would send the provider as it is now, with media by reference.
    Vendor,
}

#[derive(Serialize, JsonSchema)]
struct ModelRequest {
    /// From 1. Each attempt has a number of its own.
    number: u32,
    /// How many the run has made.
    of: u32,
    /// The step that it is, or that comes after it.
    step: u32,
    purpose: CallPurpose,
    model: ModelName,
    options: Value,
    system: String,
    tools: Vec<Value>,
    messages: Vec<RequestMessage>,
    output_schema: Option<Value>,
    /// How many earlier turns of its thread it held that retention has since deleted.
    missing_turns: u64,
}

#[derive(Default, Serialize, JsonSchema)]
struct RequestMessage {
    /// `user`, `assistant` or `tool`.
    role: &'static str,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<String>,
    /// Each is `{id, name, arguments}`, with the arguments as the text that was sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    /// Each is `{content_type, name, blob}`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    media: Vec<Value>,
}

async fn get(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    Path(number): Path<u32, 1>,
    Query(form): Query<Form>,
) -> Result<Documented<Json<ModelRequest>>> {
    let run = api.run(&caller, id).await?;
    let of = api.runs.require(run).await?.requests;
    let missing =
        || ProblemCode::NotFound.because(format!("run {id} has made {of} requests, and no number {number}"));
    let records = api.runs.records(run).await?.ok_or_else(missing)?;
    let unreadable =
        |fault: oa_journal::Illegal| StoreError::Corrupt { key: id.to_string(), cause: fault.to_string() };
    let state = oa_replay::at_request(run, &records, number).map_err(unreadable)?.ok_or_else(missing)?;
    let past =
        if state.aside.is_none() { api.runs.threads().past(&state).await? } else { Default::default() };
    let request = state.model_request(&past).ok_or_else(missing)?;
    if form.format == Some(RequestFormat::Vendor) {
        let body = api.ports.invoker.call(Render { run, request }).await?;
        let body = body.map_err(|failure| {
            ProblemCode::Conflict.because(format!("it cannot be written for its vendor: {failure}"))
        })?;
        return Ok(Documented::new(Json(body)));
    }
    let Request { model, params, system, tools, messages, output_schema } = request;
    Ok(Documented::new(Json(ModelRequest {
        number,
        of,
        step: state.steps + 1,
        purpose: state.purpose(),
        model,
        options: json!(params),
        system: system.to_string(),
        tools: tools.iter().map(|tool| json!(tool)).collect(),
        messages: messages.iter().map(|message| shown(message)).collect(),
        output_schema,
        missing_turns: past.missing_turns,
    })))
}

fn shown(message: &Message) -> RequestMessage {
    let medium = |it: &Media| json!({"content_type": it.content_type, "name": it.name, "blob": it.blob().map(|blob| &blob.name)});
    let plain =
        RequestMessage { media: message.media().iter().map(medium).collect(), ..RequestMessage::default() };
    match message.clone() {
        Message::User { text, .. } => RequestMessage { role: "user", text, ..plain },
        Message::Assistant(turn) => RequestMessage {
            role: "assistant",
            text: turn.text,
            thinking: turn.thinking.map(|thinking| thinking.text).filter(|text| !text.is_empty()),
            tool_calls: turn.tool_calls.iter().map(|call| json!(call)).collect(),
            ..plain
        },
        Message::Tool { call_id, name, text, is_error, .. } => {
            RequestMessage { role: "tool", text, call_id: Some(call_id), tool: Some(name), is_error, ..plain }
        }
    }
}
