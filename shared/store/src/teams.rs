//! Teams and their settings.

use oa_domain::TeamId;
use oa_domain::team::Team;

use crate::{Item, Key, Partition, Store, StoreError};

/// The item is gone as soon as the team is deleted.
pub fn key(team: TeamId) -> Key {
    Partition::of_team("TEAM", team).key("team")
}

impl Store {
    pub async fn team(&self, team: TeamId) -> Result<Option<Item<Team>>, StoreError> {
        self.get(&key(team)).await
    }
}
