//! What must be true of one team's spend and limits, by what the vendor served.

use std::collections::BTreeMap;

use oa_domain::TeamId;
use oa_domain::run::ErrorCode;
use oa_store::usage::Spend;

use super::super::cast::REPLY_COST;
use super::{Ended, Log};

const ROUNDING: f64 = 1e-6;

pub fn check(log: &Log, team: TeamId, all: &[Ended], booked: &[Spend]) {
    let quota = log.settings[&team].quota();
    let served = Vec::from_iter(log.served.iter().filter(|(to, _)| *to == team).map(|(_, at)| *at));
    let mut months = BTreeMap::<_, f64>::new();
    served.iter().for_each(|at| *months.entry(at.month()).or_default() += REPLY_COST);
    for (month, cost) in &months {
        let most = quota.monthly_budget_usd.map_or(f64::MAX, |budget| budget + REPLY_COST);
        assert!(*cost < most + ROUNDING, "{month} cost {cost}, more than one call past its budget");
    }

    let billed = served.len() as f64 * REPLY_COST;
    let charged: f64 = booked.iter().filter_map(|spend| spend.usage.cost_usd).sum();
    // A fault can take a reply's figures with it. A budget then assumes the worst, and else the estimate is of input.
    let (over, under) = match quota.monthly_budget_usd {
        _ if log.faults.is_empty() => (0.0, 0.0),
        Some(_) => (f64::MAX, 0.0),
        None => (0.0, (log.faults.len() * all.len()) as f64 * REPLY_COST),
    };
    assert!(
        charged - billed <= over + ROUNDING && billed - charged <= under + ROUNDING,
        "{charged} was charged for {billed}"
    );
    let of_runs: f64 = all.iter().filter_map(|ended| ended.run.usage.cost_usd).sum();
    assert!(of_runs <= charged + ROUNDING, "the runs show {of_runs}, and only {charged} is booked");
    assert!(!log.faults.is_empty() || of_runs >= billed - ROUNDING, "the runs show {of_runs} of {billed}");

    // One that goes on after a wait is never held back, so only those that had none are counted.
    let steady =
        Vec::from_iter(all.iter().filter(|it| it.run.parent.is_none() && it.state.waits.count() == 0));
    for began in steady.iter().filter_map(|it| it.run.started_at) {
        let running = steady
            .iter()
            .filter(|it| it.run.started_at.is_some_and(|at| at <= began) && it.run.finished_at > Some(began));
        assert!(
            quota.max_live_runs.is_none_or(|most| running.count() <= most as usize),
            "too many ran at once"
        );
    }

    for Ended { run, .. } in all.iter().filter(|_| log.faults.is_empty()) {
        let error = run
            .error
            .as_ref()
            .filter(|it| matches!(it.code, ErrorCode::Unavailable | ErrorCode::RateLimited));
        let had_answered = served.iter().any(|at| run.finished_at.unwrap().since(*at).as_secs() > 60);
        assert!(error.is_none() || !had_answered, "{} did not outlive an outage: {error:?}", run.id);
    }
}
