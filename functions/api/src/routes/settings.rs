//! A team's settings, and the limits that the operator puts on it.

use std::fmt::Display;

use oa_domain::audit::{Action, AuditKind};
use oa_domain::model::ModelName;
use oa_domain::provider::{ModelType, Provider};
use oa_domain::resource::{SearchRequest, SettingsRequest};
use oa_domain::team::{Quota, SearchKind, Settings, Team, WebSearch};
use oa_domain::user::EndUsers;
use oa_domain::{ResourceId, TeamId, web_url};
use oa_store::Item;

use crate::prelude::*;
use crate::references::check_unneeded;

pub fn routes() -> Vec<Route> {
    let path = "/teams/{team}/settings";
    vec![
        Route::get(path, Member, get).named("get_settings", "Get the team's settings"),
        Route::patch(path, Needs(Permission::TeamWrite), update)
            .named("update_settings", "Change the settings that are given; null resets one")
            .example(json!({"default_model": "anthropic/claude-sonnet-5-5", "monthly_budget_usd": 200})),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Settings")]
struct SettingsView {
    default_model: Option<ModelName>,
    decision_model: Option<ModelName>,
    embedding_model: Option<ModelName>,
    transcription_model: Option<ModelName>,
    speech_model: Option<ModelName>,
    search: Option<SearchView>,
    retention_days: u32,
    /// The limits in force.
    #[serde(flatten)]
    limits: Limits,
    operator_limits: Limits,
    /// Those that a change by this caller replaces: the operator's, or the admins'.
    own_limits: Limits,
    bedrock_role: bool,
    end_users: Option<EndUsers>,
    secrets_set: Vec<&'static str>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "WebSearch")]
struct SearchView {
    kind: SearchKind,
    url: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Limits {
    max_live_runs: Option<u32>,
    monthly_budget_usd: Option<f64>,
}

fn view(settings: Settings, caller: &Caller) -> SettingsView {
    let limits = |Quota { max_live_runs, monthly_budget_usd }| Limits { max_live_runs, monthly_budget_usd };
    let has_key = settings.search.as_ref().is_some_and(|search| search.api_key.is_some());
    SettingsView {
        retention_days: settings.retention_days(),
        limits: limits(settings.quota()),
        operator_limits: limits(settings.operator_limits),
        own_limits: limits(if caller.is_operator() {
            settings.operator_limits
        } else {
            settings.admin_limits
        }),
        default_model: settings.default_model,
        decision_model: settings.decision_model,
        embedding_model: settings.embedding_model,
        transcription_model: settings.transcription_model,
        speech_model: settings.speech_model,
        search: settings
            .search
            .map(|search| SearchView { kind: search.kind, url: search.url.map(Into::into) }),
        bedrock_role: settings.bedrock_role,
        end_users: settings.end_users,
        secrets_set: has_key.then_some("search.api_key").into_iter().collect(),
    }
}

async fn get(State(api): State<Api>, caller: Caller) -> Result<Tagged<SettingsView>> {
    let team = load(&api, &caller).await?;
    Ok(Tagged::new(view(team.value.settings, &caller), team.revision))
}

async fn update(
    State(api): State<Api>,
    caller: Caller,
    if_match: IfMatch,
    Json(request): Json<SettingsRequest>,
) -> Result<Tagged<SettingsView>> {
    let queue = api.runs.queue(caller.team.id);
    let attempt = || async {
        let mut ledger = api.store.open_ledger(caller.team.id).await?;
        let mut team = load(&api, &caller).await?;
        if_match.check("settings", team.revision)?;
        let old = team.value.settings.clone();
        apply(&request, &api, &caller, &mut team.value.settings).await?;
        ledger.write().put(team.key, &team.value, Expect::Revision(team.revision))?;
        let has_new_limits = team.value.settings.quota() != old.quota();
        let changed = crate::audit::changed(&old, &team.value.settings);
        api.record(ledger.write(), &caller, Action::Update, AuditKind::Settings, &team.value.name, changed)?;
        if has_new_limits {
            queue.reopen_at(ledger.write(), api.ports.clock.now())?;
        }
        Ok((Tagged::new(view(team.value.settings, &caller), ledger.commit().await?), has_new_limits))
    };
    let (settings, has_new_limits) = api.in_turn(caller.team.id, attempt).await?;
    if has_new_limits && let Err(error) = queue.reopen().await {
        tracing::warn!(%error, "the runs that a team's limits held are left to the sweep");
    }
    Ok(settings)
}

async fn load(api: &Api, caller: &Caller) -> Result<Item<Team>> {
    Ok(api.store.team(caller.team.id).await?.ok_or_else(|| Problem::not_found("team", &caller.team.name))?)
}

async fn apply(request: &SettingsRequest, api: &Api, caller: &Caller, settings: &mut Settings) -> Result<()> {
    let team = caller.team.id;
    if matches!(request.default_model, Patch::Clear) && settings.default_model.is_some() {
        check_unneeded(
            "default_model, on which `hub` runs,",
            &api.needing_agent(team, ResourceId::HUB).await?,
        )?;
    }
    for (field, kind, given, setting) in [
        ("default_model", ModelType::Chat, &request.default_model, &mut settings.default_model),
        ("decision_model", ModelType::Decision, &request.decision_model, &mut settings.decision_model),
        ("embedding_model", ModelType::Embedding, &request.embedding_model, &mut settings.embedding_model),
        (
            "transcription_model",
            ModelType::Transcription,
            &request.transcription_model,
            &mut settings.transcription_model,
        ),
        ("speech_model", ModelType::Speech, &request.speech_model, &mut settings.speech_model),
    ] {
        let model = given.clone().apply(setting.clone());
        if let Some(new) = model.as_ref().filter(|_| model != *setting) {
            check_model(api, team, field, kind, new).await?;
        }
        *setting = model;
    }
    match &request.search {
        Patch::Keep => {}
        Patch::Clear => settings.search = None,
        Patch::Set(search) => {
            settings.search = Some(web_search(search, api, team, settings.search.as_ref()).await?)
        }
    }
    settings.retention_days = request.retention_days.clone().apply(settings.retention_days);
    Settings::check_retention(settings.retention_days())?;
    settings.end_users = request.end_users.clone().apply(settings.end_users.take());
    settings.end_users.iter().try_for_each(EndUsers::check)?;
    let Settings { operator_limits: high, admin_limits: low, .. } = settings;
    limit(caller, "max_live_runs", &request.max_live_runs, &mut high.max_live_runs, &mut low.max_live_runs)?;
    let (high, low) = (&mut high.monthly_budget_usd, &mut low.monthly_budget_usd);
    limit(caller, "monthly_budget_usd", &request.monthly_budget_usd, high, low)?;
    let bedrock_role = request.bedrock_role.clone().apply(Some(settings.bedrock_role)).unwrap_or_default();
    if bedrock_role != settings.bedrock_role && !caller.is_operator() {
        return Err(ProblemCode::Forbidden
            .because("bedrock_role: changing it needs the operator's token")
            .into());
    }
    settings.bedrock_role = bedrock_role;
    Ok(())
}

/// The operator and the team's admins each have a figure of their own, and the lower is in force.
fn limit<N: Copy + Default + Display + PartialOrd>(
    caller: &Caller,
    field: &str,
    given: &Patch<N>,
    operators: &mut Option<N>,
    admins: &mut Option<N>,
) -> Result<(), Problem> {
    match (given, *operators) {
        (Patch::Keep, _) => {}
        (Patch::Set(new), _) if *new < N::default() => {
            return Err(Problem::invalid(format!("{field}: cannot be negative")));
        }
        _ if caller.is_operator() => *operators = given.clone().apply(None),
        (Patch::Set(new), Some(highest)) if *new > highest => {
            let detail =
                format!("{field}: the operator's limit is {highest}, and an admin may only lower it");
            return Err(ProblemCode::Forbidden.because(detail));
        }
        _ => *admins = given.clone().apply(None),
    }
    Ok(())
}

/// Only a decision model must be listed under its provider, since listing it is what tries it.
async fn check_model(api: &Api, team: TeamId, field: &str, kind: ModelType, model: &ModelName) -> Result<()> {
    let ModelName { provider, id } = model;
    let found = api.store.find::<Provider>(team, provider).await?.map(|item| item.value.body);
    if let Some(found) = &found {
        let (manifest, _) = super::providers::kind(api, team, &found.kind, Some(found)).await?;
        if matches!(kind, ModelType::Transcription | ModelType::Speech)
            && !manifest.model_types.contains(&kind)
        {
            return Err(
                Problem::invalid(format!("{field}: the kind `{}` has no {kind} models", found.kind)).into()
            );
        }
    }
    let fault = match found.map(|found| found.model(id).map(|model| model.kind)) {
        None => format!("the team has no provider `{provider}`; add it first"),
        Some(None) if kind == ModelType::Decision => {
            format!("add `{id}` to `{provider}` with type `decision` first")
        }
        Some(Some(listed)) if listed != kind => format!("{model} has type `{listed}`, not `{kind}`"),
        Some(_) => return Ok(()),
    };
    Err(Problem::invalid(format!("{field}: {fault}")).into())
}

async fn web_search(
    request: &SearchRequest,
    api: &Api,
    team: TeamId,
    old: Option<&WebSearch>,
) -> Result<WebSearch> {
    let url = request.url.as_deref().map(|url| web_url("search.url", url)).transpose()?;
    if let Some(Err(error)) = url.as_ref().map(|url| api.net.check(url)) {
        return Err(Problem::invalid(format!("search.url: {error}")).into());
    }
    let (kind, moved) = (request.kind, old.is_some_and(|old| old.kind != request.kind || old.url != url));
    let old_key = old.and_then(|old| old.api_key.as_ref());
    let api_key = api.reseal(team, "search.api_key", &request.api_key, old_key, moved).await?;
    let missing = match kind {
        SearchKind::Searxng if url.is_none() => "url",
        SearchKind::Brave | SearchKind::Tavily if api_key.is_none() => "api_key",
        _ => return Ok(WebSearch { kind, url, api_key }),
    };
    Err(Problem::invalid(format!(
        "search.{missing}: is required for `{kind}`; set `search` to null to remove it"
    ))
    .into())
}
