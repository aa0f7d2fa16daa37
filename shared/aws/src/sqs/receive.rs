//! One batch of messages, from receipt to the report of those that failed.
//!
//! A queue's own visibility must exceed its function's timeout, so a crash would hide a message
//! for a quarter of an hour. Instead the handler takes a short lease at once, and renews it.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use async_trait::async_trait;
use aws_lambda_events::sqs::SqsMessage;
use bytes::Bytes;
use futures::future::join_all;
use oa_domain::Backoff;
use oa_ports::{Delivery, Handler, PortError, QueueName, Retry};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::log::{self, Metric};

const LEASE: Duration = Duration::from_secs(60);
const RENEW_EVERY: Duration = Duration::from_secs(20);
const DEFER: Duration = Duration::from_secs(60);
const BACKOFF: Backoff = Backoff { first: Duration::from_secs(2), longest: Duration::from_secs(300) };

/// The queue that a batch came from.
#[async_trait]
pub(super) trait Source {
    /// None for a repeat of a message that is finished, and whose content is gone.
    async fn open(&self, body: &str) -> Result<Option<Bytes>, Retry>;

    async fn finish(&self, body: &str);

    async fn delete(&self, receipt: &str) -> Result<(), PortError>;

    async fn hide(&self, receipts: &[&str], duration: Duration) -> Result<(), PortError>;

    async fn requeue(&self, body: &str, team: Option<&str>, delay: Duration) -> Result<(), PortError>;
}

pub(super) async fn handle(
    source: &impl Source,
    queue: QueueName,
    messages: &[SqsMessage],
    handler: &dyn Handler,
) -> Value {
    let (done, unfinished) = (Notify::new(), Cell::new(messages.len()));
    let leased = RefCell::new(Vec::from_iter(messages.iter().filter_map(receipt)));
    let one = async |message: &SqsMessage| {
        let outcome = deliver(source, queue, message, handler).await;
        unfinished.set(unfinished.get() - 1);
        // Lambda deletes only when the whole batch ends, so a crash before then would repeat this one.
        if let Some(receipt) = receipt(message).filter(|_| outcome.is_ok() && unfinished.get() > 0)
            && source.delete(receipt).await.is_ok()
        {
            leased.borrow_mut().retain(|other| *other != receipt);
        }
        outcome
    };
    let work = async {
        let outcomes = join_all(messages.iter().map(&one)).await;
        done.notify_one();
        outcomes
    };
    let lease = async {
        loop {
            let receipts = leased.borrow().clone();
            hide(source, &receipts, LEASE).await;
            if tokio::time::timeout(RENEW_EVERY, done.notified()).await.is_ok() {
                return;
            }
        }
    };
    let ((), outcomes) = futures::join!(lease, work);

    let mut failures = Vec::new();
    for (message, outcome) in messages.iter().zip(outcomes) {
        let Err(error) = outcome else { continue };
        let receive_count = receive_count(message);
        tracing::warn!(?queue, receive_count, %error, "a message was not handled");
        log::count(Metric::MessagesRetried);
        hide(source, receipt(message).as_slice(), BACKOFF.after(receive_count, 0)).await;
        failures.push(json!({"itemIdentifier": message.message_id}));
    }
    json!({"batchItemFailures": failures})
}

async fn deliver(
    source: &impl Source,
    queue: QueueName,
    message: &SqsMessage,
    handler: &dyn Handler,
) -> Result<(), Retry> {
    let wire = message.body.as_deref().unwrap_or_default();
    let Some(body) = source.open(wire).await? else { return Ok(()) };
    match handler.handle(Delivery { queue, body, receive_count: receive_count(message) }).await {
        Ok(()) => source.finish(wire).await,
        // Sent anew, so that waiting for an upgrade never counts towards a dead letter.
        Err(Retry::Deferred) => {
            log::count(Metric::MessagesDeferred);
            source.requeue(wire, message.attributes.get("MessageGroupId").map(String::as_str), DEFER).await?;
        }
        Err(failed) => return Err(failed),
    }
    Ok(())
}

/// A failure here costs a late or a repeated delivery, which handlers are built for.
async fn hide(source: &impl Source, receipts: &[&str], duration: Duration) {
    if let Err(error) = source.hide(receipts, duration).await {
        tracing::warn!(%error, "a lease was not changed");
    }
}

fn receipt(message: &SqsMessage) -> Option<&str> {
    message.receipt_handle.as_deref()
}

fn receive_count(message: &SqsMessage) -> u32 {
    message.attributes.get("ApproximateReceiveCount").and_then(|count| count.parse().ok()).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use tokio::time::Instant;

    use super::*;

    /// A queue that notes what it is asked and when, and a handler that does what each body says.
    struct Script(Instant, Mutex<Vec<String>>);

    impl Script {
        fn note(&self, what: String) {
            self.1.lock().push(format!("{}s {what}", self.0.elapsed().as_secs()));
        }
    }

    #[async_trait]
    impl Source for Script {
        async fn open(&self, body: &str) -> Result<Option<Bytes>, Retry> {
            Ok((body != "gone").then(|| body.to_owned().into()))
        }

        async fn finish(&self, body: &str) {
            self.note(format!("finish {body}"));
        }

        async fn delete(&self, receipt: &str) -> Result<(), PortError> {
            self.note(format!("delete {receipt}"));
            Ok(())
        }

        async fn hide(&self, receipts: &[&str], duration: Duration) -> Result<(), PortError> {
            self.note(format!("hide {} {duration:?}", receipts.join("+")));
            Ok(())
        }

        async fn requeue(&self, body: &str, team: Option<&str>, delay: Duration) -> Result<(), PortError> {
            self.note(format!("requeue {body} {} {delay:?}", team.unwrap()));
            Ok(())
        }
    }

    #[async_trait]
    impl Handler for Script {
        async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
            match &*delivery.body {
                b"quick" => {}
                b"slow" => tokio::time::sleep(Duration::from_secs(50)).await,
                b"newer" => return Err(Retry::Deferred),
                _ => return Err(Retry::Failed("no".into())),
            }
            Ok(())
        }
    }

    async fn play(bodies: &[&str]) -> (Value, Vec<String>) {
        let attributes = json!({"ApproximateReceiveCount": "3", "MessageGroupId": "team"});
        let message = |b| json!({"messageId": b, "receiptHandle": b, "body": b, "attributes": attributes});
        let messages: Vec<_> = bodies.iter().map(|b| serde_json::from_value(message(b)).unwrap()).collect();
        let script = Script(Instant::now(), Mutex::default());
        let report = handle(&script, QueueName::Steps, &messages, &script).await;
        (report["batchItemFailures"].clone(), script.1.into_inner())
    }

    #[tokio::test(start_paused = true)]
    async fn a_message_is_leased_until_it_is_finished_and_then_deleted_without_waiting_for_its_batch() {
        let (failures, notes) = play(&["slow", "quick"]).await;
        assert_eq!(failures, json!([]));
        let renewed = ["20s hide slow 60s", "40s hide slow 60s", "50s finish slow"];
        assert_eq!(
            notes,
            [["0s hide slow+quick 60s", "0s finish quick", "0s delete quick"], renewed].concat()
        );
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_failed_message_is_reported_and_it_backs_off() {
        let (failures, notes) = play(&["bad", "newer", "gone"]).await;
        assert_eq!(failures, json!([{"itemIdentifier": "bad"}]));
        assert_eq!(notes[1..], ["0s requeue newer team 60s", "0s delete newer", "0s hide bad 8s"]);
    }
}
