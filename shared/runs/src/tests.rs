//! Admission, parking and announcing, on a real store with nobody at the queues.

use std::time::Duration;

use oa_domain::model::{Assistant, Stop, ToolCall};
use oa_domain::provider::Provider;
use oa_domain::run::{OnBusy, RunRequest};
use oa_domain::team::{Settings, Team};
use oa_domain::{ProblemCode, ResourceId, RunId, TeamId, ThreadRef, Timestamp};
use oa_embedded::Rig;
use oa_journal::{Entry, Occasion, Record, Subject};
use oa_ports::message::{Notice, Step};
use oa_ports::{Clock, QueueName};
use oa_store::{Expect, Named, Resource, Write};
use serde_json::json;

use super::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

struct Bench {
    rig: Rig,
    runs: Runs,
    team: Team,
}

impl Bench {
    async fn new() -> Self {
        let rig = Rig::new().unwrap();
        let settings = Settings { default_model: Some("p/m".parse().unwrap()), ..Settings::default() };
        let team = Team { id: TeamId(1), name: "team".parse().unwrap(), created_at: Timestamp(0), settings };
        let provider = json!({
            "kind": "gemini", "settings": {}, "secrets": {}, "secrets_reach": [], "timeouts": {}, "models": [], "supplied": false,
        });
        let (name, at) = ("p".parse().unwrap(), Timestamp(0));
        let key = Provider::key(team.id, &name);
        let body: Provider = serde_json::from_value(provider).unwrap();
        let provider = Named { id: ResourceId(1), name, created_at: at, updated_at: at, body };
        rig.store.create_team(&team, Write::new()).await.unwrap();
        rig.store.commit(Write::new().put(key, &provider, Expect::Absent).unwrap()).await.unwrap();
        Self { runs: Runs::new(rig.store.clone(), rig.ports.clone()), rig, team }
    }

    async fn start(&self, on_busy: OnBusy) -> Result<RunRef, ProblemCode> {
        let request = RunRequest {
            thread: Some("t".into()),
            on_busy,
            ..RunRequest::new("hub".parse().unwrap(), "go".into())
        };
        match self.runs.starts().start(&self.team, Start::new(request, "me".parse().unwrap())).await {
            Ok(run) => Ok(RunRef { team: self.team.id, id: run.id }),
            Err(RunsError::Refused(problem)) => Err(problem.code),
            Err(error) => panic!("{error}"),
        }
    }

    /// The runs that have been sent a step since the last call.
    fn stepped(&self) -> Vec<RunId> {
        self.rig.queue.take::<Step>().iter().map(|step| step.run.id).collect()
    }

    /// Writes, and does not send, the record in which a new run begins to sleep for an hour.
    async fn sleeper(&self) -> (Arc<State>, Arc<State>) {
        let before = self.runs.require(self.start(OnBusy::Reject).await.unwrap()).await.unwrap();
        let call = ToolCall { id: "a".into(), name: "sleep".into(), arguments: "{}".into() };
        let (assistant, at) =
            (Assistant { tool_calls: vec![call], ..Assistant::default() }, self.rig.clock.now());
        let entries = vec![
            Entry::Started(Box::default()),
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
            Entry::Waiting { call: [1, 1, 0].into(), subject: Subject::Sleep, expires_at: at + HOUR },
        ];
        let after =
            self.runs.commit(&before, Change { record: Record { at, entries }, children: Vec::new() }).await;
        self.stepped();
        (before, after.unwrap().unwrap())
    }
}

#[tokio::test]
async fn each_end_gives_the_turn_to_the_first_run_that_is_still_queued() {
    let bench = Bench::new().await;
    let mut all = Vec::new();
    for _ in 0..4 {
        all.push(bench.start(OnBusy::Queue).await.unwrap());
    }
    assert_eq!(
        (bench.stepped(), bench.start(OnBusy::Reject).await),
        (vec![all[0].id], Err(ProblemCode::ThreadBusy))
    );
    for (cancelled, begun, queued) in [(1, None, 2), (0, Some(2), 1), (2, Some(3), 0)] {
        bench.runs.cancel(all[cancelled], "me".into()).await.unwrap();
        assert_eq!(bench.stepped(), Vec::from_iter(begun.map(|index: usize| all[index].id)));
        assert_eq!(bench.rig.store.run_counts(bench.team.id).await.unwrap().queued, queued);
    }
}

#[tokio::test]
async fn a_full_queue_refuses_a_start_before_it_interrupts_anything() {
    let bench = Bench::new().await;
    let live = bench.start(OnBusy::Queue).await.unwrap();
    for _ in 0..100 {
        let mut write = Write::new();
        write.count_runs(live, oa_store::queue::Counts { queued: 100, running: 0 });
        bench.rig.store.commit(&write).await.unwrap();
    }
    for on_busy in [OnBusy::Queue, OnBusy::Interrupt] {
        assert_eq!(bench.start(on_busy).await, Err(ProblemCode::QueueFull));
    }
    assert!(!bench.runs.require(live).await.unwrap().is_finished());
}

#[tokio::test]
async fn a_parked_run_is_left_alone_until_its_time_is_near_and_is_then_woken_on_it() {
    let bench = Bench::new().await;
    let (before, after) = bench.sleeper().await;
    bench.runs.send(Some(&before), &after, Occasion::Write).await.unwrap();
    bench.rig.clock.advance(HOUR - Duration::from_secs(120));
    assert_eq!(
        (bench.runs.upkeep().sweep().await.unwrap(), bench.runs.upkeep().recover().await.unwrap()),
        (0, 0)
    );
    assert_eq!((bench.stepped(), bench.rig.queue.take::<Notice>().len()), (vec![], 1));
    bench.rig.clock.advance(Duration::from_secs(60));
    bench.runs.upkeep().sweep().await.unwrap();
    assert_eq!(bench.rig.queue.next_due(QueueName::Steps), after.next_due());
}

#[tokio::test]
async fn a_wait_whose_writer_died_is_announced_once_even_if_its_run_has_ended() {
    let bench = Bench::new().await;
    let (_, sleeping) = bench.sleeper().await;
    bench.runs.cancel(sleeping.run, "me".into()).await.unwrap();
    bench.rig.queue.take::<Notice>();
    for announced in [1, 0] {
        bench.runs.upkeep().recover().await.unwrap();
        assert_eq!(bench.rig.queue.take::<Notice>().len(), announced);
    }
}

#[tokio::test]
async fn a_worker_that_remembers_a_deleted_run_cannot_go_on_with_it() {
    let bench = Bench::new().await;
    let (_, remembered) = bench.sleeper().await;
    bench
        .runs
        .eraser(bench.team.id)
        .thread(remembered.place.unwrap().thread, &oa_domain::Principal::Operator, |_| Ok(()))
        .await
        .unwrap();
    let steered = Entry::Steered { text: "more".into(), by: "me".into(), idempotency: None };
    assert_eq!(
        bench.runs.commit(&remembered, Change::of(bench.rig.clock.now(), steered)).await.unwrap(),
        None
    );
    assert_eq!(bench.runs.load(remembered.run).await.unwrap(), None);
}

#[tokio::test]
async fn a_result_that_is_stored_after_its_run_was_deleted_is_deleted_too() {
    let bench = Bench::new().await;
    let (_, state) = bench.sleeper().await;
    let thread = ThreadRef { team: bench.team.id, id: state.place.unwrap().thread };
    bench
        .runs
        .eraser(thread.team)
        .thread(thread.id, &oa_domain::Principal::Operator, |_| Ok(()))
        .await
        .unwrap();
    let late = bench.runs.put_blob(state.run, "late".into()).await.unwrap();
    bench.rig.clock.advance(HOUR);
    bench.runs.upkeep().sweep().await.unwrap();
    assert!(bench.runs.blob(state.run, &late).await.is_err());
}
