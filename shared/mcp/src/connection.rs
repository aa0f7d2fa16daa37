//! One open line to a server, in whichever revision it speaks.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use oa_domain::limits::TOOL_CALL;
use oa_domain::tool::{Endpoint, Handshake};
use oa_domain::user::UserId;
use oa_source::{Server, ToolError};
use rmcp::RoleClient;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ElicitationCapability, ErrorData,
    FormElicitationCapability, Implementation, ProtocolVersion, ServerResult, TASKS_EXTENSION_ID,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RunningService, ServiceError,
    serve_client_with_lifecycle,
};
use rmcp::transport::child_process::process_wrap::tokio::CommandWrap;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport, TokioChildProcess};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::process::ChildStderr;

use crate::has_no_handshake;
use crate::http::{Fault, Http, HttpError, MESSAGE_BYTES};
use crate::mending::MendedOutput;
use crate::output::TOO_LARGE;
use crate::stderr::Stderr;

/// What a program needs to be found and to run. The rest of oa's environment holds its own secrets.
const INHERITED: [&str; 12] = [
    "APPDATA",
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "SYSTEMROOT",
    "TEMP",
    "TERM",
    "TMPDIR",
    "USER",
    "USERPROFILE",
];

pub struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    /// Only a command has one.
    stderr: Option<Stderr>,
    pub http: Option<Http>,
}

/// Why a request has no result.
pub enum Failure {
    /// The server answered with an error.
    Answered(ErrorData),
    /// The server no longer knows this connection, and did nothing.
    Forgotten,
    Other(ToolError),
}

impl Connection {
    /// Starts with the generation that the server spoke before, and tries the other if that fails.
    pub async fn open(
        net: &oa_net::Client,
        server: &Server,
        user: Option<&UserId>,
    ) -> Result<Self, ToolError> {
        let mut modes = [
            ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: None,
            },
            ClientLifecycleMode::Initialize,
        ];
        if server.protocol.as_deref().is_some_and(|known| !has_no_handshake(known)) {
            modes.reverse();
        }
        let [likely, other] = modes;
        match Self::open_as(net, server, user, likely, None).await {
            Err(error @ (ToolError::Unavailable(_) | ToolError::OutcomeUnknown(_))) => {
                Self::open_as(net, server, user, other, None).await.map_err(|_| error.harmless())
            }
            opened => opened,
        }
    }

    /// Goes on with a session that another connection opened. The server sees no second handshake.
    pub async fn resume(
        net: &oa_net::Client,
        server: &Server,
        user: Option<&UserId>,
        handshake: Handshake,
    ) -> Result<Self, ToolError> {
        Self::open_as(net, server, user, ClientLifecycleMode::Initialize, Some(handshake)).await
    }

    async fn open_as(
        net: &oa_net::Client,
        server: &Server,
        user: Option<&UserId>,
        mode: ClientLifecycleMode,
        resumed: Option<Handshake>,
    ) -> Result<Self, ToolError> {
        let us = Implementation::new("oa", env!("CARGO_PKG_VERSION"));
        // The same in either mode, since a server may list its tools by them. An older server asks on an open
        // stream, which no run can hold for days, so `rmcp` declines it.
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation =
            Some(ElicitationCapability::new().with_form(FormElicitationCapability::new()));
        capabilities.extensions = Some([(TASKS_EXTENSION_ID.to_owned(), Default::default())].into());
        let us = ClientConfig::new(capabilities, us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let (mut stderr, mut session_holder) = (None, None);
        let opened = match (&server.endpoint, Http::new(net, server, user)) {
            (Endpoint::Http { url, .. }, Some(http)) => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                // Runs may share this connection, so one slow call must not queue the others.
                config.max_concurrent_requests = usize::MAX;
                // Its own recovery would abandon the calls that are still under way.
                config.reinit_on_expired_session = false;
                let http = http.resuming(resumed);
                session_holder = Some(http.clone());
                serve_client_with_lifecycle(
                    us,
                    StreamableHttpClientTransport::with_client(http, config),
                    mode,
                )
                .await
            }
            (endpoint @ Endpoint::Command { command, env }, _) => {
                let (child, pipe) = spawn(command, env)?;
                stderr = pipe.map(|pipe| Stderr::follow(pipe, endpoint.clone()));
                serve_client_with_lifecycle(us, child, mode).await
            }
            _ => return Err(ToolError::Refused("it is not an MCP server".into())),
        };
        match opened {
            Ok(service) => Ok(Self { service, stderr, http: session_holder }),
            Err(error) => Err(with_last_words(not_opened(error), stderr.as_ref()).await),
        }
    }

    pub fn protocol(&self) -> String {
        self.service.peer_info().map(|peer| peer.protocol_version.to_string()).unwrap_or_default()
    }

    pub fn instructions(&self) -> String {
        self.service.peer_info().and_then(|peer| peer.instructions.clone()).unwrap_or_default()
    }

    /// None when the server keeps no session, or keeps it in a process.
    pub fn handshake(&self) -> Option<Handshake> {
        Some(Handshake { session_id: self.http.as_ref()?.session_id()?, protocol: self.protocol() })
    }

    /// From now on the session outlives this connection.
    pub fn keep_session(&self) {
        self.http.iter().for_each(Http::keep_session);
    }

    pub fn use_token_of(&self, server: &Server) {
        self.http.iter().for_each(|http| http.use_token_of(server));
    }

    pub fn was_resumed(&self) -> bool {
        self.http.as_ref().is_some_and(Http::was_resumed)
    }

    pub fn offers_tools(&self) -> bool {
        self.service.peer_info().is_none_or(|peer| peer.capabilities.tools.is_some())
    }

    /// The result as plain JSON, so that one odd part of it cannot spoil the rest.
    pub async fn ask(&self, request: ClientRequest, time: Duration) -> Result<Value, Failure> {
        if self.service.is_transport_closed() {
            return Err(Failure::Forgotten);
        }
        let sent =
            self.service.send_cancellable_request(request, PeerRequestOptions::with_timeout(time)).await;
        let unknown = |text: String| Failure::Other(ToolError::OutcomeUnknown(text));
        match async { sent?.await_response().await }.await {
            Ok(ServerResult::CustomResult(result)) => Ok(result.0),
            Ok(result) => serde_json::to_value(result).map_err(|error| unknown(error.to_string())),
            Err(ServiceError::McpError(error)) => Err(Failure::Answered(error)),
            Err(ServiceError::ResponseTooLarge { .. }) => {
                Err(Failure::Answered(ErrorData::internal_error(TOO_LARGE, None)))
            }
            Err(ServiceError::TransportSend(error)) => Err(match not_sent(&error) {
                Failure::Other(error) => Failure::Other(with_last_words(error, self.stderr.as_ref()).await),
                failure => failure,
            }),
            Err(ServiceError::Timeout { .. }) => Err(unknown(format!(
                "no answer came within the limit of {} minutes",
                TOOL_CALL.as_secs() / 60
            ))),
            Err(ServiceError::TransportClosed) => {
                let closed = ToolError::OutcomeUnknown("the connection closed before the answer".into());
                Err(Failure::Other(with_last_words(closed, self.stderr.as_ref()).await))
            }
            Err(error) => Err(unknown(error.to_string())),
        }
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Answered(error) => Self::Unavailable(format!("the server answered: {}", error.message)),
            Failure::Forgotten => {
                Self::Unavailable("the server dropped the session that it had just opened".into())
            }
            Failure::Other(error) => error,
        }
    }
}

async fn with_last_words(error: ToolError, stderr: Option<&Stderr>) -> ToolError {
    let Some(stderr) = stderr else { return error };
    let words = stderr.last_words().await;
    error.map_text(|text| format!("{text}{words}"))
}

fn spawn(
    command: &[String],
    env: &BTreeMap<String, SecretString>,
) -> Result<(TokioChildProcess, Option<ChildStderr>), ToolError> {
    let (program, arguments) =
        command.split_first().ok_or_else(|| ToolError::Refused("the server's command is empty".into()))?;
    let mut child = tokio::process::Command::new(program);
    child
        .args(arguments)
        .env_clear()
        .envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .envs(env.iter().map(|(name, value)| (name, value.expose_secret())))
        .kill_on_drop(true);
    let mut child = CommandWrap::from(child);
    child.wrap(MendedOutput);
    let spawned =
        TokioChildProcess::builder(child).stderr(Stdio::piped()).max_line_length(MESSAGE_BYTES).spawn();
    spawned.map_err(|error| ToolError::Refused(format!("`{program}` cannot be started: {error}")))
}

fn not_sent(error: &DynamicTransportError) -> Failure {
    match error.error.downcast_ref::<HttpError>() {
        Some(HttpError::SessionExpired) => Failure::Forgotten,
        Some(HttpError::Client(Fault(error))) => Failure::Other(error.clone()),
        _ => Failure::Other(ToolError::OutcomeUnknown(format!("the connection failed: {}", error.error))),
    }
}

fn not_opened(error: ClientInitializeError) -> ToolError {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => not_opened(*fallback),
        ClientInitializeError::TransportError { error, .. } if error.error.is::<HttpError>() => {
            not_sent(&error).into()
        }
        ClientInitializeError::TransportError { .. } | ClientInitializeError::ConnectionClosed(_) => {
            ToolError::Unavailable("the server closed the connection before it answered".into())
        }
        ClientInitializeError::JsonRpcError(error) => Failure::Answered(error).into(),
        other => ToolError::Unavailable(format!(
            "the server does not speak a revision of MCP that oa knows: {other}"
        )),
    }
}
