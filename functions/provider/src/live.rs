//! A reply while the model writes it: its text for the run's followers, and how far it has got.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::event::Delta;
use oa_domain::limits::MIB;
use oa_domain::model::Tokens;
use oa_domain::text::head;
use oa_domain::{RunRef, Timestamp};
use oa_ports::{Clock, Feed, Ports};

use crate::reasoning::{self, Opening};

/// Each delta is a write on AWS, so text is gathered for this long.
const INTERVAL: Duration = Duration::from_millis(150);
/// Followers get the rest with the whole reply.
const SHOWN_BYTES: usize = MIB;

pub(crate) struct Live {
    /// What the vendor has counted so far, and the bytes that it has sent. A reply that is cut costs these.
    pub reported: Tokens,
    pub written: usize,
    pub opening: Opening,
    feed: Arc<dyn Feed>,
    clock: Arc<dyn Clock>,
    /// The run and its request's number; none when nobody follows.
    target: Option<(RunRef, u32)>,
    /// Of the text with any reasoning in it, and of the answer alone.
    seen: usize,
    shown: usize,
    next_at: Timestamp,
}

impl Live {
    pub fn new(ports: &Ports, target: Option<(RunRef, u32)>) -> Self {
        Self {
            reported: Tokens::default(),
            written: 0,
            feed: ports.feed.clone(),
            clock: ports.clock.clone(),
            target,
            opening: Opening::Written,
            seen: 0,
            shown: 0,
            next_at: Timestamp(0),
        }
    }

    /// Takes the whole text so far. If part of it is held back, says how soon to offer it again.
    pub async fn show(&mut self, text: &str) -> Option<Duration> {
        if self.target.is_none() || head(text, SHOWN_BYTES).len() <= self.seen {
            return None;
        }
        let wait = self.next_at.since(self.clock.now());
        if !wait.is_zero() {
            return Some(wait);
        }
        let text = head(text, SHOWN_BYTES);
        // A server that sets reasoning apart has left none in the text.
        let answer = reasoning::answer_so_far(
            text,
            if self.written == text.len() { self.opening } else { Opening::Written },
        );
        (self.seen, self.next_at) = (text.len(), self.clock.now() + INTERVAL);
        self.show_all(answer).await;
        None
    }

    /// A delta at the start takes the place of all that followers have had.
    pub fn start_again(&mut self) {
        (self.seen, self.shown) = (0, 0);
    }

    pub async fn show_all(&mut self, text: &str) {
        let unshown = head(text, SHOWN_BYTES).get(self.shown..).filter(|unshown| !unshown.is_empty());
        if let (Some((run, request)), Some(unshown)) = (self.target, unshown) {
            self.feed.write(run, Delta { request, offset: self.shown, text: unshown.into() }).await;
            self.shown += unshown.len();
        }
    }
}
