//! Time and ids, passed in so that a simulation can choose them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use oa_domain::Timestamp;

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    async fn sleep(&self, duration: Duration);
}

pub trait Ids: Send + Sync {
    /// Bits that were never given before and sort after those given earlier. Not for secrets.
    fn fresh(&self) -> u128;
}

pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp(0) + since_epoch()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// 56 bits of microseconds, then 72 random ones.
pub struct SystemIds;

impl Ids for SystemIds {
    fn fresh(&self) -> u128 {
        since_epoch().as_micros() << 72 | rand::random::<u128>() >> 56
    }
}

fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
