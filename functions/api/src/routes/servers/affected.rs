//! The agents whose grants no longer fit a server's tools.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use oa_domain::TeamId;
use oa_domain::agent::{Agent, Grant};
use oa_domain::tool::{Tool, ToolServer};

use crate::prelude::*;
use crate::references::quoted;
use crate::routes::agents::grants::unmeetable;

const READS_AT_ONCE: usize = 32;
const WARNINGS: usize = 20;

/// The agents, by what is wrong and what comes of it.
#[derive(Default)]
pub struct Affected(BTreeMap<String, Vec<Name>>);

impl Affected {
    pub fn names(&self) -> Vec<Name> {
        self.0.values().flatten().cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .take(WARNINGS)
            .map(|(fault, agents)| format!("{fault}; change the grants of {}", quoted(agents)))
    }
}

pub async fn agents(api: &Api, team: TeamId, server: &Named<ToolServer>) -> Result<Affected> {
    let (holders, mut affected) = (api.store.holders(team, server.id).await?, Affected::default());
    let tools = api.tools_of(team, server).await?;
    let listed = tools.iter().map(|tool| tool.name.as_str()).collect();
    for batch in holders.chunks(READS_AT_ONCE) {
        let found = try_join_all(batch.iter().map(|name| api.store.find::<Agent>(team, name))).await?;
        for agent in found.into_iter().flatten().map(|item| item.value) {
            let Some(grant) = agent.body.definition.server_grant(&server.name) else { continue };
            for fault in faults(&tools, &listed, grant) {
                affected.0.entry(fault).or_default().push(agent.name.clone());
            }
        }
    }
    Ok(affected)
}

fn faults(tools: &[Tool], listed: &BTreeSet<&str>, grant: &Grant) -> BTreeSet<String> {
    let lost = grant.lost_asks(|tool| listed.contains(tool));
    let lost = lost.map(|tool| {
        format!("`{tool}` is in `ask` and the server no longer lists it, so every call to the server asks")
    });
    let missing = grant.allow.iter().flatten().filter(|tool| !listed.contains(tool.as_str()));
    let missing = missing.map(|tool| {
        format!("`{tool}` is in `allow` and the server no longer lists it, so runs fail as they start")
    });
    let unmet = grant.ask.iter().filter_map(|rule| unmeetable(tools, grant, rule));
    lost.chain(missing).chain(unmet.map(|fault| format!("{fault}, so it asks every time"))).collect()
}
