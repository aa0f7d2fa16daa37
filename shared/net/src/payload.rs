//! A request's body.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};

pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

#[derive(Clone)]
pub enum Payload {
    Whole(Bytes),
    /// Too large to hold. It is made again from the start for a redirect, or for a signature.
    Streamed {
        length: u64,
        open: Arc<dyn Fn() -> Chunks + Send + Sync>,
    },
}

impl Payload {
    pub fn chunks(&self) -> Chunks {
        match self {
            Self::Whole(bytes) => stream::iter([Ok(bytes.clone())]).boxed(),
            Self::Streamed { open, .. } => open(),
        }
    }
}
