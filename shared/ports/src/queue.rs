//! Queues, which may repeat, reorder and delay what they are given, and the outward event bus.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::TeamId;

use crate::PortError;
use crate::message::{self, Notice, Queued};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum QueueName {
    /// To the worker.
    Steps,
    /// To the worker, for the steps that may make tool calls. Apart, so that slow tools hold up no other step.
    Calls,
    /// To the provider.
    Models,
    /// To the trigger function, which tells the outside world.
    Notices,
}

#[derive(Debug, Clone)]
pub struct Envelope {
    pub queue: QueueName,
    /// Teams take turns, so that one cannot starve another.
    pub team: TeamId,
    /// JSON of any size: compressing and spilling are the queue's business.
    pub body: Bytes,
    /// At most [`Envelope::MAX_DELAY`].
    pub delay: Duration,
}

impl Envelope {
    pub const MAX_DELAY: Duration = Duration::from_secs(900);
}

#[async_trait]
pub trait Queue: Send + Sync {
    async fn send(&self, envelope: Envelope) -> Result<(), PortError>;
}

impl dyn Queue {
    pub async fn post<M: Queued>(&self, message: &M) -> Result<(), PortError> {
        self.post_after(message, Duration::ZERO).await
    }

    /// A longer delay than the queue allows is cut short; the receiver waits again for the rest.
    pub async fn post_after<M: Queued>(&self, message: &M, delay: Duration) -> Result<(), PortError> {
        let (body, delay) = (message::encode(message)?, delay.min(Envelope::MAX_DELAY));
        self.send(Envelope { queue: message.queue(), team: message.team(), body, delay }).await
    }
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub queue: QueueName,
    pub body: Bytes,
    /// From 1. Above that, an earlier receiver may have died at any point in its work.
    pub receive_count: u32,
}

/// Why a message must be delivered again.
#[derive(Debug, thiserror::Error)]
pub enum Retry {
    /// A newer release wrote it, or what it is about, and will handle it once it is deployed.
    #[error("written in a newer format")]
    Deferred,
    /// The host's disk is full. That is no fault of the message, however long it lasts.
    #[error(transparent)]
    NoRoom(PortError),
    #[error("{0}")]
    Failed(String),
}

impl From<PortError> for Retry {
    fn from(error: PortError) -> Self {
        if error.is_disk_full() { Self::NoRoom(error) } else { Self::Failed(error.to_string()) }
    }
}

/// The receiving end of a queue. A message is acknowledged only when this returns `Ok`.
#[async_trait]
pub trait Handler: Send + Sync {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry>;
}

#[async_trait]
pub trait Bus: Send + Sync {
    /// Puts `detail`, which is JSON, on the bus with source `oa` and the notice's type.
    async fn publish(&self, notice: &Notice, detail: &str) -> Result<(), PortError>;
}
