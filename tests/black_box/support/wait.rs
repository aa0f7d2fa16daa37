//! Waiting on conditions.

use std::time::Duration;

use tokio::sync::watch;

/// Only ends a test that has already failed, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(150);

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = std::time::Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep((started.elapsed() / 10).max(Duration::from_millis(5))).await;
    }
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    eventually(what, async || condition().then_some(())).await;
}

/// Holds scripted replies until the test opens it, and then stays open.
#[derive(Clone, Default)]
pub struct Gate {
    open: watch::Sender<bool>,
    arrivals: watch::Sender<usize>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.open.send_replace(true);
    }

    /// Returns once this many replies have come to the gate.
    pub async fn reached(&self, count: usize) {
        until(&format!("{count} replies reach the gate"), || *self.arrivals.borrow() >= count).await;
    }

    pub async fn pass(&self) {
        self.arrivals.send_modify(|count| *count += 1);
        self.open.subscribe().wait_for(|open| *open).await.unwrap();
    }
}
