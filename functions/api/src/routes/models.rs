//! A provider's models, and the short calls that the API makes to them.

use oa_domain::TeamId;
use oa_domain::decision::{DecideRequest, Decision};
use oa_domain::limits::INPUT_BYTES;
use oa_domain::model::{Failure, FailureKind, ModelName};
use oa_domain::provider::{Model, ModelType, Provider};
use oa_domain::text::clip;
use oa_domain::usage::{Prices, Usage};
use oa_ports::provider::{Decide, Trial};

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
        Route::post("/teams/{team}/decide", Needs(Permission::RunWrite), decide)
            .named("decide", "Ask the team's decision model")
            .limit(INPUT_BYTES)
            .example(json!({
                "state": "I was charged twice.",
                "questions": [{"type": "noul", "instructions": "Is this about billing?"}],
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
    Json(model): Json<Model>,
) -> Result<Created<Model>> {
    let add = |models: &mut Vec<Model>| {
        if position(models, &model.id).is_ok() {
            return Err(taken("model", &model.id));
        }
        if models.len() >= MODELS_OF_A_PROVIDER {
            return Err(Problem::invalid(format!(
                "the provider is at its limit of {MODELS_OF_A_PROVIDER} models"
            ))
            .into());
        }
        models.push(model.clone());
        Ok(())
    };
    let mut provider = api.load::<Provider>(caller.team.id, &name).await?.value;
    add(&mut provider.body.models)?;
    accept(&api, caller.team.id, &provider, &model, None).await?;
    edit(&api, caller.team.id, &name, add).await?;
    Ok(Created(model))
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Model>>> {
    Ok(Json(paging.of(api.load::<Provider>(caller.team.id, &name).await?.value.body.models)?))
}

async fn get(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(id): Path<String, 1>,
) -> Result<Json<Model>> {
    let mut models = api.load::<Provider>(caller.team.id, &name).await?.value.body.models;
    Ok(Json(models.swap_remove(position(&models, &id)?)))
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(id): Path<String, 1>,
    Json(model): Json<Model>,
) -> Result<Json<Model>> {
    let provider = api.load::<Provider>(caller.team.id, &name).await?.value;
    let old = &provider.body.models[position(&provider.body.models, &id)?];
    if model.id != id {
        return Err(Problem::invalid("id: is not the one in the path; a replace cannot rename").into());
    }
    accept(&api, caller.team.id, &provider, &model, Some(old.kind)).await?;
    let swap = |models: &mut Vec<Model>| position(models, &id).map(|at| models[at] = model.clone());
    edit(&api, caller.team.id, &name, swap).await?;
    Ok(Json(model))
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(id): Path<String, 1>,
) -> Result<NoContent> {
    edit(&api, caller.team.id, &name, |models| position(models, &id).map(|at| drop(models.remove(at))))
        .await?;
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
    let (manifest, _) = providers::kind(&api, team, &provider.body.kind).await?;
    let listed = provider.body.model(&id).map(|model| model.kind);
    let kind = listed.or(manifest.model_types.first().copied()).unwrap_or_default();
    let outcome = trial(&api, team, model_name("model", &provider.name, &id)?, kind).await?;
    let error = outcome.clone().err().map(|Failure { kind, message, .. }| TestFailure { kind, message });
    Ok(Json(TestResult { ok: outcome.is_ok(), model: id, usage: outcome.ok(), error }))
}

async fn decide(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<DecideRequest>,
) -> Result<Json<Decision>> {
    let (team, settings) = (caller.team.id, &caller.team.settings);
    let unset = || Problem::invalid("the team has no decision model; set `decision_model` in its settings");
    let model = settings.decision_model.clone().ok_or_else(unset)?;
    request.check()?;
    if let Some(budget) = settings.quota().monthly_budget_usd
        && api.store.spent_this_month(team, api.ports.clock.now()).await? >= budget
    {
        let detail = format!(
            "the team has spent its `monthly_budget_usd` of {budget}; raise it or wait for next month"
        );
        return Err(ProblemCode::MonthlyBudget.because(detail).into());
    }
    let decision =
        api.ports.invoker.call(Decide { team, model: model.clone(), request }).await?.map_err(|failure| {
            let code = if failure.kind.is_hard() { ProblemCode::Upstream } else { ProblemCode::Invalid };
            code.because(format!("{model} failed ({}): {failure}", failure.kind))
        })?;
    charge(&api, team, &model, &decision.usage).await?;
    Ok(Json(decision))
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
    if let Some(Prices { input, output, cache_read, cache_write }) = model.prices
        && [Some(input), Some(output), cache_read, cache_write]
            .iter()
            .flatten()
            .any(|price| !(0.0..=HIGHEST_PRICE).contains(price))
    {
        return Err(Problem::invalid(format!(
            "prices: each is from 0 to {HIGHEST_PRICE} US dollars for a million tokens"
        ))
        .into());
    }
    let (manifest, _) = providers::kind(api, team, &provider.body.kind).await?;
    if !manifest.model_types.contains(&model.kind) {
        let served: Vec<_> = manifest.model_types.iter().map(ToString::to_string).collect();
        let (kind, served) = (&manifest.kind_id, served.join(" and "));
        return Err(Problem::invalid(format!(
            "type: the kind `{kind}` serves {served} models, not {}",
            model.kind
        ))
        .into());
    }
    if model.kind == ModelType::Decision
        && was != Some(ModelType::Decision)
        && let Err(failure) = trial(api, team, name, model.kind).await?
    {
        let detail =
            format!("the model was not added, because a trial `noul` failed ({}): {failure}", failure.kind);
        return Err(Problem::invalid(detail).into());
    }
    Ok(())
}

async fn edit(
    api: &Api,
    team: TeamId,
    name: &Name,
    change: impl Fn(&mut Vec<Model>) -> Result<()>,
) -> Result<()> {
    let attempt = || async {
        let (mut item, mut write) = (api.load::<Provider>(team, name).await?, Write::new());
        change(&mut item.value.body.models)?;
        item.value.updated_at = api.ports.clock.now();
        write.put(item.key, &item.value, Expect::Revision(item.revision))?;
        Ok(api.store.commit(&write).await.map(drop)?)
    };
    api.retrying(attempt).await
}

async fn trial(api: &Api, team: TeamId, model: ModelName, kind: ModelType) -> Result<Result<Usage, Failure>> {
    let outcome = api.ports.invoker.call(Trial { team, model: model.clone(), kind }).await?;
    if let Ok(usage) = &outcome {
        charge(api, team, &model, usage).await?;
    }
    Ok(outcome)
}

async fn charge(api: &Api, team: TeamId, model: &ModelName, usage: &Usage) -> Result<()> {
    let mut write = Write::new();
    api.store.charge(&mut write, team, None, [(&model.to_string(), usage)]);
    Ok(api.store.commit(&write).await.map(drop)?)
}
