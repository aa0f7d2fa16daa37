//! What schedules and lifecycle rules do on AWS. None of these ends until it is dropped.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use oa_drain::Drain;
use oa_embedded::FolderBlobs;
use oa_embedded::dynamo::Database;
use oa_housekeeping::Housekeeping;
use oa_ports::Clock;
use oa_trigger::Triggers;
use tokio::time::sleep;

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

pub(crate) async fn tidy(database: Database, blobs: Arc<FolderBlobs>) {
    sleep(FIRST_TIDYING).await;
    loop {
        let items = database.expire().await.map(drop);
        if let Err(error) = items.and(blobs.expire_uploads(UPLOAD_LIFETIME).await) {
            tracing::warn!(%error, "what has expired was not removed");
        }
        sleep(TIDY_EVERY).await;
    }
}
