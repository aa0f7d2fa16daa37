//! Runs. `oa_runs` holds the rules; this only carries them over HTTP.

use std::time::Duration;

use oa_domain::RunId;
use oa_domain::agent::AgentRequest;
use oa_domain::limits::INPUT_BYTES;
use oa_domain::run::{Run, RunRequest, Status};
use oa_domain::user::{Credentials, UserId, UserRun};
use oa_runs::{Filter, RunsError, Start};

use crate::front::LONGEST_WAIT;
use crate::openapi::Documented;
use crate::prelude::*;

/// Runs in a list are abridged, so that this many fit in a reply.
const RUNS_IN_A_PAGE: usize = 200;

pub fn routes() -> Vec<Route> {
    let all = "/teams/{team}/runs";
    let runner = Needs(Permission::RunWrite);
    let usage = json!({"input_tokens": 1200, "output_tokens": 85, "cached_tokens": 0, "cost_usd": 0.004875});
    let (id, at) = (RunId(0x0658_a3f1_c2d4_e09b_77aa_01c3_5e2f_9d10), "2026-12-01T09:00:00.000Z");
    let finished = json!({
        "id": id, "agent": "triage", "agent_version": 3, "thread": null, "thread_id": null,
        "user": null, "metadata": {}, "parent": null, "root": id, "depth": 0,
        "status": "succeeded", "input": "The export button does nothing.", "output": "bug", "output_json": null, "files": [],
        "error": null, "steps": 1, "usage": usage, "tree_usage": usage, "unread_messages": [],
        "pending_waits": [], "pending_approvals": [], "trigger": null, "retry_of": null, "retried_by": null,
        "late_results": [], "warnings": [], "started_by": "ci",
        "created_at": at, "started_at": at, "finished_at": "2026-12-01T09:00:02.140Z",
    });
    vec![
        Route::post(all, runner, start)
            .named("start_run", "Start a run")
            .for_users()
            .holds("the run's input", INPUT_BYTES)
            .example(json!({"agent": "triage", "input": "The export button does nothing."})),
        Route::get(all, Member, list).named("list_runs", "List the runs, newest first").for_users(),
        Route::get("/teams/{team}/runs/{id}", Member, get)
            .named("get_run", "Get a run, or wait for it to end or need an answer")
            .for_users()
            .answers(finished),
        Route::post("/teams/{team}/runs/{id}/messages", runner, steer)
            .named("send_run_message", "Send a live run a message, or the answer to its one question")
            .for_users()
            .holds("the message", INPUT_BYTES)
            .example(json!({"text": "Only look at open issues."})),
        Route::post("/teams/{team}/runs/{id}/cancel", runner, cancel)
            .named("cancel_run", "Cancel a run and its descendants")
            .for_users(),
        Route::post("/teams/{team}/runs/{id}/retry", runner, retry)
            .named("retry_run", "Start a new run from where a failed one stopped")
            .body_is_optional()
            .example(json!({})),
        Route::delete("/teams/{team}/runs/{id}", Needs(Permission::TeamWrite), delete)
            .named("delete_run", "Erase a root run that has no thread, with its children, retries and notes"),
        Route::get("/teams/{team}/runs/{id}/children", Member, children)
            .named("list_run_children", "List the runs that a run delegated to"),
        Route::get("/teams/{team}/runs/{id}/definition", Member, definition)
            .named("get_run_definition", "Get the agent as the run used it, even if it has been deleted"),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Patience {
    /// Seconds to hold the request until there is news, up to 25.
    pub wait: Option<u32>,
}

impl Patience {
    pub fn or(&self, otherwise: Duration) -> Duration {
        self.wait.map_or(otherwise, |seconds| Duration::from_secs(seconds.into())).min(LONGEST_WAIT)
    }
}

#[derive(Deserialize, JsonSchema)]
struct RunFilter {
    agent: Option<Name>,
    status: Option<Status>,
    trigger: Option<Name>,
    thread: Option<String>,
    user: Option<UserId>,
    /// `true` for root runs, `false` for children, or a root's id for its tree.
    root: Option<String>,
    since: Option<Timestamp>,
    /// Lists trials too.
    #[serde(default)]
    trials: bool,
    /// Only the trials of this run.
    trial_of: Option<RunId>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MessageRequest {
    text: String,
    #[serde(default)]
    credentials: Credentials,
}

#[derive(Serialize, JsonSchema)]
struct RunDefinition {
    #[serde(flatten)]
    definition: AgentRequest,
    version: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RetryRequest {
    /// Those of the failed run were dropped as it ended.
    #[serde(default)]
    credentials: Credentials,
}

/// A run as its caller may see it.
#[derive(Serialize)]
#[serde(untagged)]
enum Shown {
    Whole(Box<Run>),
    ToItsUser(Box<UserRun>),
}

impl Caller {
    fn show(&self, run: Run) -> Shown {
        if self.viewer.user().is_some() {
            Shown::ToItsUser(Box::new(run.into()))
        } else {
            Shown::Whole(run.into())
        }
    }

    fn reply(&self, run: Run) -> Documented<Json<Run>> {
        Documented::new(Json(self.show(run)))
    }
}

async fn start(
    State(api): State<Api>,
    caller: Caller,
    key: IdempotencyKey,
    Json(mut request): Json<RunRequest>,
) -> Result<Documented<Accepted<Run>>> {
    request.user = caller.acting_for(request.user.take())?;
    let run = api.start_run(&caller, start_of(&caller, &key, request)).await?;
    Ok(Documented::new(Accepted(caller.show(run))))
}

impl Api {
    /// The request's `user` must come from [`Caller::acting_for`].
    pub(crate) async fn start_run(&self, caller: &Caller, start: Start) -> Result<Run> {
        let (request, is_a_user) = (&start.request, caller.viewer.user().is_some());
        caller.check_may_run(&request.agent)?;
        if request.agent_version.is_some() && is_a_user {
            return Err(ProblemCode::Forbidden
                .because("agent_version: an end user runs an agent as it is now")
                .into());
        }
        check_tool_names(request)?;
        match Box::pin(self.runs.starts().start(&caller.team, start)).await {
            // The team's limits and spend are not its users' business.
            Err(RunsError::Refused(Problem {
                code: ProblemCode::MonthlyBudget | ProblemCode::MaxLiveRuns,
                ..
            })) if is_a_user => Err(ProblemCode::RateLimited
                .because("the agent is busy; try again later, or set `on_busy` to queue")
                .into()),
            started => Ok(started?),
        }
    }
}

pub fn check_tool_names(request: &RunRequest) -> Result<(), Problem> {
    let is_oas = |name: &&String| {
        oa_engine::is_a_patterns_tool(name) || oa_tools::BUILTINS.iter().any(|tool| tool.name == *name)
    };
    let earlier = request.history.iter().flat_map(|message| &message.calls).map(|call| &call.tool);
    match request.tools.iter().map(|tool| &tool.name).chain(earlier).find(is_oas) {
        Some(name) => {
            Err(Problem::invalid(format!("tools: `{name}` would shadow one of oa's own; rename it")))
        }
        None => Ok(()),
    }
}

pub fn start_of(caller: &Caller, key: &IdempotencyKey, request: RunRequest) -> Start {
    let idempotency = key.of(caller, || json!({"start": without_incidentals(&request)}));
    Start { idempotency, ..Start::new(request, caller.principal.clone()) }
}

/// `stream` changes only how the run is watched, and a token may be renewed between two tries.
pub fn without_incidentals(request: &RunRequest) -> RunRequest {
    RunRequest { stream: false, credentials: Credentials::default(), ..request.clone() }
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(filter): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Result<Documented<Json<List<Run>>>> {
    let RunFilter { agent, status, trigger, thread, user, root, since, trials, trial_of } = filter;
    let root = root.map(|root| root.parse()).transpose();
    let root = root.map_err(|_| Problem::invalid("in the query, root: write true, false or a run's id"))?;
    let (filter, limit) = (
        Filter { agent, status, trigger, thread, user, root, since, trials, trial_of },
        paging.limit().min(RUNS_IN_A_PAGE),
    );
    let page =
        api.runs.reader().list(&api.scope(&caller).await?, &filter, paging.cursor.as_deref(), limit).await?;
    Ok(Documented::new(Json(List::from(page).map(|run| caller.show(run)))))
}

async fn get(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    Query(patience): Query<Patience>,
) -> Result<Documented<Json<Run>>> {
    Ok(caller.reply(api.runs.reader().wait(api.run(&caller, id).await?, patience.or(Duration::ZERO)).await?))
}

async fn steer(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    key: IdempotencyKey,
    Json(message): Json<MessageRequest>,
) -> Result<Documented<Json<Run>>> {
    let idempotency = key.of(&caller, || json!({"text": message.text}));
    let run = api.run(&caller, id).await?;
    api.runs.give_credentials(run, &message.credentials).await?;
    Ok(caller.reply(api.runs.steer(run, message.text, caller.principal.to_string(), idempotency).await?))
}

async fn cancel(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
) -> Result<Documented<Json<Run>>> {
    Ok(caller.reply(api.runs.cancel(api.run(&caller, id).await?, caller.principal.to_string()).await?))
}

async fn retry(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    key: IdempotencyKey,
    Json(request): Json<RetryRequest>,
) -> Result<Accepted<Run>> {
    let id = api.run(&caller, id).await?.id;
    let idempotency = key.of(&caller, || json!({"retry": id}));
    Ok(Accepted(
        api.runs
            .starts()
            .retry(&caller.team, id, caller.principal, idempotency, &request.credentials)
            .await?,
    ))
}

async fn delete(State(api): State<Api>, caller: Caller, Path(id): Path<RunId>) -> Result<NoContent> {
    let run = api.run(&caller, id).await?;
    api.runs.eraser(run.team).run(run.id, &caller.principal).await?;
    Ok(NoContent)
}

async fn children(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Run>>> {
    Ok(Json(paging.of(api.runs.reader().children(api.run(&caller, id).await?).await?)?))
}

async fn definition(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
) -> Result<Json<RunDefinition>> {
    let origin = api.runs.origin(api.run(&caller, id).await?).await?;
    Ok(Json(RunDefinition { definition: origin.definition.clone().into(), version: origin.agent_version }))
}
