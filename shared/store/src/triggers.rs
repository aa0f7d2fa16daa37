//! Triggers and notifications, when each cron is next due, and what was delivered.

use oa_domain::trigger::{Notification, Trigger};
use oa_domain::{Bound, ResourceId, RunId, TeamId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Expect, Item, Key, Named, Partition, Resource, Store, StoreError, Write};

/// Exists for each enabled trigger with a cron, and is written together with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub team: TeamId,
    pub trigger: Bound,
    /// The earliest cron time that has not been dealt with.
    pub due: Timestamp,
    pub last_run: Option<RunId>,
}

/// Every team's alarms, so that a tick makes one query.
pub fn alarms() -> Partition {
    Partition::global("CRON")
}

pub fn alarm(team: TeamId, trigger: ResourceId) -> Key {
    alarms().key(format_args!("{team}#{trigger}"))
}

/// A trigger's deliveries, oldest first.
pub fn deliveries(team: TeamId, trigger: ResourceId) -> Partition {
    Partition::of_team("DELIVERY", team).within(trigger)
}

/// Holds the last attempt of each of the team's notifications, under its id.
pub fn attempts(team: TeamId) -> Partition {
    Partition::of_team("DELIVERY", team)
}

impl Store {
    /// The deliveries go first, so that an interrupted delete leaves a trigger to delete again.
    pub async fn delete_trigger(
        &self,
        team: TeamId,
        trigger: &Item<Named<Trigger>>,
        mut write: Write,
    ) -> Result<(), StoreError> {
        self.delete_all(deliveries(team, trigger.value.id).query()).await?;

        write.delete(trigger.key.clone(), Expect::Revision(trigger.revision));
        self.commit(write.delete(alarm(team, trigger.value.id), Expect::Anything)).await.map(drop)
    }

    /// There are few enough to read at once.
    pub async fn notifications(&self, team: TeamId) -> Result<Vec<Named<Notification>>, StoreError> {
        Ok(self
            .all(Notification::partition(team).query())
            .await?
            .into_iter()
            .map(|item| item.value)
            .collect())
    }

    /// Deletes a deleted team's triggers, with their alarms and all deliveries. Interrupted, it can be run again.
    pub async fn purge_triggers(&self, team: TeamId) -> Result<(), StoreError> {
        for trigger in self.all(Trigger::partition(team).query()).await? {
            self.delete_trigger(team, &trigger, Write::new()).await?;
        }
        self.delete_all(attempts(team).query()).await
    }
}
