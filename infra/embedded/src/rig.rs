//! A real store and real ports in memory, on a clock and ids that their user controls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::Timestamp;
use oa_ports::message::Notice;
use oa_ports::{Bus, Clock, Ids, PortError, Ports};
use oa_store::Store;
use parking_lot::Mutex;

use crate::dynamo::{self, Database, Transport};
use crate::{LocalFeed, LocalInvoker, LocalKeys, LocalQueue, LocalTransfers, MemoryBlobs};

/// Nothing consumes its queues or serves its invoker until its user does.
pub struct Rig {
    pub store: Store,
    pub ports: Ports,
    /// The client under `store`, for the table [`dynamo::TABLE`].
    pub client: aws_sdk_dynamodb::Client,
    pub clock: Arc<ManualClock>,
    pub queue: Arc<LocalQueue>,
    pub blobs: Arc<MemoryBlobs>,
    pub invoker: Arc<LocalInvoker>,
    pub bus: Arc<RecordingBus>,
}

impl Rig {
    pub fn new() -> Result<Self, PortError> {
        Ok(Self::over(Arc::new(Database::in_memory()?)))
    }

    pub fn over(transport: Arc<dyn Transport>) -> Self {
        let (clock, ids) = (Arc::new(ManualClock::default()), Arc::new(CountingIds::default()));
        let queue = Arc::new(LocalQueue::new(clock.clone()));
        let blobs = Arc::new(MemoryBlobs::default());
        let invoker = Arc::new(LocalInvoker::default());
        let bus = Arc::new(RecordingBus::default());
        let client = dynamo::client(transport);
        let store = Store::new(client.clone(), dynamo::TABLE, clock.clone(), ids.clone());
        let ports = Ports {
            clock: clock.clone(),
            ids,
            queue: queue.clone(),
            blobs: blobs.clone(),
            transfers: Arc::new(LocalTransfers::new(blobs.clone(), clock.clone())),
            keys: Arc::new(LocalKeys::new([0; 32])),
            invoker: invoker.clone(),
            feed: Arc::new(LocalFeed::default()),
            bus: bus.clone(),
            shredder: Arc::new(oa_ports::NothingToShred),
        };
        Self { store, ports, client, clock, queue, blobs, invoker, bus }
    }
}

/// Stands still until it is advanced or slept on. A sleep yields once, then moves it to the sleep's end.
pub struct ManualClock(Mutex<Timestamp>);

impl Default for ManualClock {
    /// 2027-01-01T00:00:00Z.
    fn default() -> Self {
        Self(Mutex::new(Timestamp(1_798_761_600_000)))
    }
}

impl ManualClock {
    pub fn set(&self, now: Timestamp) {
        *self.0.lock() = now;
    }

    pub fn advance(&self, by: Duration) {
        let mut now = self.0.lock();
        *now = *now + by;
    }
}

#[async_trait]
impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }

    async fn sleep(&self, duration: Duration) {
        let end = self.now() + duration;
        tokio::task::yield_now().await;
        let mut now = self.0.lock();
        *now = end.max(*now);
    }
}

/// Counts from 1, above 16 low bits that stay clear for ids derived from these.
#[derive(Default)]
pub struct CountingIds(AtomicU64);

impl Ids for CountingIds {
    fn fresh(&self) -> u128 {
        (u128::from(self.0.fetch_add(1, Ordering::Relaxed)) + 1) << 16
    }
}

#[derive(Default)]
pub struct RecordingBus(Mutex<Vec<(Notice, String)>>);

impl RecordingBus {
    /// Each notice and its detail, since the last call.
    pub fn take(&self) -> Vec<(Notice, String)> {
        std::mem::take(&mut self.0.lock())
    }
}

#[async_trait]
impl Bus for RecordingBus {
    async fn publish(&self, notice: &Notice, detail: &str) -> Result<(), PortError> {
        self.0.lock().push((notice.clone(), detail.into()));
        Ok(())
    }
}
