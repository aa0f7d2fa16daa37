//! What people do while the faults go on. Only what they were told had happened is logged.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::run::{RunRequest, Status};
use oa_domain::{Idempotency, ProblemCode, RunRef};
use oa_ports::{Clock, Ids};
use oa_runs::{Runs, RunsError, Start, Verdict};

use super::cast::{self, TEAM};
use super::world::World;

pub async fn visit(world: Arc<World>, runs: Runs, person: u64) {
    let thread = world.one_in(2).then_some("shared");
    let Some(mut run) = start(&world, &runs, person, thread).await else { return };
    for _ in 0..world.roll(10) {
        world.sleep(Duration::from_millis(world.pick(&[0, 100, 2_000, 5_000, 80_000]))).await;
        match world.roll(14) {
            0 => {
                if runs.cancel(run, "person".into()).await.is_ok() {
                    world.log().cancelled.push(run.id);
                }
            }
            1..=3 => steer(&world, &runs, run).await,
            _ => run = attend(&world, &runs, run).await.unwrap_or(run),
        }
    }
}

pub async fn start_and_leave(world: Arc<World>, runs: Runs) {
    start(&world, &runs, 0, None).await;
}

pub async fn interrupt(world: Arc<World>, runs: Runs) {
    let run = start(&world, &runs, 0, None).await.unwrap();
    for _ in 0..world.roll(40) {
        world.pause().await;
    }
    steer(&world, &runs, run).await;
}

/// Asks again under the same key until there is an answer.
async fn start(world: &World, runs: &Runs, person: u64, thread: Option<&str>) -> Option<RunRef> {
    let request = RunRequest {
        agent: "boss".parse().unwrap(),
        input: format!("task {person}"),
        thread: thread.map(Into::into),
        attachments: Vec::new(),
        stream: false,
    };
    let start = Start {
        request,
        started_by: "person".into(),
        trigger: None,
        idempotency: Some(Idempotency::of_request("person", &person.to_string(), person.into())),
    };
    for _ in 0..20 {
        match runs.start(&cast::team(), start.clone()).await {
            Ok(run) => {
                let run = RunRef { team: TEAM, id: run.id };
                world.log().started.push(run);
                return Some(run);
            }
            Err(RunsError::Refused(problem)) => {
                assert_eq!(problem.code, ProblemCode::ThreadBusy);
                world.sleep(Duration::from_secs(30)).await;
            }
            Err(RunsError::Store(_)) => {}
        }
    }
    None
}

/// Sends it again under the same key until there is an answer.
async fn steer(world: &World, runs: &Runs, run: RunRef) {
    let text = format!("message {}", world.fresh());
    let key = Idempotency::of_request("person", &text, text.as_str().into());
    loop {
        match runs.steer(run, text.clone(), "person".into(), Some(key.clone())).await {
            Ok(_) => return world.log().messages.push((run.id, text)),
            Err(RunsError::Refused(_)) => return,
            Err(RunsError::Store(_)) => {}
        }
    }
}

/// Decides what the run waits for, or retries it if it has failed.
async fn attend(world: &World, runs: &Runs, run: RunRef) -> Option<RunRef> {
    let seen = runs.get(run).await.ok()?;
    if seen.status == Status::Failed {
        let successor = run.sibling(runs.retry(&cast::team(), run.id, "person".into(), None).await.ok()?.id);
        world.log().started.push(successor);
        return Some(successor);
    }
    for approval in seen.pending_approvals {
        let verdict = Verdict { approve: !world.one_in(3), ..Verdict::default() };
        let decided = runs.decide(TEAM, approval.id, verdict).await.ok()?;
        world.log().decisions.push((decided.id, decided.status));
    }
    None
}
