//! Defining triggers.

use async_trait::async_trait;
use oa_domain::agent::Agent;
use oa_domain::limits::DEFINITION_BYTES;
use oa_domain::resource::TriggerRequest;
use oa_domain::trigger::{Overlap, Trigger, When};
use oa_domain::{Bound, Purpose, ResourceId, TeamId};
use oa_firing::{Schedule, signature};
use oa_store::triggers::{self, Alarm};
use oa_store::{Item, StoreError};

use crate::crud::{self, Crud, Shown, Viewer};
use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let example = json!({
        "name": "digest", "agent": "triage", "input": "Summarise the issues of {{event.date}}.",
        "cron": "0 17 * * MON-FRI", "time_zone": "Europe/Berlin",
    });
    crud::routes::<Trigger>(example, DEFINITION_BYTES)
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Trigger")]
pub struct TriggerView {
    name: Name,
    agent: Name,
    input: String,
    cron: Option<String>,
    time_zone: String,
    overlap: Overlap,
    when: When,
    thread: Option<String>,
    user: Option<String>,
    enabled: bool,
    secrets_set: Vec<&'static str>,
    /// The cron's next time.
    next_at: Option<Timestamp>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

fn view(now: Timestamp, Named { name, created_at, updated_at, body, .. }: Named<Trigger>) -> TriggerView {
    let next_at = next_time(&body, now).ok().flatten();
    let Trigger { agent, input, thread, user, cron, time_zone, overlap, webhook_secret, when, enabled } =
        body;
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
        user,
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

#[async_trait]
impl Shown for Trigger {
    type View = TriggerView;

    async fn viewer(api: &Api, _: TeamId) -> Result<Viewer<Self>> {
        let now = api.ports.clock.now();
        Ok(Box::new(move |named| view(now, named)))
    }
}

#[async_trait]
impl Crud for Trigger {
    type Request = TriggerRequest;

    const PERMISSION: Permission = Permission::TriggerWrite;

    fn name(request: &TriggerRequest) -> &Name {
        &request.name
    }

    async fn define(api: &Api, team: TeamId, request: &TriggerRequest, old: Option<&Self>) -> Result<Self> {
        oa_firing::check(
            &request.input,
            request.thread.as_deref(),
            request.user.as_deref(),
            &request.when(),
        )?;
        let webhook_secret = match &request.webhook_secret {
            Patch::Keep => old.and_then(|old| old.webhook_secret.clone()),
            Patch::Clear => None,
            Patch::Set(secret) => {
                signature::check_senders_secret("webhook_secret", secret)?;
                Some(api.seal(team, Purpose::Webhook, "webhook_secret", secret).await?)
            }
        };
        Ok(request.define(bind(api, team, &request.agent).await?, webhook_secret))
    }

    /// A replace that leaves the schedule alone keeps a time that is due and has not been fired yet.
    async fn beside(api: &Api, team: TeamId, old: Option<&Self>, named: &Named<Self>) -> Result<Write> {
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

    async fn remove(
        api: &Api,
        team: TeamId,
        item: Item<Named<Self>>,
        write: Write,
    ) -> Result<(), StoreError> {
        api.store.delete_trigger(team, &item, write).await
    }
}

async fn bind(api: &Api, team: TeamId, agent: &Name) -> Result<Bound> {
    if agent.is(Name::hub()) {
        return Ok(Bound { id: ResourceId::HUB, name: Name::hub() });
    }
    let unknown = || Problem::invalid(format!("agent: the team has no agent `{agent}`; create it first"));
    Ok(api.store.find::<Agent>(team, agent).await?.ok_or_else(unknown)?.value.bound())
}
