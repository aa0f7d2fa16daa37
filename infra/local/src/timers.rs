//! What schedules and lifecycle rules do on AWS. None of these ends until it is dropped.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use oa_drain::Drain;
use oa_embedded::FolderBlobs;
use oa_embedded::dynamo::Database;
use oa_housekeeping::Housekeeping;
use oa_ports::{Clock, Shredder};
use oa_trigger::Triggers;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

const MINUTE_MS: i64 = 60_000;
const DRAIN_BUDGET: Duration = Duration::from_secs(50);
const FIRST_TIDYING: Duration = Duration::from_secs(10 * 60);
const TIDY_EVERY: Duration = Duration::from_secs(6 * 60 * 60);
const UPLOAD_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) async fn fire_crons(triggers: Arc<Triggers>, clock: Arc<dyn Clock>) {
    each_minute(clock, "this minute's crons failed", || triggers.fire_crons()).await;
}

pub(crate) async fn keep_house(housekeeping: Arc<Housekeeping>, clock: Arc<dyn Clock>) {
    each_minute(clock, "this minute's sweep or retention failed", || housekeeping.tick()).await;
}

/// At once, for what was missed while oa was down, and then as each minute starts.
async fn each_minute<E: Display, F>(clock: Arc<dyn Clock>, failure: &str, duty: impl Fn() -> F)
where
    F: Future<Output = Result<(), E>>,
{
    loop {
        if let Err(error) = duty().await {
            tracing::error!(%error, "{failure}");
        }
        let into_minute = clock.now().0.rem_euclid(MINUTE_MS);
        sleep(Duration::from_millis((MINUTE_MS - into_minute).unsigned_abs())).await;
    }
}

pub(crate) async fn drain(drain: Drain, period: Duration) {
    loop {
        sleep(period).await;
        if let Err(error) = drain.run(DRAIN_BUDGET).await {
            tracing::error!(%error, "the outbox was not drained");
        }
    }
}

pub(crate) async fn tidy(database: Database, blobs: Arc<FolderBlobs>, shredder: Arc<LocalShredder>) {
    sleep(FIRST_TIDYING).await;
    loop {
        let items = database.expire().await.map(drop);
        if let Err(error) = items.and(blobs.expire_uploads(UPLOAD_LIFETIME).await) {
            tracing::warn!(%error, "what has expired was not removed");
        }
        // For what retention has deleted.
        shredder.request();
        sleep(TIDY_EVERY).await;
    }
}

#[derive(Default)]
pub(crate) struct LocalShredder(Notify);

impl Shredder for LocalShredder {
    fn request(&self) {
        self.0.notify_one();
    }
}

/// Everything else waits while the database is rewritten, so that is kept to a small share of the time.
pub(crate) async fn shred(shredder: Arc<LocalShredder>, database: Database) {
    loop {
        shredder.0.notified().await;
        let began = Instant::now();
        if let Err(error) = database.shred().await {
            tracing::error!(%error, "deleted text is still in the database's free space");
            sleep(Duration::from_secs(60)).await;
            shredder.request();
        } else {
            sleep(began.elapsed() * 20).await;
        }
    }
}
