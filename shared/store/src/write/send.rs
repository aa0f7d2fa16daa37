//! One attempt at a write, as the cheapest request that can carry it.

use aws_sdk_dynamodb::error::{BuildError, ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{AttributeValue, ConditionCheck, Delete, Put, TransactWriteItem, Update};
use oa_domain::Nonce;
use oa_ports::PortError;

use super::{Action, Change, Expect, Write};
use crate::Store;
use crate::item::{Attributes, FORMAT, PARTITION, REVISION};

pub(super) const OPERATION: &str = "writing to the store";

pub(super) enum Failed {
    Condition,
    Transient(PortError),
    Lasting(PortError),
}

/// Sets the table and the condition, which every kind of request spells the same way.
macro_rules! guarded {
    ($builder:expr, $store:expr, $change:expr) => {{
        let (expression, values) = $change.expect.condition();
        $builder
            .table_name(&*$store.table)
            .set_condition_expression(expression)
            .set_expression_attribute_values(values)
    }};
}

impl Expect {
    fn condition(self) -> (Option<String>, Option<Attributes>) {
        match self {
            Self::Anything => (None, None),
            Self::Absent => (Some(format!("attribute_not_exists({PARTITION})")), None),
            Self::Present => (Some(format!("attribute_exists({PARTITION})")), None),
            Self::Revision(revision) => {
                let values = [(":rev".into(), AttributeValue::S(revision.to_string()))];
                (Some(format!("{REVISION} = :rev")), Some(values.into()))
            }
        }
    }
}

impl Store {
    pub(super) async fn send(&self, write: &Write, revision: Nonce) -> Result<(), Failed> {
        match write.changes.as_slice() {
            [] => Ok(()),
            [change @ Change { action: Action::Put(attributes), .. }] => {
                let put =
                    guarded!(self.client.put_item(), self, change).set_item(stamped(attributes, revision));
                put.send().await.map(drop).map_err(|error| classify(&error))
            }
            [change @ Change { action: Action::Delete, key, .. }] => {
                let delete =
                    guarded!(self.client.delete_item(), self, change).set_key(Some(key.attributes()));
                delete.send().await.map(drop).map_err(|error| classify(&error))
            }
            changes => self.transact(changes, revision).await,
        }
    }

    async fn transact(&self, changes: &[Change], revision: Nonce) -> Result<(), Failed> {
        let items: Result<_, _> =
            changes.iter().map(|change| self.transaction_item(change, revision)).collect();
        let items = items.map_err(|error| Failed::Lasting(PortError::new(OPERATION, &error)))?;
        // The token keeps a repeated transaction from adding to its counters twice.
        let request = self.client.transact_write_items().client_request_token(revision.to_string());
        let Err(error) = request.set_transact_items(Some(items)).send().await else { return Ok(()) };
        if let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
            error.as_service_error()
            && cancelled
                .cancellation_reasons()
                .iter()
                .any(|reason| reason.code() == Some("ConditionalCheckFailed"))
        {
            return Err(Failed::Condition);
        }
        Err(classify(&error))
    }

    fn transaction_item(&self, change: &Change, revision: Nonce) -> Result<TransactWriteItem, BuildError> {
        let (item, key) = (TransactWriteItem::builder(), Some(change.key.attributes()));
        let item = match &change.action {
            Action::Put(attributes) => item
                .put(guarded!(Put::builder(), self, change).set_item(stamped(attributes, revision)).build()?),
            Action::Delete => item.delete(guarded!(Delete::builder(), self, change).set_key(key).build()?),
            Action::Check => {
                item.condition_check(guarded!(ConditionCheck::builder(), self, change).set_key(key).build()?)
            }
            Action::Add(amounts) => {
                let additions: Vec<_> = amounts.iter().map(|(name, _)| format!("{name} :{name}")).collect();
                let update = Update::builder()
                    .table_name(&*self.table)
                    .set_key(key)
                    .update_expression(format!("SET #format = :format ADD {}", additions.join(", ")))
                    .expression_attribute_names("#format", FORMAT)
                    .expression_attribute_values(
                        ":format",
                        AttributeValue::N(crate::format::COUNTERS.to_string()),
                    );
                let update = amounts.iter().fold(update, |update, (name, amount)| {
                    // Fixed places keep a sum within DynamoDB's 38 digits.
                    update.expression_attribute_values(
                        format!(":{name}"),
                        AttributeValue::N(format!("{amount:.12}")),
                    )
                });
                item.update(update.build()?)
            }
        };
        Ok(item.build())
    }
}

fn stamped(attributes: &Attributes, revision: Nonce) -> Option<Attributes> {
    let mut attributes = attributes.clone();
    attributes.insert(REVISION.into(), AttributeValue::S(revision.to_string()));
    Some(attributes)
}

pub(super) fn classify<E: ProvideErrorMetadata + std::error::Error + 'static>(error: &SdkError<E>) -> Failed {
    match error.code() {
        Some("ConditionalCheckFailedException") => Failed::Condition,
        Some("ValidationException" | "AccessDeniedException" | "ResourceNotFoundException") => {
            Failed::Lasting(PortError::new(OPERATION, error))
        }
        _ => Failed::Transient(PortError::new(OPERATION, error)),
    }
}
