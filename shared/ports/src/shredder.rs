//! Making deleted data unrecoverable.

/// A local database keeps deleted text in its free space. DynamoDB and S3 need nothing.
pub trait Shredder: Send + Sync {
    /// Asks for what has been deleted so far to be overwritten soon. Ask again later, in case of a crash.
    fn request(&self);
}

pub struct NothingToShred;

impl Shredder for NothingToShred {
    fn request(&self) {}
}
