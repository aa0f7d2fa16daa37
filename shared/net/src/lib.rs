//! The guarded, size-capped HTTP client.
