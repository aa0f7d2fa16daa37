//! Shows a reply's text to the run's followers while the model writes it.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::event::Delta;
use oa_domain::{RunRef, Timestamp};
use oa_ports::{Clock, Feed, Ports};

/// Each delta is a write on AWS, so text is gathered for this long.
const INTERVAL: Duration = Duration::from_millis(150);

pub(crate) struct Live {
    feed: Arc<dyn Feed>,
    clock: Arc<dyn Clock>,
    /// The run and its request's number; none when nobody follows.
    target: Option<(RunRef, u32)>,
    shown: usize,
    next_at: Timestamp,
}

impl Live {
    pub fn new(ports: &Ports, target: Option<(RunRef, u32)>) -> Self {
        Self { feed: ports.feed.clone(), clock: ports.clock.clone(), target, shown: 0, next_at: Timestamp(0) }
    }

    /// Takes the whole text so far. If part of it is held back, says how soon to offer it again.
    pub async fn show(&mut self, text: &str) -> Option<Duration> {
        if self.target.is_none() || text.len() <= self.shown {
            return None;
        }
        let wait = self.next_at.since(self.clock.now());
        if !wait.is_zero() {
            return Some(wait);
        }
        self.show_all(text).await;
        None
    }

    pub async fn show_all(&mut self, text: &str) {
        let unshown = text.get(self.shown..).filter(|unshown| !unshown.is_empty());
        if let (Some((run, request)), Some(unshown)) = (self.target, unshown) {
            self.feed.write(run, Delta { request, offset: self.shown, text: unshown.into() }).await;
            (self.shown, self.next_at) = (text.len(), self.clock.now() + INTERVAL);
        }
    }
}
