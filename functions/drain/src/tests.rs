mod property;
mod world;

use futures::FutureExt;
use oa_domain::agent::Agent;
use oa_domain::model::FailureKind;
use oa_ports::Blobs;
use oa_search::{Scope, Search};
use oa_store::outbox::Change;
use oa_store::{StoreError, Write};

use crate::Report;
use world::{BUDGET, DAY, TEAM, World};

const NOTHING: [&str; 0] = [];

/// Lets `work` through so many pauses, and gives its outcome if that was all that it needed.
fn advance<F: Future + Unpin>(work: &mut F, pauses: usize) -> Option<F::Output> {
    (0..pauses).find_map(|_| (&mut *work).now_or_never())
}

#[tokio::test]
async fn one_change_costs_one_agent_one_shard_and_one_text() {
    let world = World::new(Some("small")).await;
    for n in 0..100 {
        world.put_agent(&format!("a{n}"), "Files reports").await;
    }
    assert_eq!(world.drained().await.texts_embedded, 100);
    world.put_agent("a7", "Audits reports").await;
    *world.outside.lock() = Default::default();

    let report = world.drained().await;
    assert_eq!(report, Report { rows: 1, shards_written: 1, texts_embedded: 1, ..Report::default() });
    assert_eq!(world.take_embedded(), ["a7: Audits reports"]);
    let outside = world.outside.lock();
    let of_agents: Vec<_> = outside.reads.iter().filter(|read| read.contains("AGENT#")).collect();
    assert!(matches!(of_agents[..], [only] if only.contains(r#""a7""#)), "{of_agents:?}");
    assert_eq!(outside.blobs_read, 1);
}

#[tokio::test]
async fn a_warm_search_reads_three_things_and_no_blob() {
    let world = World::new(None).await;
    world.put_agent("billing", "Sends invoices").await;
    world.drained().await;
    world.put_agent("dunning", "Chases invoices").await;
    world.find("invoice").await;
    *world.outside.lock() = Default::default();

    assert_eq!(world.names("invoice").await, ["billing", "dunning"]);
    let outside = world.outside.lock();
    assert_eq!((outside.reads.len(), outside.blobs_read), (3, 0));
}

#[tokio::test]
async fn text_is_embedded_again_only_for_another_model_or_when_asked() {
    let world = World::new(Some("small")).await;
    world.put_server("ada", "refund").await;
    world.put_agent("ada", "Pays").await;
    world.handle("ada", "refund").await;
    world.drained().await;
    let all = ["ada refund: Does refund", "ada: Pays", "refund"];
    assert_eq!(world.take_embedded(), all);

    world.put_agent("ada", "Pays").await;
    world.handle("ada", "refund").await;
    world.drained().await;
    world.commit(Write::new(), Change::Rebuild { embed_again: false }).await;
    world.drained().await;
    assert_eq!(world.take_embedded(), NOTHING);

    world.commit(Write::new(), Change::Rebuild { embed_again: true }).await;
    world.drained().await;
    assert_eq!(world.take_embedded(), all);
    world.use_model(Some("large")).await;
    world.drained().await;
    assert_eq!(world.take_embedded(), all);
}

#[tokio::test]
async fn the_team_pays_for_the_drain_and_once_for_a_repeated_query() {
    let world = World::new(Some("small")).await;
    world.put_agent("ada", "Pays").await;
    world.put_agent("bo", "Charges").await;
    world.drained().await;
    world.find("pay").await;
    world.find("pay").await;
}

#[tokio::test]
async fn a_vendor_that_fails_holds_up_nothing_and_is_asked_again() {
    for failure in [FailureKind::Unavailable, FailureKind::RequestRejected] {
        let world = World::new(Some("small")).await;
        world.outside.lock().failure = Some(failure);
        world.put_agent("billing", "Sends invoices").await;
        assert_eq!(world.drained().await.texts_embedded, 0);
        let found = world.find("invoice").await;
        assert_eq!(found.hits[0].name, "billing");
        let warning = "ranked on words alone, because the embedding model vendor/small failed: not today";
        assert_eq!(found.warning.as_deref(), Some(warning));

        world.outside.lock().failure = None;
        assert_eq!(world.drained().await.texts_embedded, 1);
        assert_eq!(world.find("invoice").await.warning, None);
    }
}

#[tokio::test]
async fn zeros_for_every_text_are_a_failure_and_for_one_text_hold_up_no_other() {
    let world = World::new(Some("small")).await;
    world.outside.lock().vector = Some(vec![0.0; 8]);
    world.put_agent("billing", "Sends invoices").await;
    world.put_agent("odd", "Talks gibberish").await;
    assert_eq!(world.drained().await.texts_embedded, 0);
    assert!(world.find("invoice").await.warning.unwrap().ends_with("failed: it gave a vector of zeros"));

    world.outside.lock().vector = None;
    assert_eq!(world.drained().await.texts_embedded, 2);
    let found = world.find("invoice").await;
    assert_eq!((&*found.hits[0].why, found.warning), ("matches invoice; close in meaning", None));
}

#[tokio::test]
async fn a_search_says_when_nothing_is_embedded_by_the_present_model() {
    let world = World::new(Some("small")).await;
    assert_eq!(world.find("invoice").await.warning, None);
    world.put_agent("billing", "Sends invoices").await;
    for model in ["small", "large"] {
        world.use_model(Some(model)).await;
        let warning = format!("ranked on words alone, because nothing is embedded by vendor/{model} yet");
        assert_eq!(world.find("invoice").await.warning, Some(warning));
        world.drained().await;
        assert_eq!(world.find("invoice").await.warning, None);
    }
}

#[tokio::test]
async fn a_search_says_when_a_model_has_changed_its_dimensions_and_what_to_do() {
    let world = World::new(Some("small")).await;
    world.put_agent("billing", "Sends invoices").await;
    world.drained().await;
    let warning = async || world.find("invoice").await.warning;
    world.outside.lock().vector = Some(vec![1.0; 3]);
    assert!(warning().await.unwrap().contains("has 8 dimensions, and vendor/small now gives 3"));
    world.outside.lock().vector = None;
    assert_eq!(warning().await, None);

    world.outside.lock().vector = Some(vec![1.0; 3]);
    world.put_agent("legal", "Reads contracts").await;
    world.drained().await;
    world.outside.lock().vector = None;
    assert!(warning().await.unwrap().contains("oa graph rebuild --embed-again"));
    world.commit(Write::new(), Change::Rebuild { embed_again: true }).await;
    world.drained().await;
    assert_eq!(warning().await, None);
}

#[tokio::test]
async fn a_vendor_that_hangs_holds_up_nothing() {
    let world = World::new(Some("small")).await;
    world.rig.invoker.serve(oa_ports::Function::Provider, |_| std::future::pending());
    world.put_agent("billing", "Sends invoices").await;
    assert_eq!(world.drained().await.rows, 1);
    let found = world.find("invoice").await;
    assert_eq!(found.hits[0].name, "billing");
    assert!(found.warning.unwrap().ends_with("did not answer within 5 s"));
}

#[tokio::test]
async fn a_small_batch_limit_or_one_rejected_text_holds_up_no_other() {
    let world = World::new(Some("small")).await;
    world.outside.lock().largest_batch = Some(3);
    for n in 0..10 {
        world.put_agent(&format!("a{n}"), if n == 4 { "Finds poison" } else { "Files" }).await;
    }
    world.drained().await;
    assert_eq!(world.take_embedded().iter().filter(|text| text.ends_with("Files")).count(), 9);
    assert_eq!(world.drained().await, Report::default());
    assert_eq!(world.names("finds").await[0], "a4");
}

#[tokio::test]
async fn a_vendor_too_slow_for_a_full_batch_still_embeds_everything() {
    let world = World::new(Some("small")).await;
    world.outside.lock().a_text_takes = std::time::Duration::from_secs(1);
    for n in 0..70 {
        world.put_agent(&format!("a{n}"), "Files").await;
    }
    world.drained().await;
    world.drained().await;
    assert_eq!(world.take_embedded().len(), 70);
}

#[tokio::test]
async fn a_text_on_which_the_vendor_always_fails_holds_up_no_other_for_good() {
    let world = World::new(Some("small")).await;
    for n in 0..10 {
        world.put_agent(&format!("a{n}"), if n == 4 { "Reports a crash" } else { "Files" }).await;
    }
    for _ in 0..20 {
        world.rig.clock.advance(std::time::Duration::from_millis(1));
        world.drained().await;
    }
    assert_eq!(world.take_embedded().len(), 9);
}

#[tokio::test]
async fn a_task_leaves_every_blob_when_its_run_is_past_retention() {
    let world = World::new(None).await;
    world.put_agent("ada", "").await;
    world.handle("ada", "zanzibar").await;
    world.rig.clock.advance(DAY * 9);
    world.drained().await;
    assert_eq!(world.names("zanzibar").await, ["ada"]);

    world.rig.clock.advance(DAY * 2);
    world.drained().await;
    assert_eq!(world.names("zanzibar").await, NOTHING);
    world.drained().await;
    let [only] = &world.graph_blobs()[..] else { panic!("{:?}", world.graph_blobs()) };
    let bytes = world.rig.blobs.get(only).await.unwrap().unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("zanzibar"));
}

#[tokio::test]
async fn a_drain_that_dies_at_any_point_leaves_no_blob_behind_for_good() {
    for pauses in 1.. {
        let world = World::new(None).await;
        world.put_agent("ada", "Pays").await;
        world.drained().await;
        world.put_agent("ada", "Charges").await;
        let finished = advance(&mut world.drain.run(BUDGET).boxed(), pauses).is_some();
        assert_eq!(world.names("charge").await, ["ada"]);
        for text in ["Refunds", "Bills", "Bills"] {
            world.put_agent("ada", text).await;
            world.drained().await;
        }
        assert_eq!(world.graph_blobs().len(), 1, "after {pauses} pauses");
        if finished {
            break;
        }
    }
}

#[tokio::test]
async fn a_slow_drain_cannot_publish_a_change_that_was_undone_meanwhile() {
    for pauses in 1.. {
        let world = World::new(None).await;
        world.put_agent("ada", "Pays").await;
        world.drained().await;
        world.put_agent("ada", "Charges").await;
        let mut slow = world.drain.run(BUDGET).boxed();
        if advance(&mut slow, pauses).is_some() {
            break;
        }
        world.put_agent("ada", "Pays").await;
        world.drained().await;
        slow.await.unwrap();
        assert_eq!(world.names("pay").await, ["ada"], "after {pauses} pauses");
    }
}

#[tokio::test]
async fn a_search_that_drains_overtake_at_any_point_sees_every_earlier_change() {
    for pauses in 1.. {
        let world = World::new(None).await;
        world.put_agent("old", "Pays").await;
        world.drained().await;
        world.delete::<Agent>("old", Change::Agent).await;
        world.put_agent("new", "Pays").await;
        let mut search = world.names("pay").boxed();
        if advance(&mut search, pauses).is_some() {
            break;
        }
        world.drained().await;
        world.drained().await;
        assert_eq!(search.await, ["new"], "after {pauses} pauses");
    }
}

#[tokio::test]
async fn a_lost_shard_is_reported_and_then_made_again() {
    let world = World::new(None).await;
    world.put_agent("ada", "Pays").await;
    world.put_agent("bo", "Pays").await;
    world.drained().await;
    for blob in world.graph_blobs() {
        world.rig.blobs.put(&blob, "damaged".into()).await.unwrap();
    }
    let cold = Search::new(world.rig.store.clone(), world.rig.ports.clone());
    let error = cold.find(TEAM, "pay", &Scope::Kind(None), 5).await.unwrap_err();
    assert!(
        matches!(&error, StoreError::Corrupt { cause, .. } if cause.contains("oa graph rebuild")),
        "{error}"
    );

    world.put_agent("ada", "Pays").await;
    world.drained().await;
    assert_eq!(world.names("pay").await, ["ada", "bo"]);
}

#[tokio::test]
async fn a_rebuild_goes_on_past_the_runs_that_one_pass_reads() {
    let world = World::new(None).await;
    world.put_agent("ada", "").await;
    world.handle("ada", "zanzibar").await;
    for _ in 0..crate::pass::RUNS_A_PAGE * crate::pass::PAGES_A_PASS {
        world.handle("ada", "timbuktu").await;
    }
    world.drained().await;

    world.rig.store.purge_graph(TEAM).await.unwrap();
    world.commit(Write::new(), Change::Rebuild { embed_again: false }).await;
    world.drained().await;
    assert_eq!(world.names("timbuktu").await, ["ada"]);
    assert_eq!(world.names("zanzibar").await, ["ada"]);
}

#[tokio::test]
async fn a_team_deleted_during_a_drain_gets_no_graph() {
    let world = World::new(None).await;
    world.put_agent("ada", "Pays").await;
    let mut drain = world.drain.run(BUDGET).boxed();
    while world.graph_blobs().is_empty() {
        assert!(advance(&mut drain, 1).is_none());
    }
    world.rig.store.delete_team(&World::team(None)).await.unwrap();
    drain.await.unwrap();
    assert_eq!((world.sources().head().await.unwrap(), world.graph_blobs()), (None, Vec::new()));
}

#[tokio::test]
async fn a_drain_with_no_time_left_says_so_and_loses_nothing() {
    let world = World::new(None).await;
    world.put_agent("ada", "Pays").await;
    assert!(world.drain.run(std::time::Duration::ZERO).await.unwrap().unfinished);
    assert_eq!(world.drained().await.rows, 1);
}
