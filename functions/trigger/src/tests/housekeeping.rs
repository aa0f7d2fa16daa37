use oa_ports::BlobKey;

use super::*;

#[tokio::test]
async fn a_tick_deletes_the_runs_that_ended_before_the_retention() {
    let world = World::with(trigger("{{event.id}}", None)).await;
    world.send(json!({"id": "live"})).await.unwrap();
    world.send(json!({"id": "ended"})).await.unwrap();
    world.end_last_run().await;
    world.tick_after(world.team.settings.retention() - minutes(1)).await;
    assert_eq!(world.inputs().await, ["live", "ended"]);
    world.tick_after(minutes(2)).await;
    assert_eq!(world.inputs().await, ["live"]);
}

#[tokio::test]
async fn a_deleted_team_leaves_nothing_even_if_it_was_still_being_written_to() {
    let world = World::with(trigger("{{event.time}}", Some("* * * * *"))).await;
    world.tick_after(minutes(1)).await;
    world.rig.store.delete_team(&world.team).await.unwrap();
    world.tick_after(minutes(1)).await;
    assert!(world.runs().await.is_empty());
    world.rig.ports.blobs.put(&BlobKey::team(TEAM).join("late"), "x".into()).await.unwrap();
    world.tick_after(minutes(20)).await;
    let partitions = [
        Provider::partition(TEAM),
        Trigger::partition(TEAM),
        triggers::alarms(),
        triggers::deliveries(TEAM, RESOURCE),
        oa_store::runs::claims(TEAM),
    ];
    for partition in partitions {
        assert_eq!(world.rig.store.keys(partition.query()).await.unwrap(), []);
    }
    assert_eq!(world.rig.store.deleted_teams().await.unwrap(), []);
    assert!(world.rig.blobs.keys().is_empty());
}
