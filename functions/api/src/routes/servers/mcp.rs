//! MCP servers, which list their own tools.

use std::time::Duration;

use async_trait::async_trait;
use oa_domain::auth::AuthKind;
use oa_domain::resource::{Kind, ServerRequest};
use oa_domain::tool::{Endpoint, ToolServer};
use oa_domain::{Bound, TeamId};
use oa_mcp::Discovery;
use oa_oauth::{OAuthError, Target};
use oa_source::{Server, ToolError};
use url::Url;

use super::endpoint::{self, Wanted};
use super::{Common, Listed, ServerKind, auth};
use crate::prelude::*;

/// For a token, within what a request may take.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Mcp;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "McpServer")]
pub struct ServerView {
    #[serde(flatten)]
    common: Common,
    url: Option<String>,
    command: Option<Vec<String>>,
    shared: bool,
    /// The revision of MCP that it spoke.
    protocol: String,
    /// What it tells models about using its tools.
    instructions: String,
}

#[async_trait]
impl ServerKind for Mcp {
    const KIND: Kind = Kind::McpServer;
    type Request = ServerRequest;
    type View = ServerView;

    fn name(request: &ServerRequest) -> &Name {
        &request.name
    }

    fn view(
        common: Common,
        ToolServer { endpoint, shared, protocol, instructions, .. }: ToolServer,
    ) -> ServerView {
        let url = endpoint.url().map(Url::to_string);
        let command = if let Endpoint::Command { command, .. } = endpoint { Some(command) } else { None };
        ServerView { common, url, command, shared, protocol, instructions }
    }

    /// A secret can be changed or cleared while its server is down or turns it away.
    async fn define(
        api: &Api,
        caller: &Caller,
        bound: &Bound,
        request: &ServerRequest,
        old: Option<&ToolServer>,
    ) -> Result<Listed> {
        let ServerRequest { url, command, token, headers, env, plain, shared, .. } = request.clone();
        let wanted = Wanted { url, command, token, headers, env, plain: plain.clone() };
        let (team, endpoint) = (caller.team.id, endpoint::of(&wanted, api, caller, old).await?);
        let auth = auth::of(request.auth(), api, team, &endpoint, old).await?;
        if shared && auth.is_personal() {
            return Err(Problem::invalid(
                "shared: one session for the team cannot go with a user's credentials or `user_header`",
            )
            .into());
        }
        let before = old.filter(|old| endpoint::same_place(&old.endpoint, &endpoint));
        let server = ToolServer {
            auth,
            shared,
            plain,
            endpoint: endpoint.clone(),
            ..before.cloned().unwrap_or(ToolServer::at(endpoint))
        };
        match list(api, team, bound, &server).await {
            Err(ApiError::Refused(problem)) if before.is_some() => Ok(Listed {
                body: server,
                warnings: vec![format!("saved, with the tools that it had: {problem}")],
            }),
            Err(ApiError::Refused(problem)) if problem.code == ProblemCode::Conflict => Ok(Listed {
                body: api.with_tools(team, bound.id, server, &[]).await?,
                warnings: vec![format!("saved, with no tools: {problem}")],
            }),
            listed => listed,
        }
    }

    async fn discover(api: &Api, team: TeamId, bound: &Bound, old: &ToolServer) -> Result<Listed> {
        list(api, team, bound, old).await
    }
}

/// A conflict says that somebody must sign in first.
async fn list(api: &Api, team: TeamId, bound: &Bound, stored: &ToolServer) -> Result<Listed> {
    let (kind, unlisted) = (stored.auth.kind, |code: ProblemCode, cause: String| {
        code.because(format!("the server's tools could not be listed: {cause}"))
    });
    let server = Server {
        protocol: None,
        ..Server::new(bound.id, stored, api.ports.keys.open_endpoint(team, &stored.endpoint).await?)
    };
    let (target, until) =
        (Target { team, user: None, bound, server: stored }, api.ports.clock.now() + PATIENCE);
    let with = |token| {
        let server = server.with_token(Some(token));
        async move { api.tools.discover(&server).await }
    };
    let authorized = if kind.is_oauth() {
        api.oauth.authorized(target, until, with).await
    } else {
        Err(OAuthError::SignInNeeded(Default::default()))
    };
    let found = match authorized {
        Ok(found) => found,
        // Many servers list their tools to anybody.
        Err(OAuthError::SignInNeeded(_)) => api.tools.discover(&server).await,
        Err(OAuthError::Failed(cause)) => return Err(unlisted(ProblemCode::Upstream, cause).into()),
        Err(OAuthError::Store(error)) => return Err(error.into()),
    };
    let Discovery { protocol, instructions, tools } =
        found.inspect_err(|_| api.tools.close(bound.id)).map_err(|error| match error {
            ToolError::Refused(cause) => unlisted(ProblemCode::Invalid, cause),
            ToolError::Unauthorized { .. } if kind.needs_a_sign_in() => {
                unlisted(ProblemCode::Conflict, "it wants a sign-in first; run `oa mcp-servers login`".into())
            }
            ToolError::Unauthorized { text, .. } if kind == AuthKind::Caller => unlisted(
                ProblemCode::Upstream,
                format!("{text}. Give it a `token`, which is used only for this"),
            ),
            other => unlisted(ProblemCode::Upstream, other.to_string()),
        })?;
    let body = api
        .with_tools(team, bound.id, ToolServer { protocol, instructions, ..stored.clone() }, &tools)
        .await?;
    Ok(Listed { body, warnings: Vec::new() })
}
