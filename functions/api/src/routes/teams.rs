//! Teams.

use oa_domain::team::Team;
use oa_domain::tool::ToolServer;
use oa_domain::{Nonce, TeamId};
use oa_store::StoreError;
use oa_store::teams::{self, TeamEntry};

use crate::access::Identity;
use crate::prelude::*;
use crate::resource::taken;

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/teams", Operator, create)
            .named("create_team", "Create a team")
            .example(json!({"name": "platform"}))
            .answers(json!({"name": "platform", "created_at": "2026-12-01T09:00:00.000Z"})),
        Route::get("/teams", Member, list).named("list_teams", "List the teams that the token opens"),
        Route::get("/teams/{team}", Member, get).named("get_team", "Get a team"),
        Route::delete("/teams/{team}", Operator, delete)
            .named("delete_team", "Delete a team and all that it has"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TeamRequest {
    name: Name,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Team")]
struct TeamView {
    name: Name,
    created_at: Timestamp,
}

fn view(team: Team) -> TeamView {
    TeamView { name: team.name, created_at: team.created_at }
}

/// Nothing of a team's own changes, so its tag only tells it from a namesake.
fn etag(id: TeamId) -> ETag {
    Nonce(id.0).into()
}

async fn create(State(api): State<Api>, Json(request): Json<TeamRequest>) -> Result<Made<TeamView>> {
    let (id, created_at) = (api.ports.ids.fresh().into(), api.ports.clock.now());
    let team = Team { id, name: request.name, created_at, settings: Default::default() };
    match api.store.create_team(&team, api.supply(team.id).await?).await {
        Ok(()) => Ok(Tagged::new(view(team), etag(id)).made()),
        Err(StoreError::Refused) => Err(taken("team", &team.name)),
        Err(error) => Err(error.into()),
    }
}

async fn list(
    State(api): State<Api>,
    identity: Identity,
    Query(paging): Query<Paging>,
) -> Result<Json<List<TeamView>>> {
    match identity {
        Identity::Operator => {}
        Identity::Member { team, .. } => return Ok(Json(vec![view(*team)].into())),
        Identity::User(it) => return Ok(Json(vec![view(it.team)].into())),
    }
    let view = |TeamEntry { name, created_at, .. }| TeamView { name, created_at };
    api.list_query(teams::directory().query(), &paging, view).await
}

async fn get(caller: Caller) -> Tagged<TeamView> {
    let etag = etag(caller.team.id);
    Tagged::new(view(caller.team), etag)
}

async fn delete(State(api): State<Api>, caller: Caller, if_match: IfMatch) -> Result<NoContent> {
    if_match.check("team", etag(caller.team.id))?;
    let servers = api.store.all::<Named<ToolServer>>(ToolServer::partition(caller.team.id).query()).await?;
    api.store.delete_team(&caller.team).await?;
    servers.iter().for_each(|server| api.tools.close(server.value.id));
    Ok(NoContent)
}
