//! The things that a team names.

use oa_domain::agent::Agent;
use oa_domain::manifest::Plugin;
use oa_domain::provider::Provider;
use oa_domain::skill::Skill;
use oa_domain::tool::McpServer;
use oa_domain::{Bound, Name, ResourceId, TeamId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Format, Item, Key, Partition, Store, StoreError};

pub trait Resource: Format + Send + Sync {
    /// Starts its partition key.
    const KIND: &'static str;
    /// What messages call it.
    const NOUN: &'static str;

    /// Holds one [`Named`] item for each of the team's resources of this kind.
    fn partition(team: TeamId) -> Partition {
        Partition::of_team(Self::KIND, team)
    }

    fn key(team: TeamId, name: &Name) -> Key {
        Self::partition(team).key(name.key())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Named<T> {
    pub id: ResourceId,
    pub name: Name,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub body: T,
}

impl<T> Named<T> {
    pub fn bound(&self) -> Bound {
        Bound { id: self.id, name: self.name.clone() }
    }
}

impl Store {
    pub async fn find<T: Resource>(
        &self,
        team: TeamId,
        name: &Name,
    ) -> Result<Option<Item<Named<T>>>, StoreError> {
        self.get(&T::key(team, name)).await
    }

    /// None once the resource is deleted, even if its name is in use again.
    pub async fn find_bound<T: Resource>(
        &self,
        team: TeamId,
        bound: &Bound,
    ) -> Result<Option<Named<T>>, StoreError> {
        Ok(self.find(team, &bound.name).await?.map(|item| item.value).filter(|named| named.id == bound.id))
    }
}

macro_rules! resource {
    ($type:ty, $kind:literal, $noun:literal) => {
        impl Resource for $type {
            const KIND: &'static str = $kind;
            const NOUN: &'static str = $noun;
        }
    };
}

resource!(Agent, "AGENT", "agent");
resource!(McpServer, "SERVER", "MCP server");
resource!(Skill, "SKILL", "skill");
resource!(Provider, "PROVIDER", "provider");
resource!(Plugin, "PLUGIN", "plugin");
