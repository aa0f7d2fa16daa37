//! The engine, rule by rule, on a driver that plays its worker.

mod driver;

use std::time::Duration;

use oa_domain::limits::TOOL_CALL;
use oa_domain::model::Unsent;
use oa_domain::model::{Failure, FailureKind};
use oa_domain::run::Status;
use oa_journal::{Question, Resolution, Resumption, Subject};
use serde_json::json;

use self::driver::Driver;
use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn suspension(questions: usize, is_task: bool) -> Returned {
    let questions = vec![Question { text: "?".into(), choices: Vec::new(), schema: None }; questions];
    Returned::Suspended(Arc::new(Suspension {
        sign_in: None,
        questions,
        pause_ms: 1_000,
        is_task,
        state: "kept".into(),
    }))
}

fn overflow() -> Failure {
    Failure { context_overflow: true, ..FailureKind::RequestRejected.because("too long") }
}

#[test]
fn a_lost_call_is_made_again_only_if_that_is_safe() {
    for (tool, times) in [("s__write", 1), ("s__read", 3)] {
        let mut run = Driver::start(json!({}));
        run.model_calls(tool);
        (0..4).for_each(|_| run.pass(TOOL_CALL * 2));
        assert_eq!(run.jobs.len(), times);
        assert!(run.last_result().contains("unknown"));
    }
}

#[test]
fn a_call_in_ask_is_made_only_when_approved_and_with_the_approvers_arguments() {
    let approved = Resolution::Approved { arguments: Some(json!({"amount": 5})), reason: None };
    for (resolution, made) in
        [(approved, Some(json!({"amount": 5}))), (Resolution::Denied { reason: None }, None)]
    {
        let mut run = Driver::start(json!({"mcp_servers": [{"name": "s", "ask": ["write"]}]}));
        run.model_calls("s__write");
        assert_eq!((run.state.status(), run.jobs.len()), (Status::Waiting, 0));
        run.resolve(resolution);
        let arguments = run.jobs.pop().map(|job| match job {
            Job::Source { arguments, .. } => Value::clone(&arguments),
            other => panic!("{other:?}"),
        });
        assert_eq!(arguments, made);
    }
}

#[test]
fn a_wait_expires_at_its_time_and_not_before() {
    let mut run = Driver::start(json!({"wait_seconds": 120, "mcp_servers": [{"name": "s", "ask": ["*"]}]}));
    run.model_calls("s__write");
    run.pass(SECOND * 119);
    assert_eq!(run.state.status(), Status::Waiting);
    run.pass(SECOND);
    assert!(run.last_result().contains("within 2 minutes") && run.jobs.is_empty());
}

#[test]
fn a_suspended_call_goes_on_once_with_all_its_answers_and_is_not_approved_again() {
    let mut run = Driver::start(json!({"mcp_servers": [{"name": "s", "ask": ["*"]}]}));
    run.model_calls("s__write");
    run.resolve(Resolution::Approved { arguments: None, reason: None });
    run.tool_returns(suspension(2, false));
    run.resolve(Resolution::Answered(json!("one")));
    run.resolve(Resolution::Declined);
    let expected = Resumption { state: "kept".into(), answers: vec![Some(json!("one")), None] };
    assert!(matches!(&run.jobs[..], [_, Job::Source { resumption: Some(sent), .. }] if *sent == expected));
    run.pass(TOOL_CALL * 2);
    assert!(run.last_result().contains("unknown") && run.jobs.len() == 2);
}

#[test]
fn a_task_is_looked_at_less_and_less_until_the_agents_patience_ends() {
    let mut run = Driver::start(json!({"wait_seconds": 86_400}));
    run.model_calls("s__write");
    let began = run.now;
    while !run.state.calls.is_empty() {
        run.tool_returns(suspension(0, true));
        if let Some(wait) = run.state.waits.pending().last().cloned() {
            assert_eq!(wait.subject, Subject::Task);
            run.pass(wait.expires_at.since(run.now));
        }
    }
    assert!(run.now.since(began) == SECOND * 86_400 && run.jobs.len() < 140, "{} looks", run.jobs.len());
    assert!(run.last_result().contains("had not finished after 1 day"));
}

#[test]
fn a_source_that_never_stops_asking_is_given_up() {
    let mut run = Driver::start(json!({}));
    run.model_calls("s__write");
    while !run.state.calls.is_empty() {
        run.tool_returns(suspension(0, false));
        run.pass(SECOND * 900);
    }
    assert_eq!(run.jobs.len(), 26);
}

#[test]
fn a_stale_reply_or_result_changes_nothing() {
    let mut run = Driver::start(json!({}));
    run.model_calls("s__write");
    let before = run.state.clone();
    run.step(&[Input::Model { request: 1, outcome: Err(overflow()), receipt: None }]);
    let result = Returned::Report(Arc::new(Outcome::text("from another holder").into()));
    run.step(&[Input::Returned { call: [1, 1, 0].into(), holder: Nonce(0), result }]);
    assert_eq!(run.state, before);
}

#[test]
fn every_summary_keeps_the_task_and_what_people_said_word_for_word() {
    let mut run = Driver::start(json!({}));
    run.commit(Entry::Steered { text: "Never email.".into(), by: String::new(), idempotency: None });
    for _ in 0..2 {
        run.model_calls("s__read");
        run.tool_returns(Returned::Report(Arc::new(Outcome::text("x".repeat(5_000)).into())));
        run.model_gives(Err(overflow()));
        run.model_says("");
        run.model_says("Things were read.");
        let text = format!("{:?}", run.state.conversation.messages);
        assert_eq!(
            ["the task", "Never email.", "Things were read.", "xxx"].map(|it| text.matches(it).count()),
            [1, 1, 1, 0]
        );
    }
}

/// The seconds from the first failure to each later attempt, and how the run ends.
fn outage(agent: serde_json::Value, failure: &Failure) -> (Vec<u64>, String) {
    let (mut run, mut attempts) = (Driver::start(agent), Vec::new());
    loop {
        run.model_gives(Err(failure.clone()));
        let Some(next) = run.state.next_timer().filter(|_| !run.state.is_finished()) else {
            return (attempts, run.state.error().unwrap().message.clone());
        };
        run.pass(next.since(run.now));
        attempts.push(next.0 as u64 / 1000);
    }
}

#[test]
fn an_outage_is_tried_for_retry_seconds_and_never_sooner_than_the_backoff_or_the_vendor_asks() {
    let down = |seconds: u64| Failure {
        retry_after_ms: Some(seconds * 1000),
        ..FailureKind::Unavailable.because("down")
    };
    let (attempts, message) = outage(json!({}), &down(0));
    assert_eq!(attempts[..6], [1, 3, 7, 15, 31, 61]);
    assert!((900..945).contains(attempts.last().unwrap()) && message.ends_with("retry_seconds is 900)"));
    assert_eq!(outage(json!({"retry_seconds": 250}), &down(100)).0, [100, 200]);
    assert!(outage(json!({}), &down(3_600)).1.contains("after 1 attempt; the vendor asks for 3600 s"));
    assert!(outage(json!({"retry_seconds": 0}), &down(0)).0.is_empty());
}

#[test]
fn a_failure_that_may_be_lasting_gets_five_attempts() {
    let failure = Failure { may_be_lasting: true, ..FailureKind::Unavailable.because("down") };
    assert_eq!(outage(json!({}), &failure), (vec![1, 3, 7, 15], "down (after 5 attempts)".into()));
}

#[test]
fn a_request_that_the_budget_holds_is_made_again_when_the_month_ends_and_is_no_attempt() {
    let mut run = Driver::start(json!({}));
    let until = run.now + SECOND * 100;
    run.step(&[Input::Unsent { request: 1, why: Unsent::Budget { until } }]);
    run.pass(SECOND * 99);
    assert_eq!((run.state.status(), run.state.next_due()), (Status::Waiting, Some(until)));
    run.pass(SECOND);
    run.step(&[Input::Unsent { request: 2, why: Unsent::Stale }]);
    assert_eq!((run.state.outstanding_request(), run.state.attempt.unwrap().number), (Some(3), 1));
}
