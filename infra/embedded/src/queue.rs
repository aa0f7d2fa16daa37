//! The queues, in memory. What a crash loses from them is worked out again from the journals.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use oa_domain::{TeamId, Timestamp};
use oa_ports::message::{self, Queued};
use oa_ports::{Clock, Delivery, Envelope, PortError, Queue, QueueName};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

mod consume;

pub use consume::Consumer;

/// The most messages of one queue that one team has in hand at once.
const TEAM_CONCURRENCY: usize = 1024;
/// A team may always have this many, however many the others have.
const TEAM_MINIMUM: usize = 4;

pub struct LocalQueue {
    clock: Arc<dyn Clock>,
    steps: Channel,
    calls: Channel,
    models: Channel,
    notices: Channel,
}

#[derive(Default)]
struct Channel {
    backlog: Mutex<Backlog>,
    changed: Notify,
}

#[derive(Default)]
struct Backlog {
    /// Counts arrivals and hand-outs, to order them.
    ticks: u64,
    /// How many all teams together may have in hand.
    room: Option<usize>,
    delayed: BTreeMap<(Timestamp, u64), Message>,
    /// Only teams with something ready or in hand.
    lanes: BTreeMap<TeamId, Lane>,
}

#[derive(Default)]
struct Lane {
    ready: VecDeque<Message>,
    in_hand: usize,
    last_served: u64,
}

struct Message {
    team: TeamId,
    delivery: Delivery,
}

impl Backlog {
    fn push(&mut self, message: Message, due: Option<Timestamp>) {
        self.ticks += 1;
        match due {
            Some(due) => drop(self.delayed.insert((due, self.ticks), message)),
            None => self.lanes.entry(message.team).or_default().ready.push_back(message),
        }
    }

    /// The next message of the team with the fewest in hand; among equals, teams take turns.
    fn pop(&mut self, now: Timestamp) -> Option<Message> {
        while let Some(due) = self.delayed.first_entry().filter(|entry| entry.key().0 <= now) {
            let message = due.remove();
            self.push(message, None);
        }
        let is_full =
            self.room.is_some_and(|room| self.lanes.values().map(|lane| lane.in_hand).sum::<usize>() >= room);
        let most = if is_full { TEAM_MINIMUM } else { TEAM_CONCURRENCY };
        let open = self.lanes.values_mut().filter(|lane| !lane.ready.is_empty() && lane.in_hand < most);
        let lane = open.min_by_key(|lane| (lane.in_hand, lane.last_served))?;
        self.ticks += 1;
        lane.last_served = self.ticks;
        lane.in_hand += 1;
        let mut message = lane.ready.pop_front()?;
        message.delivery.receive_count = message.delivery.receive_count.saturating_add(1);
        Some(message)
    }

    fn release(&mut self, team: TeamId) {
        let Some(lane) = self.lanes.get_mut(&team) else { return };
        lane.in_hand = lane.in_hand.saturating_sub(1);
        if lane.in_hand == 0 && lane.ready.is_empty() {
            self.lanes.remove(&team);
        }
    }
}

impl LocalQueue {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self {
            clock,
            calls: Channel::default(),
            steps: Channel::default(),
            models: Channel::default(),
            notices: Channel::default(),
        }
    }

    /// Removes one message that is due, for a caller that hands it over itself.
    pub fn pop(&self, name: QueueName) -> Option<Delivery> {
        self.pop_at(name, self.clock.now())
    }

    /// Removes every message of this type, whether it is due or not.
    pub fn take<M: Queued + DeserializeOwned>(&self) -> Vec<M> {
        let queues = [M::QUEUE].into_iter().chain((M::QUEUE == QueueName::Steps).then_some(QueueName::Calls));
        let deliveries =
            queues.flat_map(|queue| std::iter::from_fn(move || self.pop_at(queue, Timestamp(i64::MAX))));
        deliveries.filter_map(|delivery| message::decode(&delivery.body).ok()).collect()
    }

    /// Each message in hand may hold a socket, so `files` bounds them.
    pub fn with_open_files(self, files: usize) -> Self {
        for channel in [&self.calls, &self.models, &self.notices] {
            channel.backlog.lock().room = Some(files / 3);
        }
        self
    }

    /// When the earliest delayed message of this queue is due.
    pub fn next_due(&self, name: QueueName) -> Option<Timestamp> {
        self.channel(name).backlog.lock().delayed.first_key_value().map(|((due, _), _)| *due)
    }

    fn pop_at(&self, name: QueueName, now: Timestamp) -> Option<Delivery> {
        let mut backlog = self.channel(name).backlog.lock();
        let message = backlog.pop(now)?;
        backlog.release(message.team);
        Some(message.delivery)
    }

    fn push(&self, message: Message, delay: Duration) {
        let channel = self.channel(message.delivery.queue);
        channel.backlog.lock().push(message, (!delay.is_zero()).then(|| self.clock.now() + delay));
        channel.changed.notify_one();
    }

    fn channel(&self, name: QueueName) -> &Channel {
        match name {
            QueueName::Steps => &self.steps,
            QueueName::Calls => &self.calls,
            QueueName::Models => &self.models,
            QueueName::Notices => &self.notices,
        }
    }
}

#[async_trait]
impl Queue for LocalQueue {
    async fn send(&self, Envelope { queue, team, body, delay }: Envelope) -> Result<(), PortError> {
        self.push(Message { team, delivery: Delivery { queue, body, receive_count: 0 } }, delay);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ManualClock;

    pub(super) async fn send(queue: &LocalQueue, team: u128, body: &'static str, delay: Duration) {
        let envelope = Envelope { queue: QueueName::Steps, team: TeamId(team), body: body.into(), delay };
        queue.send(envelope).await.unwrap();
    }

    fn due(queue: &LocalQueue) -> Vec<bytes::Bytes> {
        std::iter::from_fn(|| queue.pop(QueueName::Steps)).map(|delivery| delivery.body).collect()
    }

    #[tokio::test]
    async fn a_team_with_a_backlog_does_not_keep_another_waiting() {
        let queue = LocalQueue::new(Arc::new(ManualClock::default()));
        for (team, body) in [(1, "a1"), (1, "a2"), (1, "a3"), (2, "b1"), (2, "b2")] {
            send(&queue, team, body, Duration::ZERO).await;
        }
        assert_eq!(due(&queue), ["a1", "b1", "a2", "b2", "a3"]);
        assert!(queue.steps.backlog.lock().lanes.is_empty());
    }

    #[tokio::test]
    async fn a_delayed_message_waits_until_it_is_due() {
        let clock = Arc::new(ManualClock::default());
        let queue = LocalQueue::new(clock.clone());
        send(&queue, 1, "later", Duration::from_secs(2)).await;
        send(&queue, 1, "now", Duration::ZERO).await;
        clock.advance(Duration::from_millis(1999));
        assert_eq!(due(&queue), ["now"]);
        clock.advance(Duration::from_millis(1));
        assert_eq!(due(&queue), ["later"]);
    }
}
