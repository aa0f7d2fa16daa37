//! Deleting many items at half the price of a transaction.

use aws_sdk_dynamodb::types::{DeleteRequest, WriteRequest};
use oa_ports::PortError;

use super::send::{Failed, OPERATION, classify};
use super::{ATTEMPTS, BACKOFF};
use crate::{Key, Store, StoreError};

/// DynamoDB's limit.
const BATCH_ITEMS: usize = 25;

impl Store {
    /// In no order, and not as one. A role needs `BatchWriteItem` on their kind.
    pub async fn delete_each(&self, keys: &[Key]) -> Result<(), StoreError> {
        for batch in keys.chunks(BATCH_ITEMS) {
            let requests = batch.iter().map(|key| {
                let delete = DeleteRequest::builder().set_key(Some(key.attributes())).build();
                delete.map(|delete| WriteRequest::builder().delete_request(delete).build())
            });
            let requests =
                requests.collect::<Result<_, _>>().map_err(|error| PortError::new(OPERATION, &error))?;
            self.send_batch(requests).await?;
        }
        Ok(())
    }

    async fn send_batch(&self, mut left: Vec<WriteRequest>) -> Result<(), PortError> {
        for attempt in 1..=ATTEMPTS {
            let sent = self.client.batch_write_item().request_items(&*self.table, left.clone()).send().await;
            match sent.map_err(|error| classify(&error)) {
                // A batch that is throttled in part still succeeds, and gives the rest back.
                Ok(output) => {
                    left = output.unprocessed_items.into_iter().flatten().flat_map(|(_, rest)| rest).collect()
                }
                Err(Failed::Lasting(error)) => return Err(error),
                Err(Failed::Transient(_) | Failed::Condition) => {}
            }
            if left.is_empty() {
                return Ok(());
            }
            self.clock.sleep(BACKOFF.after(attempt, self.ids.fresh())).await;
        }
        Err(PortError { operation: OPERATION, cause: format!("{} items were not deleted", left.len()) })
    }
}
