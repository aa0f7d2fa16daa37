//! What refusals have taught, kept so that no process pays for the lesson again.

use std::time::Duration;

use oa_domain::model::Dialect;
use oa_domain::tool::sha256_hex;
use oa_ports::{Cache, Ports};
use oa_store::alerts::{self, Learned};
use oa_store::{Expect, Key, Store, StoreError, Write};

use crate::account::Account;

/// After it a vendor is asked again, since vendors add what they lacked.
const KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A process that is behind pays one refusal.
const CACHE_AGE: Duration = Duration::from_secs(300);

pub(crate) struct Memory {
    store: Store,
    ports: Ports,
    cache: Cache<Key, Option<Learned>>,
}

impl Memory {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { store, ports, cache: Cache::new(1024, CACHE_AGE) }
    }

    pub async fn recall(&self, account: &Account, model: &str) -> Result<Dialect, StoreError> {
        let (key, now) = (key(account, model), self.ports.clock.now());
        let read = async { self.store.get::<Learned>(&key).await.map(|item| item.map(|item| item.value)) };
        let learned = self.cache.get_or_load(key.clone(), now, read).await?;
        let holds = |it: &Learned| now < it.until && it.settings == account.digest();
        Ok(learned.filter(holds).map(|it| it.dialect).unwrap_or_default())
    }

    /// Never fails: the reply that proved it is worth more.
    pub async fn keep(&self, account: &Account, model: &str, dialect: Dialect) {
        let (key, now) = (key(account, model), self.ports.clock.now());
        let learned = Learned { settings: account.digest(), dialect, until: now + KEPT };
        let write = async {
            self.store
                .commit(Write::new().put_until(key.clone(), &learned, Expect::Anything, learned.until)?)
                .await
        };
        if let Err(error) = write.await {
            tracing::warn!(team = %account.team, provider = %account.name, %error, "a model's dialect was not kept");
        }
        self.cache.put(key, now, Some(learned));
    }
}

fn key(account: &Account, model: &str) -> Key {
    alerts::learned(account.team).key(format_args!("{}/{}", account.id, sha256_hex(model)))
}
