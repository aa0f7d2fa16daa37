//! Providers' alerts.
//!
//! They are items of their own, so that the provider function needs no leave to change a provider.

use std::collections::BTreeMap;

use oa_domain::Timestamp;
use oa_domain::model::Dialect;
use oa_domain::provider::Alert;
use oa_domain::{ResourceId, TeamId};
use serde::{Deserialize, Serialize};

use crate::{Expect, Item, Key, Partition, Store, StoreError, Write};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Raised {
    pub alert: Alert,
    /// Its notice has been sent. Until then, each further failure sends it.
    announced: bool,
}

pub fn partition(team: TeamId) -> Partition {
    Partition::of_team("ALERT", team)
}

/// A digest of the settings on which a provider has given a reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answered(pub String);

/// Holds an [`Answered`] under each provider's id.
pub fn answered(team: TeamId) -> Partition {
    partition(team).within("answered")
}

/// What a vendor's refusals have shown of one model, on the provider's settings of this digest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    pub settings: String,
    pub dialect: Dialect,
    /// By the item's own clock, since a table deletes it some time later.
    pub until: Timestamp,
}

/// Holds a [`Learned`] for each model of each provider.
pub fn learned(team: TeamId) -> Partition {
    partition(team).within("learned")
}

pub fn key(team: TeamId, provider: ResourceId) -> Key {
    partition(team).key(provider)
}

impl Store {
    pub async fn alert(&self, team: TeamId, provider: ResourceId) -> Result<Option<Alert>, StoreError> {
        Ok(self.get::<Raised>(&key(team, provider)).await?.map(|item| item.value.alert))
    }

    /// The team's standing alerts, by provider.
    pub async fn alerts(&self, team: TeamId) -> Result<BTreeMap<ResourceId, Alert>, StoreError> {
        let items = self.all::<Raised>(partition(team).query()).await?;
        Ok(items
            .into_iter()
            .filter_map(|item| Some((item.key.sort.parse().ok()?, item.value.alert)))
            .collect())
    }

    /// Leaves a standing alert of the same kind as it is. Gives the alert if its notice is still owed.
    pub async fn raise_alert(
        &self,
        team: TeamId,
        provider: ResourceId,
        alert: &Alert,
    ) -> Result<Option<Item<Raised>>, StoreError> {
        let key = key(team, provider);
        let standing = self.get::<Raised>(&key).await?;
        let expect = Expect::unchanged(standing.as_ref());
        if let Some(same) = standing.filter(|item| item.value.alert.kind == alert.kind) {
            return Ok((!same.value.announced).then_some(same));
        }
        let value = Raised { alert: alert.clone(), announced: false };
        match self.commit(Write::new().put(key.clone(), &value, expect)?).await {
            Ok(revision) => Ok(Some(Item { key, revision, value })),
            // Another call's outcome came at the same moment, and is as true as this one.
            Err(StoreError::Refused) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn mark_announced(&self, raised: Item<Raised>) -> Result<(), StoreError> {
        let value = Raised { announced: true, ..raised.value };
        match self.commit(Write::new().put(raised.key, &value, Expect::Revision(raised.revision))?).await {
            Ok(_) | Err(StoreError::Refused) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn clear_alert(&self, team: TeamId, provider: ResourceId) -> Result<(), StoreError> {
        self.commit(Write::new().delete(key(team, provider), Expect::Anything)).await.map(drop)
    }

    pub async fn purge_alerts(&self, team: TeamId) -> Result<(), StoreError> {
        self.delete_all(partition(team).query()).await
    }
}
