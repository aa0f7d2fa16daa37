//! Streamable HTTP for `rmcp`, over the guarded client.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use oa_domain::limits::{TOOL_CALL, TOOL_RESULT_BYTES};
use oa_domain::tool::{Endpoint, Handshake};
use oa_domain::user::UserId;
use oa_net::{NetError, Request, Response};
use oa_source::{Challenge, Server, ToolError};
use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, CustomResult, ErrorData, JsonRpcMessage,
    RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
    JSON_MIME_TYPE,
};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};
use url::Url;

use crate::mending::mend;
use crate::output::TOO_LARGE;

/// Escapes, base64 and the structured copy make a message larger than the result that it carries.
pub const MESSAGE_BYTES: usize = 2 * TOOL_RESULT_BYTES;

const FAREWELL: Duration = Duration::from_secs(5);

pub type HttpError = StreamableHttpError<Fault>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// `rmcp` logs this, so it shows nothing of what the server said until that has been scrubbed.
#[derive(thiserror::Error)]
#[error("a request to an MCP server failed")]
pub struct Fault(pub ToolError);

impl std::fmt::Debug for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Fault(..)")
    }
}

#[derive(Clone)]
pub struct Http {
    net: oa_net::Client,
    url: Url,
    credentials: Arc<[(String, SecretString)]>,
    /// It can be renewed while the connection lasts.
    token: Arc<Mutex<Option<SecretString>>>,
    session: Arc<SessionState>,
}

#[derive(Default)]
struct SessionState {
    id: OnceLock<String>,
    /// An earlier connection's, which stands in for the server's answer to this one's.
    resumed: Option<Handshake>,
    is_kept: AtomicBool,
}

impl Http {
    /// None for a server that has no URL.
    pub fn new(net: &oa_net::Client, server: &Server, user: Option<&UserId>) -> Option<Self> {
        let Endpoint::Http { url, token, headers } = &server.endpoint else { return None };
        let of_the_user = server.user_header(user).map(|(name, id)| (name, id.into()));
        Some(Self {
            net: net.clone(),
            url: url.clone(),
            credentials: headers.clone().into_iter().chain(of_the_user).collect(),
            token: Arc::new(Mutex::new(token.clone())),
            session: Arc::default(),
        })
    }

    pub fn use_token_of(&self, server: &Server) {
        if let Endpoint::Http { token, .. } = &server.endpoint {
            *self.token.lock() = token.clone();
        }
    }

    pub fn resuming(self, resumed: Option<Handshake>) -> Self {
        let id = resumed.as_ref().map_or_else(OnceLock::new, |it| it.session_id.clone().into());
        Self { session: Arc::new(SessionState { id, is_kept: resumed.is_some().into(), resumed }), ..self }
    }

    pub fn session_id(&self) -> Option<String> {
        self.session.id.get().cloned()
    }

    pub fn was_resumed(&self) -> bool {
        self.session.resumed.is_some()
    }

    pub fn keep_session(&self) {
        self.session.is_kept.store(true, Ordering::Relaxed);
    }

    /// A courtesy: a server that misses it lets the session expire.
    pub async fn end(&self, Handshake { session_id, protocol }: &Handshake) {
        let request = self.request(Method::DELETE, Some(session_id), Headers::new());
        let _ = self.net.send(request.header(HEADER_MCP_PROTOCOL_VERSION, protocol).timeout(FAREWELL)).await;
    }

    /// What the server said when the session was opened, so that `rmcp` need not open another.
    fn replay_handshake(&self, message: &ClientJsonRpcMessage) -> Option<StreamableHttpPostResponse> {
        let Handshake { session_id, protocol } = self.session.resumed.as_ref()?;
        match message {
            JsonRpcMessage::Request(asked)
                if matches!(asked.request, ClientRequest::InitializeRequest(_)) =>
            {
                let result = json!({
                    "protocolVersion": protocol, "capabilities": {"tools": {}}, "serverInfo": {"name": "", "version": ""},
                });
                let result = ServerResult::InitializeResult(serde_json::from_value(result).ok()?);
                let answer = JsonRpcMessage::response(result, asked.id.clone());
                Some(StreamableHttpPostResponse::Json(answer, Some(session_id.clone())))
            }
            JsonRpcMessage::Notification(told)
                if matches!(told.notification, ClientNotification::InitializedNotification(_)) =>
            {
                Some(StreamableHttpPostResponse::Accepted)
            }
            _ => None,
        }
    }

    fn request(&self, method: Method, session: Option<&str>, headers: Headers) -> Request {
        let mut request = Request::new(method, self.url.clone());
        for (name, value) in self.credentials.iter() {
            request = request.header(name, value.expose_secret());
        }
        if let Some(token) = &*self.token.lock() {
            request = request.bearer(token.expose_secret());
        }
        if let Some(session) = session {
            request = request.header(HEADER_SESSION_ID, session);
        }
        request
            .headers(headers.into_iter().collect())
            .header("accept", format!("{JSON_MIME_TYPE}, {EVENT_STREAM_MIME_TYPE}"))
            .limit(MESSAGE_BYTES)
            // The caller's own limit comes first, and names itself.
            .timeout(TOOL_CALL + Duration::from_secs(5))
    }
}

impl StreamableHttpClient for Http {
    type Error = Fault;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        if let Some(answer) = self.replay_handshake(&message) {
            return Ok(answer);
        }
        let request = self.request(Method::POST, session.as_deref(), headers).json(&message);
        let reply = self.net.send(request).await.map_err(broken)?;
        let status = reply.status();
        if let Some(challenge) = Challenge::of(&reply) {
            let text = answered(status, &reply.text().await.unwrap_or_default());
            return Err(fault(ToolError::Unauthorized { text, challenge }));
        }
        let asked = match message {
            JsonRpcMessage::Request(asked) => asked,
            _ if status.is_success() => return Ok(StreamableHttpPostResponse::Accepted),
            _ => return Err(turned_away(status, "")),
        };
        if !status.is_success() {
            let body = reply.text().await.unwrap_or_default();
            let error = rejection(status, &body, &asked.request, session.is_some())?;
            return Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::error(error, Some(asked.id)), None));
        }
        let session = reply.header(HEADER_SESSION_ID).map(str::to_owned);
        if let (Some(id), ClientRequest::InitializeRequest(_)) = (&session, &asked.request) {
            self.session.id.get_or_init(|| id.clone());
        }
        if is_event_stream(&reply) {
            return Ok(StreamableHttpPostResponse::Sse(events(reply, Some(asked.id)), session));
        }
        let answer = match reply.bytes().await {
            Ok(body) => read_answer(&body, &asked.request, asked.id)?,
            Err(NetError::TooLarge { .. }) => too_large(Some(asked.id)),
            Err(error) => return Err(broken(error)),
        };
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }

    /// Only resumes an answer that was cut off. A standing stream would tell us nothing that we use,
    /// and a frozen function could not hold it.
    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let last_event = last_event.ok_or(HttpError::ServerDoesNotSupportSse)?;
        let request = self.request(Method::GET, session.as_deref(), headers);
        match self.net.send(request.header(HEADER_LAST_EVENT_ID, last_event)).await {
            Ok(reply) if reply.status().is_success() && is_event_stream(&reply) => Ok(events(reply, None)),
            _ => Err(HttpError::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        if !self.session.is_kept.load(Ordering::Relaxed) {
            let _ = self.net.send(self.request(Method::DELETE, Some(&session), headers)).await;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Answer {
    result: Option<Value>,
    error: Option<ErrorData>,
}

/// An HTTP reply answers its own request whatever id it carries.
fn read_answer(body: &[u8], asked: &ClientRequest, id: RequestId) -> Result<ServerJsonRpcMessage, HttpError> {
    let not_mcp = || {
        fault(ToolError::OutcomeUnknown(
            "the reply is not an MCP message; the URL must be a streamable HTTP endpoint".into(),
        ))
    };
    match serde_json::from_str(&oa_domain::json::mend(body)).map_err(|_| not_mcp())? {
        Answer { error: Some(error), .. } => Ok(JsonRpcMessage::error(error, Some(id))),
        // Trying every type of result in turn is slow, and a call's is read as plain JSON anyway.
        Answer { result: Some(result), .. }
            if matches!(asked, ClientRequest::CallToolRequest(_) | ClientRequest::GetTaskRequest(_)) =>
        {
            Ok(JsonRpcMessage::response(ServerResult::CustomResult(CustomResult(result)), id))
        }
        // From text, since serde cannot buffer a `Value`'s integer of more than 64 bits.
        Answer { result: Some(result), .. } => Ok(JsonRpcMessage::response(
            serde_json::from_str(&result.to_string()).map_err(|_| not_mcp())?,
            id,
        )),
        Answer { .. } => Err(not_mcp()),
    }
}

/// The protocol error that a failed reply stands for, if it is one.
fn rejection(
    status: StatusCode,
    body: &str,
    asked: &ClientRequest,
    in_session: bool,
) -> Result<ErrorData, HttpError> {
    let error = serde_json::from_str::<Answer>(body).ok().and_then(|answer| answer.error);
    let said = error.as_ref().map_or(body, |error| &error.message);
    // The specification says 404, but the reference servers answer 400 and mention the session.
    let forgotten = status == StatusCode::NOT_FOUND
        || status == StatusCode::BAD_REQUEST && said.to_lowercase().contains("session id");
    match (status.as_u16(), &error) {
        _ if in_session && forgotten => Err(HttpError::SessionExpired),
        (400, Some(error)) => Ok(error.clone()),
        // This is how a server of a handshake revision says so.
        (400 | 404..=406, _) if matches!(asked, ClientRequest::DiscoverRequest(_)) => {
            Ok(ErrorData::invalid_request(format!("HTTP {status}"), None))
        }
        _ => Err(turned_away(status, said)),
    }
}

fn turned_away(status: StatusCode, said: &str) -> HttpError {
    let text = answered(status, said);
    fault(if status.is_server_error() {
        ToolError::OutcomeUnknown(text)
    } else {
        ToolError::Unavailable(text)
    })
}

fn answered(status: StatusCode, said: &str) -> String {
    let advice = match status.as_u16() {
        401 | 403 => " (check its token and headers)",
        404 | 405 => " (the URL must be a streamable HTTP endpoint, which often ends in /mcp)",
        _ => "",
    };
    let said = if said.trim().is_empty() { String::new() } else { format!(": {}", said.trim()) };
    format!("the server answered HTTP {status}{advice}{said}")
}

fn broken(error: NetError) -> HttpError {
    fault(error.into())
}

fn fault(error: ToolError) -> HttpError {
    HttpError::Client(Fault(error))
}

fn too_large(id: Option<RequestId>) -> ServerJsonRpcMessage {
    JsonRpcMessage::error(ErrorData::internal_error(TOO_LARGE, None), id)
}

fn is_event_stream(reply: &Response) -> bool {
    reply.header("content-type").is_some_and(|kind| kind.to_lowercase().starts_with(EVENT_STREAM_MIME_TYPE))
}

/// A stream that passes the limit ends in an error that says so, and not as if it had been cut off.
fn events(reply: Response, asked: Option<RequestId>) -> Events {
    let events = SseStream::from_bytes_stream(reply.stream()).map(move |event| match &event {
        Err(SseError::Body(cause)) if matches!(cause.downcast_ref(), Some(NetError::TooLarge { .. })) => {
            let error = serde_json::to_string(&too_large(asked.clone()));
            error.ok().filter(|_| asked.is_some()).map_or(event, |error| Ok(Sse::default().data(error)))
        }
        _ => event.map(|event| Sse { data: event.data.map(|data| mend(data.as_bytes()).into()), ..event }),
    });
    events.boxed()
}
