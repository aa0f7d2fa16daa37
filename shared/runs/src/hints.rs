//! What lets a request that names no run be matched with an earlier one.

use std::time::Duration;

use oa_domain::TeamId;
use oa_domain::tool::sha256_hex;
use oa_store::runs::{self, Hint};
use oa_store::{Expect, Key, StoreError, Write};
use serde_json::Value;

use crate::Runs;

/// Each holds an id, under a digest of what it is about, and so none of a conversation's text.
#[derive(Clone, Copy)]
pub struct Hints<'a> {
    pub(crate) runs: &'a Runs,
    pub(crate) team: TeamId,
}

impl Hints<'_> {
    pub async fn get(self, about: &Value) -> Result<Option<String>, StoreError> {
        let hint = self.runs.store.get::<Hint>(&self.key(about)).await?.map(|item| item.value);
        Ok(hint.filter(|hint| hint.until > self.runs.ports.clock.now()).map(|hint| hint.id))
    }

    /// Takes the place of any other about the same.
    pub async fn put(self, about: &Value, id: String, lifetime: Duration) -> Result<(), StoreError> {
        let (until, mut write) = (self.runs.ports.clock.now() + lifetime, Write::new());
        write.put_until(self.key(about), &Hint { id, until }, Expect::Anything, until)?;
        self.runs.store.commit(&write).await.map(drop)
    }

    fn key(self, about: &Value) -> Key {
        runs::claims(self.team).key(format!("hint#{}", sha256_hex(about.to_string())))
    }
}
