//! The host of `oa dev` in the test's own process, on a clock that the test sets.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use oa_domain::Timestamp;
use oa_local::{Host, Options, System};
use oa_ports::{Clock, SystemClock};
use tempfile::TempDir;

use super::{Oa, program};

const TOKEN: &str = "operator-token-of-the-clocked-host";

/// Runs at the real pace, from a time of the test's choosing.
struct Shifted {
    by_ms: i64,
}

#[async_trait::async_trait]
impl Clock for Shifted {
    fn now(&self) -> Timestamp {
        Timestamp(SystemClock.now().0 + self.by_ms)
    }

    async fn sleep(&self, duration: Duration) {
        SystemClock.sleep(duration).await;
    }
}

pub struct Clocked {
    oa: Oa,
    host: Host,
    clock: Arc<Shifted>,
    data: TempDir,
}

impl Clocked {
    pub async fn start() -> Self {
        Self::serve(TempDir::new().unwrap(), "2027-03-01T12:00:00Z".parse().unwrap()).await
    }

    pub async fn serve(data: TempDir, now: Timestamp) -> Self {
        let clock = Arc::new(Shifted { by_ms: now.0 - SystemClock.now().0 });
        let options = Options {
            data: data.path().into(),
            listen: ([127, 0, 0, 1], 0).into(),
            public_url: None,
            allow_net: Vec::new(),
            admin_token: Some(TOKEN.into()),
            drain_every: Duration::ZERO,
            system: System { clock: clock.clone(), variable: |_| None, sandbox: program() },
        };
        let host = Host::start(options).await.unwrap();
        Self { oa: Oa::at(&format!("http://{}", host.address()), TOKEN), host, clock, data }
    }

    pub fn data(&self) -> PathBuf {
        self.data.path().into()
    }

    /// Loses all that was in memory. Teams follow it to its new port.
    pub async fn restart_after(self, time: Duration) -> Self {
        self.host.stop().await;
        let later = Self::serve(self.data, self.clock.now() + time).await;
        self.oa.move_to(later.server());
        Self { oa: self.oa, ..later }
    }
}

impl std::ops::Deref for Clocked {
    type Target = Oa;

    fn deref(&self) -> &Oa {
        &self.oa
    }
}
