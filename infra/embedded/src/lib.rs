//! DynamoDB and the ports, inside one process.
//!
//! This crate knows no function, so any crate's tests can run on it: see [`Rig`].

mod blobs;
pub mod dynamo;
mod feed;
mod invoke;
mod keys;
mod queue;
mod rig;
mod transfers;

use std::io::{self, Write};
use std::path::Path;

use oa_ports::PortError;

pub use blobs::{FolderBlobs, MemoryBlobs};
pub use feed::LocalFeed;
pub use invoke::LocalInvoker;
pub use keys::LocalKeys;
pub use queue::{Consumer, LocalQueue};
pub use rig::{CountingIds, ManualClock, RecordingBus, Rig};
pub use transfers::{Grant, LINKS, LocalTransfers};

/// Writes a file that only its owner can read, whole or not at all, and durably.
///
/// `scratch` is a folder on the same file system, where a crash may leave a partial file.
pub fn write_whole(path: &Path, scratch: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(scratch)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    match path.parent() {
        Some(folder) if cfg!(unix) => std::fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

async fn blocking<T: Send + 'static>(
    operation: &'static str,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, PortError> {
    let result = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    result.map_err(|error| PortError::new(operation, &error))
}
