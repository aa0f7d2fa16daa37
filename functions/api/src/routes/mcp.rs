//! The team's agents, served as MCP tools over streamable HTTP.

use std::borrow::Cow;
use std::sync::Arc;

use axum::body::Body;
use http::header::{ACCEPT, CONTENT_TYPE, HOST};
use http::{HeaderValue, Request};
use oa_domain::limits::{INPUT_BYTES, KIB};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorData, Implementation, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler};

use crate::openapi::Documented;
use crate::prelude::*;

mod tools;

const REVISIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2026_07_28,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_03_26,
];
const INSTRUCTIONS: &str =
    "Each tool gives a task to one of this team's agents, which sees nothing but that task.";

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/teams/{team}/mcp", Needs(Permission::RunWrite), serve)
            .named("call_mcp", "Speak MCP to the team, whose agents are its tools")
            .holds("the run's input", INPUT_BYTES)
            .responds(202, "", "A notification was taken.")
            .responds(
                400,
                "application/json",
                "A JSON-RPC error: the message or its revision cannot be served.",
            )
            .example(json!({
                "jsonrpc": "2.0", "id": 1, "method": "tools/call",
                "params": {"name": "triage", "arguments": {"input": "The export button does nothing."}},
            })),
    ]
}

/// A JSON-RPC 2.0 message. One without an `id` is a notification.
#[derive(Deserialize, JsonSchema)]
struct McpMessage(serde_json::Map<String, Value>);

/// Serves one request, and keeps nothing for the next.
struct Server {
    api: Api,
    caller: Caller,
    key: IdempotencyKey,
}

async fn serve(
    State(api): State<Api>,
    caller: Caller,
    mut headers: HeaderMap,
    key: IdempotencyKey,
    Json(McpMessage(mut message)): Json<McpMessage>,
) -> Result<Documented<Json<Value>>> {
    // Every reply is JSON, so a request written by hand need not say what goes without saying.
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.entry(HOST).or_insert(HeaderValue::from_static("oa"));
    message.entry("jsonrpc").or_insert("2.0".into());
    let id = message.get("id").cloned();
    let mut request = Request::new(Body::from(Value::Object(message).to_string()));
    (*request.method_mut(), *request.headers_mut()) = (http::Method::POST, headers);

    // The token guards this route as it does the others, and the body's size has been checked.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(usize::MAX)
        .disable_allowed_hosts();
    let server = Arc::new(Server { api, caller, key });
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let reply = service.handle(request).await.map(Body::new);
    if reply.status().is_success()
        || reply.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json")
    {
        return Ok(Documented::new(reply));
    }
    let said = axum::body::to_bytes(reply.into_body(), 4 * KIB).await.unwrap_or_default();
    let error = ErrorData::invalid_request(
        String::from_utf8_lossy(&said).into_owned(),
        Some(json!({"supported": REVISIONS})),
    );
    Ok(Documented::new((StatusCode::BAD_REQUEST, Json(json!({"jsonrpc": "2.0", "id": id, "error": error})))))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(
                format!("oa-{}", self.caller.team.name),
                env!("CARGO_PKG_VERSION"),
            ))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
            .with_instructions(INSTRUCTIONS)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        REVISIONS.into()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        tools::list(&self.api, &self.caller, page.and_then(|page| page.cursor)).await.map_err(in_json_rpc)
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        tools::call(&self.api, &self.caller, &self.key, call).await.map(Into::into).map_err(in_json_rpc)
    }
}

fn in_json_rpc(error: ApiError) -> ErrorData {
    match error {
        ApiError::Refused(problem) => ErrorData::invalid_params(problem.detail, None),
        failure => ErrorData::internal_error(failure.into_problem().detail, None),
    }
}
