//! Promise 7: a trial changes nothing outside itself. And one of an unchanged run comes out the same.

use std::sync::Arc;

use oa_domain::RunRef;
use oa_domain::replay::{OnMiss, Verdict};
use oa_domain::text::clip;
use oa_runs::{Filter, Fork, Viewer};
use oa_store::notes::{self, Owner};
use serde_json::json;

use super::cast::{self, TEAMS};
use super::host::Host;
use super::promises::{self, Ended};

/// Gives how many there were.
pub fn fork_every_run(host: &mut Host) -> usize {
    host.keep_everything();
    let (all, before, runs) = (promises::listed(host), outside(host), host.runs());
    let is_whole = |Ended { state, .. }: &&Ended| {
        let tree = all.iter().filter(|it| it.run.root == state.root());
        tree.flat_map(|it| &it.state.children).all(|child| all.iter().any(|it| it.run.id == *child))
    };
    let mut trials = Vec::new();
    for Ended { state, .. } in all.iter().filter(is_whole) {
        let fork = Fork {
            step: 1 + host.world.roll(state.steps.max(1).into()) as u32,
            agent: None,
            overlay: None,
            message: None,
            on_miss: OnMiss::Stop,
            max_cost_usd: None,
            started_by: "tester".parse().unwrap(),
            idempotency: None,
        };
        let team = cast::team(state.run.team, host.world.log().settings[&state.run.team].clone());
        let trial = host.block_on(runs.starts().fork(&team, state, fork)).unwrap();
        trials.push((state.run.sibling(trial.id), Arc::clone(state)));
    }
    host.world.allow_faults(0);
    host.run_to_rest();
    for (trial, original) in &trials {
        let journals = [original.run, *trial];
        let (trial, id) = (host.block_on(runs.get(*trial)).unwrap(), original.run.id);
        let comparison = trial.comparison.unwrap();
        assert_eq!(
            comparison.verdict,
            Verdict::Same,
            "a trial of {id}: {comparison:#?}\n{}",
            journals.map(|run| journal(host, run)).join("\n")
        );
        assert_eq!(
            (trial.status, trial.output.as_deref(), trial.steps),
            (original.status(), original.output(), original.steps)
        );
        assert_eq!(trial.tree_usage.tokens(), 0, "a trial of {id} was charged");
    }
    assert_eq!(outside(host), before, "a trial changed something outside itself");
    trials.len()
}

fn journal(host: &Host, run: RunRef) -> String {
    let records = host.block_on(host.runs().records(run)).unwrap().unwrap();
    let entries = records.iter().flat_map(|record| &record.entries);
    entries.fold(format!("{}:\n", run.id), |all, entry| {
        all + "  " + &clip(&json!(entry).to_string(), 300) + "\n"
    })
}

/// What tools, the vendor and listeners have seen, and what the teams have.
fn outside(host: &Host) -> String {
    let seen = {
        let log = host.world.log();
        format!("{} legs, {} replies, {} notices", log.legs.len(), log.served.len(), log.notices.len())
    };
    let kept = TEAMS.map(|team| {
        let owners = promises::listed(host).into_iter().filter_map(|it| it.state.origin.account());
        let partitions = Vec::from_iter(owners.map(|account| notes::of(team, Owner::User(account))));
        host.block_on(async {
            let runs = host.runs();
            let scope = runs.reader().scope(team, Viewer::Member).await.unwrap();
            let listed = runs.reader().list(&scope, &Filter::default(), None, 1_000).await.unwrap().items;
            let threads = runs
                .threads()
                .list(&cast::team(team, Default::default()), &scope, &Default::default(), None, 1_000)
                .await
                .unwrap()
                .items;
            let mut notes = Vec::new();
            for partition in partitions {
                notes.extend(host.store.keys(partition.query()).await.unwrap());
            }
            format!(
                "{} runs, {threads:?}, {notes:?}, {:?}",
                listed.len(),
                host.store.spend_since(team, "").await.unwrap()
            )
        })
    });
    format!("{seen}; {kept:?}")
}
