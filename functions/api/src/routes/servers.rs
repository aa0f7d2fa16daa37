//! MCP servers and APIs: the routes that the two kinds share.

mod affected;
mod api;
mod auth;
mod endpoint;
mod lambda;
mod login;
mod mcp;
mod openapi;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::resource::Kind;
use oa_domain::tool::{Tool, ToolServer, sha256_hex};
use oa_domain::{Bound, ResourceId, TeamId, limits};
use oa_ports::BlobKey;
use oa_store::outbox::Change;
use oa_store::{Item, sign_ins};
use serde::de::DeserializeOwned;

use self::auth::AuthView;
use crate::prelude::*;
use crate::resource::tidy;

pub use self::endpoint::secrets;
pub use self::lambda::ToolFunctions;

pub fn routes() -> Vec<Route> {
    let github = json!({"name": "github", "url": "https://mcp.example.com/mcp", "token": "TOKEN"});
    let shop = json!({"name": "shop", "openapi": "https://shop.example.com/openapi.json", "auth": "caller"});
    let mut routes = routes_of::<mcp::Mcp>("mcp_server", github, limits::MIB);
    routes.extend(routes_of::<api::Apis>("api", shop, limits::FILE_BYTES));
    routes.push(api::document_route());
    routes
}

/// What is particular to one of the two.
#[async_trait]
trait ServerKind: 'static {
    const KIND: Kind;
    type Request: DeserializeOwned + JsonSchema + Send + Sync + 'static;
    type View: Serialize + JsonSchema + Send + Sync + 'static;

    fn name(request: &Self::Request) -> &Name;

    fn view(common: Common, body: ToolServer) -> Self::View;

    /// Checks the request, seals its secrets and stores its tools. `old` is what it replaces.
    async fn define(
        api: &Api,
        caller: &Caller,
        bound: &Bound,
        request: &Self::Request,
        old: Option<&ToolServer>,
    ) -> Result<Listed>;

    /// Looks for its tools again.
    async fn discover(api: &Api, team: TeamId, bound: &Bound, old: &ToolServer) -> Result<Listed>;
}

/// A server whose list of tools has been stored.
struct Listed {
    body: ToolServer,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Common {
    name: Name,
    /// `token`, `client_secret`, `headers.NAME` and `env.NAME`.
    secrets_set: Vec<String>,
    plain: BTreeMap<String, String>,
    #[serde(flatten)]
    auth: AuthView,
    tool_count: usize,
    discovered_at: Timestamp,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// After a discover or a replace: the agents whose grants no longer fit the tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    affected_agents: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

fn routes_of<K: ServerKind>(id: &str, example: Value, limit: usize) -> Vec<Route> {
    let (noun, editor, all) =
        (K::KIND.noun(), Needs(Permission::ToolWrite), format!("/teams/{{team}}/{}", K::KIND.plural()));
    let one = format!("{all}/{{name}}");
    let mut routes = vec![
        Route::post(&all, editor, create::<K>)
            .named(&format!("create_{id}"), &format!("Register an {noun} and list its tools"))
            .limit(limit)
            .example(example.clone()),
        Route::get(&all, Member, list::<K>).named(&format!("list_{id}s"), &format!("List the {noun}s")),
        Route::get(&one, Member, get::<K>).named(&format!("get_{id}"), &format!("Get one {noun}")),
        Route::put(&one, editor, replace::<K>)
            .named(&format!("replace_{id}"), &format!("Replace an {noun}; a secret that is left out is kept"))
            .limit(limit)
            .example(example),
        Route::delete(&one, editor, delete::<K>)
            .named(&format!("delete_{id}"), &format!("Delete an {noun} that no agent is granted")),
        Route::post(&format!("{one}/discover"), editor, discover::<K>)
            .named(&format!("discover_{id}"), &format!("Look for an {noun}'s tools again")),
        Route::get(&format!("{one}/tools"), Member, tools::<K>)
            .named(&format!("list_{id}_tools"), &format!("List an {noun}'s tools as last discovered")),
    ];
    routes.extend(login::routes::<K>(id, &one));
    routes
}

fn view<K: ServerKind>(
    server: Named<ToolServer>,
    affected_agents: Vec<Name>,
    warnings: Vec<String>,
) -> K::View {
    let Named { name, created_at, updated_at, body, .. } = server;
    let of_the_endpoint =
        secrets(&body.endpoint).map(|(key, _)| key).filter(|key| !body.plain.contains_key(key));
    let common = Common {
        name,
        secrets_set: of_the_endpoint
            .chain(body.auth.client_secret.iter().map(|_| "client_secret".into()))
            .collect(),
        plain: body.plain.clone(),
        auth: body.auth.clone().into(),
        tool_count: body.tool_count,
        discovered_at: body.discovered_at,
        created_at,
        updated_at,
        affected_agents,
        warnings,
    };
    K::view(common, body)
}

async fn load<K: ServerKind>(api: &Api, caller: &Caller, name: &Name) -> Result<Item<Named<ToolServer>>> {
    api.load_as(caller.team.id, K::KIND, name).await
}

async fn create<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<K::Request>,
) -> Result<Made<K::View>> {
    let (team, bound) =
        (caller.team.id, Bound { id: api.ports.ids.fresh().into(), name: K::name(&request).clone() });
    api.check_free::<ToolServer>(team, &bound.name).await?;
    let created = async {
        let Listed { body, warnings } = K::define(&api, &caller, &bound, &request, None).await?;
        let (server, mut write) =
            (Named { id: bound.id, ..api.named(None, bound.name.clone(), body) }, Write::new());
        api.store.note_change(&mut write, team, &Change::Server(server.name.clone()))?;
        let revision = api.insert(&caller, &server, write).await?;
        Ok(Tagged::new(view::<K>(server, Vec::new(), warnings), revision).made())
    };
    // A command that is not going to be saved must not keep running with its secrets.
    let created = created.await.inspect_err(|_| api.tools.close(bound.id));
    if matches!(created, Err(ApiError::Refused(_))) {
        tidy(api.ports.blobs.delete_under(&BlobKey::resource(team, bound.id)).await);
    }
    created
}

async fn list<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<K::View>>> {
    let shown = |server: Named<ToolServer>| {
        ControlFlow::Continue(
            (server.body.kind() == K::KIND).then(|| view::<K>(server, Vec::new(), Vec::new())),
        )
    };
    api.search_query(ToolServer::partition(caller.team.id).query(), &paging, shown).await
}

async fn get<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
) -> Result<Tagged<K::View>> {
    let item = load::<K>(&api, &caller, &name).await?;
    Ok(Tagged::new(view::<K>(item.value, Vec::new(), Vec::new()), item.revision))
}

async fn replace<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<K::Request>,
) -> Result<Tagged<K::View>> {
    same_name(&name, K::name(&request))?;
    let attempt = || async {
        let old = load::<K>(&api, &caller, &name).await?;
        if_match.check(K::KIND.noun(), old.revision)?;
        let listed = K::define(&api, &caller, &old.value.bound(), &request, Some(&old.value.body)).await?;
        save::<K>(&api, &caller, &old, listed).await
    };
    api.retrying(attempt).await
}

async fn discover<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<Tagged<K::View>> {
    let attempt = || async {
        let old = load::<K>(&api, &caller, &name).await?;
        if_match.check(K::KIND.noun(), old.revision)?;
        let listed = K::discover(&api, caller.team.id, &old.value.bound(), &old.value.body).await?;
        save::<K>(&api, &caller, &old, listed).await
    };
    api.retrying(attempt).await
}

/// Users' sign-ins to it can no longer be used, and go with their users.
async fn delete<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let id = api
        .delete_grantable::<ToolServer>(&caller, K::KIND, &name, &if_match, &Change::Server(name.clone()))
        .await?;
    api.tools.close(id);
    tidy(
        api.store
            .commit(Write::new().delete(sign_ins::key(caller.team.id, None, id), Expect::Anything))
            .await
            .map(drop),
    );
    Ok(NoContent)
}

async fn tools<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Tool>>> {
    let server = load::<K>(&api, &caller, &name).await?.value;
    Ok(Json(paging.of(api.tools_of(caller.team.id, &server).await?)?))
}

async fn save<K: ServerKind>(
    api: &Api,
    caller: &Caller,
    old: &Item<Named<ToolServer>>,
    Listed { body, mut warnings }: Listed,
) -> Result<Tagged<K::View>> {
    let (team, server, mut write) =
        (caller.team.id, api.named(Some(&old.value), old.value.name.clone(), body), Write::new());
    write.put(old.key.clone(), &server, Expect::Revision(old.revision))?;
    api.store.note_change(&mut write, team, &Change::Server(server.name.clone()))?;
    api.audit(&mut write, caller, Some(&old.value), Some(&server))?;
    let affected = affected::agents(api, team, &server).await?;
    let revision = api.store.commit(&write).await.inspect_err(|_| api.tools.close(server.id))?;
    // Processes that were started with the old secrets must not run on.
    if server.body.endpoint != old.value.body.endpoint {
        api.tools.close(server.id);
    }
    warnings.extend(affected.warnings());
    Ok(Tagged::new(view::<K>(server, affected.names(), warnings), revision))
}

impl Api {
    /// Gives its SHA-256. It is stored before anything names it, and earlier ones stay for the runs that read them.
    async fn keep_with(&self, team: TeamId, server: ResourceId, bytes: Bytes) -> Result<String> {
        let sha256 = sha256_hex(&bytes);
        self.ports.blobs.put(&BlobKey::resource(team, server).join(&sha256), bytes).await?;
        Ok(sha256)
    }

    async fn with_tools(
        &self,
        team: TeamId,
        id: ResourceId,
        server: ToolServer,
        tools: &[Tool],
    ) -> Result<ToolServer> {
        let tools_sha256 =
            self.keep_with(team, id, serde_json::to_vec(tools).map_err(unreadable)?.into()).await?;
        Ok(ToolServer {
            tools_sha256,
            tool_count: tools.len(),
            discovered_at: self.ports.clock.now(),
            ..server
        })
    }

    pub(super) async fn tools_of(&self, team: TeamId, server: &Named<ToolServer>) -> Result<Vec<Tool>> {
        let list = self.blob_of(team, server, &server.body.tools_sha256).await?;
        Ok(serde_json::from_slice(&list).map_err(unreadable)?)
    }
}

fn unreadable(_: serde_json::Error) -> Problem {
    ProblemCode::Internal.because("the server's stored list of tools cannot be read; discover it again")
}
