//! Providers, their kinds and their alerts.

use std::collections::BTreeMap;

use oa_domain::provider::{Alert, ModelEntry, Provider, Timeouts};
use oa_domain::resource::ProviderRequest;
use oa_domain::{Purpose, ResourceId, TeamId};
use oa_plugin::kinds::{self, BuiltIn};
use oa_plugin::manifest::{Manifest, Plugin};
use oa_store::alerts;

use super::models;
use crate::prelude::*;
use crate::references::check_unneeded;
use crate::resource::taken;

mod supplied;

const LONGEST_TIMEOUT: u32 = 300;

pub fn routes() -> Vec<Route> {
    let (all, one) = ("/teams/{team}/providers", "/teams/{team}/providers/{name}");
    let admin = Needs(Permission::ProviderWrite);
    let anthropic = json!({"name": "anthropic", "kind": "anthropic", "settings": {"apiKey": "KEY"}});
    vec![
        Route::post(all, admin, create).named("create_provider", "Add a provider").example(anthropic.clone()),
        Route::get(all, Member, list).named("list_providers", "List the providers"),
        Route::get(one, Member, get).named("get_provider", "Get a provider"),
        Route::put(one, admin, replace)
            .named(
                "replace_provider",
                "Replace a provider; its models, and a secret that is left out, are kept",
            )
            .example(anthropic),
        Route::delete(one, admin, delete).named(
            "delete_provider",
            "Delete a provider and its models, unless a setting or a trigger needs it",
        ),
        Route::get("/teams/{team}/provider-kinds", Member, list_kinds)
            .named("list_provider_kinds", "List the built-in kinds and those from the team's plugins"),
        Route::get("/teams/{team}/alerts", Member, list_alerts)
            .named("list_alerts", "List the providers whose last call failed hard"),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Provider")]
struct ProviderView {
    name: Name,
    kind: Name,
    /// Those that were given and are not secret.
    settings: BTreeMap<String, Value>,
    secrets_set: Vec<String>,
    timeouts: Timeouts,
    models: Vec<ModelEntry>,
    /// The operator supplied it, so its kind and endpoint are fixed.
    supplied: bool,
    alert: Option<Alert>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
struct ProviderKind {
    #[serde(flatten)]
    manifest: Manifest,
    /// What to show in a list of kinds.
    label: String,
    plugin: bool,
}

#[derive(Serialize, JsonSchema)]
struct ProviderAlert {
    provider: Name,
    #[serde(flatten)]
    alert: Alert,
}

fn view(
    api: &Api,
    Named { name, created_at, updated_at, body, .. }: Named<Provider>,
    alert: Option<Alert>,
) -> ProviderView {
    let models = models::entries(&body, api.ports.clock.now());
    let Provider { kind, settings, secrets, timeouts, supplied, .. } = body;
    let secrets_set = secrets.into_keys().collect();
    ProviderView {
        name,
        kind,
        settings,
        secrets_set,
        timeouts,
        models,
        supplied,
        alert,
        created_at,
        updated_at,
    }
}

/// The team's own provider takes the place of one that the operator supplied, and inherits nothing.
async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<ProviderRequest>,
) -> Result<Made<ProviderView>> {
    let team = caller.team.id;
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let old = api.store.find::<Provider>(team, &request.name).await?;
        if let Some(own) = old.as_ref().filter(|old| !old.value.body.supplied) {
            return Err(taken(Provider::NOUN, &own.value.name));
        }
        let provider = api.named(None, request.name.clone(), build(&api, team, &request, None).await?);
        put(ledger.write(), &caller, &provider, Expect::unchanged(old.as_ref()))?;
        api.audit(ledger.write(), &caller, None, Some(&provider))?;
        if let Some(old) = old {
            ledger.write().delete(alerts::key(team, old.value.id), Expect::Anything);
        }
        Ok(Tagged::new(view(&api, provider, None), ledger.commit().await?).made())
    };
    api.in_turn(team, attempt).await
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ProviderView>>> {
    let alerts = api.store.alerts(caller.team.id).await?;
    let with_alert = |provider: Named<Provider>| {
        let alert = alerts.get(&provider.id).cloned();
        view(&api, provider, alert)
    };
    api.list(caller.team.id, &paging, with_alert).await
}

async fn get(State(api): State<Api>, caller: Caller, Path(name): Path<Name>) -> Result<Tagged<ProviderView>> {
    let item = api.load::<Provider>(caller.team.id, &name).await?;
    let alert = api.store.alert(caller.team.id, item.value.id).await?;
    Ok(Tagged::new(view(&api, item.value, alert), item.revision))
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<ProviderRequest>,
) -> Result<Tagged<ProviderView>> {
    same_name(&name, &request.name)?;
    let team = caller.team.id;
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let old = api.load_matching::<Provider>(team, &name, &if_match).await?;
        if old.value.body.supplied {
            supplied::check_stays(&old.value.body, &request)?;
        }
        let body = build(&api, team, &request, Some(&old.value.body)).await?;
        models::check_who_prices(&caller, &old.value.body, &body)?;
        let provider = api.named(Some(&old.value), old.value.name.clone(), body);
        let alert = api.store.alert(team, provider.id).await?;
        put(ledger.write(), &caller, &provider, Expect::Revision(old.revision))?;
        api.audit(ledger.write(), &caller, Some(&old.value), Some(&provider))?;
        Ok(Tagged::new(view(&api, provider, alert), ledger.commit().await?))
    };
    api.in_turn(team, attempt).await
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let team = caller.team.id;
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let old = api.load_matching::<Provider>(team, &name, &if_match).await?;
        check_unneeded(format!("the provider `{name}`"), &api.needing_provider(team, &name).await?)?;
        ledger.write().delete(old.key, Expect::Revision(old.revision));
        api.audit(ledger.write(), &caller, Some(&old.value), None)?;
        ledger.write().delete(alerts::key(team, old.value.id), Expect::Anything);
        ledger.commit().await?;
        Ok(NoContent)
    };
    api.in_turn(team, attempt).await
}

async fn list_kinds(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ProviderKind>>> {
    let plugins = api.store.all::<Named<Plugin>>(Plugin::partition(caller.team.id).query()).await?;
    let built_in = kinds::all().iter().map(|manifest| (manifest.clone(), false));
    let all = built_in.chain(plugins.into_iter().map(|plugin| (plugin.value.body.manifest, true)));
    let all = all.map(|(manifest, plugin)| {
        let label = format!("{}{}", manifest.display_name, if plugin { " from plugin" } else { "" });
        ProviderKind { manifest, label, plugin }
    });
    Ok(Json(paging.of(all.collect())?))
}

async fn list_alerts(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ProviderAlert>>> {
    let (mut alerts, mut standing) = (api.store.alerts(caller.team.id).await?, Vec::new());
    if !alerts.is_empty() {
        for item in api.store.all::<Named<Provider>>(Provider::partition(caller.team.id).query()).await? {
            standing.extend(
                alerts.remove(&item.value.id).map(|alert| ProviderAlert { provider: item.value.name, alert }),
            );
        }
    }
    Ok(Json(paging.of(standing)?))
}

/// The manifest of a kind, and the plugin that it comes from. A `provider` of a plugin stays with it when oa
/// gains a kind of the same name.
pub async fn kind(
    api: &Api,
    team: TeamId,
    kind: &Name,
    provider: Option<&Provider>,
) -> Result<(Manifest, Option<ResourceId>)> {
    let is_a_plugins = provider.is_some_and(|it| it.plugin.is_some() && it.kind.is(kind));
    if let Some(manifest) = kinds::find(kind).filter(|_| !is_a_plugins) {
        return Ok((manifest.clone(), None));
    }
    let Some(plugin) = api.store.find::<Plugin>(team, kind).await? else {
        let built_in = BuiltIn::ALL.map(BuiltIn::id).join(", ");
        return Err(Problem::invalid(format!(
            "kind: `{kind}` is not one of {built_in}, nor a plugin of the team"
        ))
        .into());
    };
    Ok((plugin.value.body.manifest, Some(plugin.value.id)))
}

async fn build(
    api: &Api,
    team: TeamId,
    request: &ProviderRequest,
    old: Option<&Provider>,
) -> Result<Provider> {
    let Timeouts { complete, decision, fetch } = request.timeouts;
    if [complete, decision, fetch].iter().flatten().any(|seconds| !(1..=LONGEST_TIMEOUT).contains(seconds)) {
        return Err(Problem::invalid(format!("timeouts: each is from 1 to {LONGEST_TIMEOUT} seconds")).into());
    }
    let (manifest, plugin) = kind(api, team, &request.kind, old).await?;
    // A plugin that took a deleted one's name does not get its secrets.
    let heir = old.filter(|old| old.plugin == plugin || !old.kind.is(&manifest.kind_id));
    let checked = manifest.check_settings(request.settings.clone(), heir)?;
    // With keys of the team's own, nothing of the operator's is left in it.
    let supplied = old.is_some_and(|old| old.supplied)
        && (checked.new_secrets.is_empty() || !checked.kept_secrets.is_empty());
    let mut secrets = checked.kept_secrets;
    for (key, secret) in &checked.new_secrets {
        secrets.insert(key.clone(), api.seal(team, Purpose::Provider, key, secret).await?);
    }
    Ok(Provider {
        kind: manifest.kind_id,
        plugin,
        settings: checked.settings,
        secrets,
        secrets_reach: checked.secrets_reach,
        timeouts: request.timeouts,
        models: old.map(|old| old.models.clone()).unwrap_or_default(),
        supplied,
    })
}

fn put(write: &mut Write, caller: &Caller, provider: &Named<Provider>, expect: Expect) -> Result<()> {
    let (team, Provider { kind, settings, .. }) = (&caller.team, &provider.body);
    if BuiltIn::of(kind) == Some(BuiltIn::Bedrock)
        && kinds::uses_stack_role(settings)
        && !team.settings.bedrock_role
    {
        let detail = "`useStackRole` needs the operator to set `bedrock_role` in this team's settings";
        return Err(ProblemCode::Forbidden.because(detail).into());
    }
    write.put(Provider::key(team.id, &provider.name), provider, expect)?;
    Ok(())
}
