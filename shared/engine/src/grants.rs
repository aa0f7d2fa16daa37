//! What a run may use: what its own version was granted, less whatever has been revoked since.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use oa_domain::agent::{Bindings, Definition, Delegation, Rule};
use oa_domain::memory::Memory;
use oa_domain::model::ToolSpec;
use oa_domain::tool::{Tool, offered_name};
use oa_domain::{Bound, ResourceId, limits};
use oa_journal::Origin;
use oa_schema::{Misfit, Schema};
use serde_json::Value;

use crate::Builtin;

/// Each costs a check of all the arguments.
const NULLS_TRIED: usize = 64;

#[derive(Default)]
pub struct Grants {
    /// By the name that the model sees.
    pub tools: BTreeMap<String, GrantedTool>,
    /// Tools that are granted by name but that their servers no longer list.
    pub missing: Vec<String>,
    pub skills: Vec<Bound>,
    pub delegates: Delegates,
    pub builtins: Vec<GrantedBuiltin>,
    pub client_tools: bool,
    pub notes: Option<GrantedNotes>,
}

/// The notes that a run reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GrantedNotes {
    OfItsUser,
    /// What one user tells an agent must not reach another, so only a run with no user writes them.
    OfItsAgent {
        may_write: bool,
    },
}

impl GrantedNotes {
    pub fn may_write(self) -> bool {
        self != Self::OfItsAgent { may_write: false }
    }
}

pub struct GrantedBuiltin {
    pub tool: &'static Builtin,
    rules: Vec<Rule>,
}

pub struct GrantedTool {
    pub server: Bound,
    pub tool: Arc<Tool>,
    rules: Vec<Rule>,
    /// A tool in `ask` is gone from the server, and this one may be it under another name.
    is_suspect: bool,
    schema: OnceLock<Option<Schema>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Delegates {
    #[default]
    None,
    Team,
    /// Never empty.
    Listed(Vec<Bound>),
}

impl Grants {
    /// `now` and `bindings` are the run's agent as it is now, and `servers` what each of its servers lists.
    pub fn new(
        origin: &Origin,
        now: &Definition,
        bindings: &Bindings,
        servers: &[(Bound, Arc<[Arc<Tool>]>)],
        builtins: &'static [Builtin],
    ) -> Self {
        let then = &origin.definition;
        let mut grants = Self {
            skills: still(&origin.bindings.skills, &bindings.skills),
            delegates: match origin.depth() {
                limits::DEPTH.. => Delegates::None,
                _ => Delegates::of(then, &origin.bindings).and(Delegates::of(now, bindings)),
            },
            client_tools: then.client_tools && now.client_tools,
            notes: match (then.memory, now.memory) {
                (Memory::User, Memory::User) if origin.user.is_some() => Some(GrantedNotes::OfItsUser),
                (Memory::Agent, Memory::Agent) => {
                    Some(GrantedNotes::OfItsAgent { may_write: origin.user.is_none() })
                }
                _ => None,
            },
            ..Self::default()
        };
        for (server, tools) in servers.iter().filter(|(server, _)| holds(&bindings.servers, server.id)) {
            let (Some(then), Some(now)) = (then.server_grant(&server.name), now.server_grant(&server.name))
            else {
                continue;
            };
            let is_listed = |name: &str| tools.iter().any(|tool| tool.name == name);
            let is_suspect = [then, now].iter().any(|grant| grant.lost_asks(is_listed).next().is_some());
            let granted = tools.iter().filter(|tool| then.allows(&tool.name) && now.allows(&tool.name));
            for tool in granted.filter(|tool| tool.set_aside.is_none()) {
                let granted = GrantedTool {
                    server: server.clone(),
                    tool: tool.clone(),
                    rules: rules_for(&tool.name, [&then.ask, &now.ask]),
                    is_suspect,
                    schema: OnceLock::new(),
                };
                grants.tools.insert(offered_name(&server.name, &tool.name), granted);
            }
            let named = then.allow.iter().flatten().filter(|name| now.allows(name));
            let missing = named.filter(|name| !is_listed(name));
            grants.missing.extend(missing.map(|name| format!("`{name}` of `{}`", server.name)));
        }
        let granted =
            builtins.iter().filter(|tool| [then, now].iter().all(|agent| (tool.is_granted)(agent, &grants)));
        let with_rules = |tool: &'static Builtin| GrantedBuiltin {
            tool,
            rules: rules_for(tool.name, [&then.ask, &now.ask]),
        };
        Self { builtins: granted.map(with_rules).collect(), ..grants }
    }
}

fn rules_for(tool: &str, versions: [&Vec<Rule>; 2]) -> Vec<Rule> {
    versions.into_iter().flatten().filter(|rule| rule.covers(tool)).cloned().collect()
}

impl GrantedBuiltin {
    pub(crate) fn asks(&self, arguments: &Value) -> bool {
        self.rules.iter().any(|rule| rule.asks(&(self.tool.spec)().parameters, arguments))
    }
}

impl GrantedTool {
    pub fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: offered_name(&self.server.name, &self.tool.name),
            description: self.tool.description.clone(),
            parameters: self.tool.input_schema.clone(),
        }
    }

    /// Models write null for an argument that they mean to leave out. It is left out where the schema has no null.
    pub(crate) fn fit(&self, arguments: &Arc<Value>) -> Result<Arc<Value>, Misfit> {
        let Err(misfit) = self.check(arguments) else { return Ok(arguments.clone()) };
        let fields = arguments.as_object().into_iter().flatten();
        let (nulls, given): (Vec<_>, Vec<_>) =
            fields.map(|(k, v)| (k.clone(), v.clone())).partition(|(_, it)| it.is_null());
        let mut fitted = Value::from_iter(given);
        if !(1..=NULLS_TRIED).contains(&nulls.len()) || self.check(&fitted).is_err() {
            return Err(misfit);
        }
        for (name, null) in nulls {
            fitted[&name] = null;
            if self.check(&fitted).is_err() {
                fitted.as_object_mut().map(|fields| fields.shift_remove(&name));
            }
        }
        Ok(Arc::new(fitted))
    }

    /// A schema that does not compile is left to its server to enforce.
    fn check(&self, arguments: &Value) -> Result<(), Misfit> {
        let schema = self
            .schema
            .get_or_init(|| Schema::compile(&oa_schema::relax(self.tool.input_schema.clone())).ok());
        schema.as_ref().map_or(Ok(()), |schema| schema.check(arguments))
    }

    pub(crate) fn asks(&self, arguments: &Value) -> bool {
        self.is_suspect || self.rules.iter().any(|rule| rule.asks(&self.tool.input_schema, arguments))
    }
}

impl Delegates {
    pub fn permit(&self, agent: ResourceId) -> bool {
        match self {
            Self::None => false,
            Self::Team => true,
            Self::Listed(agents) => holds(agents, agent),
        }
    }

    fn of(definition: &Definition, bindings: &Bindings) -> Self {
        match definition.delegation {
            Delegation::None => Self::None,
            Delegation::Team => Self::Team,
            Delegation::Listed => Self::listed(bindings.delegates.clone()),
        }
    }

    fn listed(agents: Vec<Bound>) -> Self {
        if agents.is_empty() { Self::None } else { Self::Listed(agents) }
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => Self::None,
            (Self::Team, narrower) | (narrower, Self::Team) => narrower,
            (Self::Listed(then), Self::Listed(now)) => Self::listed(still(&then, &now)),
        }
    }
}

fn holds(bounds: &[Bound], id: ResourceId) -> bool {
    bounds.iter().any(|bound| bound.id == id)
}

fn still(then: &[Bound], now: &[Bound]) -> Vec<Bound> {
    then.iter().filter(|bound| holds(now, bound.id)).cloned().collect()
}
