//! MCP servers and their tools.

use std::collections::BTreeMap;

use async_trait::async_trait;
use oa_domain::resource::ServerRequest;
use oa_domain::tool::{Endpoint, McpServer, Tool, sha256_hex};
use oa_domain::{ResourceId, Sealed, TeamId};
use oa_mcp::{McpError, Server};
use oa_ports::BlobKey;
use oa_store::Item;
use oa_store::outbox::Change;

use crate::crud::{self, Shown, Viewer};
use crate::prelude::*;
use crate::resource::tidy;

mod affected;
mod endpoint;

pub fn routes() -> Vec<Route> {
    let (all, one) = ("/teams/{team}/mcp-servers", "/teams/{team}/mcp-servers/{name}");
    let editor = Needs(Permission::ToolWrite);
    let github = json!({"name": "github", "url": "https://mcp.example.com/mcp", "token": "TOKEN"});
    let [list, get] = crud::reads::<McpServer>();
    vec![
        Route::post(all, editor, create)
            .named("create_mcp_server", "Register an MCP server and list its tools")
            .example(github.clone()),
        list,
        get,
        Route::put(one, editor, replace)
            .named("replace_mcp_server", "Replace an MCP server; a secret that is left out is kept")
            .example(github),
        Route::delete(one, editor, delete)
            .named("delete_mcp_server", "Delete an MCP server that no agent is granted"),
        Route::post("/teams/{team}/mcp-servers/{name}/discover", editor, discover)
            .named("discover_mcp_server", "Ask a server for its tools again"),
        Route::get("/teams/{team}/mcp-servers/{name}/tools", Member, tools)
            .named("list_mcp_server_tools", "List a server's tools as last discovered"),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "McpServer")]
pub struct ServerView {
    name: Name,
    url: Option<String>,
    command: Option<Vec<String>>,
    shared: bool,
    /// `token`, `headers.NAME` and `env.NAME`.
    secrets_set: Vec<String>,
    plain: BTreeMap<String, String>,
    /// The revision of MCP that it spoke.
    protocol: String,
    /// What it tells models about using its tools.
    instructions: String,
    tool_count: usize,
    discovered_at: Timestamp,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// After a discover or a replace: the agents whose grants no longer fit the server's tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    affected_agents: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[async_trait]
impl Shown for McpServer {
    type View = ServerView;

    async fn viewer(_: &Api, _: TeamId) -> Result<Viewer<Self>> {
        Ok(Box::new(view))
    }
}

fn view(Named { name, created_at, updated_at, body, .. }: Named<McpServer>) -> ServerView {
    let McpServer { endpoint, shared, plain, protocol, instructions, tool_count, discovered_at, .. } = body;
    let mut secrets_set = endpoint::secrets_set(&endpoint);
    secrets_set.retain(|key| !plain.contains_key(key));
    let (url, command) = match endpoint {
        Endpoint::Http { url, .. } => (Some(url.into()), None),
        Endpoint::Command { command, .. } => (None, Some(command)),
    };
    ServerView {
        name,
        url,
        command,
        shared,
        secrets_set,
        plain,
        protocol,
        instructions,
        tool_count,
        discovered_at,
        created_at,
        updated_at,
        affected_agents: Vec::new(),
        warnings: Vec::new(),
    }
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<ServerRequest>,
) -> Result<Made<ServerView>> {
    let (team, id) = (caller.team.id, api.ports.ids.fresh().into());
    api.check_free::<McpServer>(team, &request.name).await?;
    let endpoint = endpoint::of(&request, &api, &caller, None).await?;
    let body = ask_for_tools(&api, team, id, endpoint).await?;
    let body = McpServer { shared: request.shared, plain: request.plain, ..body };
    let server = Named { id, ..api.named(None, request.name, body) };
    let mut write = Write::new();
    api.store.note_change(&mut write, team, &Change::Server(server.name.clone()))?;
    let inserted = api.insert(team, &server, write).await.inspect_err(|_| api.tools.close(id));
    if matches!(inserted, Err(ApiError::Refused(_))) {
        tidy(api.ports.blobs.delete_under(&BlobKey::resource(team, id)).await);
    }
    Ok(Tagged::new(view(server), inserted?).made())
}

/// A secret can be changed or cleared while its server is down or turns it away.
async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<ServerRequest>,
) -> Result<Tagged<ServerView>> {
    same_name(&name, &request.name)?;
    let team = caller.team.id;
    let attempt = || async {
        let old = api.load_matching::<McpServer>(team, &name, &if_match).await?;
        let endpoint = endpoint::of(&request, &api, &caller, Some(&old.value.body)).await?;
        let (body, warnings) = match ask_for_tools(&api, team, old.value.id, endpoint.clone()).await {
            Err(ApiError::Refused(problem)) if endpoint::same_place(&old.value.body.endpoint, &endpoint) => {
                let warning = format!("saved, with the tools that it had: {problem}");
                (McpServer { endpoint, ..old.value.body.clone() }, vec![warning])
            }
            listed => (listed?, Vec::new()),
        };
        let body = McpServer { shared: request.shared, plain: request.plain.clone(), ..body };
        save(&api, team, &old, body, warnings).await
    };
    api.retrying(attempt).await
}

async fn discover(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<Tagged<ServerView>> {
    let team = caller.team.id;
    let attempt = || async {
        let old = api.load_matching::<McpServer>(team, &name, &if_match).await?;
        let McpServer { endpoint, shared, plain, .. } = old.value.body.clone();
        let body = McpServer { shared, plain, ..ask_for_tools(&api, team, old.value.id, endpoint).await? };
        save(&api, team, &old, body, Vec::new()).await
    };
    api.retrying(attempt).await
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let id = api
        .delete_grantable::<McpServer>(caller.team.id, &name, &if_match, &Change::Server(name.clone()))
        .await?;
    api.tools.close(id);
    Ok(NoContent)
}

async fn tools(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Tool>>> {
    let server = api.load(caller.team.id, &name).await?.value;
    Ok(Json(paging.of(api.tools_of(caller.team.id, &server).await?)?))
}

async fn save(
    api: &Api,
    team: TeamId,
    old: &Item<Named<McpServer>>,
    body: McpServer,
    mut warnings: Vec<String>,
) -> Result<Tagged<ServerView>> {
    let (server, mut write) = (api.named(Some(&old.value), old.value.name.clone(), body), Write::new());
    write.put(old.key.clone(), &server, Expect::Revision(old.revision))?;
    api.store.note_change(&mut write, team, &Change::Server(server.name.clone()))?;
    let affected = affected::agents(api, team, &server).await?;
    let revision = api.store.commit(&write).await.inspect_err(|_| api.tools.close(server.id))?;
    // Processes that were started with the old secrets must not run on.
    if server.body.endpoint != old.value.body.endpoint {
        api.tools.close(server.id);
    }
    warnings.extend(affected.warnings());
    Ok(Tagged::new(ServerView { affected_agents: affected.names(), warnings, ..view(server) }, revision))
}

/// A command that is not going to be saved must not keep running with its secrets.
async fn ask_for_tools(
    api: &Api,
    team: TeamId,
    id: ResourceId,
    endpoint: Endpoint<Sealed>,
) -> Result<McpServer> {
    store_tools(api, team, id, endpoint).await.inspect_err(|_| api.tools.close(id))
}

/// Stores the list before anything names it. Earlier lists stay, for runs that are reading them.
async fn store_tools(
    api: &Api,
    team: TeamId,
    id: ResourceId,
    endpoint: Endpoint<Sealed>,
) -> Result<McpServer> {
    let server = Server { id, endpoint: endpoint::open(api, team, &endpoint).await?, protocol: None };
    let found = api.tools.discover(&server).await.map_err(|error| {
        let code =
            if matches!(error, McpError::Refused(_)) { ProblemCode::Invalid } else { ProblemCode::Upstream };
        code.because(format!("the server's tools could not be listed: {error}"))
    })?;
    let list = serde_json::to_vec(&found.tools).map_err(unreadable)?;
    let (tools_sha256, tool_count) = (sha256_hex(&list), found.tools.len());
    api.ports.blobs.put(&BlobKey::resource(team, id).join(&tools_sha256), list.into()).await?;
    Ok(McpServer {
        endpoint,
        shared: false,
        plain: BTreeMap::new(),
        protocol: found.protocol,
        instructions: found.instructions,
        tools_sha256,
        tool_count,
        discovered_at: api.ports.clock.now(),
    })
}

impl Api {
    pub(super) async fn tools_of(&self, team: TeamId, server: &Named<McpServer>) -> Result<Vec<Tool>> {
        let list = self.blob_of(team, server, &server.body.tools_sha256).await?;
        Ok(serde_json::from_slice(&list).map_err(unreadable)?)
    }
}

fn unreadable(_: serde_json::Error) -> Problem {
    ProblemCode::Internal.because("the server's stored list of tools cannot be read; discover it again")
}
