//! A provider's health: whether it has ever answered, and its alert, which a hard failure raises and a success clears.

use std::time::Duration;

use oa_domain::limits::{CACHE_AGE, MODEL_ATTEMPTS};
use oa_domain::model::Failure;
use oa_domain::provider::Alert;
use oa_domain::{ResourceId, TeamId};
use oa_ports::message::{Notice, NoticeKind};
use oa_ports::{Cache, Ports};
use oa_store::alerts::{self, Answered};
use oa_store::{Expect, Store, StoreError, Write};
use serde_json::json;

use crate::account::Account;

/// Which try at a call an outcome is from.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Try {
    /// No other follows it.
    Only,
    /// From 1.
    Number(u32),
}

pub(crate) struct Alerts {
    store: Store,
    ports: Ports,
    /// Lets a healthy provider's calls skip the store.
    stands: Cache<(TeamId, ResourceId), bool>,
    /// The digest of the settings on which each is known to have answered.
    answered: Cache<(TeamId, ResourceId), String>,
}

impl Alerts {
    pub fn new(store: Store, ports: Ports) -> Self {
        Self { store, ports, stands: Cache::new(1024, CACHE_AGE), answered: Cache::new(1024, Duration::MAX) }
    }

    pub fn forget(&self, account: &Account) {
        self.stands.remove(&(account.team, account.id));
    }

    /// Never fails: a reply that was paid for is worth more than a banner, and the next call tries again.
    pub async fn note(&self, account: &Account, failure: Option<&mut Failure>, attempt: Try) {
        // An earlier try may have raised an alert in another process.
        if matches!(attempt, Try::Number(2..)) {
            self.forget(account);
        }
        let noted = match failure {
            None => self.note_answer(account).await.and(self.clear(account).await),
            Some(failure) => self.note_failure(account, failure, attempt).await,
        };
        if let Err(error) = noted {
            self.forget(account);
            tracing::warn!(team = %account.team, provider = %account.name, %error, "an alert was not updated");
        }
    }

    async fn note_failure(
        &self,
        account: &Account,
        failure: &mut Failure,
        attempt: Try,
    ) -> Result<(), StoreError> {
        if !failure.kind.is_hard()
            || (failure.kind.is_retried() && matches!(attempt, Try::Number(..MODEL_ATTEMPTS)))
        {
            return Ok(());
        }
        // An address that has never worked is more likely wrong than down.
        failure.may_be_lasting |= failure.kind.is_retried() && !self.has_answered(account).await?;
        self.raise(account, failure).await
    }

    async fn has_answered(&self, account: &Account) -> Result<bool, StoreError> {
        let marked = self.store.get::<Answered>(&alerts::answered(account.team).key(account.id)).await?;
        Ok(marked.is_some_and(|item| item.value.0 == account.digest()))
    }

    async fn note_answer(&self, account: &Account) -> Result<(), StoreError> {
        let (key, digest, now) = ((account.team, account.id), account.digest(), self.ports.clock.now());
        if self.answered.get(&key, now).as_ref() != Some(&digest) {
            let (item, mark) = (alerts::answered(account.team).key(account.id), Answered(digest.clone()));
            self.store.commit(Write::new().put(item, &mark, Expect::Anything)?).await?;
            self.answered.put(key, now, digest);
        }
        Ok(())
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
