//! Many calls on one expired token, whose refresh token works once.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;

use super::authority::Authority;
use super::oauth::per_user;
use super::*;

const RUNS: usize = 10;
const CALLS_OF_A_RUN: usize = 5;

async fn signed_in(team: &Team, authority: &Authority) -> Team {
    let minted = team.post("users/one/tokens", json!({"agents": ["a"], "ttl_seconds": 86_400})).await;
    let user = team.bearing(text(&minted.expect(201)["token"]));
    let run = begin(&user, &echoing("first"), json!({})).await;
    authority.sign_in(&user, &run, "account").await;
    user.finished(&run).await;
    authority.books().calls.clear();
    user
}

/// Starts fifty different calls, and returns while a refresh is held at the gate that it gives.
async fn crowd(team: &Team, model: &Model, authority: &Authority) -> (Vec<Value>, Gate) {
    let (gate, asked) = (Gate::new(), model.requests().len());
    authority.books().refresh_gate = Some(gate.clone());
    authority.expire_access_tokens();
    let start = async |run: usize| {
        let call = |n: usize| json!(["s__echo", {"text": format!("{run}.{n}")}]);
        begin(team, &Value::from_iter((0..CALLS_OF_A_RUN).map(call)).to_string(), json!({"user": "one"}))
            .await
    };
    let runs = join_all((0..RUNS).map(start)).await;
    until("every run has been given its calls", || model.requests().len() >= asked + RUNS).await;
    gate.reached(1).await;
    (runs, gate)
}

/// Gives how many calls the server took.
#[track_caller]
fn assert_one_refresh_and_no_call_twice(authority: &Authority) -> usize {
    authority.assert_no_faults();
    assert_eq!(authority.requests_for("refresh_token"), 1);
    let calls = authority.books().calls.clone();
    assert_eq!(BTreeSet::from_iter(&calls).len(), calls.len(), "{calls:?}");
    calls.len()
}

async fn all_calls_are_made(team: &Team, model: &Model, authority: &Authority) {
    let (runs, gate) = crowd(team, model, authority).await;
    gate.open();
    for run in &runs {
        let run = team.settled(run).await;
        assert_eq!(run["status"], "succeeded", "{run}");
        assert_lacks(&run["output"], "Error");
    }
    assert_eq!(assert_one_refresh_and_no_call_twice(authority), RUNS * CALLS_OF_A_RUN);
}

#[tokio::test]
async fn fifty_calls_on_a_token_that_the_server_refuses_share_one_refresh() {
    let oa = Oa::start().await;
    let (model, authority, team) = per_user(&oa).await;
    let user = signed_in(&team, &authority).await;
    all_calls_are_made(&team, &model, &authority).await;

    // The refresh token that came with it was kept.
    authority.expire_access_tokens();
    assert_eq!(output(&user, &echoing("later"), json!({})).await, "later");
    authority.assert_no_faults();
}

#[tokio::test]
async fn fifty_calls_on_a_token_that_is_past_its_time_share_one_refresh_and_none_is_refused() {
    let oa = Clocked::start().await;
    let (model, authority, team) = per_user(&oa).await;
    signed_in(&team, &authority).await;
    let _oa = oa.restart_after(Duration::from_secs(2 * 60 * 60)).await;
    let sent = tool_calls(&authority.mcp).len();
    all_calls_are_made(&team, &model, &authority).await;
    assert_eq!(tool_calls(&authority.mcp).len(), sent + RUNS * CALLS_OF_A_RUN);
}

/// It sits through the dead worker's lease.
#[tokio::test]
async fn a_refresh_token_that_a_crash_may_have_spent_is_not_sent_again() {
    let mut oa = Oa::dev().await;
    let (model, authority, team) = per_user(&oa).await;
    let user = signed_in(&team, &authority).await;
    let (runs, gate) = crowd(&team, &model, &authority).await;
    oa.restart().await;
    gate.open();

    let after = begin(&user, &echoing("after"), json!({})).await;
    user.waiting_for(&after, "sign_in").await;
    for run in &runs {
        team.settled(run).await;
    }
    authority.sign_in(&user, &after, "account").await;
    assert_eq!(user.finished(&after).await["output"], "after");
    for run in &runs {
        assert_eq!(team.finished(run).await["status"], "succeeded");
    }
    assert_one_refresh_and_no_call_twice(&authority);
}

#[tokio::test]
async fn a_user_whose_grant_was_revoked_is_asked_to_sign_in_again() {
    let oa = Oa::start().await;
    let (_model, authority, team) = per_user(&oa).await;
    let user = signed_in(&team, &authority).await;
    authority.revoke_everything();
    let run = begin(&user, &echoing("hi"), json!({})).await;
    authority.sign_in(&user, &run, "account").await;
    assert_eq!(user.finished(&run).await["output"], "hi");
    assert_eq!(assert_one_refresh_and_no_call_twice(&authority), 1);
}
