//! The team's agents, served as MCP tools over streamable HTTP.
//!
//! Nothing is kept between requests, so revision 2026-07-28 and those with a handshake differ only
//! in how a client opens.

use oa_domain::limits::INPUT_BYTES;
use oa_domain::text::clip;

use crate::openapi::Documented;
use crate::prelude::*;

mod tools;

/// Newest first. All but the first open with `initialize`.
const REVISIONS: [&str; 4] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];
const INSTRUCTIONS: &str =
    "Each tool gives a task to one of this team's agents, which sees nothing but that task.";

const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const UNSUPPORTED_REVISION: i32 = -32022;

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
struct McpMessage {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
}

async fn serve(
    State(api): State<Api>,
    caller: Caller,
    headers: HeaderMap,
    key: IdempotencyKey,
    Json(McpMessage { id, method, params }): Json<McpMessage>,
) -> Result<Documented<Json<Value>>> {
    let Some(id) = id else { return Ok(Documented::new(StatusCode::ACCEPTED)) };
    let reply = |status: StatusCode, field: &str, value: Value| {
        Ok(Documented::new((status, Json(json!({"jsonrpc": "2.0", "id": id, field: value})))))
    };
    let error =
        |status, code: i32, message: &str| reply(status, "error", json!({"code": code, "message": message}));
    let Some(method) = method else {
        return error(StatusCode::BAD_REQUEST, INVALID_REQUEST, "a request needs a `method`");
    };
    let in_header = headers.get("mcp-protocol-version").and_then(|revision| revision.to_str().ok());
    let revision = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str().or(in_header);
    if let Some(unknown) = revision.filter(|revision| method != "initialize" && !REVISIONS.contains(revision))
    {
        let data = json!({"requested": clip(unknown, 80), "supported": REVISIONS});
        let error =
            json!({"code": UNSUPPORTED_REVISION, "message": "Unsupported protocol version", "data": data});
        return reply(StatusCode::BAD_REQUEST, "error", error);
    }
    let server = json!({"name": format!("oa-{}", caller.team.name), "version": env!("CARGO_PKG_VERSION")});
    let is_newest = revision == Some(REVISIONS[0]) || method == "server/discover";
    let outcome = match method.as_str() {
        "initialize" => {
            let agreed = REVISIONS[1..]
                .iter()
                .find(|known| params["protocolVersion"] == **known)
                .unwrap_or(&REVISIONS[1]);
            Ok(json!({
                "protocolVersion": agreed, "capabilities": {"tools": {}}, "serverInfo": server, "instructions": INSTRUCTIONS,
            }))
        }
        "server/discover" => Ok(uncached(json!({
            "supportedVersions": REVISIONS, "capabilities": {"tools": {}}, "instructions": INSTRUCTIONS,
            "_meta": {"io.modelcontextprotocol/serverInfo": server},
        }))),
        "ping" => Ok(json!({})),
        "tools/list" => tools::list(&api, &caller, &params).await.map(uncached),
        "tools/call" => tools::call(&api, &caller, &key, params).await,
        _ => return error(StatusCode::OK, METHOD_NOT_FOUND, "this server has only tools"),
    };
    match outcome {
        Ok(mut result) => {
            if is_newest {
                result["resultType"] = "complete".into();
            }
            reply(StatusCode::OK, "result", result)
        }
        Err(ApiError::Refused(problem)) => error(StatusCode::OK, INVALID_PARAMS, &problem.detail),
        Err(failure) => Err(failure),
    }
}

/// Agents change at any time, and depend on the token.
fn uncached(mut result: Value) -> Value {
    result["ttlMs"] = 0.into();
    result["cacheScope"] = "private".into();
    result
}
