//! Raises a provider's alert on a hard failure, and clears it when a call succeeds.

use oa_domain::limits::CACHE_AGE;
use oa_domain::model::Failure;
use oa_domain::provider::Alert;
use oa_domain::{ResourceId, TeamId};
use oa_ports::message::{Notice, NoticeKind};
use oa_ports::{Cache, Ports};
use oa_store::{Store, StoreError};
use serde_json::json;

use crate::account::Account;

/// Whether what this process remembers of an alert can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Knowledge {
    Cached,
    /// The call was tried before, perhaps by a process that raised an alert.
    Doubted,
}

pub(crate) struct Alerts {
    store: Store,
    ports: Ports,
    /// Lets a healthy provider's calls skip the store.
    stands: Cache<(TeamId, ResourceId), bool>,
}

impl Alerts {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { store, ports, stands: Cache::new(1024, CACHE_AGE) }
    }

    pub fn forget(&self, account: &Account) {
        self.stands.remove(&(account.team, account.id));
    }

    /// Never fails: a reply that was paid for is worth more than a banner, and the next call tries again.
    pub async fn note(&self, account: &Account, failure: Option<&Failure>, knowledge: Knowledge) {
        if knowledge == Knowledge::Doubted {
            self.forget(account);
        }
        let noted = match failure {
            None => self.clear(account).await,
            Some(failure) if failure.kind.is_hard() => self.raise(account, failure).await,
            Some(_) => Ok(()),
        };
        if let Err(error) = noted {
            self.forget(account);
            tracing::warn!(team = %account.team, provider = %account.name, %error, "an alert was not updated");
        }
    }

    async fn clear(&self, &Account { team, id, .. }: &Account) -> Result<(), StoreError> {
        let now = self.ports.clock.now();
        let read = async { self.store.alert(team, id).await.map(|alert| alert.is_some()) };
        if self.stands.get_or_load((team, id), now, read).await? {
            self.store.clear_alert(team, id).await?;
            self.stands.remove(&(team, id));
        }
        Ok(())
    }

    async fn raise(&self, account: &Account, failure: &Failure) -> Result<(), StoreError> {
        let (team, id, now) = (account.team, account.id, self.ports.clock.now());
        let alert = Alert { kind: failure.kind, message: failure.message.clone(), since: now };
        let unannounced = self.store.raise_alert(team, id, &alert).await?;
        self.stands.put((team, id), now, true);
        if let Some(raised) = unannounced {
            let Alert { kind, since, .. } = raised.value.alert;
            let notice = Notice {
                id: format!("alert_{id}_{kind}_{}", since.0),
                kind: NoticeKind::ProviderAlert,
                at: since,
                team,
                data: json!({"provider": account.name, "kind": kind, "since": since}),
                leg: None,
            };
            self.ports.queue.post(&notice).await?;
            self.store.mark_announced(raised).await?;
        }
        Ok(())
    }
}
