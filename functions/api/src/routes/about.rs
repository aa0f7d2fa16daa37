//! What the server says about itself and about its caller.

use oa_domain::agent::AgentRequest;
use oa_domain::team::Role;

use crate::access::Identity;
use crate::openapi;
use crate::prelude::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/healthz", Public, health).named("get_health", "Say that the server is up"),
        Route::get("/openapi.json", Public, openapi).named("get_openapi", "Get this document"),
        Route::get("/agent.schema.json", Public, agent_schema)
            .named("get_agent_schema", "Get the JSON Schema of an agent file"),
        Route::get("/whoami", Member, whoami).named("whoami", "Say whose the token is").answers(json!({
            "name": "ci", "team": "platform", "role": "runner", "operator": false, "host": "aws",
            "stream_url": "https://a1b2c3.execute-api.eu-west-1.amazonaws.com/live", "version": VERSION,
        })),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Health {
    status: &'static str,
    version: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Whoami {
    name: String,
    /// Null for the operator, who acts in every team.
    team: Option<Name>,
    role: Option<Role>,
    operator: bool,
    host: Host,
    /// The base address of event streams and front doors. Null where that is this one.
    stream_url: Option<String>,
    version: &'static str,
}

async fn health() -> Json<Health> {
    Json(Health { status: "ok", version: VERSION })
}

async fn openapi() -> Json<Value> {
    Json(openapi::document(&super::all()))
}

async fn agent_schema() -> Json<Value> {
    Json(schemars::schema_for!(AgentRequest).into())
}

async fn whoami(State(api): State<Api>, identity: Identity) -> Json<Whoami> {
    let (name, team, role) = match identity {
        Identity::Operator => (Principal::OPERATOR.into(), None, None),
        Identity::User(it) => (Principal::User(it.user.id).to_string(), Some(it.team.name), None),
        Identity::Member { team, name, role } => (name.to_string(), Some(team.name), Some(role)),
    };
    let stream_url = api.front.stream_url().map(|url| url.as_str().trim_end_matches('/').into());
    Json(Whoami { name, operator: team.is_none(), team, role, host: api.host, stream_url, version: VERSION })
}
