//! What schedules and lifecycle rules do on AWS. None of these ends until it is dropped.

use std::sync::Arc;
use std::time::Duration;

use oa_drain::Drain;
use oa_embedded::FolderBlobs;
use oa_embedded::dynamo::Database;
use tokio::time::sleep;

const DRAIN_BUDGET: Duration = Duration::from_secs(50);
const FIRST_TIDYING: Duration = Duration::from_secs(10 * 60);
const TIDY_EVERY: Duration = Duration::from_secs(6 * 60 * 60);
const UPLOAD_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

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
