//! An embedded DynamoDB, which the AWS SDK reaches by a function call. No port is opened.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use dynoxide::DynoxideError;
use dynoxide::actions::transact_write_items::TransactWriteItemsRequest;
use oa_ports::PortError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

mod client;

pub use client::client;

pub const TABLE: &str = "oa-table";

/// Most items are 1 to 4 kB, which leaves up to half of a default page empty. A file that exists keeps its size.
fn choose_page_size(file: &str) -> rusqlite::Result<()> {
    let connection = rusqlite::Connection::open(file)?;
    connection.pragma_update(None, "page_size", 2048)?;
    connection.pragma_update(None, "journal_mode", "wal")
}

/// One request in DynamoDB's JSON protocol.
#[derive(Debug, Clone)]
pub struct Request {
    /// Such as `PutItem`.
    pub operation: String,
    pub body: Bytes,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !matches!(self.operation.as_str(), "GetItem" | "BatchGetItem" | "Query")
    }
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    pub body: Bytes,
}

impl Response {
    /// A refusal with one of DynamoDB's error codes, such as `TransactionConflictException`.
    pub fn error(status: u16, code: &str) -> Self {
        let body = json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{code}"), "message": code});
        Self { status, body: body.to_string().into() }
    }
}

/// Carries requests to a [`Database`]. Wrap one to count requests or to inject faults.
#[async_trait]
pub trait Transport: Send + Sync {
    /// `None` is a reply lost on the way: the caller cannot tell whether the request took effect.
    async fn send(&self, request: Request) -> Option<Response>;
}

/// Holds the store's table. A write is on disk when it is answered.
#[derive(Clone)]
pub struct Database {
    engine: dynoxide::Database,
    /// Whether a repeated transaction is known by its token. Each one then costs a pass over ten
    /// minutes of tokens, and it matters only under a [`Transport`] that loses replies.
    keeps_tokens: bool,
    file: Option<Arc<str>>,
}

impl Database {
    pub fn open(file: &Path) -> Result<Self, PortError> {
        let operation = "opening the database";
        let file = file.to_str().ok_or(PortError { operation, cause: "its path is not UTF-8".into() })?;
        choose_page_size(file).map_err(|error| PortError::new(operation, &error))?;
        let engine = dynoxide::Database::new(file).and_then(Self::with_table);
        Ok(Self {
            engine: engine.map_err(|error| PortError::new(operation, &error))?,
            keeps_tokens: false,
            file: Some(file.into()),
        })
    }

    pub fn in_memory() -> Result<Self, PortError> {
        let engine = dynoxide::Database::memory().and_then(Self::with_table);
        Ok(Self {
            engine: engine.map_err(|e| PortError::new("opening the database", &e))?,
            keeps_tokens: true,
            file: None,
        })
    }

    /// Deletes the items whose time to live has passed. It reads the whole table.
    pub async fn expire(&self) -> Result<usize, PortError> {
        let engine = self.engine.clone();
        crate::blocking("expiring items", move || engine.sweep_ttl().map_err(std::io::Error::other)).await
    }

    /// Rewrites the file without its free space, and empties its log. SQLite's `secure_delete` would miss the copies
    /// that are left when rows move between pages.
    pub async fn shred(&self) -> Result<(), PortError> {
        let Self { engine, file: Some(file), .. } = self.clone() else { return Ok(()) };
        crate::blocking("rewriting the database", move || {
            engine.vacuum().map_err(std::io::Error::other)?;
            let emptied = rusqlite::Connection::open(&*file).and_then(|connection| {
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
            });
            match emptied.map_err(std::io::Error::other)? {
                0 => Ok(()),
                _ => Err(std::io::Error::other("another program is reading it")),
            }
        })
        .await
    }

    fn with_table(database: dynoxide::Database) -> dynoxide::Result<dynoxide::Database> {
        if database.get_table_metadata(TABLE)?.is_none() {
            let mut table = oa_store::table::definition();
            table["TableName"] = TABLE.into();
            call(table.to_string().as_bytes(), |request| database.create_table(request))?;
        }
        if !database.get_table_metadata(TABLE)?.is_some_and(|table| table.ttl_enabled) {
            let ttl = json!({"TableName": TABLE, "TimeToLiveSpecification": oa_store::table::time_to_live()});
            call(ttl.to_string().as_bytes(), |request| database.update_time_to_live(request))?;
        }
        Ok(database)
    }

    fn execute(&self, Request { operation, body }: &Request) -> dynoxide::Result<Bytes> {
        match operation.as_str() {
            "GetItem" => call(body, |request| self.engine.get_item(request)),
            "BatchGetItem" => call(body, |request| self.engine.batch_get_item(request)),
            "Query" => call(body, |request| self.engine.query(request)),
            "PutItem" => call(body, |request| self.engine.put_item(request)),
            "UpdateItem" => call(body, |request| self.engine.update_item(request)),
            "DeleteItem" => call(body, |request| self.engine.delete_item(request)),
            "BatchWriteItem" => call(body, |request| self.engine.batch_write_item(request)),
            "TransactWriteItems" => call(body, |mut request: TransactWriteItemsRequest| {
                request.client_request_token.take_if(|_| !self.keeps_tokens);
                self.engine.transact_write_items(request)
            }),
            other => Err(DynoxideError::ValidationException(format!("no role on AWS may call {other}"))),
        }
    }
}

#[async_trait]
impl Transport for Database {
    /// Blocks for the call, which usually takes less time than handing it to another thread would.
    async fn send(&self, request: Request) -> Option<Response> {
        Some(match self.execute(&request) {
            Ok(body) => Response { status: 200, body },
            Err(error) => Response { status: error.status_code(), body: error.to_json().into() },
        })
    }
}

fn call<I: DeserializeOwned, O: Serialize>(
    body: &[u8],
    operation: impl FnOnce(I) -> dynoxide::Result<O>,
) -> dynoxide::Result<Bytes> {
    let malformed = |error: serde_json::Error| DynoxideError::ValidationException(error.to_string());
    let output = operation(serde_json::from_slice(body).map_err(malformed)?)?;
    Ok(serde_json::to_vec(&output).map_err(malformed)?.into())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use oa_domain::Timestamp;
    use oa_ports::{SystemClock, SystemIds};
    use oa_store::{Expect, Key, Partition, Store, StoreError, Write};

    use super::*;

    fn store(transport: impl Transport + 'static) -> Store {
        Store::new(client(Arc::new(transport)), TABLE, Arc::new(SystemClock), Arc::new(SystemIds))
    }

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Text(String);

    impl oa_store::Format for Text {}

    fn key(sort: &str) -> Key {
        Partition::global("TEST").key(sort)
    }

    fn create(sorts: &[&str]) -> Write {
        let mut write = Write::new();
        for sort in sorts {
            write.put(key(sort), &Text(sort.to_string()), Expect::Absent).unwrap();
        }
        write
    }

    async fn values(store: &Store) -> Vec<String> {
        let items = store.all::<Text>(Partition::global("TEST").query()).await.unwrap();
        items.into_iter().map(|item| item.value.0).collect()
    }

    #[tokio::test]
    async fn a_failed_condition_refuses_the_whole_write() {
        let store = store(Database::in_memory().unwrap());
        store.commit(&create(&["a"])).await.unwrap();
        assert_eq!(store.commit(&create(&["a"])).await, Err(StoreError::Refused));
        assert_eq!(store.commit(&create(&["b", "a"])).await, Err(StoreError::Refused));
        assert_eq!(values(&store).await, ["a"]);
    }

    #[tokio::test]
    async fn a_reopened_file_keeps_all_but_what_has_expired() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("store.db");
        let mut write = create(&["a", "b"]);
        write.put_until(key("c"), &Text("c".into()), Expect::Absent, Timestamp(1_790_000_000_000)).unwrap();
        store(Database::open(&file).unwrap()).commit(&write).await.unwrap();

        let database = Database::open(&file).unwrap();
        assert_eq!(database.expire().await, Ok(1));
        assert_eq!(values(&store(database)).await, ["a", "b"]);
    }

    struct LosesOneReply(Database, AtomicBool);

    #[async_trait]
    impl Transport for LosesOneReply {
        async fn send(&self, request: Request) -> Option<Response> {
            self.0.send(request).await.filter(|_| self.1.swap(true, Ordering::Relaxed))
        }
    }

    #[tokio::test]
    async fn a_write_whose_reply_is_lost_is_known_to_have_landed() {
        for sorts in [&["a"][..], &["a", "b"]] {
            let store = store(LosesOneReply(Database::in_memory().unwrap(), AtomicBool::new(false)));
            store.commit(&create(sorts)).await.unwrap();
            assert_eq!(values(&store).await, sorts);
        }
    }
}
