//! Which connection a request takes, and when it may be sent again.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::ResourceId;
use oa_domain::limits::{KIB, PROCESSES_OF_A_SERVER, TOOL_CALL};
use oa_domain::text::clip;
use oa_domain::tool::Endpoint;
use oa_domain::tool::Handshake;
use oa_domain::tool::Scope;
use oa_domain::tool::Session;
use oa_domain::tool::Tool;
use oa_domain::user::UserId;
use oa_source::{Listing, Progress, Server, Sessions, ToolCall, ToolError, ToolReply, ToolSource, secrets};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorCode, GetTaskParams, GetTaskRequest,
    InputResponses, ListToolsRequest, MetaObject, PaginatedRequestParams, RequestMetaObject,
    UpdateTaskParams, UpdateTaskRequest, object,
};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use crate::connection::{Connection, Failure};
use crate::http::Http;
use crate::pool::{Lease, Pool, Slot};
use crate::suspension::Leg;
use crate::{Discovery, Servers, output};

/// Under the 30 s at which API Gateway gives up on the request that registers a server.
const HTTP_PATIENCE: Duration = Duration::from_secs(25);
/// `npx` and `uvx` download the server before they start it.
const COMMAND_PATIENCE: Duration = Duration::from_secs(90);
/// They are in every request to a model.
const INSTRUCTIONS_BYTES: usize = 8 * KIB;

/// Clones share their connections.
#[derive(Clone)]
pub struct Client {
    net: oa_net::Client,
    commands: bool,
    pool: Arc<Pool>,
}

/// The requests of one call, or of one discovery.
struct Line<'a> {
    client: &'a Client,
    server: &'a Server,
    /// None for a discovery.
    sessions: Option<&'a dyn Sessions>,
    deadline: Instant,
    user: Option<&'a UserId>,
    /// The session that the server has said it no longer knows.
    forgotten: Option<Handshake>,
    /// Whether the first session that it opened replaced one. Losing that one in turn loses no state.
    has_replaced: OnceLock<bool>,
    /// The slot of the last request.
    lease: Option<Lease<'a>>,
}

impl Client {
    pub fn new(net: oa_net::Client) -> Self {
        Self { net, commands: false, pool: Arc::new(Pool::new()) }
    }

    /// Also starts servers by command, as this process's user.
    pub fn with_commands(self) -> Self {
        Self { commands: true, ..self }
    }

    fn line<'a>(
        &'a self,
        server: &'a Server,
        sessions: Option<&'a dyn Sessions>,
        time: Duration,
    ) -> Line<'a> {
        Line {
            client: self,
            server,
            sessions,
            deadline: Instant::now() + time,
            user: None,
            forgotten: None,
            has_replaced: OnceLock::new(),
            lease: None,
        }
    }
}

impl Line<'_> {
    async fn connect(&mut self) -> Result<Arc<Connection>, ToolError> {
        if matches!(self.server.endpoint, Endpoint::Command { .. }) && !self.client.commands {
            return Err(ToolError::Refused(
                "only `oa dev` and `oa run` start a server by command; serve it over HTTP and give its URL"
                    .into(),
            ));
        }
        if !self.server.auth.is_personal()
            && self
                .server
                .protocol
                .as_ref()
                .is_some_and(|known| crate::is_stateless(&self.server.endpoint, known))
        {
            let common = self.connect_as(None).await?;
            // A server can have gone back to sessions since it was discovered.
            if common.handshake().is_none() {
                return Ok(common);
            }
        }
        self.connect_as(self.sessions).await
    }

    async fn connect_as(&mut self, sessions: Option<&dyn Sessions>) -> Result<Arc<Connection>, ToolError> {
        self.lease = None;
        let busy = |_| {
            ToolError::Unavailable(format!(
                "all {PROCESSES_OF_A_SERVER} of the server's processes stayed busy"
            ))
        };
        let leasing = self.client.pool.lease(self.server, sessions.map(Sessions::scope));
        let lease = timeout_at(self.deadline, leasing).await.map_err(busy)?;
        // Boxed, so that a call on a warm connection does not carry the handshake's large state.
        let open = || Box::pin(self.open(&lease.slot, sessions));
        let connection = patiently(self.server, lease.slot.connection.get_or_try_init(open)).await?.clone();
        connection.use_token_of(self.server);
        self.lease = Some(lease);
        Ok(connection)
    }

    async fn open(&self, slot: &Slot, sessions: Option<&dyn Sessions>) -> Result<Arc<Connection>, ToolError> {
        let (net, server) = (&self.client.net, self.server);
        let Some(sessions) = sessions else {
            return Connection::open(net, server, self.user).await.map(Arc::new);
        };
        let earlier = sessions.load().await?;
        let same = earlier.as_ref().filter(|earlier| earlier.fingerprint == slot.fingerprint);
        if let Some(handshake) =
            same.and_then(|it| it.handshake.as_ref()).filter(|it| self.forgotten.as_ref() != Some(it))
        {
            return Connection::resume(net, server, self.user, handshake.clone()).await.map(Arc::new);
        }
        let connection = match self
            .client
            .pool
            .take_unused(server, &slot.fingerprint)
            .filter(|_| !server.auth.is_personal())
        {
            Some(unused) => unused,
            None => Arc::new(Connection::open(net, server, self.user).await?),
        };
        let handshake = connection.handshake();
        if handshake.is_some() || earlier.is_some() || matches!(server.endpoint, Endpoint::Command { .. }) {
            sessions.save(Session { fingerprint: slot.fingerprint.clone(), handshake }).await?;
            connection.keep_session();
        }
        let has_replaced =
            self.has_replaced.get_or_init(|| earlier.is_some() && sessions.scope() != Scope::Team);
        slot.is_replacement.store(*has_replaced, Ordering::Relaxed);
        Ok(connection)
    }

    /// Sends the request again only when the server has said that it did nothing with it.
    async fn ask(&mut self, request: impl Fn() -> ClientRequest) -> Result<Value, Failure> {
        // The session in this process, then a newer one that another has saved, then a fresh one.
        for attempt in 0..3 {
            let connection = self.connect().await.map_err(Failure::Other)?;
            let time = self.deadline.saturating_duration_since(Instant::now()).min(TOOL_CALL);
            if time.is_zero() {
                return Err(Failure::Other(ToolError::Unavailable(
                    "the server was not ready in time".into(),
                )));
            }
            match connection.ask(request(), time).await {
                Err(Failure::Answered(error)) if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {}
                Err(Failure::Forgotten) => {}
                answer => return answer,
            }
            self.forgotten = connection.handshake();
            self.lease.iter().for_each(|lease| self.client.pool.discard(self.server, lease));
            if attempt > 0 && !connection.was_resumed() {
                break;
            }
        }
        Err(Failure::Forgotten)
    }

    async fn list(&mut self) -> Result<Vec<Tool>, Failure> {
        let mut listing = Listing::default();
        let mut cursor = None;
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let page = self.ask(|| ListToolsRequest::with_param(params.clone()).into()).await?;
            cursor = listing.add(page).map_err(Failure::Other)?;
            if cursor.is_none() {
                return Ok(listing.finish());
            }
        }
    }

    async fn discover(&mut self) -> Result<Discovery, ToolError> {
        let connection = self.connect().await?;
        let tools = match self.list().await {
            Err(Failure::Answered(_)) if !connection.offers_tools() => Vec::new(),
            listed => listed?,
        };
        let instructions = secrets::scrub_result(&self.server.endpoint, connection.instructions().trim());
        let instructions = clip(&instructions, INSTRUCTIONS_BYTES).into();
        Ok(Discovery { protocol: connection.protocol(), instructions, tools })
    }

    async fn call(&mut self, params: CallToolRequestParams) -> Result<Progress, Failure> {
        let (server, request) = (self.server, || CallToolRequest::new(params.clone()).into());
        let result = match self.ask(request).await {
            // The tool wants some arguments copied to headers, which `rmcp` learns from the list.
            Err(Failure::Answered(error)) if error.code == ErrorCode::HEADER_MISMATCH => {
                let listed = patiently(server, async { Ok(self.list().await?) }).await;
                listed.map_err(|error| Failure::Other(error.harmless()))?;
                self.ask(request).await
            }
            answer => answer,
        };
        Ok(Leg::after_call(&result?))
    }

    /// The task goes on whether or not its server can be reached just now.
    async fn look(
        &mut self,
        mut leg: Leg,
        task: &str,
        responses: Option<InputResponses>,
    ) -> Result<Progress, Failure> {
        let looked = async {
            if let Some(responses) = responses {
                self.ask(|| UpdateTaskRequest::new(UpdateTaskParams::new(task, responses.clone())).into())
                    .await?;
                leg.note_answers_arrived();
            }
            self.ask(|| GetTaskRequest::new(GetTaskParams::new(task)).into()).await
        };
        match looked.await {
            Ok(report) => Ok(leg.after_look(&report)),
            Err(Failure::Answered(error)) => Err(Failure::Other(ToolError::OutcomeUnknown(format!(
                "the server no longer reports on its task: {}",
                error.message
            )))),
            Err(refusal @ Failure::Other(ToolError::Unauthorized { .. }))
                if self.server.auth.kind.is_oauth() =>
            {
                Err(refusal)
            }
            Err(_) => Ok(leg.look_again()),
        }
    }

    async fn advance(
        &mut self,
        ToolCall { run, id, tool, arguments, resumption, .. }: ToolCall<'_>,
    ) -> Result<Progress, ToolError> {
        let Value::Object(arguments) = arguments else {
            return Err(ToolError::Refused("a tool's arguments must be a JSON object".into()));
        };
        let (leg, responses) = Leg::resume(resumption)?;
        let progress = match leg.task.clone() {
            Some(task) => self.look(leg, &task, responses).await,
            None => {
                let mut params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
                params.meta = Some(RequestMetaObject(MetaObject(object(
                    json!({"oa/run": run.id, "oa/call": id.to_string()}),
                ))));
                params.input_responses = responses;
                params.request_state = leg.request_state;
                self.call(params).await
            }
        };
        match progress {
            Err(Failure::Answered(error)) => Ok(Progress::Done(output::of_error(&error))),
            progress => Ok(progress?),
        }
    }
}

#[async_trait]
impl ToolSource for Client {
    async fn call(&self, call: ToolCall<'_>) -> ToolReply {
        let (endpoint, mut line) =
            (&call.server.endpoint, self.line(call.server, Some(call.sessions), call.time));
        line.user = call.user;
        let progress = match line.advance(call).await {
            Ok(Progress::Done(output)) => Ok(Progress::Done(secrets::scrub_output(endpoint, output))),
            Ok(Progress::Suspended(mut suspension)) => {
                suspension
                    .questions
                    .iter_mut()
                    .for_each(|it| it.text = secrets::scrub_result(endpoint, &it.text));
                return ToolReply { progress: Ok(Progress::Suspended(suspension)), state_was_lost: false };
            }
            Err(error) => Err(error.map_text(|text| secrets::scrub_message(endpoint, text))),
        };
        let state_was_lost =
            line.lease.is_some_and(|lease| lease.slot.is_replacement.swap(false, Ordering::Relaxed));
        ToolReply { progress, state_was_lost }
    }
}

#[async_trait]
impl Servers for Client {
    async fn discover(&self, server: &Server) -> Result<Discovery, ToolError> {
        self.pool.remove(|key| *key == (server.id, None));
        let discovered = patiently(server, self.line(server, None, TOOL_CALL).discover()).await;
        discovered
            .map_err(|error| error.harmless().map_text(|text| secrets::scrub_message(&server.endpoint, text)))
    }

    async fn release(&self, server: &Server, scope: Scope, session: &Session) {
        // It still has the token that the session was last used with.
        let warm = self.pool.http(server.id, scope);
        self.pool.remove(|key| *key == (server.id, Some(scope)));
        if let Some(handshake) = &session.handshake
            && session.fingerprint == secrets::fingerprint(server)
            && let Some(http) = warm.or_else(|| Http::new(&self.net, server, None))
        {
            http.end(handshake).await;
        }
    }

    fn close(&self, server: ResourceId) {
        self.pool.remove(|(id, _)| *id == server);
    }
}

/// Bounds a step that calls no tool.
async fn patiently<T>(
    server: &Server,
    step: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    let patience = match server.endpoint {
        Endpoint::Http { .. } | Endpoint::Lambda { .. } => HTTP_PATIENCE,
        Endpoint::Command { .. } => COMMAND_PATIENCE,
    };
    let late =
        |_| ToolError::Unavailable(format!("the server did not answer within {} s", patience.as_secs()));
    timeout(patience, step).await.map_err(late)?
}
