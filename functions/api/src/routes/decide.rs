//! Questions for the team's decision model.

use oa_domain::decision::{DecideRequest, Decision};
use oa_domain::limits::INPUT_BYTES;
use oa_domain::team::Team;
use oa_ports::provider::Decide;
use oa_store::decisions::Decided;

use super::models::charge;
use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/teams/{team}/decide", Needs(Permission::RunWrite), decide)
            .named("decide", "Ask the team's decision model")
            .limit(INPUT_BYTES)
            .example(json!({
                "state": "I was charged twice.",
                "questions": [{"type": "noul", "instructions": "Is this about billing?"}],
            })),
    ]
}

async fn decide(
    State(api): State<Api>,
    caller: Caller,
    key: IdempotencyKey,
    Json(request): Json<DecideRequest>,
) -> Result<Json<Decision>> {
    let team = &caller.team;
    let Some(idempotency) = key.of(&caller, || json!(request)) else {
        return ask(&api, team, request).await.map(Json);
    };
    let first = match api.store.decided(team.id, &idempotency).await? {
        Some(first) => first,
        None => {
            let decided =
                Decided { idempotency: idempotency.clone(), decision: ask(&api, team, request).await? };
            api.store.keep_decided(team.id, decided).await?
        }
    };
    idempotency.check_repeats(&first.idempotency)?;
    Ok(Json(first.decision))
}

async fn ask(api: &Api, Team { id: team, settings, .. }: &Team, request: DecideRequest) -> Result<Decision> {
    let unset = || Problem::invalid("the team has no decision model; set `decision_model` in its settings");
    let model = settings.decision_model.clone().ok_or_else(unset)?;
    request.check()?;
    if let Some(budget) = settings.quota().monthly_budget_usd
        && api.store.spent_this_month(*team, api.ports.clock.now()).await? >= budget
    {
        let detail = format!(
            "the team has spent its `monthly_budget_usd` of {budget}; raise it or wait for next month"
        );
        return Err(ProblemCode::MonthlyBudget.because(detail).into());
    }
    let decided = api.ports.invoker.call(Decide { team: *team, model: model.clone(), request }).await?;
    let decision = decided.map_err(|failure| {
        let code = if failure.kind.is_hard() { ProblemCode::Upstream } else { ProblemCode::Invalid };
        code.because(format!("{model} failed ({}): {failure}", failure.kind))
    })?;
    charge(api, *team, &model, &decision.usage).await?;
    Ok(decision)
}
