//! The queues. A body is `lz4:` and base64, or `s3:` and the key of the compressed message.

use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::types::ChangeMessageVisibilityBatchRequestEntry as VisibilityChange;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use oa_domain::limits::KIB;
use oa_ports::{Envelope, Handler, PortError, Queue, QueueName, Retry};
use serde_json::value::{RawValue, to_raw_value};

use crate::log::{self, Metric};
use crate::s3::{Bucket, transit_key};
use crate::{Error, setting};

mod receive;

pub use aws_lambda_events::sqs::SqsEvent as Batch;

use receive::Source;

/// 256 KiB in base64. SQS bills each 64 KB twice, so beyond about this S3 is cheaper.
const INLINE_BYTES: usize = 192 * KIB;
const INLINE: &str = "lz4:";
const SPILLED: &str = "s3:";

/// The messages in a Lambda event, if it came from a queue.
pub fn batch(event: &RawValue) -> Option<Batch> {
    serde_json::from_str(event.get()).ok()
}

pub struct Queues {
    client: aws_sdk_sqs::Client,
    bucket: Bucket,
    steps: String,
    calls: String,
    models: String,
    notices: String,
    dead_steps: String,
    dead_models: String,
}

impl Queues {
    pub(crate) fn new(config: &SdkConfig, bucket: Bucket) -> Result<Self, Error> {
        Ok(Self {
            client: aws_sdk_sqs::Client::new(config),
            bucket,
            steps: setting("OA_STEPS_QUEUE")?,
            calls: setting("OA_CALLS_QUEUE")?,
            models: setting("OA_MODELS_QUEUE")?,
            notices: setting("OA_NOTICES_QUEUE")?,
            dead_steps: setting("OA_DEAD_STEPS_QUEUE")?,
            dead_models: setting("OA_DEAD_MODELS_QUEUE")?,
        })
    }

    /// Handles a batch's messages together, and gives Lambda's report of those that failed.
    ///
    /// A dead letter is delivered under the name of the queue that it died in.
    pub async fn receive(&self, batch: Batch, handler: &dyn Handler) -> Result<Box<RawValue>, Error> {
        let arn = batch.records.first().and_then(|record| record.event_source_arn.as_deref());
        let name = arn.and_then(|arn| arn.rsplit(':').next());
        let sources = [
            (&self.steps, QueueName::Steps, false),
            (&self.calls, QueueName::Calls, false),
            (&self.models, QueueName::Models, false),
            (&self.notices, QueueName::Notices, false),
            (&self.dead_steps, QueueName::Steps, true),
            (&self.dead_models, QueueName::Models, true),
        ];
        let source = sources.into_iter().find(|(url, ..)| url.rsplit('/').next() == name);
        let (url, queue, dead) = source.ok_or("the batch is from none of this stack's queues")?;
        if dead {
            batch.records.iter().for_each(|_| log::count(Metric::DeadLetters));
        }
        Ok(to_raw_value(
            &receive::handle(&Receiving { queues: self, url }, queue, &batch.records, handler).await,
        )?)
    }

    async fn put(
        &self,
        url: &str,
        body: String,
        team: Option<String>,
        delay: Duration,
    ) -> Result<(), PortError> {
        // On a standard queue, the group turns on fair queuing.
        let message = self.client.send_message().queue_url(url).set_message_group_id(team);
        let sent = message.message_body(body).delay_seconds(seconds(delay)).send().await;
        sent.map(drop).map_err(|error| PortError::new("sending a message", &error))
    }
}

#[async_trait]
impl Queue for Queues {
    async fn send(&self, Envelope { queue, team, body, delay }: Envelope) -> Result<(), PortError> {
        let (url, folder) = match queue {
            QueueName::Steps => (&self.steps, "steps"),
            QueueName::Calls => (&self.calls, "steps"),
            QueueName::Models => (&self.models, "models"),
            QueueName::Notices => (&self.notices, "notices"),
        };
        let packed = lz4_flex::compress_prepend_size(&body);
        let body = if packed.len() <= INLINE_BYTES {
            format!("{INLINE}{}", STANDARD.encode(packed))
        } else {
            let key = transit_key(folder);
            self.bucket.write(&key, packed.into()).await?;
            format!("{SPILLED}{key}")
        };
        self.put(url, body, Some(team.to_string()), delay).await
    }
}

/// Rounded up: a run woken early would only have to queue again.
fn seconds(duration: Duration) -> i32 {
    duration.as_millis().div_ceil(1000).try_into().unwrap_or(i32::MAX)
}

struct Receiving<'a> {
    queues: &'a Queues,
    url: &'a str,
}

#[async_trait]
impl Source for Receiving<'_> {
    async fn open(&self, body: &str) -> Result<Option<Bytes>, Retry> {
        let corrupt =
            |error: &dyn std::error::Error| Retry::Failed(format!("the message is corrupt: {error}"));
        let packed = if let Some(text) = body.strip_prefix(INLINE) {
            STANDARD.decode(text).map_err(|error| corrupt(&error))?.into()
        } else if let Some(key) = body.strip_prefix(SPILLED) {
            let Some(packed) = self.queues.bucket.read(key).await? else { return Ok(None) };
            packed
        } else {
            return Err(Retry::Failed("the message is not oa's".into()));
        };
        Ok(Some(lz4_flex::decompress_size_prepended(&packed).map_err(|error| corrupt(&error))?.into()))
    }

    async fn finish(&self, body: &str) {
        if let Some(key) = body.strip_prefix(SPILLED) {
            self.queues.bucket.discard(key).await;
        }
    }

    async fn delete(&self, receipt: &str) -> Result<(), PortError> {
        let deleted =
            self.queues.client.delete_message().queue_url(self.url).receipt_handle(receipt).send().await;
        deleted.map(drop).map_err(|error| PortError::new("deleting a message", &error))
    }

    async fn hide(&self, receipts: &[&str], duration: Duration) -> Result<(), PortError> {
        let operation = "changing a message's visibility";
        let changes = receipts.iter().enumerate().map(|(index, receipt)| {
            let change = VisibilityChange::builder().id(index.to_string()).receipt_handle(*receipt);
            change.visibility_timeout(seconds(duration)).build()
        });
        let changes = changes.collect::<Result<_, _>>().map_err(|error| PortError::new(operation, &error))?;
        let request = self.queues.client.change_message_visibility_batch().queue_url(self.url);
        let output = request.set_entries(Some(changes)).send().await;
        match output.map_err(|error| PortError::new(operation, &error))?.failed() {
            [] => Ok(()),
            [first, ..] => Err(PortError { operation, cause: first.code().into() }),
        }
    }

    async fn requeue(&self, body: &str, team: Option<&str>, delay: Duration) -> Result<(), PortError> {
        self.queues.put(self.url, body.into(), team.map(Into::into), delay).await
    }
}
