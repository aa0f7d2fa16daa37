//! The `find_tools` tool.

use std::collections::BTreeMap;

use oa_domain::TeamId;
use oa_domain::graph::Found;
use oa_domain::model::ToolSpec;
use oa_domain::tool::sha256_hex;
use oa_search::Scope;
use serde::Serialize;
use serde_json::json;

use crate::Toolbox;
use super::prelude::*;




pub(super) const HITS: usize = 8;
const ON_WORDS_ALONE: &str = "Nothing has these words, and search by meaning is not working now. \
    Try other words.";

/// You have more tools than are listed. Finds those that fit a need, to be used with call_tool.
#[derive(Deserialize, JsonSchema)]
pub struct FindTools {
    /// What you need to do, or a tool's name.
    query: String,
}

impl Tool for FindTools {
    const NAME: &'static str = "find_tools";
    const REACH: Reach = Reach::Inside;
    const OFFER: Offer = Offer::WhenSearching;

    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        !grants.tools.is_empty()
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let Context { toolbox, access, .. } = context;
        let (tools, warning) = toolbox.best_tools(access.team.id, &access.grants, &self.query, HITS).await?;
        Ok(Done { basis: Some(tools_basis(&access.grants)), ..listed(tools, warning).into() })
    }

    async fn would_give(&self, recorded: &Outcome, context: &Context<'_>) -> Result<bool, StoreError> {
        Ok(recorded.basis == Some(tools_basis(&context.access.grants)))
    }
}

/// A digest of the tools that a search chooses among. What it has learned of them is left out.
pub fn tools_basis(grants: &Grants) -> String {
    let specs = Vec::from_iter(grants.tools.values().map(|granted| granted.spec()));
    sha256_hex(json!(specs).to_string())
}

impl Toolbox {
    /// A tool that `text` names exactly comes first, so that every granted tool can be reached. With the
    /// tools comes the search's warning.
    pub async fn best_tools(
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
pub(super) fn listed<T: Serialize>(found: Vec<T>, warning: Option<String>) -> ToolOutput {
    match warning {
        Some(_) if found.is_empty() => ToolOutput::error(ON_WORDS_ALONE),
        _ => ToolOutput::text(json!(found).to_string()),
    }
}
