//! Making the calls that this invocation has journalled its intent to make.

mod script;

use std::sync::Arc;

use oa_domain::Bound;
use oa_domain::tool::ToolOutput;
use oa_engine::{Input, Job, Returned};
use oa_journal::{CallId, Intent, Outcome, Phase, Resumption, State, Used};
use oa_mcp::{Progress, ToolCall, ToolReply};
use oa_store::StoreError;
use oa_tools::{Access, Context, Done};
use serde_json::Value;

use crate::Worker;

/// A call of a server's tool.
struct ServerCall {
    server: Bound,
    tool: String,
    arguments: Value,
    resumption: Option<Resumption>,
}

impl Worker {
    /// `state` is the one whose commit wrote the call's intent.
    pub(crate) async fn perform(
        &self,
        state: Arc<State>,
        access: Arc<Access>,
        call: CallId,
        job: Job,
    ) -> Option<Input> {
        let Phase::Intended(intent) = state.calls.get(&call)?.phase else { return None };
        let not_made =
            |why| Returned::Outcome(Outcome::error(format!("The call was not made: {why}")).into());
        let result = if self.ports.clock.now() > intent.start_by() {
            not_made("oa could not start it in time. Try it again.")
        } else {
            self.run(&state, &access, call, intent, job).await.unwrap_or_else(|error| {
                tracing::warn!(step = state.steps, %call, %error, "a call could not be made");
                not_made("oa had a fault of its own. Try it again.")
            })
        };
        Some(Input::Returned { call, holder: intent.holder, result })
    }

    /// An error means that nothing has taken effect.
    async fn run(
        &self,
        state: &State,
        access: &Access,
        call: CallId,
        intent: Intent,
        job: Job,
    ) -> Result<Returned, StoreError> {
        let done = match job {
            Job::Source { server, tool, arguments, resumption } => {
                let call =
                    ServerCall { server, tool, arguments: Arc::unwrap_or_clone(arguments), resumption };
                return self.call_server(state, access, intent, call).await;
            }
            Job::Builtin { name, arguments } => {
                oa_tools::call(name, &arguments, &Context { toolbox: &self.toolbox, state, access }).await?
            }
            Job::Keep { text, is_error } => ToolOutput { is_error, ..ToolOutput::text(text) }.into(),
            Job::Script { code } => match self.run_script(state, &access.grants, call, code).await {
                script::Progress::Done(output) => output.into(),
                script::Progress::Awaits(calls) => return Ok(Returned::Awaits(calls)),
            },
        };
        Ok(Returned::Outcome(self.outcome(state, done).await.into()))
    }

    async fn call_server(
        &self,
        state: &State,
        access: &Access,
        intent: Intent,
        call: ServerCall,
    ) -> Result<Returned, StoreError> {
        let ServerCall { server: bound, tool, arguments, resumption } = call;
        let Some(stored) = access.servers.get(&bound.id) else {
            return Ok(Returned::Outcome(
                Outcome::error(format!("The MCP server `{}` has been deleted.", bound.name)).into(),
            ));
        };
        let server = &self.open_server(access.team.id, bound.id, stored).await?;
        let (sessions, time) =
            (&self.session(state, bound.id, stored), intent.finish_by().since(self.ports.clock.now()));
        let ToolReply { progress, state_was_lost } =
            self.servers.call(ToolCall { server, sessions, tool: &tool, arguments, resumption, time }).await;
        let output = match progress {
            Ok(Progress::Suspended(suspension)) => return Ok(Returned::Suspended(suspension.into())),
            Ok(Progress::Done(output)) => output,
            Err(error) => ToolOutput::error(error),
        };
        let notice = state_was_lost.then(|| {
            format!(
                "The session with `{}` was lost before this call, and with it any state from earlier calls.",
                bound.name
            )
        });
        let done = Done { used: Some(Used::Tool(bound, tool)), ..output.into() };
        Ok(Returned::Outcome(Outcome { notice, ..self.outcome(state, done).await }.into()))
    }

    async fn outcome(&self, state: &State, Done { output, spent, used }: Done) -> Outcome {
        Outcome { spent, used, ..self.toolbox.results.keep(state.run, output).await }
    }
}
