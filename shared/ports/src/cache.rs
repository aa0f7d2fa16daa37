//! A bounded cache whose entries age by the host's clock.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::time::Duration;

use lru::LruCache;
use oa_domain::Timestamp;
use parking_lot::Mutex;

pub struct Cache<K, V> {
    entries: Mutex<LruCache<K, (Timestamp, V)>>,
    max_age: Duration,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn new(capacity: usize, max_age: Duration) -> Self {
        let capacity = NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN);
        Self { entries: Mutex::new(LruCache::new(capacity)), max_age }
    }

    /// Age counts from `now`, before the load, so a slow load cannot make a value look fresh.
    pub async fn get_or_load<E>(
        &self,
        key: K,
        now: Timestamp,
        load: impl Future<Output = Result<V, E>>,
    ) -> Result<V, E> {
        if let Some(value) = self.get(&key, now) {
            return Ok(value);
        }
        let value = load.await?;
        self.put(key, now, value.clone());
        Ok(value)
    }

    pub fn get(&self, key: &K, now: Timestamp) -> Option<V> {
        let mut entries = self.entries.lock();
        entries.get(key).filter(|(at, _)| now.since(*at) < self.max_age).map(|(_, value)| value.clone())
    }

    pub fn put(&self, key: K, now: Timestamp, value: V) {
        self.entries.lock().put(key, (now, value));
    }

    pub fn remove(&self, key: &K) {
        self.entries.lock().pop(key);
    }
}
