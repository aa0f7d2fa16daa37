//! A user is erased at any moment, while the faults and everybody's runs go on.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oa_domain::Principal;
use oa_domain::memory::Note;
use oa_domain::user::UserId;
use oa_embedded::dynamo::{self, Request, Transport};
use oa_ports::{Blobs, Clock, Ids};
use oa_runs::{Runs, RunsError, Viewer};
use oa_store::Write;
use oa_store::notes::{Owner, StoredNote};
use serde_json::{Value, json};

use super::cast::{TEAM, TEAMS};
use super::host::Host;
use super::model::Temper;
use super::users::{self, BEARER, USERS};
use super::world::World;
use super::{crowded, each_seed, promises, seeds};

fn victim() -> UserId {
    USERS[0].unwrap().parse().unwrap()
}

async fn erase(runs: &Runs) -> Result<(), RunsError> {
    runs.eraser(TEAM).user(&victim(), &Principal::Operator).await
}

/// The notes that runs write go with those runs, so only one that a member added shows that a user's own are erased.
async fn add_a_members_note(host: &Host) {
    let (world, account) = (&host.world, host.store.enrol(TEAM, &victim()).await.unwrap().account);
    let note = Note {
        id: world.fresh().into(),
        text: format!("{} of a member's{}", users::NOTE, users::mark(TEAM, USERS[0])),
        user: Some(victim()),
        agent: None,
        run: None,
        at: world.now(),
    };
    let mut changes = host.store.open_notes(TEAM, Owner::User(account)).await.unwrap();
    changes.add(&StoredNote { note, source: None, embedding: None }).unwrap();
    assert!(changes.commit(&Write::new()).await.unwrap());
}

/// Asks until there is an answer. From then on, no run that they had can be read.
async fn administer(world: Arc<World>, runs: Runs) {
    world.sleep(Duration::from_millis(world.pick(&[0, 0, 100, 2_000, 5_000, 80_000]))).await;
    for _ in 0..world.roll(200) {
        world.pause().await;
    }
    let started = world.log().started.clone();
    let mut theirs = Vec::new();
    for run in started.into_iter().filter(|run| run.team == TEAM) {
        theirs.extend(
            runs.get(run).await.ok().filter(|it| it.user == Some(victim())).map(|it| (run, it.status)),
        );
    }
    while erase(&runs).await.is_err() {}
    world.log().erased_live += theirs.iter().filter(|(_, status)| !status.is_finished()).count();
    for (run, _) in theirs {
        let read = async {
            let scope = runs.reader().scope(TEAM, Viewer::Member).await?;
            runs.get(runs.reader().find(&scope, run.id).await?).await
        };
        assert!(read.await.is_err(), "{} can be read after its user was erased", run.id);
    }
}

fn items_in(host: &Host, partition: &str) -> Vec<Value> {
    let mut items = Vec::new();
    let mut query = json!({
        "TableName": dynamo::TABLE,
        "KeyConditionExpression": "pk = :pk",
        "ExpressionAttributeValues": {":pk": {"S": partition}},
    });
    loop {
        let request = Request { operation: "Query".into(), body: query.to_string().into() };
        let page = host.block_on(host.tools.database.send(request)).unwrap();
        let mut page: Value = serde_json::from_slice(&page.body).unwrap();
        items.append(page["Items"].as_array_mut().unwrap());
        match page["LastEvaluatedKey"].take() {
            Value::Null => return items,
            last => query["ExclusiveStartKey"] = last,
        }
    }
}

/// Every item, unpacked, and every blob.
fn stored(host: &Host) -> Vec<String> {
    let (mut all, partitions) = (Vec::new(), host.world.log().partitions.clone());
    for item in partitions.iter().flat_map(|partition| items_in(host, partition)) {
        let packed = item["lz4"]["B"].as_str().map(|packed| BASE64_STANDARD.decode(packed).unwrap());
        let unpacked = packed.map(|packed| lz4_flex::decompress_size_prepended(&packed).unwrap());
        all.push(format!("{item} {}", String::from_utf8_lossy(&unpacked.unwrap_or_default())));
    }
    assert!(!all.is_empty() || host.world.log().started.is_empty(), "no item was read");
    for key in host.tools.blobs.keys() {
        let blob = host.block_on(host.tools.blobs.get(&key)).unwrap().unwrap();
        all.push(format!("{key} {}", String::from_utf8_lossy(&blob)));
    }
    all
}

#[test]
fn erasure_at_any_moment_leaves_nothing_of_the_user_and_takes_nothing_of_anyone_elses() {
    let (seeds, mut erased_live, mut others_found) = (seeds(0..30), 0, 0);
    each_seed(seeds.clone(), |seed| {
        let world = World::new(seed, Temper::Wayward { has_users: true });
        world.log().erased = Some(users::mark(TEAM, USERS[0]));
        let mut host = crowded(&world);
        // In the other seeds the user is new when their first run starts.
        if seed.is_multiple_of(2) {
            host.block_on(add_a_members_note(&host));
        }
        host.spawn_person(administer(world.clone(), host.runs()));
        host.run_to_rest();
        // They came back, or the administrator's request died before it did anything.
        if host.block_on(host.store.user(TEAM, &victim())).unwrap().is_some() {
            let runs = host.runs();
            world.allow_faults(0);
            host.spawn_person(async move { while erase(&runs).await.is_err() {} });
            host.run_to_rest();
        }

        let (gone, team) = (users::mark(TEAM, USERS[0]), TEAM.to_string());
        for it in stored(&host) {
            let has_their_id = it.contains(&team) && it.contains(victim().as_str());
            assert!(!it.contains(&gone) && !has_their_id, "left behind: {}", oa_domain::text::clip(&it, 600));
            assert!(!it.contains(BEARER), "a token is stored in clear");
            others_found += users::marks_in(&it).count();
        }
        let all = promises::with_those_that_expired(&host);
        promises::users::check(&host, &all);
        promises::no_call_is_made_twice(&world.log(), &all);
        assert!(all.iter().all(|it| it.run.status.is_finished()));
        let others = Vec::from_iter(world.log().marks.clone().into_iter().filter(|(_, mark)| *mark != gone));
        for (run, _) in others {
            assert!(all.iter().any(|it| it.run.id == run), "{run} went with another user");
        }
        for team in TEAMS {
            assert_eq!(host.block_on(host.store.run_counts(team)).unwrap(), Default::default());
        }
        erased_live += world.log().erased_live;
    });
    println!("seeds {seeds:?}: {erased_live} runs were live when their user was erased");
    assert!(seeds.count() < 30 || (erased_live > 0 && others_found > 0));
}
