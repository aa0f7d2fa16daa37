//! Defining triggers.

use std::collections::BTreeMap;

use oa_domain::agent::Agent;
use oa_domain::limits::DEFINITION_BYTES;
use oa_domain::trigger::{Overlap, Trigger, When};
use oa_domain::{Bound, Purpose, ResourceId, TeamId};
use oa_firing::{Schedule, signature};
use oa_store::triggers::{self, Alarm};
use secrecy::SecretString;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let (all, one) = ("/teams/{team}/triggers", "/teams/{team}/triggers/{name}");
    let editor = Needs(Permission::TriggerWrite);
    let example = json!({
        "name": "digest", "agent": "triage", "input": "Summarise the issues of {{event.date}}.",
        "cron": "0 17 * * MON-FRI", "time_zone": "Europe/Berlin",
    });
    vec![
        Route::post(all, editor, create)
            .named("create_trigger", "Add a trigger")
            .limit(DEFINITION_BYTES)
            .example(example.clone()),
        Route::get(all, Member, list).named("list_triggers", "List the triggers"),
        Route::get(one, Member, get).named("get_trigger", "Get a trigger"),
        Route::put(one, editor, replace)
            .named("replace_trigger", "Replace a trigger")
            .limit(DEFINITION_BYTES)
            .example(example),
        Route::delete(one, editor, delete).named("delete_trigger", "Delete a trigger and its deliveries"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TriggerRequest {
    name: Name,
    agent: Name,
    /// The run's input, in which `{{event}}` and `{{event.a.b}}` are filled in.
    input: String,
    /// Five fields: minute, hour, day, month and weekday.
    cron: Option<String>,
    /// An IANA name. UTC when left out.
    time_zone: Option<String>,
    overlap: Option<Overlap>,
    /// Write-only. A replace that leaves it out keeps it, and null clears it.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    webhook_secret: Patch<SecretString>,
    /// From a dotted path into the event, or `headers.NAME`, to the value or list of values that pass.
    when: Option<BTreeMap<String, Value>>,
    /// A template like `input`. Events that give the same name share a conversation.
    thread: Option<String>,
    /// True when left out.
    enabled: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Trigger")]
struct TriggerView {
    name: Name,
    agent: Name,
    input: String,
    cron: Option<String>,
    time_zone: String,
    overlap: Overlap,
    when: When,
    thread: Option<String>,
    enabled: bool,
    secrets_set: Vec<&'static str>,
    /// The cron's next time.
    next_at: Option<Timestamp>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

fn view(api: &Api, Named { name, created_at, updated_at, body, .. }: Named<Trigger>) -> TriggerView {
    let next_at = next_time(&body, api.ports.clock.now()).ok().flatten();
    let Trigger { agent, input, thread, cron, time_zone, overlap, webhook_secret, when, enabled } = body;
    let (agent, secrets_set) = (agent.name, Vec::from_iter(webhook_secret.map(|_| "webhook_secret")));
    TriggerView {
        name,
        agent,
        input,
        cron,
        time_zone,
        overlap,
        when,
        thread,
        enabled,
        secrets_set,
        next_at,
        created_at,
        updated_at,
    }
}

/// None without a cron, or while the trigger is disabled.
fn next_time(trigger: &Trigger, now: Timestamp) -> Result<Option<Timestamp>, Problem> {
    let Some(schedule) = Schedule::of(trigger)? else { return Ok(None) };
    let next = schedule.after(now).ok_or_else(|| Problem::invalid("cron: no date has that day and month"))?;
    Ok(Some(next).filter(|_| trigger.enabled))
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<TriggerRequest>,
) -> Result<Made<TriggerView>> {
    let team = caller.team.id;
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let named = api.named(None, request.name.clone(), define(&api, team, &request, None).await?);
        let alarm = set_alarm(&api, team, None, &named).await?;
        api.check_free::<Trigger>(team, &named.name).await?;
        ledger.write().put(Trigger::key(team, &named.name), &named, Expect::Absent)?.extend(alarm);
        Ok(Tagged::new(view(&api, named), ledger.commit().await?))
    };
    Ok(api.in_turn(team, attempt).await?.made())
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<TriggerView>>> {
    api.list(caller.team.id, &paging, |named| view(&api, named)).await
}

async fn get(State(api): State<Api>, caller: Caller, Path(name): Path<Name>) -> Result<Tagged<TriggerView>> {
    let item = api.load(caller.team.id, &name).await?;
    Ok(Tagged::new(view(&api, item.value), item.revision))
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<TriggerRequest>,
) -> Result<Tagged<TriggerView>> {
    same_name(&name, &request.name)?;
    let team = caller.team.id;
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let old = api.load_matching::<Trigger>(team, &name, &if_match).await?;
        let trigger = define(&api, team, &request, Some(&old.value.body)).await?;
        let named = api.named(Some(&old.value), request.name.clone(), trigger);
        let alarm = set_alarm(&api, team, Some(&old.value.body), &named).await?;
        ledger.write().put(old.key, &named, Expect::Revision(old.revision))?.extend(alarm);
        Ok(Tagged::new(view(&api, named), ledger.commit().await?))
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
        let trigger = api.load_matching(team, &name, &if_match).await?;
        Ok(api.store.delete_trigger(team, &trigger).await?)
    };
    api.retrying(attempt).await?;
    Ok(NoContent)
}

async fn define(api: &Api, team: TeamId, request: &TriggerRequest, old: Option<&Trigger>) -> Result<Trigger> {
    let listed = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    let when = request.when.iter().flatten().map(|(path, value)| (path.clone(), listed(value))).collect();
    oa_firing::check(&request.input, request.thread.as_deref(), &when)?;
    let webhook_secret = match &request.webhook_secret {
        Patch::Keep => old.and_then(|old| old.webhook_secret.clone()),
        Patch::Clear => None,
        Patch::Set(secret) => {
            signature::check_secret("webhook_secret", secret)?;
            Some(api.seal(team, Purpose::Webhook, "webhook_secret", secret).await?)
        }
    };
    Ok(Trigger {
        agent: bind(api, team, &request.agent).await?,
        input: request.input.clone(),
        thread: request.thread.clone(),
        cron: request.cron.clone(),
        time_zone: request.time_zone.clone().unwrap_or_else(|| "UTC".into()),
        overlap: request.overlap.unwrap_or_default(),
        webhook_secret,
        when,
        enabled: request.enabled.unwrap_or(true),
    })
}

async fn bind(api: &Api, team: TeamId, agent: &Name) -> Result<Bound> {
    if agent.is(Name::hub()) {
        return Ok(Bound { id: ResourceId::HUB, name: Name::hub() });
    }
    let unknown = || Problem::invalid(format!("agent: the team has no agent `{agent}`; create it first"));
    Ok(api.store.find::<Agent>(team, agent).await?.ok_or_else(unknown)?.value.bound())
}

/// A replace that leaves the schedule alone keeps a time that is due and has not been fired yet.
async fn set_alarm(api: &Api, team: TeamId, old: Option<&Trigger>, named: &Named<Trigger>) -> Result<Write> {
    let (key, new, mut write) = (triggers::alarm(team, named.id), &named.body, Write::new());
    let Some(next) = next_time(new, named.updated_at)? else {
        write.delete(key, Expect::Anything);
        return Ok(write);
    };
    let stored = api.store.get::<Alarm>(&key).await?;
    let before = stored.as_ref().map(|item| &item.value);
    let same_times = old.is_some_and(|old| old.cron == new.cron && old.time_zone == new.time_zone);
    let due = before.filter(|_| same_times).map_or(next, |alarm| alarm.due);
    let alarm =
        Alarm { team, trigger: named.bound(), due, last_run: before.and_then(|alarm| alarm.last_run) };
    write.put(key, &alarm, Expect::unchanged(stored.as_ref()))?;
    Ok(write)
}
