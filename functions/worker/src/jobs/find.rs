//! Searching the graph on a run's behalf, within what the run may reach.

use std::collections::BTreeMap;

use oa_domain::TeamId;
use oa_domain::graph::Found;
use oa_domain::model::ToolSpec;
use oa_domain::text::clip;
use oa_domain::tool::ToolOutput;
use oa_engine::{Delegates, Grants};
use oa_journal::State;
use oa_runs::Access;
use oa_search::Scope;
use oa_store::StoreError;
use serde::Serialize;
use serde_json::json;

use crate::Worker;

const HITS: usize = 8;
const ON_WORDS_ALONE: &str = "Nothing has these words, and search by meaning is not working now. \
    Try words that a name or a description would use.";

impl Worker {
    pub(super) async fn find_agents(
        &self,
        state: &State,
        among: &Delegates,
        query: &str,
    ) -> Result<ToolOutput, StoreError> {
        let scope = match among {
            Delegates::Team => Scope::AgentsBut(state.origin.agent_id),
            Delegates::Listed(agents) => Scope::Agents(agents.iter().map(|agent| agent.id).collect()),
            Delegates::None => Scope::Agents(Vec::new()),
        };
        let Found { hits, warning } = self.search.find(state.run.team, query, &scope, HITS).await?;
        let agents = hits.iter().map(
            |hit| json!({"name": hit.name, "description": clip(&hit.description, 1024), "why": hit.why}),
        );
        Ok(listed(agents.collect(), warning))
    }

    pub(super) async fn find_tools(&self, access: &Access, query: &str) -> Result<ToolOutput, StoreError> {
        let (tools, warning) = self.best_tools(access.team.id, &access.grants, query, HITS).await?;
        Ok(listed(tools, warning))
    }

    /// A tool that `text` names exactly comes first, so that every granted tool can be reached. With the
    /// tools comes the search's warning.
    pub(crate) async fn best_tools(
        &self,
        team: TeamId,
        grants: &Grants,
        text: &str,
        limit: usize,
    ) -> Result<(Vec<ToolSpec>, Option<String>), StoreError> {
        let mut servers = BTreeMap::<_, Vec<_>>::new();
        for granted in grants.tools.values() {
            servers.entry(granted.server.id).or_default().push(granted.tool.name.clone());
        }
        let scope = Scope::Tools(servers.into_iter().map(|(server, tools)| (server, Some(tools))).collect());
        let Found { hits, warning } = self.search.find(team, text, &scope, limit).await?;
        let is_named = |name: &str, own: &str| [name, own].contains(&text.trim());
        let named = grants.tools.iter().filter(|(name, granted)| is_named(name, &granted.tool.name));
        let ranked = hits.iter().filter_map(|hit| grants.tools.get_key_value(&hit.name));
        let ranked = ranked.filter(|(name, granted)| !is_named(name, &granted.tool.name));
        Ok((named.chain(ranked).take(limit).map(|(_, granted)| granted.spec()).collect(), warning))
    }
}

/// An empty list from half a search would tell the model that nothing fits.
fn listed<T: Serialize>(found: Vec<T>, warning: Option<String>) -> ToolOutput {
    match warning {
        Some(_) if found.is_empty() => ToolOutput::error(ON_WORDS_ALONE),
        _ => ToolOutput::text(json!(found).to_string()),
    }
}
