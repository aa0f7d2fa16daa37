//! `OA_SEEDS=FROM..TO` chooses the seeds, and `OA_FORKED_SEEDS` those of them whose runs are also forked.
//! A failure names its seed, and that seed alone replays it.

mod cast;
mod erasure;
mod fates;
mod host;
mod model;
mod people;
mod ports;
mod promises;
mod trials;
mod users;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use oa_domain::limits::DEFAULT_WAIT;
use oa_domain::model::{Assistant, FailureKind, Message, Stop, ToolCall};
use oa_domain::run::{ErrorCode, OnBusy, Run, RunRequest, Status};
use oa_domain::{Nonce, RunRef, Timestamp};
use oa_journal::{Entry, Opening, Record, Resolution};
use oa_ports::message::{self, Cause, Step};
use oa_ports::{Clock, Delivery, QueueName};
use oa_runs::{Change, Start};
use oa_store::runs;

use fates::Fates;
use host::Host;
use model::Temper;
use promises::Ended;
use world::World;

const USUAL_SEEDS: Range<u64> = 0..200;

fn seeds(default: Range<u64>) -> Range<u64> {
    range_in("OA_SEEDS").unwrap_or(default)
}

fn range_in(variable: &str) -> Option<Range<u64>> {
    let range = std::env::var(variable).ok()?;
    let (from, to) = range.split_once("..").unwrap_or_else(|| panic!("{variable} is FROM..TO"));
    Some(from.parse().unwrap()..to.parse().unwrap())
}

fn each_seed(seeds: Range<u64>, mut simulate: impl FnMut(u64)) {
    for seed in seeds {
        if catch_unwind(AssertUnwindSafe(|| simulate(seed))).is_err() {
            panic!("seed {seed} failed; replay it with OA_SEEDS={seed}..{}", seed + 1);
        }
    }
}

/// Every other seed has end users.
fn under_faults(seed: u64) -> Host {
    let temper = Temper::Wayward { has_users: seed.is_multiple_of(2) };
    let mut host = crowded(&World::new(seed, temper));
    host.run_to_rest();
    host
}

/// With faults allowed, and people about to come.
fn crowded(world: &Arc<World>) -> Host {
    world.allow_faults(world.roll(8));
    let mut host = Host::new(world, cast::random_agents(world));
    if world.one_in(4) {
        let from = world.now() + Duration::from_secs(world.pick(&[0, 3, 70]));
        world.log().outage = Some(from..from + Duration::from_secs(120));
    }
    if world.one_in(2) {
        host.spawn_person(people::administer(world.clone(), host.runs(), host.store.clone()));
    }
    for person in 0..=world.roll(4).max(world.has_users().into()) {
        host.spawn_person(people::visit(world.clone(), host.runs(), person));
    }
    host
}

#[test]
fn the_promises_hold_under_faults() {
    let (seeds, mut fates, mut trials) = (seeds(USUAL_SEEDS), Fates::default(), 0);
    // Forks take longer than their runs, so of the usual seeds only some have them.
    let forked = range_in("OA_FORKED_SEEDS").unwrap_or(self::seeds(0..50));
    each_seed(seeds.clone(), |seed| {
        let mut host = under_faults(seed);
        fates.count(&host.world, &promises::check(&host));
        if forked.contains(&seed) {
            trials += trials::fork_every_run(&mut host);
        }
    });
    println!("seeds {seeds:?}: {fates}; {trials} forks came out the same");
    // Another range can miss a rare fate by chance.
    if seeds.start == USUAL_SEEDS.start && seeds.end >= USUAL_SEEDS.end {
        fates.assert_varied();
    }
}

/// A long sleep falls due while the clock jumps to another message.
#[test]
fn a_wait_is_late_only_by_the_time_in_which_there_were_sweeps() {
    each_seed(10_761..10_762, |seed| drop(promises::check(&under_faults(seed))));
}

#[test]
fn a_step_may_die_just_after_it_has_begun_a_queued_run() {
    each_seed(38_163..38_164, |seed| drop(promises::check(&under_faults(seed))));
}

#[test]
fn a_run_that_leaves_the_queue_and_loses_its_message_is_started_by_the_sweep() {
    let world = World::new(0, Temper::Steady { tool_turns: 0 });
    let mut host = Host::warm(&world, vec![cast::plain_agent()]);
    let (runs, team) = (host.runs(), cast::team(cast::TEAM, Default::default()));
    let [first, second] = ["first", "second"].map(|input| {
        let request = RunRequest {
            thread: Some("shared".into()),
            on_busy: OnBusy::Queue,
            ..RunRequest::new("boss".parse().unwrap(), input.to_owned())
        };
        let start = Start::new(request, "starter".parse().unwrap());
        RunRef { team: team.id, id: host.block_on(runs.starts().start(&team, start)).unwrap().id }
    });
    host.block_on(runs.cancel(first, "person".into())).unwrap();
    world.queued().clear();

    world.pass(Duration::from_secs(60));
    host.block_on(runs.upkeep().sweep()).unwrap();
    host.run_until_idle();
    assert_eq!(Vec::from_iter(world.log().model_requests.keys().copied()), [second.id]);
    assert_eq!(host.block_on(runs.get(second)).unwrap().status, Status::Succeeded);
}

/// Two invocations die, each with a call under way, and only one of their messages comes again.
#[test]
fn a_call_that_is_lost_behind_an_earlier_one_needs_no_sweep() {
    let world = World::new(0, Temper::Steady { tool_turns: 0 });
    let mut host = Host::warm(&world, vec![cast::plain_agent()]);
    host.block_on(people::start_and_leave(world.clone(), host.runs()));
    let (run, runs) = (world.log().started[0], host.runs());
    let call = |id: &str| ToolCall { id: id.into(), name: "tools__act".into(), arguments: "{}".into() };
    let assistant = Assistant { tool_calls: vec![call("first"), call("second")], ..Assistant::default() };
    let intended = |position: u32| Entry::Intended {
        call: [1, position, 0].into(),
        holder: Nonce(position.into()),
        repeatable: false,
    };
    let messages = vec![Message::user("go").into()];
    for entry in [
        Entry::Started(Box::new(Opening { messages, ..Opening::default() })),
        Entry::Requested { native_schema: false },
        Entry::Replied {
            assistant,
            stop: Stop::ToolCalls,
            usage: Default::default(),
            context_window: None,
            receipt: None,
            faults: Vec::new(),
            is_recorded: false,
        },
        intended(1),
        intended(2),
    ] {
        world.pass(Duration::from_secs(10));
        let change =
            Change { record: Record { at: world.now(), entries: vec![entry] }, children: Vec::new() };
        host.block_on(async { runs.commit(&runs.load(run).await?.unwrap(), change).await }).unwrap().unwrap();
    }
    world.queued()[0].1.receive_count = 2;
    host.run_to_rest();
    let events = host.block_on(promises::events(&runs, run));
    assert_eq!(events.iter().filter(|event| promises::is_unknown_outcome(event)).count(), 2);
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

fn approve(host: &Host, run: &Run) {
    let (runs, approval) = (host.runs(), Resolution::Approved { arguments: None, reason: None });
    host.block_on(runs.waits().resolve(cast::TEAM, run.pending_waits[0].id, approval, "person", None))
        .unwrap();
}

#[track_caller]
fn assert_ends_with_no_call(mut host: Host, told: &str) {
    host.run_to_rest();
    let Ended { state, .. } = promises::check(&host).remove(0);
    assert!(format!("{:?}", state.conversation).contains(told), "{:?}", state.conversation);
    assert_eq!((state.status(), host.world.log().calls.len()), (Status::Succeeded, 0));
}

#[test]
fn a_waiting_run_holds_no_task_or_message_and_is_not_swept_until_its_approval_expires() {
    let (host, _) = waiting_run();
    host.world.pass(DEFAULT_WAIT - Duration::from_secs(100));
    assert_eq!(host.block_on(host.runs().upkeep().sweep()).unwrap(), 0);
    assert_ends_with_no_call(host, "The approval expired");
}

#[test]
fn a_restart_neither_wakes_a_waiting_run_nor_announces_its_wait_again() {
    let (mut host, _) = waiting_run();
    let sends = host.world.log().requests.sends;
    host.restart();
    host.run_until_idle();
    assert_eq!(host.world.log().requests.sends, sends);
}

#[test]
fn within_five_seconds_a_revoked_grant_stops_even_an_approved_call() {
    let (host, run) = waiting_run();
    host.block_on(cast::revoke_tools(&host.store));
    host.world.pass(Duration::from_millis(4_999));
    approve(&host, &run);
    assert_ends_with_no_call(host, "not granted");
}

#[test]
fn retention_deletes_a_run_only_once_it_has_been_over_for_the_whole_period() {
    let (mut host, run) = waiting_run();
    let (team, day) = (cast::team(cast::TEAM, Default::default()), Duration::from_secs(24 * 60 * 60));
    host.run_to_rest();
    host.world.pass(89 * day);
    assert_eq!(host.block_on(host.runs().upkeep().expire(&team, Timestamp(i64::MAX))).unwrap(), 0);
    host.world.pass(2 * day);
    assert_eq!(host.block_on(host.runs().upkeep().expire(&team, Timestamp(i64::MAX))).unwrap(), 1);
    let run = RunRef { team: team.id, id: run.id };
    for partition in [runs::journal(run), runs::list(team.id), runs::claims(team.id), runs::waiting(team.id)]
    {
        assert_eq!(host.block_on(host.store.keys(partition.query())).unwrap(), []);
    }
}

/// Gives the run's error afterwards.
fn bury(host: &Host, run: &Run, cause: Cause, sent_at: Timestamp) -> Option<ErrorCode> {
    let run = RunRef { team: cast::TEAM, id: run.id };
    let body = message::encode(&Step { run, cause, sent_at }).unwrap();
    let letter = Delivery { queue: QueueName::Steps, body, receive_count: 9 };
    host.block_on(host.runs().upkeep().dead_letter(&letter)).unwrap();
    host.block_on(host.runs().get(run)).unwrap().error.map(|error| error.code)
}

#[test]
fn a_dead_letter_is_ignored_by_a_run_that_does_not_depend_on_it() {
    let (mut host, run) = waiting_run();
    let earlier = host.world.now();
    let reply = Cause::Model { request: 1, outcome: Err(FailureKind::Unavailable.because("")), bill: None };
    for cause in [reply, Cause::Advance, Cause::Sweep, Cause::Child { child: run.id }] {
        assert_eq!(bury(&host, &run, cause, earlier), None);
    }

    // It now needs a step, and a newer message is on its way.
    host.world.pass(Duration::from_secs(1));
    approve(&host, &run);
    assert_eq!(bury(&host, &run, Cause::Advance, earlier), None);
    host.run_to_rest();
    assert_eq!((promises::check(&host)[0].run.status, host.world.log().calls.len()), (Status::Succeeded, 1));
}

#[test]
fn a_dead_letter_fails_the_run_that_is_stuck_without_it() {
    let (host, run) = waiting_run();
    approve(&host, &run);
    assert_eq!(bury(&host, &run, Cause::Advance, host.world.now()), Some(ErrorCode::DeadLetter));
    promises::check(&host);

    let (host, run) = waiting_run();
    host.world.pass(DEFAULT_WAIT);
    assert_eq!(bury(&host, &run, Cause::Sweep, host.world.now()), Some(ErrorCode::DeadLetter));
}
