//! The live feed on AWS: expiring items that followers poll.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::RunRef;
use oa_domain::event::Delta;
use oa_ports::{Clock, Feed, Interest, Watch};

use crate::{Expect, Partition, Store, StoreError, Write};

const LIFETIME: Duration = Duration::from_secs(15 * 60);
/// A quiet run is polled less and less often, since each poll is a paid read.
const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

pub struct PolledFeed(pub Store);

fn partition(run: RunRef, request: u32) -> Partition {
    Partition::of_team("FEED", run.team).within(run.id).within(request)
}

fn sort_key(offset: usize) -> String {
    format!("{offset:010}")
}

impl Store {
    /// Live text expires by itself, but days late. `requests` is how many the run has made.
    pub async fn delete_live_text(&self, run: RunRef, requests: u32) -> Result<(), StoreError> {
        for request in 1..=requests {
            self.delete_each(&self.keys(partition(run, request).query()).await?).await?;
        }
        Ok(())
    }
}

impl PolledFeed {
    async fn put(&self, run: RunRef, delta: &Delta) -> Result<(), StoreError> {
        let (key, mut write) = (partition(run, delta.request).key(sort_key(delta.offset)), Write::new());
        write.put_until(key, delta, Expect::Anything, self.0.clock.now() + LIFETIME)?;
        self.0.commit(&write).await.map(drop)
    }
}

#[async_trait]
impl Feed for PolledFeed {
    fn touch(&self, _: RunRef, _: Interest) {}

    fn watch(&self, _: RunRef, _: Interest) -> Box<dyn Watch> {
        Box::new(Poll { clock: Arc::clone(&self.0.clock), pause: FIRST_POLL })
    }

    async fn write(&self, run: RunRef, delta: Delta) {
        if let Err(error) = self.put(run, &delta).await {
            tracing::warn!(%error, "live text was not written");
        }
    }

    async fn read(&self, run: RunRef, request: u32, offset: usize) -> Vec<Delta> {
        let query = partition(run, request).query().after(offset.checked_sub(1).map(sort_key));
        let items = self.0.all(query).await;
        let items = items.inspect_err(|error| tracing::warn!(%error, "live text was not read"));
        items.unwrap_or_default().into_iter().map(|item| item.value).collect()
    }
}

struct Poll {
    clock: Arc<dyn Clock>,
    pause: Duration,
}

#[async_trait]
impl Watch for Poll {
    async fn changed(&mut self) {
        self.clock.sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).min(SLOWEST_POLL);
    }
}
