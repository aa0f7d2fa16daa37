//! What a team has spent.

use oa_domain::usage::Usage;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/teams/{team}/usage", Member, usage)
            .named("get_usage", "List the spend by day, agent and model"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Period {
    /// A UTC day, as 2026-12-01. The first of this month when left out.
    #[schemars(extend("format" = "date"))]
    since: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct UsageReport {
    #[serde(flatten)]
    page: List<Spend>,
    since: String,
    /// Of every page.
    total: Usage,
    /// The spend of this UTC month, which is what the budget limits.
    month_cost_usd: f64,
    monthly_budget_usd: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct Spend {
    day: String,
    /// Null for calls that no agent made: tests, `decide` and the graph's embeddings.
    agent: Option<String>,
    model: String,
    usage: Usage,
}

async fn usage(
    State(api): State<Api>,
    caller: Caller,
    Query(period): Query<Period>,
    Query(paging): Query<Paging>,
) -> Result<Json<UsageReport>> {
    let (team, now) = (caller.team.id, api.ports.clock.now());
    let since = period.since.unwrap_or_else(|| format!("{}-01", now.month()));
    let start = format!("{since}T00:00:00Z").parse::<Timestamp>();
    let since =
        start.map_err(|_| Problem::invalid("in the query, since: write a day, such as 2026-12-01"))?.day();
    let rows = api.store.spend_since(team, &since).await?;
    let total = rows.iter().map(|row| row.usage).sum();
    let rows = rows.into_iter().map(|oa_store::usage::Spend { day, agent, model, usage }| Spend {
        day,
        agent: Some(agent).filter(|agent| !agent.is_empty()),
        model,
        usage,
    });
    Ok(Json(UsageReport {
        page: paging.of(rows.collect())?,
        since,
        total,
        month_cost_usd: api.store.month(team, now).await?.spent,
        monthly_budget_usd: caller.team.settings.quota().monthly_budget_usd,
    }))
}
