//! A scripted MCP server.

use std::sync::Arc;

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Gate, Hit, Site, text};

type Script<In, Out> = Box<dyn Fn(&In) -> Out + Send + Sync>;

pub struct Mcp {
    pub url: String,
    site: Site,
    server: Arc<Builder>,
}

#[derive(Default)]
pub struct Builder {
    tools: Vec<(Value, Script<Value, McpReply>)>,
    pages: Option<Script<Value, Value>>,
    intercept: Option<Script<Hit, Option<Response>>>,
    handshake: bool,
    event_stream: bool,
    sessions: Mutex<Vec<String>>,
    calls: Mutex<Vec<(String, Value)>>,
}

impl Mcp {
    /// It speaks revision 2026-07-28 and answers in JSON unless told otherwise.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The tool and arguments of each call that was carried out, in order of arrival.
    pub fn calls(&self) -> Vec<(String, Value)> {
        self.server.calls.lock().clone()
    }

    pub fn hits(&self) -> Vec<Hit> {
        self.site.hits()
    }

    /// As a restart would.
    pub fn forget_sessions(&self) {
        self.server.sessions.lock().clear();
    }
}

impl Builder {
    /// A tool that takes any object. `script` is given the arguments.
    pub fn tool(self, name: &str, script: impl Fn(&Value) -> McpReply + Send + Sync + 'static) -> Self {
        self.defined(json!({"name": name, "description": name, "inputSchema": {"type": "object"}}), script)
    }

    /// A tool that is listed exactly as `definition`.
    pub fn defined(
        mut self,
        definition: Value,
        script: impl Fn(&Value) -> McpReply + Send + Sync + 'static,
    ) -> Self {
        self.tools.push((definition, Box::new(script)));
        self
    }

    /// Adds `echo`, which answers with its argument `text`.
    pub fn echo(self) -> Self {
        self.tool("echo", |arguments| McpReply::text(arguments["text"].as_str().unwrap_or_default()))
    }

    /// Scripts the result of `tools/list` from its cursor, which is null at first.
    pub fn pages(self, script: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        Self { pages: Some(Box::new(script)), ..self }
    }

    /// Sees each request first, and may answer it.
    pub fn intercept(self, script: impl Fn(&Hit) -> Option<Response> + Send + Sync + 'static) -> Self {
        Self { intercept: Some(Box::new(script)), ..self }
    }

    /// Speaks only revision 2025-11-25, with sessions.
    pub fn handshake(self) -> Self {
        Self { handshake: true, ..self }
    }

    pub fn event_stream(self) -> Self {
        Self { event_stream: true, ..self }
    }

    pub async fn start(self) -> Mcp {
        let server = Arc::new(self);
        let shared = server.clone();
        let site = Site::start_async(move |hit| shared.clone().serve(hit)).await;
        Mcp { url: format!("{}/mcp", site.url), site, server }
    }

    async fn serve(self: Arc<Self>, hit: Hit) -> Response {
        if let Some(response) = self.intercept.as_ref().and_then(|script| script(&hit)) {
            return response;
        }
        if hit.method != Method::POST {
            return StatusCode::METHOD_NOT_ALLOWED.into_response();
        }
        let request = hit.json();
        let (params, session) = (&request["params"], hit.header("mcp-session-id"));
        let in_session = self.sessions.lock().iter().any(|known| known == session);
        let reply = match request["method"].as_str().unwrap_or_default() {
            "initialize" if self.handshake => return self.initialize(&hit),
            _ if self.handshake && session.is_empty() => return StatusCode::BAD_REQUEST.into_response(),
            _ if self.handshake && !in_session => return StatusCode::NOT_FOUND.into_response(),
            _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
            "server/discover" => McpReply::result(json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
                "ttlMs": 0, "cacheScope": "private",
            })),
            "tools/list" => McpReply::result(match &self.pages {
                Some(script) => script(&params["cursor"]),
                None => json!({"tools": Vec::from_iter(self.tools.iter().map(|(definition, _)| definition))}),
            }),
            "tools/call" => self.call(text(&params["name"]), &params["arguments"]),
            _ => McpReply::protocol_error(-32601, "no such method"),
        };
        if let Some(gate) = &reply.gate {
            gate.pass().await;
        }
        self.frame(&request, reply)
    }

    fn initialize(&self, hit: &Hit) -> Response {
        let session = format!("session-{}", hit.index);
        self.sessions.lock().push(session.clone());
        let result = McpReply::result(json!({
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
            "serverInfo": {"name": "scripted", "version": "1"},
        }));
        ([("mcp-session-id", session)], self.frame(&hit.json(), result)).into_response()
    }

    fn call(&self, name: &str, arguments: &Value) -> McpReply {
        self.calls.lock().push((name.into(), arguments.clone()));
        match self.tools.iter().find(|(definition, _)| definition["name"] == name) {
            Some((_, script)) => script(arguments),
            None => McpReply::protocol_error(-32602, "no such tool"),
        }
    }

    fn frame(&self, request: &Value, reply: McpReply) -> Response {
        let message = json!({"jsonrpc": "2.0", "id": request["id"], reply.field: reply.value});
        if self.event_stream {
            ([("content-type", "text/event-stream")], format!("event: message\ndata: {message}\n\n"))
                .into_response()
        } else {
            Json(message).into_response()
        }
    }
}

#[derive(Clone)]
pub struct McpReply {
    field: &'static str,
    value: Value,
    gate: Option<Gate>,
}

impl McpReply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::result(json!({"content": [{"type": "text", "text": text.into()}]}))
    }

    /// A result with `isError`.
    pub fn error(text: &str) -> Self {
        Self::result(json!({"content": [{"type": "text", "text": text}], "isError": true}))
    }

    pub fn result(value: Value) -> Self {
        Self { field: "result", value, gate: None }
    }

    pub fn protocol_error(code: i32, message: &str) -> Self {
        Self { field: "error", value: json!({"code": code, "message": message}), gate: None }
    }

    /// The call is recorded at once, and answered when the gate opens.
    pub fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }
}
