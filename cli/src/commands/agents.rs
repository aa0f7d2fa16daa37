//! `oa agents` and `oa loops`.

use clap::{Args, Subcommand};
use oa_domain::Name;
use oa_domain::agent::{AgentRequest, Delegation, ServerGrant};
use oa_domain::model::ModelName;
use serde_json::{Value, json};

use super::Session;
use super::verbs::{Fields, Named, Verbs, set, show};
use crate::apply;
use crate::client::Api;
use crate::error::Result;
use crate::folder::normal;
use crate::kind::Kind;
use crate::output::{Column, Format, elements, text, yaml};
use crate::terminal::{BOLD, Styled};

#[derive(Subcommand)]
pub enum Agents {
    #[command(flatten)]
    Verbs(Box<Verbs<AgentFields>>),
    /// List an agent's versions, or show one
    Versions {
        #[command(flatten)]
        agent: Named,
        #[arg(id = "number", value_name = "VERSION")]
        version: Option<u32>,
    },
    /// Show how two versions differ
    Diff {
        #[command(flatten)]
        agent: Named,
        /// [default: the one before TO]
        from: Option<u32>,
        /// [default: the newest]
        to: Option<u32>,
    },
    /// Make an earlier version the newest
    Rollback {
        #[command(flatten)]
        agent: Named,
        #[arg(id = "number", value_name = "VERSION")]
        version: u32,
    },
}

const VERSIONS: &[Column] =
    &[("VERSION", "/version"), ("BY", "/changed_by"), ("AT", "/updated_at"), ("MODEL", "/model")];

impl Agents {
    pub async fn run(self, session: &Session) -> Result {
        match self {
            Self::Verbs(verb) => verb.run(session).await,
            Self::Versions { agent, version } => {
                let versions = agent.route(Kind::Agent, session)?.at("versions");
                match version {
                    Some(version) => show(Kind::Agent, session.format, &versions.at(version).get().await?),
                    None => session.format.list(&versions.list().await?, VERSIONS, "there are no versions"),
                }
            }
            Self::Diff { agent, from, to } => {
                diff(&agent.route(Kind::Agent, session)?, from, to, session.format).await
            }
            Self::Rollback { agent, version } => {
                let route = agent.route(Kind::Agent, session)?.at("rollback");
                let reply = route.post(&json!({"version": version})).await?;
                let now = &reply["version"];
                session.format.changed(
                    &reply,
                    format!("{} is as it was in version {version}, as version {now}", agent.name),
                )
            }
        }
    }
}

async fn diff(agent: &Api, from: Option<u32>, to: Option<u32>, format: Format) -> Result {
    let new = to.map_or_else(|| agent.clone(), |to| agent.at("versions").at(to)).get().await?;
    let newer = new["version"].as_u64().unwrap_or_default();
    let old = agent.at("versions").at(from.map_or(newer.saturating_sub(1).max(1), u64::from)).get().await?;
    let [before, after] = [normal::of_reply(Kind::Agent, &old)?, normal::of_reply(Kind::Agent, &new)?];
    if format != Format::Table {
        return format.one(&json!({"from": before, "to": after, "is_same": before == after}));
    }
    let verb = if before == after { "is the same as" } else { "differs from" };
    let heading = Styled::new(
        BOLD,
        format!("version {newer}, by {}, {verb} version {}", text(&new["changed_by"]), old["version"]),
    );
    heading.line().append(apply::diff::lines(&yaml(&before)?, &yaml(&after)?)).print()
}

#[derive(Args, Default)]
pub struct AgentFields {
    /// The model, whose options are kept
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<ModelName>,
    /// What the agent is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// How it is to work
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,
    /// Grant a server's tools: those listed, or all of them
    #[arg(long, value_name = "SERVER[=TOOL,...]", value_parser = server_grant)]
    mcp_server: Vec<ServerGrant>,
    /// Grant an API's operations: those listed, or all of them with '*'
    #[arg(long, value_name = "API=OPERATION,...", value_parser = api_grant)]
    api: Vec<(Name, Vec<String>)>,
    /// Whose notes it keeps and reads
    #[arg(long, value_parser = ["none", "user", "agent"])]
    memory: Option<String>,
    /// Grant a skill
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skill: Vec<Name>,
    /// Let it delegate to this agent
    #[arg(long, value_name = "AGENT", value_delimiter = ',')]
    delegate: Vec<Name>,
}

impl Fields for AgentFields {
    const KIND: Kind = Kind::Agent;

    async fn edit(self, body: &mut Value, _: &Api) -> Result {
        *body = json!(self.applied_to(body.take())?);
        Ok(())
    }

    fn detail(reply: &Value) -> String {
        format!(", version {}", reply["version"])
    }
}

impl AgentFields {
    fn applied_to(self, mut body: Value) -> Result<AgentRequest> {
        match body.get_mut("model").filter(|model| model.is_object()) {
            Some(with_options) => set(with_options, "name", self.model),
            None => set(&mut body, "model", self.model),
        }
        set(&mut body, "description", self.description);
        set(&mut body, "instructions", self.instructions);
        set(&mut body, "memory", self.memory);
        self.api.into_iter().for_each(|(name, allow)| grant_api(&mut body, &name, allow));
        let mut agent: AgentRequest = oa_document::typed(body)?;
        for grant in self.mcp_server {
            match agent.mcp_servers.iter_mut().find(|had| had.name.is(&grant.name)) {
                Some(had) => {
                    had.allow =
                        had.allow.take().zip(grant.allow).map(|(had, more)| united(had, more, String::eq))
                }
                None => agent.mcp_servers.push(grant),
            }
        }
        if !self.delegate.is_empty() && agent.delegation == Delegation::None {
            agent.delegation = Delegation::Listed;
        }
        agent.skills = united(agent.skills, self.skill, |one, other| one.is(other));
        agent.delegates = united(agent.delegates, self.delegate, |one, other| one.is(other));
        Ok(agent)
    }
}

/// A body whose grants have the wrong form is left for its type to refuse.
fn grant_api(body: &mut Value, name: &Name, more: Vec<String>) {
    if body["apis"].is_null() {
        body["apis"] = json!([]);
    }
    let Value::Array(grants) = &mut body["apis"] else { return };
    match grants.iter_mut().find(|had| had["name"].as_str().is_some_and(|had| name.is(had))) {
        Some(had) => {
            let allow = united(elements(&had["allow"]).iter().map(text).collect(), more, String::eq);
            had["allow"] = if allow.iter().any(|it| it == "*") { json!(["*"]) } else { json!(allow) };
        }
        None => grants.push(json!({"name": name, "allow": more})),
    }
}

fn api_grant(flag: &str) -> Result<(Name, Vec<String>), String> {
    let ServerGrant { name, allow, .. } = server_grant(flag).map_err(|bad| bad.to_string())?;
    let allow = allow.ok_or_else(|| format!("list the operations, or grant them all with '{name}=*'"))?;
    Ok((name, allow))
}

fn united<T>(mut list: Vec<T>, more: Vec<T>, same: impl Fn(&T, &T) -> bool) -> Vec<T> {
    for item in more {
        if !list.iter().any(|had| same(had, &item)) {
            list.push(item);
        }
    }
    list
}

fn server_grant(flag: &str) -> Result<ServerGrant, oa_domain::BadName> {
    let (name, tools) = flag.split_once('=').map_or((flag, None), |(name, tools)| (name, Some(tools)));
    let list =
        |tools: &str| tools.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect();
    Ok(ServerGrant { name: name.parse()?, allow: tools.map(list), ask: Vec::new() })
}

#[derive(Subcommand)]
pub enum Loops {
    /// List them
    List { team: Name },
}

impl Loops {
    pub async fn run(self, session: &Session) -> Result {
        let Self::List { team } = self;
        let loops = session.team(&team)?.at("loops").list().await?;
        session.format.list(&loops, &[("NAME", "/name"), ("DESCRIPTION", "/description")], "there are none")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn granted(in_file: Value, flags: &[&str]) -> Value {
        let mcp_server = flags.iter().map(|flag| server_grant(flag).unwrap()).collect();
        let file = json!({"name": "a", "model": "p/m", "mcp_servers": in_file});
        json!(AgentFields { mcp_server, ..AgentFields::default() }.applied_to(file).unwrap().mcp_servers)
    }

    #[test]
    fn a_grant_flag_adds_to_the_files_tools_and_keeps_ask() {
        let file = json!([{"name": "gh", "allow": ["a", "b"], "ask": ["b"]}]);
        assert_eq!(
            granted(file.clone(), &["GH=b, c"]),
            json!([{"name": "gh", "allow": ["a", "b", "c"], "ask": ["b"]}])
        );
        assert_eq!(granted(file, &["gh"]), json!([{"name": "gh", "ask": ["b"]}]));
    }

    #[test]
    fn a_grant_flag_never_narrows_and_an_empty_list_grants_nothing() {
        assert_eq!(
            granted(json!([{"name": "gh"}]), &["gh=a", "x="]),
            json!([{"name": "gh"}, {"name": "x", "allow": []}])
        );
    }
}
