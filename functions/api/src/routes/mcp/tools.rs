//! One tool for each agent, and one that picks up a run which outlasted its call.

use oa_domain::agent::{Agent, Definition};
use oa_domain::run::{Run, RunRequest, Status};
use oa_domain::text::clip;
use oa_domain::wait::Wait;
use oa_domain::{RunId, RunRef};
use oa_runs::RunsError;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, ListToolsResult, Tool, ToolAnnotations, object,
};

use crate::front::LONGEST_WAIT;
use crate::prelude::*;
use crate::routes::runs::{Patience, start_of};

/// No agent's name has `__`.
const WAIT_TOOL: &str = "oa__wait";
const DESCRIPTION_BYTES: usize = 2048;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    input: String,
    thread: Option<String>,
    wait: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pickup {
    run: RunId,
    wait: Option<u32>,
}

pub async fn list(api: &Api, caller: &Caller, cursor: Option<String>) -> Result<ListToolsResult> {
    let paging: Paging = oa_document::typed(json!({"cursor": cursor}))?;
    let Json(page) =
        api.list(caller.team.id, &paging, |agent: Named<Agent>| agent_tool(&agent.body.definition)).await?;
    let mut tools = Vec::new();
    if paging.cursor.is_none() {
        let hub = caller.team.settings.default_model.clone().map(Agent::hub);
        tools.extend(hub.map(|hub| agent_tool(&hub.definition)).into_iter().chain([wait_tool()]));
    }
    tools.extend(page.items);
    let mut result = ListToolsResult::with_all_items(tools);
    result.next_cursor = page.next_cursor;
    Ok(result)
}

fn wait_argument() -> Value {
    json!({"type": "integer", "minimum": 0, "description": "Seconds to wait for the answer: 25 by default, and at most."})
}

fn agent_tool(agent: &Definition) -> Tool {
    let description = match agent.description.trim() {
        "" => format!("Gives a task to the agent {}.", agent.name),
        given => clip(given, DESCRIPTION_BYTES).into(),
    };
    let properties = json!({
        "input": {"type": "string", "description": "The whole task."},
        "thread": {"type": "string", "description": "Any name. Calls with the same one share a conversation."},
        "wait": wait_argument(),
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["input"]});
    Tool::new(agent.name.to_string(), description, object(schema))
}

fn wait_tool() -> Tool {
    let properties =
        json!({"run": {"type": "string", "description": "The run's id."}, "wait": wait_argument()});
    let schema = json!({"type": "object", "properties": properties, "required": ["run"]});
    Tool::new(WAIT_TOOL, "Waits for the answer of an agent's run that had not finished.", object(schema))
        .with_annotations(ToolAnnotations::new().read_only(true))
}

/// Only an unknown tool is an error of the protocol. Any other refusal is a result, which a model can read.
pub async fn call(
    api: &Api,
    caller: &Caller,
    key: &IdempotencyKey,
    call: CallToolRequestParams,
) -> Result<CallToolResult> {
    let (name, arguments) = (call.name, call.arguments.unwrap_or_default());
    let outcome = if name == WAIT_TOOL {
        wait(api, caller, arguments.into()).await
    } else {
        let agent: Name = name.parse().map_err(|_| Problem::not_found("tool", clip(&name, 80)))?;
        if !agent.is(Name::hub()) {
            api.load::<Agent>(caller.team.id, &agent).await?;
        }
        start(api, caller, key, agent, arguments.into()).await
    };
    match outcome {
        Ok(run) => Ok(report(run)),
        Err(RunsError::Refused(problem)) => Ok(result(&problem.detail, true)),
        Err(failure) => Err(failure.into()),
    }
}

async fn start(
    api: &Api,
    caller: &Caller,
    key: &IdempotencyKey,
    agent: Name,
    arguments: Value,
) -> Result<Run, RunsError> {
    let Task { input, thread, wait } = oa_document::typed(arguments)?;
    let request = RunRequest { thread, ..RunRequest::new(agent, input) };
    let run = api.runs.starts().start(&caller.team, start_of(caller, key, request)).await?;
    // The run exists now, and an error would invite the caller to start a second one.
    Ok(api
        .runs
        .reader()
        .wait(RunRef { team: caller.team.id, id: run.id }, Patience { wait }.or(LONGEST_WAIT))
        .await
        .unwrap_or(run))
}

async fn wait(api: &Api, caller: &Caller, arguments: Value) -> Result<Run, RunsError> {
    let Pickup { run, wait } = oa_document::typed(arguments)?;
    let scope = api.runs.reader().scope(caller.team.id, caller.viewer.clone()).await?;
    api.runs
        .reader()
        .wait(api.runs.reader().find(&scope, run).await?, Patience { wait }.or(LONGEST_WAIT))
        .await
}

fn report(run: Run) -> CallToolResult {
    let id = run.id;
    let again = format!("call {WAIT_TOOL} with {{\"run\": \"{id}\"}} for its answer. Do not start it again.");
    let text = match (run.status, &run.error) {
        (Status::Succeeded, _) => run.output.clone().unwrap_or_default(),
        (Status::Queued | Status::Running, _) => format!("The run is still working: {again}"),
        (Status::Waiting, _) => match run.pending_waits.iter().find(|wait| wait.kind.needs_an_answer()) {
            Some(Wait { question: Some(question), .. }) => {
                format!(
                    "The run is waiting for a person to answer this in oa: {question}\nOnce they have, {again}"
                )
            }
            Some(Wait { url: Some(_), .. }) => {
                format!("The run is waiting for its user to sign in. Once they have, {again}")
            }
            Some(_) => format!("The run is waiting for a person to approve a call. Once they have, {again}"),
            None => format!("The run is waiting for some time to pass: {again}"),
        },
        (_, Some(error)) => format!("Run {id} failed ({}): {}", error.code, error.message),
        (status, None) => format!("Run {id} was {status}."),
    };
    let mut report = result(&text, matches!(run.status, Status::Failed | Status::Cancelled));
    report.structured_content =
        Some(json!({"run": id, "status": run.status, "text": text, "output_json": run.output_json}));
    report
}

fn result(text: &str, is_error: bool) -> CallToolResult {
    let content = vec![ContentBlock::text(text)];
    if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}
