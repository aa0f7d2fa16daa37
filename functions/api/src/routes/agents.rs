//! Agents, their versions and the loops that they can use.

use std::time::Duration;

use oa_domain::agent::{Agent, AgentRequest, Bindings, Definition, Pattern};
use oa_domain::audit::{Action, AuditKind};
use oa_domain::limits::{AGENTS_OF_A_TEAM, DEFINITION_BYTES};
use oa_domain::{ResourceId, TeamId};
use oa_store::agents::{self, Ledger};

use crate::paging::{Room, bad_cursor};
use crate::prelude::*;
use crate::references::check_unneeded;
use crate::resource::tidy;

pub(super) mod grants;

/// Each adds two copies of a definition to a transaction, which holds 4 MB.
const HOLDERS_AT_ONCE: usize = 6;
/// The sweep cancels the runs that are left.
const TIME_TO_CANCEL: Duration = Duration::from_secs(10);
const VERSIONS_AT_ONCE: usize = 50;

pub fn routes() -> Vec<Route> {
    let (all, one, editor) =
        ("/teams/{team}/agents", "/teams/{team}/agents/{name}", Needs(Permission::AgentWrite));
    let triage = json!({
        "name": "triage",
        "description": "Labels new issues",
        "instructions": "Read each issue, choose a label, and give your reason.",
        "model": {"name": "anthropic/claude-sonnet-5-5", "max_tokens": 1024},
        "mcp_servers": [{"name": "github", "allow": ["search_code", "create_issue"], "ask": ["create_issue"]}],
    });
    vec![
        Route::post(all, editor, create)
            .named("create_agent", "Create an agent with its grants")
            .holds("the definition", DEFINITION_BYTES)
            .example(json!({"name": "triage", "model": "anthropic/claude-sonnet-5-5"})),
        Route::get(all, Member, list).named("list_agents", "List the agents"),
        Route::get(one, Member, get).named("get_agent", "Get an agent"),
        Route::put(one, editor, replace)
            .named("replace_agent", "Replace an agent; whatever is left out is reset")
            .holds("the definition", DEFINITION_BYTES)
            .example(triage),
        Route::delete(one, editor, delete).named("delete_agent", "Delete an agent that no trigger starts, cancel its runs, and take it off others' delegates"),
        Route::get("/teams/{team}/agents/{name}/versions", Member, versions)
            .named("list_agent_versions", "List an agent's versions, newest first"),
        Route::get("/teams/{team}/agents/{name}/versions/{version}", Member, version)
            .named("get_agent_version", "Get an agent as it was at one version"),
        Route::post("/teams/{team}/agents/{name}/rollback", editor, rollback)
            .named("rollback_agent", "Save an earlier version as a new one")
            .example(json!({"version": 3})),
        Route::get("/teams/{team}/loops", Member, loops).named("list_loops", "List the patterns").answers(
            json!({"items": [{"name": "react", "description": Pattern::React.description()}], "next_cursor": null}),
        ),
    ]
}

/// One version of an agent.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Agent")]
struct AgentView {
    #[serde(flatten)]
    definition: AgentRequest,
    version: u32,
    /// Who saved this version, at `updated_at`.
    changed_by: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// In the reply to a write: what will not work as written, or not yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RollbackRequest {
    version: u32,
}

#[derive(Serialize, JsonSchema)]
struct Loop {
    name: Pattern,
    description: &'static str,
}

fn view(Named { created_at, updated_at, body, .. }: Named<Agent>) -> AgentView {
    let Agent { definition, version, changed_by, .. } = body;
    AgentView { definition: definition.into(), version, changed_by, created_at, updated_at, warnings: None }
}

fn tagged(agent: Named<Agent>, warnings: Option<Vec<String>>) -> Tagged<AgentView> {
    let etag = ETag::from(&agent.body);
    Tagged::new(AgentView { warnings, ..view(agent) }, etag)
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<AgentRequest>,
) -> Result<Made<AgentView>> {
    oa_document::agent::check(&request)?;
    let definition = Definition::from(request);
    let (team, warnings) = (caller.team.id, grants::warnings(&api, &caller.team, &definition).await?);
    let attempt = || async {
        let ledger = api.store.open_ledger(team).await?;
        api.check_free::<Agent>(team, &definition.name).await?;
        if ledger.agents() >= AGENTS_OF_A_TEAM {
            let detail = format!("the team is at its limit of {AGENTS_OF_A_TEAM} agents; delete one first");
            return Err(Problem::invalid(detail).into());
        }
        let id = api.ports.ids.fresh().into();
        let bindings = grants::bind(&api, team, id, &definition).await?;
        let mut agent = Named { id, ..next_version(&api, &caller, None, definition.clone(), bindings) };
        agent.body.generation = api.store.next_generation(team, &agent.name).await?;
        commit(&api, &caller, ledger, None, agent).await
    };
    Ok(tagged(api.in_turn(team, attempt).await?, Some(warnings)).made())
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<AgentView>>> {
    api.list(caller.team.id, &paging, view).await
}

async fn get(State(api): State<Api>, caller: Caller, Path(name): Path<Name>) -> Result<Tagged<AgentView>> {
    Ok(tagged(load(&api, caller.team.id, &name).await?, None))
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<AgentRequest>,
) -> Result<Tagged<AgentView>> {
    same_name(&name, &request.name)?;
    oa_document::agent::check(&request)?;
    let definition = Definition::from(request);
    let (team, warnings) = (caller.team.id, grants::warnings(&api, &caller.team, &definition).await?);
    let attempt = || async {
        let ledger = api.store.open_ledger(team).await?;
        let old = load(&api, team, &name).await?;
        if_match.check_agent(&old.body)?;
        if old.body.definition == definition {
            return Ok(old);
        }
        let bindings = grants::bind(&api, team, old.id, &definition).await?;
        commit(
            &api,
            &caller,
            ledger,
            Some(&old),
            next_version(&api, &caller, Some(&old), definition.clone(), bindings),
        )
        .await
    };
    Ok(tagged(api.in_turn(team, attempt).await?, Some(warnings)))
}

async fn rollback(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(RollbackRequest { version }): Json<RollbackRequest>,
) -> Result<Tagged<AgentView>> {
    let team = caller.team.id;
    let attempt = || async {
        let ledger = api.store.open_ledger(team).await?;
        let old = load(&api, team, &name).await?;
        if_match.check_agent(&old.body)?;
        let earlier = load_version(&api, team, &old, version).await?.body;
        let bindings = grants::bind(&api, team, old.id, &earlier.definition).await?;
        grants::check_not_inherited(&earlier, &bindings)?;
        let warnings = grants::warnings(&api, &caller.team, &earlier.definition).await?;
        let agent = next_version(&api, &caller, Some(&old), earlier.definition, bindings);
        Ok(tagged(commit(&api, &caller, ledger, Some(&old), agent).await?, Some(warnings)))
    };
    api.in_turn(team, attempt).await
}

/// With more holders than one transaction takes, the agent goes last, so no grant is left dangling.
async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let team = caller.team.id;
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let agent = load(&api, team, &name).await?;
        if_match.check_agent(&agent.body)?;
        check_unneeded(format!("the agent `{name}`"), &api.needing_agent(team, agent.id).await?)?;
        let mut holders = api.store.holders(team, agent.id).await?;
        holders.retain(|holder| !holder.is(&name));
        while !holders.is_empty() {
            for holder in holders.split_off(holders.len().saturating_sub(HOLDERS_AT_ONCE)) {
                ledger.put_agent(&unlisted(&api, &caller, &holder, agent.id, &name).await?)?;
                api.record(
                    ledger.write(),
                    &caller,
                    Action::Update,
                    AuditKind::Agent,
                    &holder,
                    vec!["delegates".into()],
                )?;
            }
            if !holders.is_empty() {
                ledger.commit().await?;
            }
        }
        ledger.delete_agent(&agent)?;
        api.audit(ledger.write(), &caller, Some(&agent), None)?;
        api.runs.upkeep().note_orphans(ledger.write(), team, agent.bound())?;
        ledger.commit().await?;
        Ok(agent)
    };
    let agent = api.in_turn(team, attempt).await?;
    if let Err(error) = api.runs.upkeep().cancel_orphans(team, &agent.bound(), TIME_TO_CANCEL).await {
        tracing::warn!(%error, "a deleted agent's runs are left to the sweep");
    }
    tidy(api.store.delete_versions(team, &agent).await);
    Ok(NoContent)
}

/// The next version of `holder`, without the delegate.
async fn unlisted(
    api: &Api,
    caller: &Caller,
    holder: &Name,
    id: ResourceId,
    name: &Name,
) -> Result<Named<Agent>> {
    let found = api.store.find::<Agent>(caller.team.id, holder).await?;
    // It can only be missing if the ledger has moved on.
    let old = found.ok_or(oa_store::StoreError::Refused)?.value;
    let Agent { mut definition, mut bindings, .. } = old.body.clone();
    definition.delegates.retain(|delegate| !delegate.is(name));
    bindings.delegates.retain(|delegate| delegate.id != id);
    Ok(next_version(api, caller, Some(&old), definition, bindings))
}

async fn versions(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<AgentView>>> {
    let agent = load(&api, caller.team.id, &name).await?;
    let from = paging.cursor.as_deref().map_or(Ok(u32::MAX), str::parse).map_err(|_| bad_cursor())?;
    let newest = from.clamp(1, agent.body.version);
    let count = paging.limit().min(VERSIONS_AT_ONCE).min(newest as usize);
    let found = api.store.all(agents::versions_from(caller.team.id, agent.id, newest).limit(count)).await?;
    let mut room = Room::new(count);
    let items: Vec<_> =
        found.into_iter().map(|item| view(item.value)).take_while(|item| room.take(item)).collect();
    let next_cursor =
        items.last().map(|last| last.version - 1).filter(|next| *next > 0).map(|next| next.to_string());
    Ok(Json(List { items, next_cursor }))
}

async fn version(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(version): Path<u32, 1>,
) -> Result<Json<AgentView>> {
    let agent = load(&api, caller.team.id, &name).await?;
    Ok(Json(view(load_version(&api, caller.team.id, &agent, version).await?)))
}

async fn loops(Query(paging): Query<Paging>) -> Result<Json<List<Loop>>> {
    Ok(Json(paging.of(Pattern::ALL.map(|name| Loop { name, description: name.description() }).into())?))
}

async fn load(api: &Api, team: TeamId, name: &Name) -> Result<Named<Agent>> {
    if name.is(Name::hub()) {
        let detail =
            "`hub` is built in: it can be run, on the team's `default_model`, but has no stored definition";
        return Err(ProblemCode::NotFound.because(detail).into());
    }
    Ok(api.load(team, name).await?.value)
}

async fn load_version(api: &Api, team: TeamId, agent: &Named<Agent>, version: u32) -> Result<Named<Agent>> {
    let found = api.store.get(&agents::version_key(team, agent.id, version)).await?;
    let (name, newest) = (&agent.name, agent.body.version);
    let missing =
        || ProblemCode::NotFound.because(format!("`{name}` has versions 1 to {newest}, and no {version}"));
    Ok(found.ok_or_else(missing)?.value)
}

fn next_version(
    api: &Api,
    caller: &Caller,
    old: Option<&Named<Agent>>,
    definition: Definition,
    bindings: Bindings,
) -> Named<Agent> {
    let (name, version) = (definition.name.clone(), old.map_or(1, |old| old.body.version + 1));
    let (changed_by, changed_at) = (caller.principal.to_string(), api.ports.clock.now());
    let generation = old.map_or(0, |old| old.body.generation);
    api.named(old, name, Agent { definition, bindings, version, generation, changed_by, changed_at })
}

async fn commit(
    api: &Api,
    caller: &Caller,
    mut ledger: Ledger<'_>,
    old: Option<&Named<Agent>>,
    agent: Named<Agent>,
) -> Result<Named<Agent>> {
    ledger.put_agent(&agent)?;
    api.audit(ledger.write(), caller, old, Some(&agent))?;
    ledger.commit().await?;
    Ok(agent)
}
