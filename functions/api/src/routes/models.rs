//! A provider's models, and their trials.

use oa_domain::model::{Failure, FailureKind, ModelName};
use oa_domain::provider::{Model, ModelEntry, ModelType, Provider};
use oa_domain::text::clip;
use oa_domain::usage::{Prices, Usage};
use oa_domain::{Nonce, ResourceId, TeamId};
use oa_ports::provider::Trial;

use super::providers;
use crate::prelude::*;
use crate::resource::taken;

const MODELS_OF_A_PROVIDER: usize = 500;
/// Keeps a cost within the digits that the store adds up.
const HIGHEST_PRICE: f64 = 1e6;

pub fn routes() -> Vec<Route> {
    // API Gateway decodes a path before passing it on, so the slashes of an id arrive bare.
    let (all, one) = ("/teams/{team}/providers/{name}/models", "/teams/{team}/providers/{name}/models/{*id}");
    let admin = Needs(Permission::ProviderWrite);
    let model = json!({"id": "claude-sonnet-5-5", "prices": {"input": 3, "output": 15, "cache_read": 0.3}});
    vec![
        Route::post(all, admin, create)
            .named("create_model", "Add a model; a decision model must pass a trial")
            .example(model.clone()),
        Route::get(all, Member, list).named("list_models", "List a provider's models"),
        Route::get(one, Member, get).named("get_model", "Get a model"),
        Route::put(one, admin, replace).named("replace_model", "Replace a model").example(model),
        Route::delete(one, admin, delete).named("delete_model", "Delete a model"),
        Route::post("/teams/{team}/providers/{name}/test", admin, test)
            .named("test_provider", "Make the smallest call to one of a provider's models")
            .example(json!({"model": "claude-sonnet-5-5"}))
            .answers(json!({
                "ok": false, "model": "claude-sonnet-5-5", "usage": null,
                "error": {"kind": "keyRejected", "message": "invalid x-api-key"},
            })),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TestRequest {
    /// A model's id. The provider's first model when left out.
    model: Option<String>,
}

/// A vendor's failure is the test's result, so it is a 200.
#[derive(Serialize, JsonSchema)]
struct TestResult {
    ok: bool,
    model: String,
    usage: Option<Usage>,
    error: Option<TestFailure>,
}

#[derive(Serialize, JsonSchema)]
struct TestFailure {
    kind: FailureKind,
    message: String,
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Json(entry): Json<ModelEntry>,
) -> Result<Made<ModelEntry>> {
    let model = Model::new(entry, Nonce(api.ports.ids.fresh()));
    let add = |provider: &mut Named<Provider>| {
        let models = &mut provider.body.models;
        if position(models, &model.id).is_ok() {
            return Err(taken("model", &model.id));
        }
        if models.len() >= MODELS_OF_A_PROVIDER {
            let detail = format!("the provider is at its limit of {MODELS_OF_A_PROVIDER} models");
            return Err(Problem::invalid(detail).into());
        }
        models.push(model.clone());
        Ok(())
    };
    let mut provider = api.load::<Provider>(caller.team.id, &name).await?.value;
    let old = provider.body.clone();
    add(&mut provider)?;
    // Before its trial, which would be charged at its prices.
    check_who_prices(&caller, &old, &provider.body)?;
    accept(&api, caller.team.id, &provider, &model, None).await?;
    let provider = edit(&api, &caller, &name, add).await?;
    Ok(tagged(&api, &provider, &model).made())
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ModelEntry>>> {
    let provider = api.load::<Provider>(caller.team.id, &name).await?.value.body;
    Ok(Json(paging.of(entries(&provider, api.ports.clock.now()))?))
}

async fn get(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(id): Path<String, 1>,
) -> Result<Tagged<ModelEntry>> {
    let provider = api.load::<Provider>(caller.team.id, &name).await?.value;
    Ok(tagged(&api, &provider, &provider.body.models[position(&provider.body.models, &id)?]))
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(id): Path<String, 1>,
    if_match: IfMatch,
    Json(entry): Json<ModelEntry>,
) -> Result<Tagged<ModelEntry>> {
    let model = Model::new(entry, Nonce(api.ports.ids.fresh()));
    let provider = api.load::<Provider>(caller.team.id, &name).await?.value;
    let old = &provider.body.models[matching(&provider, &id, &if_match)?];
    if model.id != id {
        return Err(Problem::invalid("id: is not the one in the path; a replace cannot rename").into());
    }
    accept(&api, caller.team.id, &provider, &model, Some(old.kind)).await?;
    let swap = |provider: &mut Named<Provider>| {
        matching(provider, &id, &if_match).map(|at| provider.body.models[at] = model.clone())
    };
    let provider = edit(&api, &caller, &name, swap).await?;
    Ok(tagged(&api, &provider, &model))
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(id): Path<String, 1>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let remove = |provider: &mut Named<Provider>| {
        matching(provider, &id, &if_match).map(|at| drop(provider.body.models.remove(at)))
    };
    edit(&api, &caller, &name, remove).await?;
    Ok(NoContent)
}

async fn test(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Json(request): Json<TestRequest>,
) -> Result<Json<TestResult>> {
    let team = caller.team.id;
    let provider = api.load::<Provider>(team, &name).await?.value;
    let id = request.model.or_else(|| provider.body.models.first().map(|model| model.id.clone()));
    let id =
        id.ok_or_else(|| Problem::invalid("model: the provider has no models, so name the one to test"))?;
    let (manifest, _) = providers::kind(&api, team, &provider.body.kind, Some(&provider.body)).await?;
    let listed = provider.body.model(&id).map(|model| model.kind);
    let kind = listed.or(manifest.model_types.first().copied()).unwrap_or_default();
    let model = model_name("model", &provider.name, &id)?;
    let outcome = api.ports.invoker.call(Trial { team, model, kind, prices: None }).await?;
    let error = outcome.clone().err().map(|Failure { kind, message, .. }| TestFailure { kind, message });
    Ok(Json(TestResult { ok: outcome.is_ok(), model: id, usage: outcome.ok(), error }))
}

pub fn entries(provider: &Provider, now: Timestamp) -> Vec<ModelEntry> {
    provider.models.iter().map(|model| oa_money::entry(provider, model, now)).collect()
}

/// Otherwise a team could give the operator's models a price of 0, and so escape its budget.
pub fn check_who_prices(caller: &Caller, old: &Provider, new: &Provider) -> Result<(), Problem> {
    let prices = |provider: &Provider| {
        let paid_for = provider.models.iter().filter(|_| oa_money::is_operators(provider));
        paid_for.filter_map(|model| Some((model.id.clone(), model.prices?))).collect::<Vec<_>>()
    };
    if caller.is_operator() || !oa_money::is_operators(new) || prices(old) == prices(new) {
        return Ok(());
    }
    Err(ProblemCode::Forbidden.because(
        "prices: the operator pays for this provider's calls, so setting or removing its models' prices needs the operator's token",
    ))
}

fn tagged(api: &Api, provider: &Named<Provider>, model: &Model) -> Tagged<ModelEntry> {
    Tagged::new(oa_money::entry(&provider.body, model, api.ports.clock.now()), etag(provider.id, model))
}

/// Its provider's id is part of it, since models from format 1 all have the same revision.
fn etag(provider: ResourceId, model: &Model) -> ETag {
    Nonce(provider.0 ^ model.revision.0).into()
}

/// Where the model is, if the write is based on it as it is.
fn matching(provider: &Named<Provider>, id: &str, if_match: &IfMatch) -> Result<usize> {
    let at = position(&provider.body.models, id)?;
    if_match.check("model", etag(provider.id, &provider.body.models[at]))?;
    Ok(at)
}

fn position(models: &[Model], id: &str) -> Result<usize> {
    Ok(models
        .iter()
        .position(|model| model.id == id)
        .ok_or_else(|| Problem::not_found("model", clip(id, 80)))?)
}

fn model_name(field: &str, provider: &Name, id: &str) -> Result<ModelName, Problem> {
    let bad = |_| {
        Problem::invalid(format!(
            "{field}: a model's id is 1 to 512 bytes on one line, with no space around it"
        ))
    };
    format!("{provider}/{id}").parse().map_err(bad)
}

/// `was` is the type that the model had before, which needs no second trial.
async fn accept(
    api: &Api,
    team: TeamId,
    provider: &Named<Provider>,
    model: &Model,
    was: Option<ModelType>,
) -> Result<()> {
    let name = model_name("id", &provider.name, &model.id)?;
    if let Some(Prices { input, output, cache_read, cache_write, minute, characters }) = model.prices
        && [input, output, cache_read, cache_write, minute, characters]
            .iter()
            .flatten()
            .any(|price| !(0.0..=HIGHEST_PRICE).contains(price))
    {
        return Err(Problem::invalid(format!("prices: each is from 0 to {HIGHEST_PRICE} US dollars")).into());
    }
    let (manifest, _) = providers::kind(api, team, &provider.body.kind, Some(&provider.body)).await?;
    if !manifest.model_types.contains(&model.kind) {
        let served: Vec<_> = manifest.model_types.iter().map(ToString::to_string).collect();
        let (kind, served) = (&manifest.kind_id, served.join(", "));
        return Err(Problem::invalid(format!(
            "type: the kind `{kind}` serves {served} models, not {}",
            model.kind
        ))
        .into());
    }
    if model.kind == ModelType::Decision
        && was != Some(ModelType::Decision)
        && let Err(failure) = api
            .ports
            .invoker
            .call(Trial { team, model: name, kind: model.kind, prices: model.prices })
            .await?
    {
        let detail =
            format!("the model was not added, because a trial `noul` failed ({}): {failure}", failure.kind);
        return Err(Problem::invalid(detail).into());
    }
    Ok(())
}

async fn edit(
    api: &Api,
    caller: &Caller,
    name: &Name,
    change: impl Fn(&mut Named<Provider>) -> Result<()>,
) -> Result<Named<Provider>> {
    let attempt = || async {
        let (mut item, mut write) = (api.load::<Provider>(caller.team.id, name).await?, Write::new());
        let old = item.value.clone();
        change(&mut item.value)?;
        check_who_prices(caller, &old.body, &item.value.body)?;
        item.value.updated_at = api.ports.clock.now();
        write.put(item.key, &item.value, Expect::Revision(item.revision))?;
        api.audit(&mut write, caller, Some(&old), Some(&item.value))?;
        api.store.commit(&write).await?;
        Ok(item.value)
    };
    api.retrying(attempt).await
}
