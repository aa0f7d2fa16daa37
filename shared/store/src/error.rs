//! How the store fails.

use oa_ports::{PortError, Retry};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written. Read again and decide again.
    #[error("an item was not as the write expected")]
    Refused,
    #[error("{key} has format {format}, which is newer than this release reads; upgrade oa")]
    TooNew { key: String, format: u32 },
    #[error("{key} cannot be read: {cause}")]
    Corrupt { key: String, cause: String },
    #[error("{key} would take {bytes} bytes, more than an item holds")]
    TooLarge { key: String, bytes: usize },
    /// A write that ends this way may have happened.
    #[error(transparent)]
    Unavailable(#[from] PortError),
}

impl From<StoreError> for Retry {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::TooNew { .. } => Self::Deferred,
            StoreError::Unavailable(error) => error.into(),
            other => Self::Failed(other.to_string()),
        }
    }
}
