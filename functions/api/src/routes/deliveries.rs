//! Firing a trigger by webhook or by hand, and what came of each event.

use std::collections::BTreeMap;

use oa_domain::Purpose;
use oa_domain::limits::FILE_BYTES;
use oa_domain::run::Run;
use oa_domain::team::Team;
use oa_domain::trigger::{Delivery, Source, Trigger};
use oa_firing::signature::Sender;
use oa_firing::webhook::{self, Webhook};
use oa_firing::{Arrival, ByHand, Fired, Firing, Schedule, signature};
use oa_store::triggers;

use crate::openapi::Documented;
use crate::prelude::*;
use crate::reply::OrNoContent;

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/teams/{team}/triggers/{name}/webhook", Public, webhook)
            .named(
                "deliver_webhook",
                "Fire a trigger with a webhook of GitHub, Slack, Stripe, Svix or the standard",
            )
            .responds(200, "application/json", "For Slack: its challenge, or else nothing.")
            .limit(FILE_BYTES),
        Route::post("/teams/{team}/triggers/{name}/fire", Needs(Permission::RunWrite), fire)
            .named("fire_trigger", "Fire a trigger by hand, even a disabled one")
            .limit(FILE_BYTES)
            .example(json!({"event": {"action": "opened"}, "headers": {"x-github-event": "issues"}})),
        Route::get("/teams/{team}/triggers/{name}/deliveries", Member, list)
            .named("list_deliveries", "List the events that reached a trigger, newest first"),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FireRequest {
    /// When left out: a cron's event for the present time, or `{}` without a cron.
    event: Option<Value>,
    /// For `when` to read.
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

/// The sender is no member, so it learns the run's id and nothing of what is in the run.
async fn webhook(
    State(api): State<Api>,
    PathTeam(team): PathTeam,
    Path(name): Path<Name>,
    headers: HeaderMap,
    Raw(body): Raw,
) -> Result<Documented<OrNoContent<Accepted<Delivery>>>> {
    let trigger = api.load::<Trigger>(team.id, &name).await?.value;
    let sealed = trigger.body.webhook_secret.as_ref().ok_or_else(|| {
        ProblemCode::Unauthenticated.because("this trigger takes no webhooks until it has a webhook_secret")
    })?;
    let secret = api.ports.keys.open(team.id, Purpose::Webhook, sealed).await?;
    let sender = signature::verify(&secret, &headers, &body, api.ports.clock.now())?;
    let started = match webhook::read(&sender, headers, &body)? {
        Webhook::Challenge(challenge) => return Ok(Documented::new(Json(json!({"challenge": challenge})))),
        Webhook::Event(arrival) => start(&api, &team, &trigger, *arrival).await?,
    };
    Ok(match sender {
        // Slack shows a command's user any other status as a failure, and any body as a message.
        Sender::Slack => Documented::new(StatusCode::OK),
        _ => Documented::new(OrNoContent(started.map(|(_, delivery)| Accepted(delivery)))),
    })
}

async fn fire(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    IdempotencyKey(key): IdempotencyKey,
    Json(request): Json<FireRequest>,
) -> Result<OrNoContent<Accepted<Run>>> {
    let trigger = api.load::<Trigger>(caller.team.id, &name).await?.value;
    let now = Schedule::of(&trigger.body)?.map(|schedule| schedule.event(api.ports.clock.now()));
    let by_hand = Some(ByHand { caller: caller.principal.clone(), request: json!(request) });
    let event = request.event.or(now).unwrap_or_else(|| json!({}));
    let id = key.unwrap_or_else(|| format!("{:032x}", api.ports.ids.fresh()));
    let headers = request.headers.iter().map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
    let headers = headers.take(1_000).collect::<Option<HeaderMap>>();
    let headers =
        headers.ok_or_else(|| Problem::invalid("headers: a name or a value cannot be an HTTP header's"))?;
    let arrival = Arrival { headers, by_hand, ..Arrival::new(Source::Manual, id, event) };
    Ok(OrNoContent(start(&api, &caller.team, &trigger, arrival).await?.map(|(run, _)| Accepted(run))))
}

async fn start(
    api: &Api,
    team: &Team,
    trigger: &Named<Trigger>,
    arrival: Arrival,
) -> Result<Option<(Run, Delivery)>> {
    let firing = Firing { store: &api.store, ports: &api.ports, runs: &api.runs, team, trigger };
    match firing.fire(&arrival).await? {
        Fired::Started(run, delivery) => Ok(Some((*run, delivery))),
        Fired::Passed => Ok(None),
        Fired::Refused(problem) => Err(problem.into()),
    }
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Delivery>>> {
    let trigger = api.load::<Trigger>(caller.team.id, &name).await?.value;
    let newest_first = triggers::deliveries(caller.team.id, trigger.id).query().descending();
    api.list_query(newest_first, &paging, |delivery: Delivery| delivery).await
}
