//! Lines from standard input, for whoever is asking just now.

use std::io;
use std::path::Path;

use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::error::{Error, Result};

/// A read of standard input cannot be cancelled, so it is kept for the next asker.
static READING: Mutex<Option<JoinHandle<Option<io::Result<String>>>>> = Mutex::const_new(None);

/// None at the end of the input. Dropping the future loses nothing.
pub async fn next_line() -> Result<Option<String>> {
    let mut reading = READING.lock().await;
    let line = reading.get_or_insert_with(|| spawn_blocking(|| io::stdin().lines().next())).await;
    *reading = None;
    line.ok().flatten().transpose().map_err(Error::io(Path::new("standard input")))
}

/// What was typed for a question that was then settled elsewhere does not answer the next.
pub fn discard_unasked() {
    if let Ok(mut reading) = READING.try_lock() {
        reading.take_if(|reading| reading.is_finished());
    }
}
