//! Making the calls that this invocation has journalled its intent to make.

mod script;
mod server;

use std::sync::Arc;

use oa_domain::tool::ToolOutput;
use oa_engine::{Input, Job, Returned};
use oa_journal::{CallId, Intent, Outcome, Phase, State};
use oa_store::StoreError;
use oa_tools::{Access, Context, Done};

use self::server::ServerCall;
use crate::Worker;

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
        let not_made = |why| Returned::error(format!("The call was not made: {why}"));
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
                let call = ServerCall { id: call, server, tool, arguments, resumption };
                return self.call_server(state, access, intent, call).await;
            }
            Job::Builtin { name, arguments } => {
                oa_tools::call(name, &arguments, &Context { toolbox: &self.toolbox, state, access, call })
                    .await?
            }
            Job::Keep { text, is_error } => ToolOutput { is_error, ..ToolOutput::text(text) }.into(),
            Job::Script { code } => match self.run_script(state, &access.grants, call, code).await {
                script::Progress::Done(output) => output.into(),
                script::Progress::Awaits(calls) => return Ok(Returned::Awaits(calls)),
            },
        };
        Ok(self.report(state, call, done).await)
    }

    async fn report(&self, state: &State, call: CallId, done: Done) -> Returned {
        let Done { output, spent, used, changes, arrivals } = done;
        let mut report = self.toolbox.results.keep(state, output, call.is_part()).await;
        report.outcome = Outcome { spent, used, changes, ..report.outcome };
        report.arrivals.extend(arrivals);
        Returned::Report(report.into())
    }
}
