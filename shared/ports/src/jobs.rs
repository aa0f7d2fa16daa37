//! Doing many independent jobs.

use futures::{StreamExt, stream};

/// Does every job, so many at a time, and then gives the first failure.
pub async fn do_all<E>(at_once: usize, jobs: Vec<impl Future<Output = Result<(), E>>>) -> Result<(), E> {
    stream::iter(jobs).buffer_unordered(at_once).collect::<Vec<_>>().await.into_iter().collect()
}
