//! What schedules and lifecycle rules do on AWS. None of these ends until it is dropped.

use std::sync::Arc;
use std::time::Duration;

use oa_drain::Drain;
use oa_embedded::FolderBlobs;
use oa_embedded::dynamo::Database;
use oa_ports::Clock;
use oa_trigger::Triggers;
use tokio::time::sleep;

const MINUTE_MS: i64 = 60_000;
const DRAIN_BUDGET: Duration = Duration::from_secs(50);
const FIRST_TIDYING: Duration = Duration::from_secs(10 * 60);
const TIDY_EVERY: Duration = Duration::from_secs(6 * 60 * 60);
const UPLOAD_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// At once, for the cron times missed while oa was down, and then as each minute starts.
pub(crate) async fn tick(triggers: Arc<Triggers>, clock: Arc<dyn Clock>) {
    loop {
        if let Err(error) = triggers.tick().await {
            tracing::error!(%error, "this minute's cron, sweep or retention failed");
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
