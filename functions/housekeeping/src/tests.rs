//! The real store and runs on a clock that the tests move. No worker is running, so a run stays live.

use std::time::Duration;

use oa_domain::provider::Provider;
use oa_domain::resource::Kind;
use oa_domain::run::RunRequest;
use oa_domain::team::{Settings, Team};
use oa_domain::trigger::{Delivery, Trigger};
use oa_domain::{Idempotency, Name, Principal, ResourceId, RunRef, TeamId};
use oa_embedded::Rig;
use oa_ports::BlobKey;
use oa_runs::{Filter, Start};
use oa_store::triggers::{self, Alarm};
use oa_store::{Expect, Format, Key, Named, Resource, Write};
use serde_json::{Value, json};

use crate::Housekeeping;

const TEAM: TeamId = TeamId(1);
const RESOURCE: ResourceId = ResourceId(2);
const MINUTE: Duration = Duration::from_secs(60);

struct World {
    rig: Rig,
    housekeeping: Housekeeping,
    team: Team,
}

impl World {
    async fn new() -> Self {
        let rig = Rig::new().unwrap();
        let settings = Settings { default_model: "p/m".parse().ok(), ..Settings::default() };
        let team =
            Team { id: TEAM, name: "ops".parse().unwrap(), created_at: rig.ports.clock.now(), settings };
        rig.store.create_team(&team, Write::new()).await.unwrap();
        let world = Self { housekeeping: Housekeeping::new(rig.store.clone(), rig.ports.clone()), rig, team };
        let provider = json!({
            "kind": "openai", "settings": {}, "secrets": {}, "secrets_reach": [], "timeouts": {}, "models": [],
            "supplied": false,
        });
        world.add::<Provider>("p", provider).await;
        world
    }

    async fn put(&self, key: Key, value: &impl Format) {
        self.rig.store.commit(Write::new().put(key, value, Expect::Anything).unwrap()).await.unwrap();
    }

    async fn add<T: Resource>(&self, name: &str, body: Value) -> Named<T> {
        let (now, body) = (self.rig.ports.clock.now(), serde_json::from_value(body).unwrap());
        let named =
            Named { id: RESOURCE, name: name.parse().unwrap(), created_at: now, updated_at: now, body };
        self.put(T::key(TEAM, &named.name), &named).await;
        named
    }

    async fn start(&self, input: &str) -> RunRef {
        let start = Start {
            idempotency: Some(Idempotency::of_team(input)),
            ..Start::new(RunRequest::new(Name::hub(), input.into()), Principal::Operator)
        };
        RunRef { team: TEAM, id: self.housekeeping.runs.starts().start(&self.team, start).await.unwrap().id }
    }

    async fn tick_after(&self, time: Duration) {
        self.rig.clock.advance(time);
        self.housekeeping.tick().await.unwrap();
    }

    async fn inputs(&self) -> Vec<String> {
        let reader = self.housekeeping.runs.reader();
        let scope = reader.scope(TEAM, oa_runs::Viewer::Member).await.unwrap();
        let page = reader.list(&scope, &Filter::default(), None, 100).await.unwrap();
        page.items.into_iter().rev().map(|run| run.input).collect()
    }
}

#[tokio::test]
async fn a_tick_deletes_the_runs_that_ended_before_the_retention() {
    let world = World::new().await;
    world.start("live").await;
    let ended = world.start("ended").await;
    world.housekeeping.runs.cancel(ended, "test".into()).await.unwrap();
    world.tick_after(world.team.settings.retention() - MINUTE).await;
    assert_eq!(world.inputs().await, ["live", "ended"]);
    world.tick_after(2 * MINUTE).await;
    assert_eq!(world.inputs().await, ["live"]);
}

#[tokio::test]
async fn a_deleted_team_leaves_nothing_even_if_it_was_still_being_written_to() {
    let world = World::new().await;
    let now = world.rig.ports.clock.now();
    let trigger = json!({
        "agent": {"id": ResourceId::HUB, "name": "hub"}, "input": "go", "cron": "* * * * *", "time_zone": "UTC",
        "overlap": "allow", "when": {}, "enabled": true,
    });
    let trigger = world.add::<Trigger>("t", trigger).await.bound();
    world
        .put(triggers::alarm(TEAM, RESOURCE), &Alarm { team: TEAM, trigger, due: now, last_run: None })
        .await;
    let delivery = json!({"id": "1", "at": now, "source": "cron", "outcome": "skipped"});
    let deliveries = triggers::deliveries(TEAM, RESOURCE);
    world.put(deliveries.clone().key(1), &serde_json::from_value::<Delivery>(delivery).unwrap()).await;
    world.start("live").await;

    world.rig.store.delete_team(&world.team).await.unwrap();
    world.tick_after(MINUTE).await;
    assert!(world.inputs().await.is_empty());
    world.rig.ports.blobs.put(&BlobKey::team(TEAM).join("late"), "x".into()).await.unwrap();
    world.tick_after(20 * MINUTE).await;

    let resources = Kind::ALL.iter().map(|kind| oa_store::resources(*kind, TEAM));
    for partition in resources.chain([triggers::alarms(), deliveries, oa_store::runs::claims(TEAM)]) {
        assert_eq!(world.rig.store.keys(partition.query()).await.unwrap(), []);
    }
    assert_eq!(world.rig.store.deleted_teams().await.unwrap(), []);
    assert!(world.rig.blobs.keys().is_empty());
}
