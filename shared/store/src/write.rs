//! Writes: all of one happens or none does, and its caller learns which.

use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue;
use oa_domain::{Backoff, Nonce, Timestamp};

use crate::item::{self, Attributes, EXPIRES};
use crate::{Format, Item, Key, Query, Store, StoreError};

mod batch;
mod send;

use send::Failed;

const ATTEMPTS: u32 = 10;
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(8), longest: Duration::from_millis(500) };
/// DynamoDB's limit on the items of one transaction.
const TRANSACTION_ITEMS: usize = 100;

/// What must be true of an item for the whole write to happen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    Anything,
    Absent,
    Present,
    Revision(Nonce),
}

impl Expect {
    /// That the item is as it was when it was read, or as absent.
    pub fn unchanged<T>(read: Option<&Item<T>>) -> Self {
        read.map_or(Self::Absent, |item| Self::Revision(item.revision))
    }
}

/// Changes to at most 100 items, each named once. One change alone costs half as much.
#[derive(Debug, Clone, Default)]
pub struct Write {
    changes: Vec<Change>,
}

#[derive(Debug, Clone)]
struct Change {
    key: Key,
    expect: Expect,
    action: Action,
}

#[derive(Debug, Clone)]
enum Action {
    Put(Attributes),
    Delete,
    Check,
    Add(Vec<(&'static str, f64)>),
}

impl Write {
    pub fn new() -> Self {
        Self::default()
    }

    /// Make the first put one that nobody overwrites soon: it is read back when the outcome is in doubt.
    pub fn put(&mut self, key: Key, value: &impl Format, expect: Expect) -> Result<&mut Self, StoreError> {
        let attributes = item::encode(&key, value)?;
        Ok(self.push(key, expect, Action::Put(attributes)))
    }

    /// The item may outlive `until` by days, so this is only for tidying.
    pub fn put_until(
        &mut self,
        key: Key,
        value: &impl Format,
        expect: Expect,
        until: Timestamp,
    ) -> Result<&mut Self, StoreError> {
        let mut attributes = item::encode(&key, value)?;
        attributes.insert(EXPIRES.into(), AttributeValue::N((until.0 / 1000).to_string()));
        Ok(self.push(key, expect, Action::Put(attributes)))
    }

    pub fn delete(&mut self, key: Key, expect: Expect) -> &mut Self {
        self.push(key, expect, Action::Delete)
    }

    /// Adds a condition on an item that this write leaves alone.
    pub fn check(&mut self, key: Key, expect: Expect) -> &mut Self {
        if expect == Expect::Anything { self } else { self.push(key, expect, Action::Check) }
    }

    /// Adds to the named counters of an item that holds nothing else.
    pub(crate) fn add(&mut self, key: Key, amounts: Vec<(&'static str, f64)>) -> &mut Self {
        match self.changes.iter_mut().find(|change| change.key == key).map(|change| &mut change.action) {
            // A transaction may name an item, and an update an attribute, only once.
            Some(Action::Add(sums)) => {
                for (name, amount) in amounts {
                    match sums.iter_mut().find(|(known, _)| *known == name) {
                        Some((_, sum)) => *sum += amount,
                        None => sums.push((name, amount)),
                    }
                }
                self
            }
            _ => self.push(key, Expect::Anything, Action::Add(amounts)),
        }
    }

    pub fn extend(&mut self, other: Self) -> &mut Self {
        self.changes.extend(other.changes);
        self
    }

    fn push(&mut self, key: Key, expect: Expect, action: Action) -> &mut Self {
        self.changes.push(Change { key, expect, action });
        self
    }
}

impl Store {
    /// Durable when it returns. Gives the revision of every item that it put.
    ///
    /// Conflicts, throttling and lost replies are tried again; a failed condition is not.
    pub async fn commit(&self, write: &Write) -> Result<Nonce, StoreError> {
        let revision = Nonce(self.ids.fresh());
        let mut attempt = 0;
        loop {
            attempt += 1;
            match self.send(write, revision).await {
                Ok(()) => return Ok(revision),
                // An attempt whose reply was lost, ours or the SDK's, makes the next fail its own condition.
                Err(Failed::Condition) if self.has_landed(write, revision).await? => return Ok(revision),
                Err(Failed::Condition) => return Err(StoreError::Refused),
                Err(Failed::Transient(_)) if attempt < ATTEMPTS => {
                    self.clock.sleep(BACKOFF.after(attempt, self.ids.fresh())).await;
                }
                Err(Failed::Transient(error) | Failed::Lasting(error)) => return Err(error.into()),
            }
        }
    }

    /// Deletes what the query covers, in batches. Interrupted, it can be run again.
    pub async fn delete_all(&self, query: Query) -> Result<(), StoreError> {
        loop {
            let keys = self.keys(query.clone().limit(TRANSACTION_ITEMS)).await?;
            let last_batch = keys.len() < TRANSACTION_ITEMS;
            let mut write = Write::new();
            for key in keys {
                write.delete(key, Expect::Anything);
            }
            self.commit(&write).await?;
            if last_batch {
                return Ok(());
            }
        }
    }

    async fn has_landed(&self, write: &Write, revision: Nonce) -> Result<bool, StoreError> {
        let Some(witness) = write.changes.iter().find(|change| matches!(change.action, Action::Put(_)))
        else {
            return Ok(false);
        };
        Ok(self.get_attributes(&witness.key).await?.as_ref().and_then(item::revision) == Some(revision))
    }
}
