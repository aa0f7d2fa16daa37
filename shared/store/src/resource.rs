//! The things that a team names.

use oa_domain::agent::Agent;
use oa_domain::provider::Provider;
use oa_domain::resource::Kind;
use oa_domain::skill::Skill;
use oa_domain::tool::ToolServer;
use oa_domain::trigger::{Notification, Trigger};
use oa_domain::{Bound, Name, ResourceId, TeamId, Timestamp};
use oa_plugin::manifest::Plugin;
use serde::{Deserialize, Serialize};

use crate::members::Member;
use crate::{Format, Item, Key, Partition, Store, StoreError};

/// Holds one [`Named`] item for each of the team's resources of this kind.
pub fn resources(kind: Kind, team: TeamId) -> Partition {
    Partition::of_team(kind.prefix(), team)
}

/// The stored form of a [`Kind`].
pub trait Resource: Format + Send + Sync {
    const KIND: Kind;
    const NOUN: &'static str = Self::KIND.noun();

    fn kind(&self) -> Kind {
        Self::KIND
    }

    fn partition(team: TeamId) -> Partition {
        resources(Self::KIND, team)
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

macro_rules! stored {
    ($($kind:ident),+) => {$(
        impl Resource for $kind {
            const KIND: Kind = Kind::$kind;
        }
    )+};
}

stored!(Agent, Member, Notification, Plugin, Provider, Skill, Trigger);

/// APIs are kept with the MCP servers.
impl Resource for ToolServer {
    const KIND: Kind = Kind::McpServer;

    fn kind(&self) -> Kind {
        ToolServer::kind(self)
    }
}
