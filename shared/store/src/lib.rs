//! Keys, transactions and paging: the only user of DynamoDB.
//!
//! There is one table and no secondary index, and every read is strongly consistent. A partition
//! key starts with the kind of thing that it holds, which lets IAM confine each function to its
//! kinds, and goes on with the team's id.

pub mod agents;
pub mod alerts;
pub mod audit;
pub mod decisions;
pub mod erasures;
mod error;
pub mod feed;
pub mod format;
pub mod graph;
mod item;
mod key;
pub mod members;
pub mod notes;
pub mod outbox;
pub mod queue;
mod read;
mod resource;
pub mod runs;
pub mod sign_ins;
pub mod table;
pub mod teams;
pub mod threads;
pub mod triggers;
pub mod usage;
pub mod users;
mod write;

use std::sync::Arc;

use oa_ports::{Clock, Ids};

pub use error::StoreError;
pub use format::Format;
pub use item::Item;
pub use key::{Key, Partition};
pub use read::{Page, Query};
pub use resource::{Named, Resource, resources};
pub use write::{Expect, Write};

/// Of whatever many runs write at once.
const SHARDS: u128 = 16;

#[derive(Clone)]
pub struct Store {
    client: aws_sdk_dynamodb::Client,
    table: Arc<str>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
}

impl Store {
    pub fn new(
        client: aws_sdk_dynamodb::Client,
        table: &str,
        clock: Arc<dyn Clock>,
        ids: Arc<dyn Ids>,
    ) -> Self {
        Self { client, table: table.into(), clock, ids }
    }
}
