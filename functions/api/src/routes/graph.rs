//! The team's graph: its picture, its search and its rebuild.

use oa_domain::graph::{Found, Kind, MAX_HITS, MAX_NODES, Picture, RebuildRequest};
use oa_search::Scope;
use oa_store::outbox::Change;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/teams/{team}/graph", Member, picture)
            .named("get_graph", "Get the agents, servers, tools and skills, and what joins them"),
        Route::get("/teams/{team}/graph/search", Member, search)
            .named("search_graph", "Find the agents, tools and skills that fit a task"),
        Route::post("/teams/{team}/graph/rebuild", Needs(Permission::TeamWrite), rebuild)
            .named("rebuild_graph", "Have the next drain make the graph again from definitions and runs")
            .example(json!({"embed_again": false})),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Part {
    /// Only this agent and its neighbours.
    agent: Option<Name>,
    /// The most nodes: 1,000 when left out, and never more than 5,000.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    /// A task, or a few words. Only the first 4 KiB count.
    q: String,
    kind: Option<Kind>,
    /// The most hits: 10 when left out, and never more than 100.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct HitList {
    #[serde(flatten)]
    found: Found,
    /// Always null: a search has one page.
    next_cursor: Option<String>,
}

async fn picture(State(api): State<Api>, caller: Caller, Query(part): Query<Part>) -> Result<Json<Picture>> {
    let limit = part.limit.unwrap_or(1_000).clamp(1, MAX_NODES);
    let picture = api.search.picture(caller.team.id, part.agent.as_ref(), limit).await?;
    let missing = || Problem::not_found("agent", part.agent.as_ref().map_or("", Name::as_str));
    Ok(Json(picture.ok_or_else(missing)?))
}

async fn search(
    State(api): State<Api>,
    caller: Caller,
    Query(wanted): Query<Wanted>,
) -> Result<Json<HitList>> {
    if wanted.q.trim().is_empty() {
        return Err(Problem::invalid("in the query, q: give a task or a few words to search for").into());
    }
    let limit = wanted.limit.unwrap_or(10).clamp(1, MAX_HITS);
    let found = api.search.find(caller.team.id, &wanted.q, &Scope::Kind(wanted.kind), limit).await?;
    Ok(Json(HitList { found, next_cursor: None }))
}

async fn rebuild(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<RebuildRequest>,
) -> Result<Accepted<RebuildRequest>> {
    let mut write = Write::new();
    api.store.note_change(
        &mut write,
        caller.team.id,
        &Change::Rebuild { embed_again: request.embed_again },
    )?;
    api.store.commit(&write).await?;
    Ok(Accepted(request))
}
