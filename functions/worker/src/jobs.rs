//! Making the calls that this invocation has journalled its intent to make.

mod script;
mod server;

use std::sync::Arc;

use oa_domain::tool::ToolOutput;
use oa_domain::{RunId, Timestamp};
use oa_engine::{Input, Job, Returned};
use oa_journal::{CallId, Intent, Outcome, Phase, State};
use oa_store::StoreError;
use oa_tools::{Access, Context, Done};

use self::server::ServerCall;
use crate::Worker;

pub enum Work {
    Real(Job),
    Trial(oa_replay::Job),
}

impl Worker {
    /// `state` is the one whose commit wrote the call's intent.
    pub(crate) async fn perform(
        &self,
        state: Arc<State>,
        access: Arc<Access>,
        call: CallId,
        work: Work,
    ) -> Option<Input> {
        let Phase::Intended(intent) = state.calls.get(&call)?.phase else { return None };
        let not_made = |why| Returned::accident(format!("The call was not made: {why}"));
        let result = if self.ports.clock.now() > intent.start_by() {
            not_made("oa could not start it in time. Try it again.")
        } else {
            let context = Context { toolbox: &self.toolbox, state: &state, access: &access, call };
            let done = match work {
                Work::Real(job) => self.run(&context, intent, job).await,
                Work::Trial(job) => self.rehearse(&context, job).await,
            };
            done.unwrap_or_else(|error| {
                tracing::warn!(step = state.steps, %call, %error, "a call could not be made");
                not_made("oa had a fault of its own. Try it again.")
            })
        };
        Some(Input::Returned { call, holder: intent.holder, result })
    }

    /// An error means that nothing has taken effect.
    async fn run(&self, context: &Context<'_>, intent: Intent, job: Job) -> Result<Returned, StoreError> {
        let Context { state, access, call, .. } = *context;
        let done = match job {
            Job::Source { server, tool, arguments, resumption } => {
                let call = ServerCall { id: call, server, tool, arguments, resumption };
                return self.call_server(state, access, intent, call).await;
            }
            Job::Builtin { name, arguments } => oa_tools::call(name, &arguments, context).await?,
            Job::Keep { text, is_error } => ToolOutput { is_error, ..ToolOutput::text(text) }.into(),
            Job::Script { code } => return Ok(self.script(context, code, None).await),
        };
        Ok(self.report(state, call, done).await)
    }

    async fn rehearse(&self, context: &Context<'_>, job: oa_replay::Job) -> Result<Returned, StoreError> {
        let done = match job {
            oa_replay::Job::Recorded(outcome) => return Ok(Returned::Recorded(outcome)),
            oa_replay::Job::Inside { name, arguments, recorded } => match recorded {
                Some(outcome) if oa_tools::would_give(name, &arguments, &outcome, context).await? => {
                    return Ok(Returned::Recorded(outcome));
                }
                _ => oa_tools::call(name, &arguments, context).await?,
            },
            oa_replay::Job::Text { text, is_error } => {
                ToolOutput { is_error, ..ToolOutput::text(text) }.into()
            }
            oa_replay::Job::Script { code, as_in } => return Ok(self.script(context, code, as_in).await),
        };
        Ok(self.report(context.state, context.call, done).await)
    }

    async fn script(
        &self,
        context: &Context<'_>,
        code: String,
        as_in: Option<(RunId, Timestamp)>,
    ) -> Returned {
        let Context { state, access, call, .. } = *context;
        let setting = as_in.unwrap_or((state.run.id, state.last_step_at));
        match self.run_script(state, &access.grants, call, code, setting).await {
            script::Progress::Done(output) => self.report(state, call, output.into()).await,
            script::Progress::Awaits(calls) => Returned::Awaits(calls),
            script::Progress::Stopped(why) => Returned::accident(why),
        }
    }

    async fn report(&self, state: &State, call: CallId, done: Done) -> Returned {
        let Done { output, spent, used, changes, arrivals, basis } = done;
        let mut report = self.toolbox.results.keep(state, output, call.is_part()).await;
        report.outcome = Outcome { spent, used, changes, basis, ..report.outcome };
        report.arrivals.extend(arrivals);
        Returned::Report(report.into())
    }
}
