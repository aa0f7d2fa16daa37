//! Holds a definition against what the team has.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use oa_domain::agent::{Agent, Bindings, Definition, Delegation, Grant, Rule};
use oa_domain::provider::{ModelType, Provider};
use oa_domain::resource::Kind;
use oa_domain::skill::Skill;
use oa_domain::team::Team;
use oa_domain::text::{clip, remedy};
use oa_domain::tool::{Tool, ToolServer};
use oa_domain::{Bound, ResourceId, TeamId};

use crate::prelude::*;
use crate::routes::providers;

/// Finds what each name in the definition of the agent `own` stands for now.
pub async fn bind(api: &Api, team: TeamId, own: ResourceId, definition: &Definition) -> Result<Bindings> {
    bind_among(api, team, own, definition, &Unsaved::default()).await
}

/// What an overlay has, whether or not the team does.
#[derive(Default)]
pub struct Unsaved {
    pub agents: Vec<Bound>,
    pub skills: Vec<Bound>,
}

pub async fn bind_among(
    api: &Api,
    team: TeamId,
    own: ResourceId,
    definition: &Definition,
    unsaved: &Unsaved,
) -> Result<Bindings> {
    check_models(api, team, definition).await?;
    oa_tools::check_rules(definition)?;
    let mut servers = Vec::new();
    let grants = definition
        .mcp_servers
        .iter()
        .map(|it| (Kind::McpServer, it))
        .chain(definition.apis.iter().map(|it| (Kind::Api, it)));
    for (kind, grant) in Vec::from_iter(grants) {
        let (field, name) = (field_of(kind), &grant.name);
        let server = match api.store.find::<ToolServer>(team, name).await?.map(|item| item.value) {
            Some(server) if server.body.kind() == kind => server,
            Some(other) => {
                return Err(Problem::invalid(format!(
                    "{field}: `{name}` is an {}; grant it under `{}`",
                    other.body.kind().noun(),
                    field_of(other.body.kind())
                ))
                .into());
            }
            None => {
                return Err(Problem::invalid(format!(
                    "{field}: the team has no {} `{name}`; create it first",
                    kind.noun()
                ))
                .into());
            }
        };
        check_tools(api, team, &server, grant).await?;
        servers.push(server.bound());
    }
    let skills = try_join_all(
        definition.skills.iter().map(|name| granted::<Skill>(api, team, "skills", name, &unsaved.skills)),
    )
    .await?;
    let delegates = definition.delegates.iter().map(|name| async move {
        if name.is(&definition.name) {
            return Ok(Some(Bound { id: own, name: name.clone() }));
        }
        match granted::<Agent>(api, team, "delegates", name, &unsaved.agents).await {
            Err(ApiError::Refused(_)) if definition.delegation != Delegation::Listed => Ok(None),
            found => found.map(Some),
        }
    });
    let delegates = try_join_all(delegates).await?.into_iter().flatten().collect();
    Ok(Bindings { servers, skills, delegates })
}

fn field_of(kind: Kind) -> &'static str {
    if kind == Kind::Api { "apis" } else { "mcp_servers" }
}

async fn granted<T: Resource>(
    api: &Api,
    team: TeamId,
    field: &str,
    name: &Name,
    unsaved: &[Bound],
) -> Result<Bound> {
    if let Some(bound) = unsaved.iter().find(|bound| bound.name.is(name)) {
        return Ok(bound.clone());
    }
    let missing =
        || Problem::invalid(format!("{field}: the team has no {} `{name}`; create it first", T::NOUN));
    Ok(api.store.find::<T>(team, name).await?.ok_or_else(missing)?.value.bound())
}

/// A provider that the team lacks is only a warning, so that agents can be written first.
async fn check_models(api: &Api, team: TeamId, definition: &Definition) -> Result<()> {
    for (field, model) in ["model", "parser_model"].into_iter().zip(definition.models()) {
        let Some(provider) = api.store.find::<Provider>(team, &model.provider).await? else { continue };
        if let Some(kind) = provider.value.body.other_than_chat(&model.id) {
            return Err(Problem::invalid(format!(
                "{field}: {model} has type `{kind}`; an agent needs a chat model"
            ))
            .into());
        }
    }
    Ok(())
}

async fn check_tools(api: &Api, team: TeamId, server: &Named<ToolServer>, grant: &Grant) -> Result<()> {
    if grant.allow.is_none() && grant.ask.is_empty() {
        return Ok(());
    }
    let tools = api.tools_of(team, server).await?;
    let kind = server.body.kind();
    check_names(kind, &tools, grant)?;
    match grant.ask.iter().find_map(|rule| unmeetable(&tools, grant, rule)) {
        Some(fault) => Err(Problem::invalid(format!("{}: {fault}", field_of(kind))).into()),
        None => Ok(()),
    }
}

/// Why none of the tools that the rule covers can meet it.
pub fn unmeetable(tools: &[Tool], grant: &Grant, rule: &Rule) -> Option<String> {
    let covered = tools.iter().filter(|tool| rule.covers(&tool.name) && grant.allows(&tool.name));
    let obstacles: Vec<_> =
        covered.map(|tool| Some((&tool.name, rule.obstacle(&tool.input_schema)?))).collect::<Option<_>>()?;
    let (tool, obstacle) = obstacles.first()?;
    Some(format!("the rule in `ask` for `{tool}` of `{}` can never be met: {obstacle}", grant.name))
}

fn check_names(kind: Kind, tools: &[Tool], grant: &Grant) -> Result<(), Problem> {
    let mut named =
        grant.allow.iter().flatten().map(String::as_str).chain(grant.ask.iter().filter_map(Rule::named_tool));
    let known: BTreeSet<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    let Some(unknown) = named.find(|tool| !known.contains(tool)) else { return Ok(()) };
    let remedy = match unknown {
        "*" if kind == Kind::Api => {
            "to grant every operation, write `allow: [\"*\"]` and nothing else in it".into()
        }
        "*" => "to grant every tool, leave `allow` out".into(),
        _ => format!("{} (if the tool is new, discover the server again)", remedy(unknown, known)),
    };
    let (server, unknown) = (&grant.name, clip(unknown, 130));
    Err(Problem::invalid(format!("{}: `{server}` has no tool `{unknown}`; {remedy}", field_of(kind))))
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

pub async fn warnings(api: &Api, team: &Team, definition: &Definition) -> Result<Vec<String>> {
    let mut warnings = definition.warnings();
    let models = [&definition.model].into_iter().chain(&definition.parser_model);
    for provider in models.map(|model| &model.name.provider).collect::<BTreeSet<_>>() {
        let Some(found) = api.store.find::<Provider>(team.id, provider).await? else {
            warnings.push(format!("the team has no provider `{provider}` yet; add it before starting a run"));
            continue;
        };
        let (manifest, _) =
            providers::kind(api, team.id, &found.value.body.kind, Some(&found.value.body)).await?;
        if !manifest.model_types.contains(&ModelType::Chat) {
            warnings.push(format!(
                "the kind of provider `{provider}` has no chat models yet, so a run would fail"
            ));
        }
    }
    if definition.decide && team.settings.decision_model.is_none() {
        warnings.push("`decide` will fail until the team's settings name a `decision_model`".into());
    }
    for grant in Vec::from_iter(definition.server_grants()) {
        warnings.extend(unknown_arguments(api, team.id, grant).await?);
    }
    Ok(warnings)
}

/// Only a warning, as a tool may take more than it declares, and a call without the argument asks.
async fn unknown_arguments(api: &Api, team: TeamId, grant: &Grant) -> Result<Vec<String>> {
    if grant.ask.iter().all(|rule| rule.when.is_empty()) {
        return Ok(Vec::new());
    }
    let Some(server) = api.store.find::<ToolServer>(team, &grant.name).await? else { return Ok(Vec::new()) };
    let tools = api.tools_of(team, &server.value).await?;
    let warning = |rule: &Rule| {
        let mut covered = tools.iter().filter(|tool| rule.covers(&tool.name) && grant.allows(&tool.name));
        let (tool, (unknown, remedy)) =
            covered.find_map(|tool| Some((&tool.name, rule.undeclared(&tool.input_schema)?)))?;
        Some(format!(
            "`{tool}` of `{}` declares no argument `{}`, so a call without it will ask; {remedy}",
            grant.name,
            clip(unknown, 80)
        ))
    };
    Ok(grant.ask.iter().filter_map(warning).collect())
}
