//! Holds a definition against what the team has.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use oa_domain::agent::{Agent, AgentRequest, Ask, Bindings, Delegation, ServerGrant};
use oa_domain::provider::Provider;
use oa_domain::skill::Skill;
use oa_domain::team::Team;
use oa_domain::text::{clip, nearest};
use oa_domain::tool::McpServer;
use oa_domain::{Bound, ResourceId, TeamId};

use crate::prelude::*;

/// Finds what each name in the definition of the agent `own` stands for now.
pub async fn bind(api: &Api, team: TeamId, own: ResourceId, definition: &AgentRequest) -> Result<Bindings> {
    let mut servers = Vec::new();
    for grant in &definition.mcp_servers {
        let server = granted::<McpServer>(api, team, "mcp_servers", &grant.name).await?;
        check_tools(api, team, &server, grant).await?;
        servers.push(server.bound());
    }
    let skills =
        try_join_all(definition.skills.iter().map(|name| granted::<Skill>(api, team, "skills", name)))
            .await?;
    let delegates = definition.delegates.iter().map(|name| async move {
        if name.is(&definition.name) {
            return Ok(Some(Bound { id: own, name: name.clone() }));
        }
        match granted::<Agent>(api, team, "delegates", name).await {
            Err(ApiError::Refused(_)) if definition.delegation != Delegation::Listed => Ok(None),
            found => found.map(|agent| Some(agent.bound())),
        }
    });
    let delegates = try_join_all(delegates).await?.into_iter().flatten().collect();
    Ok(Bindings { servers, skills: skills.iter().map(Named::bound).collect(), delegates })
}

async fn granted<T: Resource>(api: &Api, team: TeamId, field: &str, name: &Name) -> Result<Named<T>> {
    let missing =
        || Problem::invalid(format!("{field}: the team has no {} `{name}`; create it first", T::NOUN));
    Ok(api.store.find(team, name).await?.ok_or_else(missing)?.value)
}

/// A misspelt name in `ask` would let the real tool run without approval.
async fn check_tools(api: &Api, team: TeamId, server: &Named<McpServer>, grant: &ServerGrant) -> Result<()> {
    let asked = grant.ask.iter().map(Ask::tool).filter(|tool| *tool != "*");
    let named: Vec<_> = grant.allow.iter().flatten().map(String::as_str).chain(asked).collect();
    if named.is_empty() {
        return Ok(());
    }
    let tools = api.tools_of(team, server).await?;
    let known: BTreeSet<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    let Some(unknown) = named.into_iter().find(|tool| !known.contains(tool)) else { return Ok(()) };
    let remedy = match nearest(unknown, known) {
        _ if unknown == "*" => "to grant every tool, leave `allow` out".into(),
        Some(guess) => format!("did you mean `{guess}`? If the tool is new, discover the server again"),
        None => "it listed none when it was last discovered".into(),
    };
    let (server, unknown) = (&server.name, clip(unknown, 130));
    Err(Problem::invalid(format!("mcp_servers: `{server}` has no tool `{unknown}`; {remedy}")).into())
}

/// A rollback must not hand an old grant to something new that took the old name.
pub fn check_not_inherited(earlier: &Agent, now: &Bindings) -> Result<(), Problem> {
    let then = &earlier.bindings;
    let mut pairs =
        [(&then.servers, &now.servers), (&then.skills, &now.skills), (&then.delegates, &now.delegates)]
            .into_iter()
            .flat_map(|(then, now)| then.iter().map(move |bound| (bound, now)));
    match pairs.find(|(bound, now)| now.iter().any(|new| new.name.is(&bound.name) && new.id != bound.id)) {
        None => Ok(()),
        Some((Bound { name, .. }, _)) => Err(Problem::invalid(format!(
            "version {} was granted an earlier `{name}`, since deleted; to grant the new one, replace the agent",
            earlier.version
        ))),
    }
}

pub async fn warnings(api: &Api, team: &Team, definition: &AgentRequest) -> Result<Vec<String>> {
    let mut warnings = definition.warnings();
    let models = [&definition.model].into_iter().chain(&definition.parser_model);
    for provider in models.map(|model| &model.name.provider).collect::<BTreeSet<_>>() {
        if api.store.find::<Provider>(team.id, provider).await?.is_none() {
            warnings.push(format!("the team has no provider `{provider}` yet; add it before starting a run"));
        }
    }
    if definition.decide && team.settings.decision_model.is_none() {
        warnings.push("`decide` will fail until the team's settings name a `decision_model`".into());
    }
    for grant in &definition.mcp_servers {
        warnings.extend(unknown_arguments(api, team.id, grant).await?);
    }
    Ok(warnings)
}

/// A rule on a misspelt argument never asks. It is only a warning, as a tool may take more than it declares.
async fn unknown_arguments(api: &Api, team: TeamId, grant: &ServerGrant) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !grant.ask.iter().any(|ask| matches!(ask, Ask::When(_))) {
        return Ok(warnings);
    }
    let Some(server) = api.store.find::<McpServer>(team, &grant.name).await? else { return Ok(warnings) };
    let tools = api.tools_of(team, &server.value).await?;
    for ask in &grant.ask {
        let Ask::When(rule) = ask else { continue };
        let covered = tools.iter().filter(|tool| ask.covers(&tool.name));
        let declared = covered.filter_map(|tool| tool.input_schema["properties"].as_object());
        let known: BTreeSet<&str> = declared.flat_map(|fields| fields.keys().map(String::as_str)).collect();
        if let Some(unknown) = rule.when.keys().find(|argument| !known.contains(argument.as_str()))
            && let Some(guess) = nearest(unknown, known)
        {
            let (tool, server, unknown) = (&rule.tool, &grant.name, clip(unknown, 80));
            warnings.push(format!(
                "`{tool}` of `{server}` declares no argument `{unknown}`, so its rule in `ask` may never match; \
                 did you mean `{guess}`?"
            ));
        }
    }
    Ok(warnings)
}
