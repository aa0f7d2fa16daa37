//! Keeps a message in the store until it is handled, if no journal would bring it back after a crash.

use std::sync::Arc;

use async_trait::async_trait;
use oa_domain::tool::sha256_hex;
use oa_domain::{TeamId, Timestamp};
use oa_embedded::LocalQueue;
use oa_ports::message::{Notice, is_irreplaceable};
use oa_ports::{Bus, Clock, Delivery, Envelope, Handler, PortError, Queue, QueueName, Retry};
use oa_store::{Expect, Format, Key, Partition, Store, StoreError, Write};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Kept {
    team: TeamId,
    body: String,
    due: Timestamp,
}

impl Format for Kept {}

fn partition(queue: QueueName) -> Partition {
    Partition::global(if queue == QueueName::Notices { "NOTICE" } else { "STEP" })
}

fn key(queue: QueueName, body: &[u8]) -> Key {
    partition(queue).key(sha256_hex(body))
}

pub(crate) struct KeepingQueue {
    pub store: Store,
    pub queue: Arc<LocalQueue>,
    pub clock: Arc<dyn Clock>,
}

impl KeepingQueue {
    /// Queues again what an earlier process kept.
    pub async fn resume(&self) -> Result<(), StoreError> {
        for queue in [QueueName::Steps, QueueName::Notices] {
            for item in self.store.all(partition(queue).query()).await? {
                let Kept { team, body, due } = item.value;
                let delay = due.since(self.clock.now());
                self.queue.send(Envelope { queue, team, body: body.into(), delay }).await?;
            }
        }
        Ok(())
    }

    async fn keep(&self, Envelope { queue, team, body, delay }: &Envelope) -> Result<(), StoreError> {
        let kept =
            Kept { team: *team, body: String::from_utf8_lossy(body).into(), due: self.clock.now() + *delay };
        self.store.commit(Write::new().put(key(*queue, body), &kept, Expect::Anything)?).await.map(drop)
    }
}

#[async_trait]
impl Queue for KeepingQueue {
    async fn send(&self, envelope: Envelope) -> Result<(), PortError> {
        if is_irreplaceable(envelope.queue, &envelope.body) {
            self.keep(&envelope).await.map_err(|error| PortError::new("keeping a message", &error))?;
        }
        self.queue.send(envelope).await
    }
}

/// Forgets a kept message once `handler` is done with it.
pub(crate) struct Forgetting {
    pub store: Store,
    pub handler: Arc<dyn Handler>,
}

#[async_trait]
impl Handler for Forgetting {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        let kept =
            is_irreplaceable(delivery.queue, &delivery.body).then(|| key(delivery.queue, &delivery.body));
        self.handler.handle(delivery).await?;
        if let Some(key) = kept {
            self.store.commit(Write::new().delete(key, Expect::Anything)).await?;
        }
        Ok(())
    }
}

/// There is no event bus outside AWS. Notification URLs get the same events.
pub(crate) struct NoBus;

#[async_trait]
impl Bus for NoBus {
    async fn publish(&self, _: &Notice, _: &str) -> Result<(), PortError> {
        Ok(())
    }
}
