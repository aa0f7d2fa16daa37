//! `OA_SEEDS=FROM..TO` chooses the seeds. A failure names its seed, and that seed alone replays it.

mod cast;
mod fates;
mod host;
mod model;
mod people;
mod ports;
mod promises;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use oa_domain::run::Status;

use fates::Fates;
use host::Host;
use model::Temper;
use world::World;

fn seeds(default: Range<u64>) -> Range<u64> {
    let chosen = std::env::var("OA_SEEDS").ok().map(|seeds| {
        let (from, to) = seeds.split_once("..").expect("OA_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    chosen.unwrap_or(default)
}

fn each_seed(seeds: Range<u64>, mut simulate: impl FnMut(u64)) {
    for seed in seeds {
        if catch_unwind(AssertUnwindSafe(|| simulate(seed))).is_err() {
            panic!("seed {seed} failed; replay it with OA_SEEDS={seed}..{}", seed + 1);
        }
    }
}

fn under_faults(seed: u64) -> Host {
    let world = World::new(seed, Temper::Wayward);
    world.allow_faults(world.roll(8));
    let mut host = Host::new(&world, cast::random_agents(&world));
    for person in 0..=world.roll(2) {
        host.spawn_person(people::visit(world.clone(), host.runs(), person));
    }
    host.run_to_rest();
    host
}

#[test]
fn the_five_promises_hold_under_faults() {
    let (seeds, mut fates) = (seeds(0..300), Fates::default());
    each_seed(seeds.clone(), |seed| {
        let host = under_faults(seed);
        fates.count(&host.world, &promises::check(&host));
    });
    println!("seeds {seeds:?}: {fates}");
    if seeds.count() >= 300 {
        fates.assert_varied();
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..5 {
        let events =
            || Vec::from_iter(promises::check(&under_faults(seed)).into_iter().map(|run| run.events));
        assert_eq!(events(), events());
    }
}

#[test]
fn a_message_that_races_the_last_turn_is_read_or_listed_as_unread_exactly_once() {
    let (seeds, mut read, mut unread, mut refused) = (seeds(0..1_000), 0, 0, 0);
    each_seed(seeds.clone(), |seed| {
        let world = World::new(seed, Temper::Steady { tool_turns: 0 });
        let mut agent = cast::plain_agent();
        agent["steer_continuations"] = world.roll(2).into();
        let mut host = Host::new(&world, vec![agent]);
        host.spawn_person(people::interrupt(world.clone(), host.runs()));
        host.run_to_rest();
        let run = promises::check(&host).remove(0).run;
        assert_eq!(run.status, Status::Succeeded);
        match (world.log().messages.len(), run.unread_messages.len()) {
            (0, _) => refused += 1,
            (_, 0) => read += 1,
            _ => unread += 1,
        }
    });
    println!("seeds {seeds:?}: {read} read, {unread} unread, {refused} refused as too late");
    assert!(seeds.count() < 100 || (read > 0 && unread > 0 && refused > 0));
}

#[test]
fn a_warm_turn_takes_two_writes_no_read_and_two_sends() {
    let requests = |tool_turns| {
        let world = World::new(0, Temper::Steady { tool_turns });
        let mut host = Host::warm(&world, vec![cast::plain_agent()]);
        host.spawn_person(people::start_and_leave(world.clone(), host.runs()));
        host.run_to_rest();
        assert_eq!(world.log().calls.len(), tool_turns);
        world.log().requests
    };
    let (short, long) = (requests(2), requests(12));
    println!("a run of 2 tool turns: {short:?}");
    assert_eq!(long.writes - short.writes, 2 * 10);
    assert_eq!(long.transactions, short.transactions);
    assert_eq!(long.reads, short.reads);
    assert_eq!(long.sends - short.sends, 2 * 10);
}

#[test]
fn a_run_that_waits_for_approval_holds_no_task_or_message_and_is_not_swept() {
    let world = World::new(0, Temper::Steady { tool_turns: 1 });
    let mut agent = cast::plain_agent();
    agent["mcp_servers"][0]["ask"] = serde_json::json!(["*"]);
    let mut host = Host::warm(&world, vec![agent]);
    host.spawn_person(people::start_and_leave(world.clone(), host.runs()));
    host.run_until_idle();
    let run = world.log().started[0];
    assert_eq!(host.block_on(host.runs().get(run)).unwrap().status, Status::Waiting);
    world.pass(oa_domain::limits::APPROVAL_WAIT / 2);
    assert_eq!(host.block_on(host.runs().sweep()).unwrap(), 0);

    host.run_to_rest();
    let expired = host.block_on(host.runs().load(run)).unwrap().unwrap();
    assert!(format!("{:?}", expired.messages).contains("The approval expired"));
    assert_eq!((expired.status(), world.log().calls.len()), (Status::Succeeded, 0));
}
