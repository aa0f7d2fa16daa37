//! Providers' alerts.
//!
//! They are items of their own, so that the provider function needs no leave to change a provider.

use std::collections::BTreeMap;

use oa_domain::provider::Alert;
use oa_domain::{ResourceId, TeamId};

use crate::{Expect, Key, Partition, Store, StoreError, Write};

pub fn partition(team: TeamId) -> Partition {
    Partition::of_team("ALERT", team)
}

pub fn key(team: TeamId, provider: ResourceId) -> Key {
    partition(team).key(provider)
}

impl Store {
    pub async fn alert(&self, team: TeamId, provider: ResourceId) -> Result<Option<Alert>, StoreError> {
        Ok(self.get(&key(team, provider)).await?.map(|item| item.value))
    }

    /// The team's standing alerts, by provider.
    pub async fn alerts(&self, team: TeamId) -> Result<BTreeMap<ResourceId, Alert>, StoreError> {
        let items = self.all(partition(team).query()).await?;
        Ok(items.into_iter().filter_map(|item| Some((item.key.sort.parse().ok()?, item.value))).collect())
    }

    /// Gives the alert that stands afterwards: one of the same kind that already stood is left alone.
    pub async fn raise_alert(
        &self,
        team: TeamId,
        provider: ResourceId,
        alert: &Alert,
    ) -> Result<Alert, StoreError> {
        loop {
            let standing = self.get::<Alert>(&key(team, provider)).await?;
            let expect = Expect::unchanged(standing.as_ref());
            if let Some(same) = standing.filter(|item| item.value.kind == alert.kind) {
                return Ok(same.value);
            }
            match self.commit(Write::new().put(key(team, provider), alert, expect)?).await {
                Err(StoreError::Refused) => {}
                outcome => return outcome.map(|_| alert.clone()),
            }
        }
    }

    pub async fn clear_alert(&self, team: TeamId, provider: ResourceId) -> Result<(), StoreError> {
        self.commit(Write::new().delete(key(team, provider), Expect::Anything)).await.map(drop)
    }
}
