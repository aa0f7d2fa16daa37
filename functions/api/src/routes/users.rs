//! End users: their tokens, what is kept of them, and their erasure.

use std::time::Duration;

use oa_domain::audit::{Action, AuditEntry, AuditKind};
use oa_domain::tool::ToolServer;
use oa_domain::user::UserId;
use oa_store::notes::Owner;
use oa_store::sign_ins::{self, SignIn};
use oa_store::users::{Token, UserEntry};

use crate::prelude::*;

const LONGEST_TTL: u32 = 24 * 60 * 60;
const AGENTS_OF_A_TOKEN: usize = 100;

pub fn routes() -> Vec<Route> {
    let (one, runner) = ("/teams/{team}/users/{id}", Needs(Permission::RunWrite));
    vec![
        Route::post("/teams/{team}/users/{id}/tokens", runner, mint)
            .named("create_user_token", "Make a token with which an end user talks to some agents")
            .example(json!({"agents": ["triage"]})),
        Route::get(one, Member, get)
            .named("get_user", "Say what is kept of an end user, besides their runs and threads"),
        Route::delete(one, Needs(Permission::TeamWrite), erase)
            .named("delete_user", "Erase an end user, and all that is theirs"),
        Route::delete("/teams/{team}/users/{id}/sign-ins/{name}", runner, sign_out)
            .named("delete_user_sign_in", "Sign an end user out of a server or an API"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UserTokenRequest {
    agents: Vec<Name>,
    /// An hour when left out, and a day at most.
    #[schemars(range(min = 1, max = 86_400))]
    ttl_seconds: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct UserToken {
    token: String,
    expires_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "User")]
struct UserSummary {
    id: UserId,
    created_at: Timestamp,
    notes: usize,
    /// The servers and APIs that they are signed in to.
    sign_ins: Vec<Name>,
}

/// Says what is wrong with an id, where any other path would only not be found.
fn parse(id: &str) -> Result<UserId, Problem> {
    id.parse()
}

async fn mint(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<String>,
    Json(request): Json<UserTokenRequest>,
) -> Result<Created<UserToken>> {
    let (id, agents, seconds) = (parse(&id)?, request.agents, request.ttl_seconds.unwrap_or(3_600));
    if !(1..=LONGEST_TTL).contains(&seconds) {
        return Err(Problem::invalid(format!("ttl_seconds: must be from 1 to {LONGEST_TTL}")).into());
    }
    if !(1..=AGENTS_OF_A_TOKEN).contains(&agents.len()) {
        return Err(
            Problem::invalid(format!("agents: name 1 to {AGENTS_OF_A_TOKEN} that the user may run")).into()
        );
    }
    for name in &agents {
        let unknown = || Problem::invalid(format!("agents: the team has no agent `{name}`"));
        api.store.agent(&caller.team, name).await?.ok_or_else(unknown)?;
    }
    let (user, expires_at) = (
        api.store.enrol(caller.team.id, &id).await?,
        api.ports.clock.now() + Duration::from_secs(seconds.into()),
    );
    Ok(Created(UserToken {
        token: api.mint(caller.team.id, &Token { user, agents, expires_at }).await?,
        expires_at,
    }))
}

async fn load(api: &Api, caller: &Caller, id: &UserId) -> Result<UserEntry> {
    Ok(api.store.user(caller.team.id, id).await?.ok_or_else(|| Problem::not_found("user", id))?.value)
}

async fn get(State(api): State<Api>, caller: Caller, Path(id): Path<UserId>) -> Result<Json<UserSummary>> {
    let (team, UserEntry { account, created_at }) = (caller.team.id, load(&api, &caller, &id).await?);
    let mut held = api.store.all::<SignIn>(sign_ins::partition(team, Some(account)).query()).await?;
    held.retain(|item| item.value.access_token.is_some());
    let servers = api
        .store
        .all::<Named<ToolServer>>(ToolServer::partition(team).query())
        .await?
        .into_iter()
        .map(|item| item.value);
    let sign_ins = servers
        .filter(|server| held.iter().any(|item| item.key.sort == server.id.to_string()))
        .map(|server| server.name)
        .collect();
    let notes = api.store.open_notes(team, Owner::User(account)).await?.head().notes;
    Ok(Json(UserSummary { id, created_at, notes, sign_ins }))
}

async fn erase(State(api): State<Api>, caller: Caller, Path(id): Path<String>) -> Result<NoContent> {
    let id = parse(&id)?;
    api.retrying(|| async { Ok(api.runs.eraser(caller.team.id).user(&id, &caller.principal).await?) })
        .await?;
    Ok(NoContent)
}

async fn sign_out(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<UserId>,
    Path(name): Path<Name, 1>,
) -> Result<NoContent> {
    let (team, account, mut write) = (caller.team.id, load(&api, &caller, &id).await?.account, Write::new());
    let server = api
        .store
        .find::<ToolServer>(team, &name)
        .await?
        .ok_or_else(|| Problem::not_found("server or API", &name))?;
    let entry = AuditEntry {
        at: api.ports.clock.now(),
        by: caller.principal.pseudonym(),
        action: Action::Update,
        kind: AuditKind::User,
        name: id.sha256(),
        changed: vec![format!("sign_ins.{name}")],
    };
    api.store.audit(&mut write, team, &entry)?;
    api.store
        .commit(write.delete(sign_ins::key(team, Some(account), server.value.id), Expect::Anything))
        .await?;
    Ok(NoContent)
}
