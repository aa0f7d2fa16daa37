//! The seams between oa and what hosts it, and the versioned messages that cross them.
//!
//! Each trait has one implementation on AWS and one in a local process. Nothing else in the
//! functions differs between the two.

pub mod blobs;
mod cache;
mod clock;
mod feed;
mod invoke;
mod jobs;
mod keys;
pub mod message;
pub mod provider;
mod queue;
pub mod sandbox;
mod shredder;
mod transfers;
pub mod workspace;

use std::sync::Arc;

pub use blobs::{BlobKey, Blobs, Slice};
pub use cache::Cache;
pub use clock::{Clock, Ids, SystemClock, SystemIds};
pub use feed::{Channel, Feed, Interest, Watch};
pub use invoke::{Call, Function, Invoker, ToolInvocation};
pub use jobs::do_all;
pub use keys::Keys;
pub use queue::{Bus, Delivery, Envelope, Handler, Queue, QueueName, Retry};

pub use shredder::{NothingToShred, Shredder};
pub use transfers::{Link, Links, Transfers};

/// Everything that a host provides apart from the store.
#[derive(Clone)]
pub struct Ports {
    pub clock: Arc<dyn Clock>,
    pub ids: Arc<dyn Ids>,
    pub queue: Arc<dyn Queue>,
    pub blobs: Arc<dyn Blobs>,
    pub transfers: Arc<dyn Transfers>,
    pub keys: Arc<dyn Keys>,
    pub invoker: Arc<dyn Invoker>,
    pub feed: Arc<dyn Feed>,
    pub bus: Arc<dyn Bus>,
    pub shredder: Arc<dyn Shredder>,
}

/// A failure of the host. The operation may or may not have happened, and may be tried again.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{operation} failed: {cause}")]
pub struct PortError {
    pub operation: &'static str,
    pub cause: String,
}

impl PortError {
    /// Keeps the whole chain of causes, since the outermost one is often just "service error".
    pub fn new(operation: &'static str, error: &(dyn std::error::Error + 'static)) -> Self {
        let causes: Vec<_> =
            std::iter::successors(Some(error), |e| e.source()).map(|e| e.to_string()).collect();
        Self { operation, cause: causes.join(": ") }
    }

    /// By SQLite's words and then the system's, since only text comes through the store's protocol.
    pub fn is_disk_full(&self) -> bool {
        ["disk is full", "No space left on device"].iter().any(|words| self.cause.contains(words))
    }
}
