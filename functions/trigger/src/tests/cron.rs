use super::*;

fn hourly() -> Trigger {
    trigger("{{event.time}}", Some("0 * * * *"))
}

#[tokio::test]
async fn a_cron_time_starts_one_run_however_ticks_overlap_and_repeat() {
    let world = World::with(hourly()).await;
    world.tick_after(minutes(59)).await;
    assert!(world.runs().await.is_empty());
    world.rig.clock.advance(Duration::from_secs(97));
    futures::try_join!(world.triggers.fire_crons(), world.triggers.fire_crons(), world.triggers.fire_crons())
        .unwrap();
    world.tick_after(minutes(1)).await;
    assert_eq!(world.inputs().await, ["2027-01-01T01:00:00Z"]);
    assert_eq!(world.outcomes().await, [Outcome::Started]);
}

#[tokio::test]
async fn a_tick_that_dies_after_starting_the_run_does_not_start_it_twice() {
    let world = World::with(hourly()).await;
    let before = world.rig.store.get::<Alarm>(&triggers::alarm(TEAM, RESOURCE)).await.unwrap().unwrap();
    world.tick_after(minutes(60)).await;
    world.put(before.key, &before.value).await;
    world.tick_after(minutes(1)).await;
    world.tick_after(minutes(59)).await;
    assert_eq!(world.inputs().await, ["2027-01-01T01:00:00Z", "2027-01-01T02:00:00Z"]);
}

#[tokio::test]
async fn missed_times_become_one_run_for_the_last_of_them() {
    let world = World::with(hourly()).await;
    world.tick_after(minutes(60 * 24 * 400 + 30)).await;
    world.tick_after(minutes(1)).await;
    assert_eq!(world.inputs().await, ["2028-02-05T00:00:00Z"]);
}

#[tokio::test]
async fn a_daily_cron_fires_once_on_each_day_that_the_clocks_change() {
    for (midnight, fired) in [
        ("2027-03-28T00:00:00+01:00", "2027-03-28T03:00:00+02:00"),
        ("2027-10-31T00:00:00+02:00", "2027-10-31T02:30:00+02:00"),
    ] {
        let daily = trigger("{{event.time}}", Some("30 2 * * *"));
        let world = World::with(Trigger { time_zone: "Europe/Berlin".into(), ..daily }).await;
        world.rig.clock.set(midnight.parse().unwrap());
        for _ in 0..20 {
            world.tick_after(minutes(15)).await;
        }
        assert_eq!(world.inputs().await[1..], [fired]);
    }
}

#[tokio::test]
async fn overlap_skip_passes_over_times_until_the_last_run_has_ended() {
    let world = World::with(Trigger { overlap: Overlap::Skip, ..hourly() }).await;
    for _ in 0..3 {
        world.tick_after(minutes(60)).await;
    }
    world.end_last_run().await;
    world.tick_after(minutes(1)).await;
    world.tick_after(minutes(59)).await;
    assert_eq!(world.inputs().await, ["2027-01-01T01:00:00Z", "2027-01-01T04:00:00Z"]);
    assert_eq!(
        world.outcomes().await,
        [Outcome::Started, Outcome::Skipped, Outcome::Skipped, Outcome::Started]
    );
}

#[tokio::test]
async fn a_time_that_finds_the_team_full_is_queued_and_only_one_is_kept() {
    let mut world = World::with(hourly()).await;
    world.limit_live_runs(1).await;
    world.tick_after(minutes(60)).await;
    world.tick_after(minutes(60)).await;
    world.tick_after(minutes(60)).await;
    assert_eq!(world.inputs().await, ["2027-01-01T01:00:00Z", "2027-01-01T02:00:00Z"]);
    assert_eq!(world.outcomes().await, [Outcome::Started, Outcome::Started, Outcome::Skipped]);
}

#[tokio::test]
async fn a_time_that_can_never_start_is_refused_once() {
    let agent = Bound { id: ResourceId(9), name: "deleted".parse().unwrap() };
    let world = World::with(Trigger { agent, ..hourly() }).await;
    world.tick_after(minutes(60)).await;
    world.tick_after(minutes(1)).await;
    assert_eq!(world.outcomes().await, [Outcome::Refused]);
}
