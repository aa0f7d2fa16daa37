//! The real store and runs on a clock that the tests move. No worker is running, so a run stays live.

mod cron;
mod event;
mod notify;

use std::time::Duration;

use oa_domain::provider::Provider;
use oa_domain::run::Run;
use oa_domain::team::{Settings, Team};
use oa_domain::trigger::{Delivery, Outcome, Overlap, Trigger};
use oa_domain::{Bound, Name, ResourceId, RunRef, TeamId};
use oa_embedded::Rig;
use oa_firing::Schedule;
use oa_net::Guard;
use oa_runs::Filter;
use oa_store::triggers::{self, Alarm};
use oa_store::{Expect, Key, Named, Resource, Write, teams};
use serde_json::{Value, json};

use crate::Triggers;

const TEAM: TeamId = TeamId(1);
const RESOURCE: ResourceId = ResourceId(2);

fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

fn trigger(input: &str, cron: Option<&str>) -> Trigger {
    Trigger {
        agent: Bound { id: ResourceId::HUB, name: Name::hub() },
        input: input.into(),
        thread: None,
        user: None,
        cron: cron.map(Into::into),
        time_zone: "UTC".into(),
        overlap: Overlap::Allow,
        webhook_secret: None,
        when: [].into(),
        enabled: true,
    }
}

/// The team `ops`, at midnight UTC on 1 January 2027.
struct World {
    rig: Rig,
    triggers: Triggers,
    team: Team,
}

impl World {
    async fn new() -> Self {
        let rig = Rig::new().unwrap();
        let net = oa_net::Client::new(Guard::new(["127.0.0.1/32".parse().unwrap()]));
        let triggers = Triggers::new(rig.store.clone(), rig.ports.clone(), net);
        let settings = Settings { default_model: "p/m".parse().ok(), ..Settings::default() };
        let team =
            Team { id: TEAM, name: "ops".parse().unwrap(), created_at: rig.ports.clock.now(), settings };
        rig.store.create_team(&team, Write::new()).await.unwrap();
        let world = Self { rig, triggers, team };
        let provider = json!({
            "kind": "openai", "settings": {}, "secrets": {}, "secrets_reach": [], "timeouts": {}, "models": [],
            "supplied": false,
        });
        world.add("p", serde_json::from_value::<Provider>(provider).unwrap()).await;
        world
    }

    async fn put(&self, key: Key, value: &impl oa_store::Format) {
        self.rig.store.commit(Write::new().put(key, value, Expect::Anything).unwrap()).await.unwrap();
    }

    async fn add<T: Resource>(&self, name: &str, body: T) -> Named<T> {
        let now = self.rig.ports.clock.now();
        let named =
            Named { id: RESOURCE, name: name.parse().unwrap(), created_at: now, updated_at: now, body };
        self.put(T::key(TEAM, &named.name), &named).await;
        named
    }

    async fn with(trigger: Trigger) -> Self {
        let world = Self::new().await;
        let named = world.add("t", trigger).await;
        if let Some(due) =
            Schedule::of(&named.body).unwrap().and_then(|schedule| schedule.after(named.created_at))
        {
            let alarm = Alarm { team: TEAM, trigger: named.bound(), due, last_run: None };
            world.put(triggers::alarm(TEAM, named.id), &alarm).await;
        }
        world
    }

    async fn limit_live_runs(&mut self, limit: u32) {
        self.team.settings.operator_limits.max_live_runs = Some(limit);
        self.put(teams::key(TEAM), &self.team).await;
    }

    async fn tick_after(&self, time: Duration) {
        self.rig.clock.advance(time);
        self.triggers.fire_crons().await.unwrap();
    }

    async fn send(&self, event: Value) -> Result<(), String> {
        let payload = json!({"team": "ops", "trigger": "t", "event": event});
        self.triggers.event(payload).await.map_err(|error| error.to_string())
    }

    /// Oldest first.
    async fn runs(&self) -> Vec<Run> {
        let reader = self.triggers.runs.reader();
        let scope = reader.scope(TEAM, oa_runs::Viewer::Member).await.unwrap();
        let page = reader.list(&scope, &Filter::default(), None, 100).await.unwrap();
        page.items.into_iter().rev().collect()
    }

    async fn inputs(&self) -> Vec<String> {
        self.runs().await.into_iter().map(|run| run.input).collect()
    }

    async fn end_last_run(&self) {
        let id = self.runs().await.pop().unwrap().id;
        self.triggers.runs.cancel(RunRef { team: TEAM, id }, "test".into()).await.unwrap();
    }

    async fn outcomes(&self) -> Vec<Outcome> {
        let log = self.rig.store.all::<Delivery>(triggers::deliveries(TEAM, RESOURCE).query()).await.unwrap();
        log.into_iter().map(|item| item.value.outcome).collect()
    }
}
