//! The `find_agents` tool.

use oa_domain::graph::Found;
use oa_domain::text::clip;
use oa_engine::Delegates;
use oa_search::Scope;
use serde_json::json;

use super::find_tools::{HITS, listed};
use super::prelude::*;



/// Finds the agents you can delegate to that best fit a task.
#[derive(Deserialize, JsonSchema)]
pub struct FindAgents {
    /// The task, in a sentence.
    query: String,
}

impl Tool for FindAgents {
    const NAME: &'static str = "find_agents";


    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        grants.delegates != Delegates::None
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let Context { toolbox, state, access, .. } = context;
        let scope = match &access.grants.delegates {
            Delegates::Team => Scope::AgentsBut(state.origin.agent_id),
            Delegates::Listed(agents) => Scope::Agents(agents.iter().map(|agent| agent.id).collect()),
            Delegates::None => Scope::Agents(Vec::new()),
        };
        let Found { hits, warning } = toolbox.search.find(state.run.team, &self.query, &scope, HITS).await?;
        let agents = hits.iter().map(
            |hit| json!({"name": hit.name, "description": clip(&hit.description, 1024), "why": hit.why}),
        );
        Ok(listed(agents.collect(), warning).into())
    }
}
