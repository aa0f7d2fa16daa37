//! What an event source mapping and a redrive policy do on AWS.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use oa_ports::{Delivery, Handler, QueueName, Retry};
use tokio::task::JoinSet;

use super::{LocalQueue, Message};

const MAX_RECEIVES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Consumer {
    pub handler: Arc<dyn Handler>,
    /// Gets a message that `handler` has failed too often.
    pub dead_letters: Arc<dyn Handler>,
}

impl LocalQueue {
    /// Hands each of a queue's messages to the consumer, until `stop`; then waits for those in hand.
    ///
    /// Dropping the future ends the handlers where they stand, as a crash would.
    pub async fn consume(self: Arc<Self>, name: QueueName, consumer: Consumer, stop: impl Future) {
        let mut in_hand = JoinSet::new();
        tokio::select! {
            biased;
            _ = stop => {}
            never = self.dispatch(name, &consumer, &mut in_hand) => match never {},
        }
        while in_hand.join_next().await.is_some() {}
    }

    async fn dispatch(
        self: &Arc<Self>,
        name: QueueName,
        consumer: &Consumer,
        in_hand: &mut JoinSet<()>,
    ) -> Infallible {
        loop {
            let message = self.receive(name).await;
            while in_hand.try_join_next().is_some() {}
            in_hand.spawn(Arc::clone(self).deliver(message, consumer.clone()));
            // Keeps a backlog here, where teams take turns, and out of the scheduler, where they don't.
            tokio::task::yield_now().await;
        }
    }

    async fn receive(&self, name: QueueName) -> Message {
        let channel = self.channel(name);
        loop {
            if let Some(message) = channel.backlog.lock().pop(self.clock.now()) {
                return message;
            }
            match self.next_due(name) {
                None => channel.changed.notified().await,
                Some(due) => tokio::select! {
                    () = channel.changed.notified() => {}
                    () = self.clock.sleep(due.since(self.clock.now())) => {}
                },
            }
        }
    }

    async fn deliver(self: Arc<Self>, message: Message, consumer: Consumer) {
        let Delivery { queue, receive_count, .. } = message.delivery;
        let mut outcome = attempt(&*consumer.handler, &message.delivery).await;
        if let Err(error) = &outcome {
            tracing::warn!(?queue, receive_count, %error, "a message was not handled");
        }
        // While the dead letter cannot be recorded either, the handler keeps its chance.
        if matches!(outcome, Err(Retry::Failed(_))) && receive_count >= MAX_RECEIVES {
            outcome = attempt(&*consumer.dead_letters, &message.delivery).await;
        }
        let channel = self.channel(queue);
        channel.backlog.lock().release(message.team);
        match outcome {
            Ok(()) => channel.changed.notify_one(),
            Err(_) => {
                self.push(message, (FIRST_BACKOFF * (1 << (receive_count - 1).min(8))).min(MAX_BACKOFF))
            }
        }
    }
}

async fn attempt(handler: &dyn Handler, delivery: &Delivery) -> Result<(), Retry> {
    let outcome = AssertUnwindSafe(handler.handle(delivery.clone())).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(Retry::Failed("the handler panicked".into())))
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use oa_ports::PortError;
    use parking_lot::Mutex;

    use super::super::tests::send;
    use super::*;
    use crate::ManualClock;

    struct Script {
        answer: fn(u32) -> Result<(), Retry>,
        seen: Mutex<Vec<u32>>,
    }

    #[async_trait]
    impl Handler for Script {
        async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
            self.seen.lock().push(delivery.receive_count);
            (self.answer)(delivery.receive_count)
        }
    }

    /// The receive counts at which the handler, and then the dead letters, saw one message.
    async fn play(answers: [fn(u32) -> Result<(), Retry>; 2]) -> [Vec<u32>; 2] {
        let queue = Arc::new(LocalQueue::new(Arc::new(ManualClock::default())));
        let [handler, dead] = answers.map(|answer| Arc::new(Script { answer, seen: Mutex::default() }));
        send(&queue, 1, "message", Duration::ZERO).await;
        let consumer = Consumer { handler: handler.clone(), dead_letters: dead.clone() };
        // Time is paused, so this passes only once nothing else can happen.
        queue.consume(QueueName::Steps, consumer, tokio::time::sleep(Duration::from_secs(1))).await;
        [handler, dead].map(|script| script.seen.lock().clone())
    }

    fn failed() -> Result<(), Retry> {
        Err(Retry::Failed("no".into()))
    }

    #[tokio::test(start_paused = true)]
    async fn a_message_that_keeps_failing_or_panicking_becomes_a_dead_letter() {
        assert_eq!(play([|_| failed(), |_| Ok(())]).await, [vec![1, 2, 3, 4, 5], vec![5]]);
        assert_eq!(play([|_| panic!("a bug"), |_| Ok(())]).await, [vec![1, 2, 3, 4, 5], vec![5]]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_that_also_stops_dead_letters_loses_nothing() {
        let [handled, dead] = play([|count| if count < 7 { failed() } else { Ok(()) }, |_| failed()]).await;
        assert_eq!((handled.last(), dead), (Some(&7), vec![5, 6]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_disk_makes_no_dead_letter_even_where_one_would_fit() {
        let handler = |count| {
            let cause = ["database or disk is full", "No space left on device (os error 28)"];
            let full = PortError { operation: "writing", cause: cause[count as usize % 2].into() };
            if count < 9 { Err(full.into()) } else { Ok(()) }
        };
        let [handled, dead] = play([handler, |_| Ok(())]).await;
        assert_eq!((handled.len(), dead), (9, vec![]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_deferred_message_is_never_a_dead_letter() {
        let [handled, dead] = play([|n| if n < 9 { Err(Retry::Deferred) } else { Ok(()) }, |_| Ok(())]).await;
        assert_eq!((handled.len(), dead), (9, vec![]));
    }
}
