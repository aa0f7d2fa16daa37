//! Calling a tool of an MCP server or an API, with the token of whoever it acts for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use oa_domain::auth::AuthKind;
use oa_domain::tool::{ToolOutput, ToolServer};
use oa_domain::{Bound, limits};
use oa_engine::Returned;
use oa_journal::{CallId, Intent, Phase, Resolution, Resumption, SignIn, State, Suspension, Used};
use oa_oauth::{Lack, Link, OAuthError, Target};
use oa_runs::RunsError;
use oa_source::{Progress, Server, ToolCall, ToolError, ToolSource};
use oa_store::StoreError;
use oa_store::sign_ins::Awaited;
use oa_tools::{Access, Done};
use secrecy::SecretString;
use serde_json::Value;

use crate::Worker;

/// The wait begins a moment after its link is made, and must not outlast it.
const LINK_SLACK: Duration = Duration::from_secs(60 * 60);

pub struct ServerCall {
    pub id: CallId,
    pub server: Bound,
    pub tool: String,
    pub arguments: Arc<Value>,
    pub resumption: Option<Resumption>,
}

/// One call, which is sent a second time only after its server has refused the first one's token.
struct Sending<'a> {
    worker: &'a Worker,
    state: &'a State,
    intent: Intent,
    call: &'a ServerCall,
    stored: &'a ToolServer,
    server: Server,
    state_was_lost: AtomicBool,
}

impl Worker {
    /// The user may have signed in by another link just before one of these waits was written. Each side looks
    /// after its own write, so one of them sees the other's.
    pub(crate) async fn end_needless_sign_ins(&self, state: &State) -> Result<(), RunsError> {
        let (team, Some(user)) = (state.run.team, state.origin.account().filter(|_| !state.is_finished()))
        else {
            return Ok(());
        };
        let mut looked_at = BTreeMap::new();
        for call in state.calls.values() {
            let sign_in = call.suspended.as_ref().and_then(|(_, suspension)| suspension.sign_in.as_ref());
            let (Phase::Waiting(wait), Some(SignIn { server, lacking, .. })) = (&call.phase, sign_in) else {
                continue;
            };
            let is_needless = match looked_at.get(&(server.id, *lacking)) {
                Some(known) => *known,
                None => self.oauth.has_new_consent(team, user, server.id, *lacking).await?,
            };
            looked_at.insert((server.id, *lacking), is_needless);
            if is_needless
                && let Err(error @ RunsError::Store(_)) =
                    self.runs.waits().resolve(team, *wait, Resolution::SignedIn, "oa", None).await
            {
                return Err(error);
            }
        }
        Ok(())
    }

    pub(super) async fn call_server(
        &self,
        state: &State,
        access: &Access,
        intent: Intent,
        call: ServerCall,
    ) -> Result<Returned, StoreError> {
        let bound = &call.server;
        let Some(stored) = access.servers.get(&bound.id) else {
            return Ok(Returned::error(format!("`{}` has been deleted.", bound.name)));
        };
        let server = self.open_server(state.run.team, bound.id, stored).await?;
        let sending = Sending {
            worker: self,
            state,
            intent,
            call: &call,
            stored,
            server,
            state_was_lost: false.into(),
        };
        let mut output = match sending.authorize_and_send().await? {
            Ok(Progress::Suspended(suspension)) => return Ok(Returned::Suspended(suspension.into())),
            Ok(Progress::Done(output)) => output,
            Err(error) => ToolOutput::error(error),
        };
        if sending.state_was_lost.into_inner() {
            output.notice = Some(format!(
                "The session with `{}` was lost before this call, and with it any state from earlier calls.",
                bound.name
            ));
        }
        let done = Done { used: Some(Used::Tool(call.server, call.tool)), ..output.into() };
        Ok(self.report(state, call.id, done).await)
    }
}

impl Sending<'_> {
    async fn authorize_and_send(&self) -> Result<Result<Progress, ToolError>, StoreError> {
        let (state, name) = (self.state, &self.call.server.name);
        let user = match (self.stored.auth.kind, self.stored.endpoint.url(), state.origin.account()) {
            (AuthKind::Token, ..) | (_, None, _) => return Ok(self.send(&self.server).await),
            (AuthKind::Caller, Some(url), _) => {
                return Ok(match self.worker.runs.credential(state, url).await? {
                    Some(token) => self.send_with(token).await,
                    None => not_made(format!(
                        "`{name}` acts for the run's caller, who gave no credentials for {}",
                        url.origin().ascii_serialization()
                    )),
                });
            }
            (AuthKind::OauthUser, _, None) => {
                return Ok(not_made(format!("`{name}` acts for a user, and this run has none")));
            }
            (AuthKind::OauthUser, _, user) => user,
            (AuthKind::Oauth | AuthKind::ClientCredentials, ..) => None,
        };
        let (oauth, target) = (
            &self.worker.oauth,
            Target { team: state.run.team, user, bound: &self.call.server, server: self.stored },
        );
        // Half its time is kept for the call itself.
        let until = self.intent.finish_by() - limits::TOOL_CALL / 2;
        let sent = match oauth.authorized(target, until, |token| self.send_with(token)).await {
            // Asking again would go round for ever.
            Err(OAuthError::SignInNeeded(Lack { refusal: Some(text), .. })) if self.follows_a_sign_in() => {
                Ok(Err(ToolError::Unavailable(text)))
            }
            Err(OAuthError::SignInNeeded(lack)) if user.is_some() => self.sign_in(target, lack).await.map(Ok),
            sent => sent,
        };
        match sent {
            Ok(sent) => Ok(sent),
            Err(OAuthError::SignInNeeded(_)) => Ok(not_made(format!(
                "an editor must first sign the team in to `{name}`, with `oa {} login`",
                self.stored.kind().plural()
            ))),
            Err(OAuthError::Failed(cause)) => {
                Ok(not_made(format!("oa could not get a token for `{name}`: {cause}")))
            }
            Err(OAuthError::Store(error)) => Err(error),
        }
    }

    async fn sign_in(
        &self,
        target: Target<'_>,
        Lack { challenge, consent, .. }: Lack,
    ) -> Result<Progress, OAuthError> {
        let Self { worker, state, call, .. } = self;
        let expires_at = worker.ports.clock.now() + state.origin.definition.patience() + LINK_SLACK;
        let url = worker
            .oauth
            .begin(target, &worker.home, Link { awaited: Awaited::Run(state.run.id), expires_at, challenge })
            .await?;
        Ok(Progress::Suspended(Suspension::from(SignIn {
            server: call.server.clone(),
            url,
            lacking: consent,
            then: call.resumption.clone(),
        })))
    }

    fn follows_a_sign_in(&self) -> bool {
        let suspended = self.state.calls.get(&self.call.id).and_then(|call| call.suspended.as_ref());
        suspended.is_some_and(|(_, suspension)| suspension.sign_in.is_some())
    }

    async fn send_with(&self, token: SecretString) -> Result<Progress, ToolError> {
        self.send(&self.server.with_token(Some(token))).await
    }

    async fn send(&self, server: &Server) -> Result<Progress, ToolError> {
        let Self { worker, state, call, stored, .. } = self;
        let source: &dyn ToolSource = if stored.api.is_some() { &worker.apis } else { &*worker.servers };
        let sessions = &worker.session(state, server.id, stored);
        let reply = source.call(ToolCall {
            server,
            sessions,
            run: state.run,
            id: call.id,
            user: state.origin.user.as_ref().map(|user| &user.id),
            tool: &call.tool,
            arguments: Value::clone(&call.arguments),
            resumption: call.resumption.clone(),
            time: self.intent.finish_by().since(worker.ports.clock.now()),
        });
        let reply = reply.await;
        self.state_was_lost.fetch_or(reply.state_was_lost, Ordering::Relaxed);
        reply.progress
    }
}

fn not_made(why: String) -> Result<Progress, ToolError> {
    Err(ToolError::Refused(format!("The call was not made: {why}.")))
}
