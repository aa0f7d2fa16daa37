//! The live feed on AWS: expiring items that followers poll.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::RunRef;
use oa_domain::event::Delta;
use oa_ports::{Channel, Clock, Feed, Interest, Watch};

use crate::{Expect, Partition, Store, StoreError, Write};

const LIFETIME: Duration = Duration::from_secs(15 * 60);
/// A quiet run is polled less and less often, since each poll is a paid read.
const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// Each is a paid write.
const BETWEEN_WRITES: Duration = Duration::from_millis(150);

pub struct PolledFeed(pub Store);

fn partition(run: RunRef, request: u32) -> Partition {
    Partition::of_team("FEED", run.team).within(run.id).within(request)
}

/// Reasoning sorts before the answer, so a read of the answer never meets it.
fn sort_key(channel: Channel, offset: usize) -> String {
    match channel {
        Channel::Answer => format!("{offset:010}"),
        Channel::Reasoning => format!("#{offset:010}"),
    }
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
    async fn put(&self, run: RunRef, channel: Channel, delta: &Delta) -> Result<(), StoreError> {
        let (key, mut write) =
            (partition(run, delta.request).key(sort_key(channel, delta.offset)), Write::new());
        write.put_until(key, delta, Expect::Anything, self.0.clock.now() + LIFETIME)?;
        self.0.commit(&write).await.map(drop)
    }
}

#[async_trait]
impl Feed for PolledFeed {
    fn touch(&self, _: RunRef, _: Interest) {}

    fn watch(&self, _: RunRef, interest: Interest) -> Box<dyn Watch> {
        let pause = (interest != Interest::LiveText).then_some(FIRST_POLL);
        Box::new(Poll { clock: Arc::clone(&self.0.clock), pause })
    }

    fn between_writes(&self) -> Duration {
        BETWEEN_WRITES
    }

    async fn write(&self, run: RunRef, channel: Channel, delta: Delta) {
        if let Err(error) = self.put(run, channel, &delta).await {
            tracing::warn!(%error, "live text was not written");
        }
    }

    async fn read(&self, run: RunRef, channel: Channel, request: u32, offset: usize) -> Vec<Delta> {
        let before = match (offset.checked_sub(1), channel) {
            (Some(last), _) => Some(sort_key(channel, last)),
            (None, Channel::Answer) => Some("$".into()),
            (None, Channel::Reasoning) => None,
        };
        let items = self.0.all::<Delta>(partition(run, request).query().after(before)).await;
        let items = items.inspect_err(|error| tracing::warn!(%error, "live text was not read"));
        let own = items
            .unwrap_or_default()
            .into_iter()
            .filter(|item| item.key.sort == sort_key(channel, item.value.offset));
        own.map(|item| item.value).collect()
    }
}

struct Poll {
    clock: Arc<dyn Clock>,
    /// None for a watch that is never woken.
    pause: Option<Duration>,
}

#[async_trait]
impl Watch for Poll {
    async fn changed(&mut self) {
        let Some(pause) = self.pause else { return std::future::pending().await };
        self.clock.sleep(pause).await;
        self.pause = Some((pause * 3 / 2).min(SLOWEST_POLL));
    }

    fn hasten(&mut self) {
        self.pause = self.pause.map(|_| FIRST_POLL);
    }
}
