//! Teams and their settings.

use oa_domain::resource::Kind;
use oa_domain::team::Team;
use oa_domain::{Name, TeamId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    Expect, Item, Key, Partition, Store, StoreError, Write, agents, alerts, audit, erasures, graph, outbox,
    resources, runs, sign_ins, usage,
};

/// A team's row in the directory of names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TeamEntry {
    pub id: TeamId,
    pub name: Name,
    pub created_at: Timestamp,
}

/// Marks a team that nobody can reach any more, until all that it had is purged.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DeletedTeam {
    pub id: TeamId,
    pub at: Timestamp,
}

/// The item is gone as soon as the team is deleted.
pub fn key(team: TeamId) -> Key {
    resources(Kind::Settings, team).key("team")
}

/// Holds a [`TeamEntry`] for each team.
pub fn directory() -> Partition {
    Partition::global("TEAMS")
}

fn deleted() -> Partition {
    Partition::global("DELETED")
}

impl Store {
    pub async fn team(&self, team: TeamId) -> Result<Option<Item<Team>>, StoreError> {
        self.get(&key(team)).await
    }

    pub async fn team_named(&self, name: &Name) -> Result<Option<Item<Team>>, StoreError> {
        match self.get::<TeamEntry>(&directory().key(name.key())).await? {
            Some(entry) => self.team(entry.value.id).await,
            None => Ok(None),
        }
    }

    pub async fn teams(&self) -> Result<Vec<TeamEntry>, StoreError> {
        Ok(self.all(directory().query()).await?.into_iter().map(|item| item.value).collect())
    }

    /// Commits `write` with the new team. Refused when the name is taken.
    pub async fn create_team(&self, team: &Team, mut write: Write) -> Result<(), StoreError> {
        let entry = TeamEntry { id: team.id, name: team.name.clone(), created_at: team.created_at };
        write.put(directory().key(team.name.key()), &entry, Expect::Absent)?;
        write.put(key(team.id), team, Expect::Absent)?;
        self.commit(&write).await.map(drop)
    }

    /// Frees the name and ends every token at once. Refused when the team is already gone.
    pub async fn delete_team(&self, team: &Team) -> Result<(), StoreError> {
        let (mut write, marker) = (Write::new(), DeletedTeam { id: team.id, at: self.clock.now() });
        write.put(deleted().key(team.id), &marker, Expect::Anything)?;
        write.delete(key(team.id), Expect::Present).delete(directory().key(team.name.key()), Expect::Present);
        self.commit(&write).await.map(drop)
    }

    pub async fn deleted_teams(&self) -> Result<Vec<DeletedTeam>, StoreError> {
        Ok(self.all(deleted().query()).await?.into_iter().map(|item| item.value).collect())
    }

    /// Deletes a deleted team's members, definitions, alerts, usage and graph. Interrupted, it can be run again.
    pub async fn purge_team(&self, team: TeamId) -> Result<(), StoreError> {
        self.purge_members(team).await?;
        self.purge_notes(team).await?;
        let definitions = Kind::ALL.iter().map(|kind| resources(*kind, team));
        let records = [
            agents::versions,
            agents::grants,
            agents::ledger,
            usage::daily,
            usage::monthly,
            outbox::partition,
            usage::announcements,
            alerts::partition,
            alerts::answered,
            alerts::learned,
            graph::partition,
            audit::log,
            erasures::unfinished,
            runs::credentials,
            sign_ins::clients,
            |team| sign_ins::partition(team, None),
            |team| sign_ins::pending(team, None),
        ];
        for partition in definitions.chain(records.map(|partition| partition(team))).collect::<Vec<_>>() {
            self.delete_all(partition.query()).await?;
        }
        Ok(())
    }

    /// The last step of a purge.
    pub async fn forget_team(&self, team: TeamId) -> Result<(), StoreError> {
        self.commit(Write::new().delete(deleted().key(team), Expect::Anything)).await.map(drop)
    }
}
