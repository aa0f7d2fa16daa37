//! Making the calls that this invocation has journalled its intent to make.

mod find;
mod script;
mod skill;

use std::sync::Arc;

use oa_domain::Bound;
use oa_domain::decision::DecideRequest;
use oa_domain::tool::ToolOutput;
use oa_engine::{Input, Job, Returned};
use oa_journal::{CallId, Outcome, Phase, Spent, State, Used};
use oa_mcp::Server;
use oa_ports::provider::Decide;
use oa_runs::Access;
use oa_store::StoreError;
use serde_json::{Value, json};

use crate::{Worker, web};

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
            self.run(&state, &access, call, job).await.unwrap_or_else(|error| {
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
        job: Job,
    ) -> Result<Returned, StoreError> {
        let (mut spent, mut used) = (None, None);
        let output = match job {
            Job::Mcp { server, tool, arguments } => {
                let output = self.call_mcp(access, &server, &tool, Arc::unwrap_or_clone(arguments)).await?;
                used = Some(Used::Tool(server, tool));
                output
            }
            Job::LoadSkill { skill, path } => {
                used = Some(Used::Skill(skill.clone()));
                self.load_skill(state.run.team, &skill, path.as_deref()).await?
            }
            Job::ReadResult { id, offset } => self.read_result(state.run, &id, offset).await?,
            Job::WebFetch { url } => web::fetch(&self.net, &url).await,
            Job::WebSearch { query, limit } => {
                web::search(&self.net, self.search_engine(access).await?.as_ref(), &query, limit).await
            }
            Job::Decide(request) => self.ask_decision_model(access, request, &mut spent).await?,
            Job::FindAgents { query, among } => self.find_agents(state, &among, &query).await?,
            Job::FindTools { query } => self.find_tools(access, &query).await?,
            Job::Script { code } => match self.run_script(state, &access.grants, call, code).await {
                script::Progress::Done(output) => output,
                script::Progress::Awaits(calls) => return Ok(Returned::Awaits(calls)),
            },
        };
        Ok(Returned::Outcome(Outcome { spent, used, ..self.keep(state.run, output).await }.into()))
    }

    async fn call_mcp(
        &self,
        access: &Access,
        server: &Bound,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput, StoreError> {
        let Some(stored) = access.servers.get(&server.id) else {
            return Ok(ToolOutput::error(format!("The MCP server `{}` has been deleted.", server.name)));
        };
        let endpoint = self.open_endpoint(access.team.id, &stored.endpoint).await?;
        let server = Server { id: server.id, endpoint, protocol: Some(stored.protocol.clone()) };
        Ok(self.tools.call(&server, tool, arguments).await.unwrap_or_else(ToolOutput::error))
    }

    async fn search_engine(&self, access: &Access) -> Result<Option<web::Engine>, StoreError> {
        let Some(search) = &access.team.settings.search else { return Ok(None) };
        let api_key = match &search.api_key {
            Some(sealed) => Some(self.open(access.team.id, sealed).await?),
            None => None,
        };
        Ok(Some(web::Engine { kind: search.kind, url: search.url.clone(), api_key }))
    }

    async fn ask_decision_model(
        &self,
        access: &Access,
        request: DecideRequest,
        spent: &mut Option<Spent>,
    ) -> Result<ToolOutput, StoreError> {
        let Some(model) = access.team.settings.decision_model.clone() else {
            return Ok(ToolOutput::error("The team has no decision model. An admin can set decision_model."));
        };
        if let Err(problem) = request.check() {
            return Ok(ToolOutput::error(problem.detail));
        }
        Ok(
            match self
                .ports
                .invoker
                .call(Decide { team: access.team.id, model: model.clone(), request })
                .await?
            {
                Ok(decision) => {
                    *spent = Some(Spent::Model(model, decision.usage));
                    ToolOutput::text(json!({"answers": decision.answers}).to_string())
                }
                Err(failure) => {
                    ToolOutput::error(format!("The decision model failed ({}): {failure}", failure.kind))
                }
            },
        )
    }
}
