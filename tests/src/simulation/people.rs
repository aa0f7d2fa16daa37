//! What people do while the faults go on. Only what they were told had happened is logged.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::run::{ClientTool, OnBusy, RunRequest, Status};
use oa_domain::team::Team;
use oa_domain::wait::{WaitKind, WaitRequest};
use oa_domain::{Idempotency, ProblemCode, RunRef, TeamId};
use oa_ports::{Clock, Ids};
use oa_runs::{Runs, RunsError, Start, Viewer};
use oa_store::runs::{self, Waiting};
use oa_store::{Expect, Store, Write, teams};
use serde_json::json;

use super::cast::{self, TEAM, TEAMS};
use super::model::Temper;
use super::users::Person;
use super::world::World;

pub async fn visit(world: Arc<World>, runs: Runs, person: u64) {
    let team = world.pick(&[TEAMS[0], TEAMS[0], TEAMS[0], TEAMS[1]]);
    let thread = (!world.one_in(3)).then_some("shared");
    let person = Person::new(&world, team, person);
    let Some(mut run) = start(&world, &runs, &person, thread).await else { return };
    for _ in 0..world.roll(10) {
        world.sleep(Duration::from_millis(world.pick(&[0, 100, 2_000, 5_000, 80_000]))).await;
        match world.roll(14) {
            0 => {
                if runs.cancel(run, "person".into()).await.is_ok() {
                    world.log().cancelled.push(run.id);
                }
            }
            1..=3 => steer(&world, &runs, &person, run).await,
            _ => run = attend(&world, &runs, &person, run).await.unwrap_or(run),
        }
    }
}

/// Raises a team's limits after a while, as the API does.
pub async fn administer(world: Arc<World>, runs: Runs, store: Store) {
    // Mostly as soon as a run waits for it.
    for _ in 0..world.pick(&[0, 8, 8]) {
        world.sleep(Duration::from_millis(world.pick(&[0, 2_000, 5_000, 80_000]))).await;
        let waiting = store.all::<Waiting>(runs::waiting(TEAM).query()).await.unwrap_or_default();
        if waiting.iter().any(|item| item.value.kinds.contains(&WaitKind::Budget)) {
            break;
        }
    }
    let (mut team, queue) = (as_set(&world, TEAM), runs.queue(TEAM));
    let limits = &mut team.settings.admin_limits;
    limits.monthly_budget_usd =
        limits.monthly_budget_usd.map(|dollars| dollars + world.pick(&[0.01, 0.3, 10.0]));
    limits.max_live_runs = limits.max_live_runs.map(|most| most + world.roll(2) as u32);
    world.log().settings.insert(TEAM, team.settings.clone());
    let mut write = Write::new();
    queue.reopen_at(write.put(teams::key(TEAM), &team, Expect::Anything).unwrap(), world.now()).unwrap();
    if store.commit(&write).await.is_ok() {
        let _ = queue.reopen().await;
    }
}

fn as_set(world: &World, team: TeamId) -> Team {
    cast::team(team, world.log().settings[&team].clone())
}

pub async fn start_and_leave(world: Arc<World>, runs: Runs) {
    start(&world, &runs, &Person::new(&world, TEAM, 0), None).await;
}

pub async fn interrupt(world: Arc<World>, runs: Runs) {
    let person = Person::new(&world, TEAM, 0);
    let run = start(&world, &runs, &person, None).await.unwrap();
    for _ in 0..world.roll(40) {
        world.pause().await;
    }
    steer(&world, &runs, &person, run).await;
}

/// Asks again under the same key until there is an answer.
async fn start(world: &World, runs: &Runs, person: &Person, thread: Option<&str>) -> Option<RunRef> {
    let Person { team, number, key, ref mark, .. } = *person;
    let lookup = ClientTool {
        name: "lookup".into(),
        description: String::new(),
        parameters: json!({"type": "object"}),
    };
    let on_busy = world.pick(&[OnBusy::Reject, OnBusy::Queue, OnBusy::Queue, OnBusy::Interrupt]);
    let request = RunRequest {
        thread: thread.map(Into::into),
        on_busy,
        tools: Vec::from_iter(matches!(world.temper, Temper::Wayward { .. }).then_some(lookup)),
        user: person.user.clone(),
        credentials: person.credentials(world),
        ..RunRequest::new("boss".parse().unwrap(), format!("task {number}{mark}"))
    };
    let sent = world.fresh();
    let start = Start {
        idempotency: Some(Idempotency::of_request(
            &"person".parse().unwrap(),
            &key.to_string(),
            number.into(),
        )),
        ..Start::new(request, "starter".parse().unwrap())
    };
    for _ in 0..20 {
        match runs.starts().start(&as_set(world, team), start.clone()).await {
            Ok(run) => {
                let run = RunRef { team, id: run.id };
                let answered = world.fresh();
                world.log().started.push(run);
                world.log().marks.insert(run.id, mark.clone());
                world.log().arrivals.extend(thread.map(|_| (sent, answered, run.id)));
                return Some(run);
            }
            Err(RunsError::Refused(_)) if world.log().erased.as_ref() == Some(mark) => return None,
            Err(RunsError::Refused(problem)) => {
                assert!(matches!(
                    problem.code,
                    ProblemCode::ThreadBusy | ProblemCode::MaxLiveRuns | ProblemCode::MonthlyBudget
                ));
                assert_eq!(on_busy, OnBusy::Reject);
                world.sleep(Duration::from_secs(30)).await;
            }
            Err(RunsError::Store(_)) => {}
        }
    }
    None
}

/// Sends it again under the same key until there is an answer.
async fn steer(world: &World, runs: &Runs, person: &Person, run: RunRef) {
    let text = format!("message {}{}", world.fresh(), person.mark);
    let key = Idempotency::of_request(&"person".parse().unwrap(), &text, text.as_str().into());
    let _ = runs.give_credentials(run, &person.credentials(world)).await;
    loop {
        match runs.steer(run, text.clone(), "person".into(), Some(key.clone())).await {
            Ok(_) => return world.log().messages.push((run.id, text)),
            Err(RunsError::Refused(_)) => return,
            Err(RunsError::Store(_)) => {}
        }
    }
}

/// Ends what the run waits for, or retries it if it has failed.
async fn attend(world: &World, runs: &Runs, person: &Person, run: RunRef) -> Option<RunRef> {
    let seen = runs.get(run).await.ok()?;
    if seen.status == Status::Failed {
        let successor = run.sibling(
            runs.starts()
                .retry(
                    &as_set(world, run.team),
                    run.id,
                    "person".parse().unwrap(),
                    None,
                    &person.credentials(world),
                )
                .await
                .ok()?
                .id,
        );
        world.log().started.push(successor);
        return Some(successor);
    }
    let scope = runs.reader().scope(run.team, Viewer::Member).await.ok()?;
    for wait in seen.pending_waits {
        let (mut request, text) =
            (WaitRequest::default(), format!("answer {}{}", world.fresh(), person.mark));
        match wait.kind {
            WaitKind::Approval => request.approve = Some(!world.one_in(3)),
            WaitKind::Question if world.one_in(4) => request.decline = Some(true),
            WaitKind::Question if wait.schema.is_some() => request.answer = Some(json!({"text": text})),
            WaitKind::Question => request.answer = Some(json!(text)),
            WaitKind::ClientTool => request.result = Some(json!(text)),
            WaitKind::Budget => continue,
            WaitKind::SignIn => panic!("no server takes a sign-in"),
            WaitKind::Timer if world.one_in(2) => continue,
            WaitKind::Timer => {}
        }
        let is_an_answer = request.answer.is_some() || request.result.is_some();
        let resolution =
            runs.waits().find(&scope, wait.id).await.ok()?.0.subject.resolution(request).unwrap();
        let ended = runs.waits().resolve(run.team, wait.id, resolution, "person", None).await.ok()?;
        world.log().decisions.push((ended.id, ended.status()));
        world.log().answers.extend(is_an_answer.then_some((ended.id, text)));
    }
    None
}
