//! Trials: of a run from one of its steps, or of a case. And the overlays that they can be tried on.

use oa_domain::agent::{Agent, AgentRequest, Definition};
use oa_domain::limits::{AGENTS_OF_A_TEAM, FILE_BYTES, INPUT_BYTES};
use oa_domain::replay::{GivenResult, OnMiss, Overlay};
use oa_domain::resource::SkillRequest;
use oa_domain::run::{Attachment, ClientTool, EarlierMessage, Run, RunRequest};
use oa_domain::skill::Skill;
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::user::UserId;
use oa_domain::{Bound, ResourceId, RunId, TeamId};
use oa_journal::Trial;
use oa_ports::BlobKey;
use oa_runs::{Fork, Start};

use super::agents::grants::{self, Unsaved};
use super::reruns::RunOptions;
use super::{runs, skills};
use crate::prelude::*;

const SKILLS_OF_AN_OVERLAY: usize = 100;

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/teams/{team}/runs/{id}/fork", Needs(Permission::RunWrite), fork)
            .named("fork_run", "Start a trial of a run that has ended, from before one of its steps")
            .holds("the message", INPUT_BYTES)
            .example(json!({"step": 2, "message": "Check the order's date first."})),
        Route::post("/teams/{team}/trials", Needs(Permission::RunWrite), try_case)
            .named("start_trial", "Start a trial whose tools give the results that you list")
            .limit(FILE_BYTES)
            .example(json!({"agent": "triage", "input": "Label issue 42.", "results": [{"tool": "github__get_issue", "result": "It crashes."}]})),
        Route::post("/teams/{team}/overlays", Needs(Permission::AgentWrite), create_overlay)
            .named("create_overlay", "Keep agents and skills for a day, for trials to use in place of the team's")
            .limit(FILE_BYTES)
            .example(json!({"agents": [{"name": "triage", "model": "anthropic/claude-sonnet-5-5", "instructions": "Be brief."}]})),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ForkRequest {
    /// From 1. The steps before it are taken over as they were.
    step: u32,
    /// By default it runs on the version that the original had.
    agent_version: Option<u32>,
    /// The agent as it is to be tried. It needs `agent:write`.
    definition: Option<AgentRequest>,
    /// Tries the team's agents as they are now, under this overlay. It needs `agent:write`.
    overlay: Option<String>,
    /// For the model to read at that step.
    message: Option<String>,
    #[serde(default)]
    on_miss: OnMiss,
    /// It makes no model call once it and its descendants have been charged this.
    max_cost_usd: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CaseRequest {
    agent: Name,
    input: String,
    #[serde(default)]
    history: Vec<EarlierMessage>,
    #[serde(default)]
    attachments: Vec<Attachment>,
    user: Option<UserId>,
    #[serde(default)]
    client_tools: Vec<ClientTool>,
    #[serde(default)]
    options: RunOptions,
    /// Those that fit a call are given in order, and the last of them from then on.
    #[serde(default)]
    results: Vec<GivenResult>,
    #[serde(default)]
    on_miss: OnMiss,
    max_cost_usd: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OverlayRequest {
    #[serde(default)]
    agents: Vec<AgentRequest>,
    #[serde(default)]
    skills: Vec<SkillRequest>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Overlay")]
struct OverlayView {
    /// The same for the same agents and skills.
    id: String,
}

async fn fork(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    key: IdempotencyKey,
    Json(mut request): Json<ForkRequest>,
) -> Result<Accepted<Run>> {
    // A backtest that goes on later has less left to spend, and is the same request.
    let max_cost_usd = request.max_cost_usd.take();
    let idempotency = key.of(&caller, || json!({"fork": id, "with": request}));
    let ForkRequest { step, agent_version, definition, overlay, message, on_miss, .. } = request;
    let (team, original) = (&caller.team, api.runs.require(api.run(&caller, id).await?).await?);
    let name = &original.origin.definition.name;
    if definition.is_some() || overlay.is_some() {
        caller.require(Permission::AgentWrite)?;
    }
    let overlay = match (agent_version, definition, overlay) {
        (None, Some(definition), None) if definition.name.is(name) => {
            Some(keep(&api, team.id, OverlayRequest { agents: vec![definition], skills: Vec::new() }).await?)
        }
        (None, Some(_), None) => {
            return Err(Problem::invalid(format!(
                "definition: its name must be the run's agent's, `{name}`"
            ))
            .into());
        }
        (None, None, Some(digest)) => Some((read(&api, team.id, &digest).await?, digest)),
        (_, None, None) => None,
        _ => {
            return Err(
                Problem::invalid("give only one of `agent_version`, `definition` and `overlay`").into()
            );
        }
    };
    let agent = match overlay.as_ref().map(|(overlay, _)| overlay.agent(name)) {
        Some(Some(agent)) => Some(agent.clone()),
        None if agent_version.is_none() => None,
        _ => Some(api.runs.starts().agent(team, name, agent_version).await?),
    };
    let (overlay, started_by) = (overlay.map(|(_, digest)| digest), caller.principal.clone());
    let fork = Fork { step, agent, overlay, message, on_miss, max_cost_usd, started_by, idempotency };
    Ok(Accepted(api.runs.starts().fork(team, &original, fork).await?))
}

async fn try_case(
    State(api): State<Api>,
    caller: Caller,
    key: IdempotencyKey,
    Json(case): Json<CaseRequest>,
) -> Result<Accepted<Run>> {
    let idempotency = key.of(&caller, || json!({"case": case}));
    let CaseRequest {
        agent,
        input,
        history,
        attachments,
        user,
        client_tools: tools,
        options,
        results,
        on_miss,
        max_cost_usd,
    } = case;
    let request = RunRequest { history, attachments, user, tools, ..RunRequest::new(agent, input) };
    runs::check_tool_names(&request)?;
    let trial =
        Some(Trial { step: 1, on_miss, max_cost_usd, results: Some(results.into()), ..Trial::default() });
    let start = Start {
        idempotency,
        trial,
        overrides: options.try_into()?,
        ..Start::new(request, caller.principal.clone())
    };
    Ok(Accepted(api.runs.starts().start(&caller.team, start).await?))
}

async fn create_overlay(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<OverlayRequest>,
) -> Result<Created<OverlayView>> {
    Ok(Created(OverlayView { id: keep(&api, caller.team.id, request).await?.1 }))
}

/// Checks each as saving it would. Gives the overlay with its digest.
async fn keep(api: &Api, team: TeamId, request: OverlayRequest) -> Result<(Overlay, String)> {
    if request.agents.len() > AGENTS_OF_A_TEAM || request.skills.len() > SKILLS_OF_AN_OVERLAY {
        return Err(Problem::invalid(format!(
            "an overlay has at most {AGENTS_OF_A_TEAM} agents and {SKILLS_OF_AN_OVERLAY} skills"
        ))
        .into());
    }
    let (mut overlay, mut unsaved) = (Overlay::default(), Unsaved::default());
    for skill in &request.skills {
        let (name, skill) = skills::unsaved(api, team, skill).await?;
        unsaved.skills.push(bound::<Skill>(api, team, &name).await?);
        overlay.skills.extend(unsaved.skills.last().map(|bound| (bound.clone(), skill)));
    }
    for agent in &request.agents {
        unsaved.agents.push(bound::<Agent>(api, team, &agent.name).await?);
    }
    for (agent, Bound { id, name }) in request.agents.into_iter().zip(&unsaved.agents) {
        let about =
            |problem: Problem| Problem { detail: format!("agent `{name}`: {}", problem.detail), ..problem };
        oa_document::agent::check(&agent).map_err(about)?;
        let definition = Definition::from(agent);
        let bindings =
            grants::bind_among(api, team, *id, &definition, &unsaved).await.map_err(|error| match error {
                ApiError::Refused(problem) => about(problem).into(),
                error => error,
            })?;
        let agent = Agent {
            definition,
            bindings,
            version: 0,
            generation: 0,
            changed_by: String::new(),
            changed_at: Timestamp(0),
        };
        overlay.agents.push((*id, agent));
    }
    let json = json!(overlay).to_string();
    let digest = sha256_hex(&json);
    api.ports.blobs.put(&BlobKey::overlays(team).join(&digest), json.into()).await?;
    Ok((overlay, digest))
}

async fn read(api: &Api, team: TeamId, digest: &str) -> Result<Overlay> {
    let is_a_digest = hex::decode_to_slice(digest, &mut [0; 32]).is_ok();
    let json =
        if is_a_digest { api.ports.blobs.get(&BlobKey::overlays(team).join(digest)).await? } else { None };
    let missing =
        || Problem::invalid(format!("overlay: there is no `{}`; one lasts for a day", clip(digest, 80)));
    Ok(json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(missing)?)
}

/// One that the team lacks gets an id from its name, so that the same overlay has the same digest.
async fn bound<T: Resource>(api: &Api, team: TeamId, name: &Name) -> Result<Bound> {
    let digest = sha256_hex(format!("{} {}", T::NOUN, name.key()));
    let new = || Bound {
        id: ResourceId(u128::from_str_radix(&digest[..32], 16).unwrap_or_default()),
        name: name.clone(),
    };
    Ok(api.store.find::<T>(team, name).await?.map_or_else(new, |item| item.value.bound()))
}
