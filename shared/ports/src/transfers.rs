//! Moving a blob without holding it: by a signed URL, for whoever has no access to the store.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{BlobKey, PortError};

/// Whoever has it may use it until it expires, so it has no `Debug`. A local host's starts with a slash.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link(pub String);

#[async_trait]
pub trait Transfers: Send + Sync {
    /// A browser saves what it gives, and never renders it.
    async fn link_to_read(&self, key: &BlobKey, lifetime: Duration) -> Result<Link, PortError>;

    /// With a `size`, it takes a body of no other.
    async fn link_to_write(
        &self,
        key: &BlobKey,
        size: Option<u64>,
        lifetime: Duration,
    ) -> Result<Link, PortError>;

    async fn copy_range(&self, from: &BlobKey, range: Range<u64>, to: &BlobKey) -> Result<(), PortError>;
}

/// The other end, in a function that can reach nothing else.
#[async_trait]
pub trait Links: Send + Sync {
    /// As much of `range` as there is, which must be some. None when the blob has been deleted.
    async fn read(&self, link: &Link, range: Range<u64>) -> Result<Option<Bytes>, PortError>;

    async fn write(&self, link: &Link, value: Bytes) -> Result<(), PortError>;
}
