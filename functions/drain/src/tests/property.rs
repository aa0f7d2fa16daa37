//! Any sequence of changes and of overlapping, interrupted drains ends equal to a rebuild.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use oa_domain::agent::Agent;
use oa_domain::graph::Picture;
use oa_domain::model::FailureKind;
use oa_domain::skill::Skill;
use oa_domain::tool::ToolServer;
use oa_graph::Graph;
use oa_store::Write;
use oa_store::outbox::Change;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::world::{BUDGET, DAY, TEAM, World};

const DRAINS: usize = 3;

#[derive(Debug, Clone)]
enum Step {
    PutAgent(&'static str, &'static str),
    PutServer(&'static str, &'static str),
    PutSkill(&'static str, &'static str),
    DeleteAgent(&'static str),
    DeleteServer(&'static str),
    DeleteSkill(&'static str),
    Handle(&'static str, &'static str),
    UseModel(Option<&'static str>),
    VendorDown(bool),
    Days(u32),
    AskRebuild,
    /// Starts this drain if it is not under way, and lets it through so many pauses.
    Advance(usize, usize),
    Kill(usize),
}

/// Few names and texts, so that steps often undo and repeat each other.
fn step() -> impl Strategy<Value = Step> {
    let name = || select(&["ada", "ADA", "bo"][..]);
    let named_text = || (name(), select(&["refund", "refund charge", "poison"][..]));
    prop_oneof![
        6 => named_text().prop_map(|(name, text)| Step::PutAgent(name, text)),
        2 => named_text().prop_map(|(name, text)| Step::PutServer(name, text)),
        1 => named_text().prop_map(|(name, text)| Step::PutSkill(name, text)),
        3 => name().prop_map(Step::DeleteAgent),
        1 => name().prop_map(Step::DeleteServer),
        1 => name().prop_map(Step::DeleteSkill),
        4 => named_text().prop_map(|(name, text)| Step::Handle(name, text)),
        1 => select(&[None, Some("small"), Some("large")][..]).prop_map(Step::UseModel),
        1 => any::<bool>().prop_map(Step::VendorDown),
        1 => (1..8u32).prop_map(Step::Days),
        1 => Just(Step::AskRebuild),
        14 => (0..DRAINS, 1..30usize).prop_map(|(drain, pauses)| Step::Advance(drain, pauses)),
        3 => (0..DRAINS).prop_map(Step::Kill),
    ]
}

async fn play(steps: Vec<Step>) {
    let world = World::new(Some("small")).await;
    let mut drains: [Option<LocalBoxFuture<()>>; DRAINS] = Default::default();
    for step in steps {
        match step {
            Step::PutAgent(name, text) => world.put_agent(name, text).await,
            Step::PutServer(name, tools) => world.put_server(name, tools).await,
            Step::PutSkill(name, text) => world.put_skill(name, text).await,
            Step::DeleteAgent(name) => world.delete::<Agent>(name, Change::Agent).await,
            Step::DeleteServer(name) => world.delete::<ToolServer>(name, Change::Server).await,
            Step::DeleteSkill(name) => world.delete::<Skill>(name, Change::Skill).await,
            Step::Handle(name, task) => world.handle(name, task).await,
            Step::UseModel(model) => world.use_model(model).await,
            Step::VendorDown(down) => world.outside.lock().failure = down.then_some(FailureKind::Unavailable),
            Step::Days(days) => world.rig.clock.advance(DAY * days),
            Step::AskRebuild => world.commit(Write::new(), Change::Rebuild { embed_again: false }).await,
            Step::Kill(drain) => drains[drain] = None,
            Step::Advance(drain, pauses) => {
                let start =
                    || world.drain.run(BUDGET).map(|report| assert_eq!(report.unwrap().teams_failed, 0));
                let running = drains[drain].get_or_insert_with(|| start().boxed_local());
                if (0..pauses).any(|_| running.now_or_never().is_some()) {
                    drains[drain] = None;
                }
            }
        }
        assert_search_sees_the_sources(&world).await;
    }
    for drain in drains.into_iter().flatten() {
        drain.await;
    }
    world.outside.lock().failure = None;
    world.drained().await;
    let drained = world.stored().await;

    world.rig.store.purge_graph(TEAM).await.unwrap();
    world.commit(Write::new(), Change::Rebuild { embed_again: false }).await;
    world.drained().await;
    // A shard that was emptied still names a model, which one that was never written does not.
    let model = world.rig.store.team(TEAM).await.unwrap().unwrap().value.settings.embedding_model;
    for (drained, rebuilt) in drained.shards.iter().zip(world.stored().await.shards) {
        let mut rebuilt = oa_graph::Shard::clone(&rebuilt);
        rebuilt.use_model(model.as_ref().filter(|_| drained.model().is_some()));
        assert_eq!(**drained, rebuilt);
        assert_eq!(drained.unembedded().count(), 0);
    }
}

/// Leaves out what runs taught, which is forgotten only when a drain gets to it.
async fn assert_search_sees_the_sources(world: &World) {
    let described = |picture: Option<Picture>| -> Vec<_> {
        picture.unwrap().nodes.into_iter().map(|node| (node.id, node.description)).collect()
    };
    let mut sources = Graph::default();
    sources.apply(world.sources().resources().await.unwrap());
    let seen = world.search.picture(TEAM, None, 100).await.unwrap();
    assert_eq!(described(seen), described(sources.picture(None, 100)));
}

fn config() -> ProptestConfig {
    let given = ProptestConfig::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { given.cases } else { 24 };
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..given
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn changes_and_interrupted_drains_end_equal_to_a_rebuild(steps in prop::collection::vec(step(), 1..60)) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(play(steps));
    }
}
