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
use std::time::Duration;

use oa_domain::RunRef;
use oa_domain::limits::APPROVAL_WAIT;
use oa_domain::model::FailureKind;
use oa_domain::run::{ErrorCode, Run, Status};
use oa_ports::message::{self, Cause, Step};
use oa_ports::{Delivery, QueueName};
use oa_store::runs;

use fates::Fates;
use host::Host;
use model::Temper;
use promises::Ended;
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
    let (seeds, mut fates) = (seeds(0..200), Fates::default());
    each_seed(seeds.clone(), |seed| {
        let host = under_faults(seed);
        fates.count(&host.world, &promises::check(&host));
    });
    println!("seeds {seeds:?}: {fates}");
    if seeds.count() >= 200 {
        fates.assert_varied();
    }
}

/// In these seeds an approved call is orphaned while an earlier call is still under way.
#[test]
fn a_call_that_is_lost_behind_an_earlier_one_needs_no_sweep() {
    for seed in [35_516, 57_905, 62_716] {
        let runs = promises::check(&under_faults(seed));
        let mut events = runs.iter().flat_map(|run| &run.events);
        assert!(events.any(promises::is_unknown_outcome), "seed {seed} no longer loses a call");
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

/// A run whose one call waits for approval, with nothing else left to do.
fn waiting_run() -> (Host, Run) {
    let world = World::new(0, Temper::Steady { tool_turns: 1 });
    let mut agent = cast::plain_agent();
    agent["mcp_servers"][0]["ask"] = serde_json::json!(["*"]);
    let mut host = Host::warm(&world, vec![agent]);
    host.spawn_person(people::start_and_leave(world.clone(), host.runs()));
    host.run_until_idle();
    let started = world.log().started[0];
    let run = host.block_on(host.runs().get(started)).unwrap();
    assert_eq!(run.status, Status::Waiting);
    (host, run)
}

#[track_caller]
fn assert_ends_with_no_call(mut host: Host, told: &str) {
    host.run_to_rest();
    let Ended { state, .. } = promises::check(&host).remove(0);
    assert!(format!("{:?}", state.messages).contains(told), "{:?}", state.messages);
    assert_eq!((state.status(), host.world.log().calls.len()), (Status::Succeeded, 0));
}

#[test]
fn a_waiting_run_holds_no_task_or_message_and_is_not_swept_until_its_approval_expires() {
    let (host, _) = waiting_run();
    host.world.pass(APPROVAL_WAIT - Duration::from_secs(1));
    assert_eq!(host.block_on(host.runs().sweep()).unwrap(), 0);
    assert_ends_with_no_call(host, "The approval expired");
}

#[test]
fn within_five_seconds_a_revoked_grant_stops_even_an_approved_call() {
    let (host, run) = waiting_run();
    host.block_on(cast::revoke_tools(&host.store));
    host.world.pass(Duration::from_millis(4_999));
    let approval = run.pending_approvals[0].id;
    host.block_on(host.runs().decide(cast::TEAM, approval, true, None, "person".into())).unwrap();
    assert_ends_with_no_call(host, "not granted");
}

#[test]
fn retention_deletes_a_run_only_once_it_has_been_over_for_the_whole_period() {
    let (mut host, run) = waiting_run();
    let (team, day) = (cast::team(), Duration::from_secs(24 * 60 * 60));
    host.run_to_rest();
    host.world.pass(89 * day);
    assert_eq!(host.block_on(host.runs().expire(&team)).unwrap(), 0);
    host.world.pass(2 * day);
    assert_eq!(host.block_on(host.runs().expire(&team)).unwrap(), 1);
    let run = RunRef { team: team.id, id: run.id };
    for partition in [runs::journal(run), runs::list(team.id), runs::claims(team.id), runs::asking(team.id)] {
        assert_eq!(host.block_on(host.store.keys(partition.query())).unwrap(), []);
    }
}

#[test]
fn a_dead_letter_fails_its_run_unless_the_run_has_got_past_it() {
    let (host, run) = waiting_run();
    let run = RunRef { team: cast::TEAM, id: run.id };
    let bury = |cause| {
        let body = message::encode(&Step { run, cause }).unwrap();
        let letter = Delivery { queue: QueueName::Steps, body, receive_count: 9 };
        host.block_on(host.runs().dead_letter(&letter)).unwrap();
        host.block_on(host.runs().get(run)).unwrap().error.map(|error| error.code)
    };
    assert_eq!(bury(Cause::Model { request: 1, outcome: Err(FailureKind::Unavailable.because("")) }), None);
    assert_eq!(bury(Cause::Advance), Some(ErrorCode::DeadLetter));
    promises::check(&host);
}
