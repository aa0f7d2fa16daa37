//! Questions for the team's decision model.

use oa_domain::decision::{DecideRequest, Decision};
use oa_domain::limits::INPUT_BYTES;
use oa_domain::team::Team;
use oa_money::Books;
use oa_ports::provider::{Decide, Terms};
use oa_store::decisions::Decided;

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

async fn ask(api: &Api, team: &Team, request: DecideRequest) -> Result<Decision> {
    let unset = || Problem::invalid("the team has no decision model; set `decision_model` in its settings");
    let model = team.settings.decision_model.clone().ok_or_else(unset)?;
    request.check()?;
    let books = Books { store: &api.store, ports: &api.ports };
    if let Some(budget) = books.budget(team)
        && let Some(refusal) = budget.refusal().await?
    {
        return Err(refusal.into());
    }
    let decided = api
        .ports
        .invoker
        .call(Decide { team: team.id, model: model.clone(), request, terms: Terms::default() })
        .await?;
    let decision = decided.map_err(|failure| {
        let code = if failure.kind.is_hard() { ProblemCode::Upstream } else { ProblemCode::Invalid };
        code.because(format!("{model} failed ({}): {failure}", failure.kind))
    })?;
    Ok(decision)
}
