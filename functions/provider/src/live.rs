//! A reply while the model writes it: its text for the run's followers, and how far it has got.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::event::Delta;
use oa_domain::limits::MIB;
use oa_domain::model::Tokens;
use oa_domain::text::head;
use oa_domain::{RunRef, Timestamp};
use oa_ports::{Channel, Clock, Feed, Ports};

use crate::reasoning::{self, Opening};

/// Each look reads the whole text, so a long one is looked at less often: by 1 ms for every 10 KB.
const PAUSE_FOR_A_BYTE: Duration = Duration::from_nanos(100);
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
    /// The bytes that have been looked at, and those of each channel that followers have.
    seen: usize,
    answer: usize,
    reasoning: usize,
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
            answer: 0,
            reasoning: 0,
            next_at: Timestamp(0),
        }
    }

    /// Takes the whole text and reasoning so far. If part is held back, says how soon to offer it again.
    pub async fn show(&mut self, text: &str, thinking: &str) -> Option<Duration> {
        let (text, thinking) = (head(text, SHOWN_BYTES), head(thinking, SHOWN_BYTES));
        if self.target.is_none() || text.len() + thinking.len() <= self.seen {
            return None;
        }
        let wait = self.next_at.since(self.clock.now());
        if !wait.is_zero() {
            return Some(wait);
        }
        // A server that sets reasoning apart has left none in the text.
        let opening = if self.written == text.len() { self.opening } else { Opening::Written };
        self.seen = text.len() + thinking.len();
        self.next_at =
            self.clock.now() + self.feed.between_writes().max(PAUSE_FOR_A_BYTE * text.len() as u32);
        let thinking = if thinking.is_empty() { reasoning::thought_so_far(text, opening) } else { thinking };
        self.reasoning += self.write(Channel::Reasoning, thinking, self.reasoning).await;
        self.show_all(reasoning::answer_so_far(text, opening)).await;
        None
    }

    /// A delta at the start takes the place of all that followers have had.
    pub fn start_again(&mut self) {
        (self.seen, self.answer, self.reasoning) = (0, 0, 0);
    }

    pub async fn show_all(&mut self, answer: &str) {
        self.answer += self.write(Channel::Answer, answer, self.answer).await;
    }

    /// Gives how many bytes were new.
    async fn write(&self, channel: Channel, text: &str, offset: usize) -> usize {
        let unshown = head(text, SHOWN_BYTES).get(offset..).filter(|unshown| !unshown.is_empty());
        let (Some((run, request)), Some(unshown)) = (self.target, unshown) else { return 0 };
        self.feed.write(run, channel, Delta { request, offset, text: unshown.into() }).await;
        unshown.len()
    }
}
