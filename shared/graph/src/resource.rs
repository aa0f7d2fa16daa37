//! What the graph keeps of an agent, a server or a skill.

use oa_domain::agent::{Agent, Delegation};
use oa_domain::graph::NodeKind;
use oa_domain::skill::Skill;
use oa_domain::tool::{Tool, offered_name};
use oa_domain::{Bound, ResourceId};
use serde::{Deserialize, Serialize};

use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub(crate) kind: NodeKind,
    pub(crate) bound: Bound,
    /// One for an agent or a skill; for a server, one for each tool, in the order of their names.
    pub(crate) entries: Vec<Entry>,
    pub(crate) grants: Grants,
}

/// One thing that a search can find.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub tool: Option<String>,
    pub text: Text,
}

/// Empty for all but agents.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grants {
    /// Each with the tools allowed, when that is not all of them.
    pub servers: Vec<(ResourceId, Option<Vec<String>>)>,
    pub skills: Vec<ResourceId>,
    pub delegates: Vec<ResourceId>,
    pub whole_team: bool,
}

impl Resource {
    pub fn agent(bound: Bound, agent: &Agent) -> Self {
        let Agent { definition, bindings, .. } = agent;
        let ids = |all: &[Bound]| all.iter().map(|bound| bound.id).collect();
        let allowed =
            |server: &Bound| Some((server.id, definition.server_grant(&server.name)?.allow.clone()));
        let listed = definition.delegation == Delegation::Listed;
        let grants = Grants {
            servers: bindings.servers.iter().filter_map(allowed).collect(),
            skills: ids(&bindings.skills),
            delegates: if listed { ids(&bindings.delegates) } else { Vec::new() },
            whole_team: definition.delegation == Delegation::Team,
        };
        Self { grants, ..Self::single(NodeKind::Agent, bound, &definition.description) }
    }

    pub fn skill(bound: Bound, skill: &Skill) -> Self {
        Self::single(NodeKind::Skill, bound, &skill.description)
    }

    /// Tools that are set aside are left out, since no model could call them.
    pub fn server(bound: Bound, tools: &[Tool]) -> Self {
        let entry = |tool: &Tool| Entry {
            tool: Some(tool.name.clone()),
            text: Text::named(&format!("{} {}", bound.name, tool.name), &tool.description),
        };
        let mut entries: Vec<_> = tools.iter().filter(|tool| tool.set_aside.is_none()).map(entry).collect();
        entries.sort_by(|a, b| a.tool.cmp(&b.tool));
        Self { kind: NodeKind::Server, bound, entries, grants: Grants::default() }
    }

    fn single(kind: NodeKind, bound: Bound, description: &str) -> Self {
        let entries = vec![Entry { tool: None, text: Text::named(bound.name.as_str(), description) }];
        Self { kind, bound, entries, grants: Grants::default() }
    }

    /// Its own name, or the name that a model sees for one of its tools.
    pub(crate) fn name_of(&self, tool: Option<&str>) -> String {
        tool.map_or_else(|| self.bound.name.to_string(), |tool| offered_name(&self.bound.name, tool))
    }
}
