//! The `find_agents` tool.

use oa_domain::agent::Agent;
use oa_domain::graph::Found;
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::{Name, Timestamp};
use oa_engine::Delegates;
use oa_search::Scope;
use serde_json::{Value, json};

use super::find_tools::{HITS, listed};
use super::prelude::*;



const DESCRIPTION_BYTES: usize = 1024;

/// Finds the agents you can delegate to that best fit a task.
#[derive(Deserialize, JsonSchema)]
pub struct FindAgents {
    /// The task, in a sentence.
    query: String,
}

impl Tool for FindAgents {
    const NAME: &'static str = "find_agents";
    const REACH: Reach = Reach::Inside;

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
        // The graph knows nothing of a trial's own descriptions.
        let unindexed = redescribed(context).await?;
        let mut found = best_of(&unindexed, &self.query);
        let indexed = hits.into_iter().filter(|hit| unindexed.iter().all(|agent| !agent.name.is(&hit.name)));
        found.extend(indexed.map(|hit| shown(&hit.name, &hit.description, json!(hit.why))));
        found.truncate(HITS);
        Ok(Done { basis: Some(basis(context)), ..listed(found, warning).into() })
    }

    async fn would_give(&self, recorded: &Outcome, context: &Context<'_>) -> Result<bool, StoreError> {
        if recorded.basis != Some(basis(context)) || !best_of(&redescribed(context).await?, &self.query).is_empty() {
            return Ok(false);
        }
        for hit in serde_json::from_str::<Vec<Value>>(&recorded.text).unwrap_or_default() {
            let Ok(name) = Name::deserialize(&hit["name"]) else { return Ok(false) };
            let agent = context.access.agent(&context.toolbox.store, &name).await?;
            if agent.is_none_or(|(_, agent)| hit["description"] != *clip(&agent.definition.description, DESCRIPTION_BYTES)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn shown(name: &str, description: &str, why: Value) -> Value {
    json!({"name": name, "description": clip(description, DESCRIPTION_BYTES), "why": why})
}

fn basis(context: &Context<'_>) -> String {
    match &context.access.grants.delegates {
        Delegates::Listed(agents) => sha256_hex(json!(agents).to_string()),
        Delegates::Team | Delegates::None => "team".into(),
    }
}

/// The delegates that a trial has added, or described anew.
async fn redescribed<'a>(Context { toolbox, state, access, .. }: &Context<'a>) -> Result<Vec<&'a Definition>, StoreError> {
    let mut agents = Vec::new();
    for (id, Agent { definition, .. }) in &access.overlay.agents {
        let saved = toolbox.store.agent(&access.team, &definition.name).await?;
        let is_new = saved.is_none_or(|(_, saved)| saved.definition.description != definition.description);
        agents.extend((is_new && *id != state.origin.agent_id && access.grants.delegates.permit(*id)).then_some(definition));
    }
    Ok(agents)
}

fn best_of(agents: &[&Definition], query: &str) -> Vec<Value> {
    let mut index = oa_graph::Notes::default();
    for (agent, id) in agents.iter().zip(0..) {
        index.put(id, Timestamp(0), &format!("{} {}", agent.name, agent.description), None);
    }
    let best = index.search(query, None, HITS).into_iter().filter_map(|(id, _)| agents.get(id as usize));
    best.map(|agent| shown(agent.name.as_str(), &agent.description, json!(["its description matches"]))).collect()
}
