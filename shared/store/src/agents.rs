//! Agents, their versions and what they are granted.
//!
//! A grant must never outlive what it names. Every write that adds a grant, and every delete of
//! something that can be granted, starts from the team's [`Ledger`] and commits through it, so of
//! two that race, one is refused and looks again.

use oa_domain::agent::{Agent, Bindings};
use oa_domain::{Name, ResourceId, TeamId};
use serde::{Deserialize, Serialize};

use crate::outbox::Change;
use crate::{Expect, Key, Named, Partition, Query, Resource, Store, StoreError, Write};

const DELETES_AT_ONCE: usize = 100;

pub(crate) fn versions(team: TeamId) -> Partition {
    Partition::of_team("VERSION", team)
}

pub(crate) fn grants(team: TeamId) -> Partition {
    Partition::of_team("GRANTS", team)
}

pub(crate) fn ledger(team: TeamId) -> Partition {
    Partition::of_team("LEDGER", team)
}

/// Holds a `Named<Agent>`: the agent as it was at that version.
pub fn version_key(team: TeamId, agent: ResourceId, version: u32) -> Key {
    versions(team).key(format_args!("{agent}#{version:010}"))
}

/// An agent's versions from `newest` down to 1, which are numbered without gaps.
pub fn versions_from(team: TeamId, agent: ResourceId, newest: u32) -> Query {
    let above = version_key(team, agent, newest.saturating_add(1)).sort;
    versions(team).query().descending().after(Some(above)).limit(newest as usize)
}

/// The ids that one agent holds, kept apart so that finding holders reads no definition.
#[derive(Serialize, Deserialize)]
struct Held {
    agent: Name,
    ids: Vec<ResourceId>,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    agents: usize,
}

/// Changes to a team's agents and grants. Open it before reading what the changes depend on.
pub struct Ledger<'a> {
    store: &'a Store,
    team: TeamId,
    opened: Expect,
    tally: Tally,
    write: Write,
}

impl Ledger<'_> {
    pub fn agents(&self) -> usize {
        self.tally.agents
    }

    /// Saves a new version. Version 1 is a new agent.
    pub fn put_agent(&mut self, agent: &Named<Agent>) -> Result<(), StoreError> {
        let (team, name, version) = (self.team, &agent.name, agent.body.version);
        self.write.put(version_key(team, agent.id, version), agent, Expect::Absent)?;
        self.write.put(Agent::key(team, name), agent, Expect::Anything)?;
        let Bindings { servers, skills, delegates } = &agent.body.bindings;
        let ids: Vec<_> = servers.iter().chain(skills).chain(delegates).map(|bound| bound.id).collect();
        if !ids.is_empty() {
            self.write.put(
                grants(team).key(name.key()),
                &Held { agent: name.clone(), ids },
                Expect::Anything,
            )?;
        } else if version > 1 {
            self.write.delete(grants(team).key(name.key()), Expect::Anything);
        }
        self.tally.agents += usize::from(version == 1);
        self.store.note_change(&mut self.write, team, &Change::Agent(name.clone()))
    }

    /// Follow the commit with [`Store::delete_versions`].
    pub fn delete_agent(&mut self, name: &Name) -> Result<(), StoreError> {
        self.write.delete(grants(self.team).key(name.key()), Expect::Anything);
        self.tally.agents = self.tally.agents.saturating_sub(1);
        self.delete(Agent::key(self.team, name), &Change::Agent(name.clone()))
    }

    /// Deletes something that no agent holds.
    pub fn delete(&mut self, key: Key, change: &Change) -> Result<(), StoreError> {
        self.write.delete(key, Expect::Present);
        self.store.note_change(&mut self.write, self.team, change)
    }

    /// Refused when another ledger of the team was committed since this one was opened or last
    /// committed. It stays open for further changes.
    pub async fn commit(&mut self) -> Result<(), StoreError> {
        self.write.put(ledger(self.team).key("ledger"), &self.tally, self.opened)?;
        self.opened = Expect::Revision(self.store.commit(&std::mem::take(&mut self.write)).await?);
        Ok(())
    }
}

impl Store {
    pub async fn open_ledger(&self, team: TeamId) -> Result<Ledger<'_>, StoreError> {
        let read = self.get::<Tally>(&ledger(team).key("ledger")).await?;
        let opened = Expect::unchanged(read.as_ref());
        let tally = read.map(|item| item.value).unwrap_or_default();
        Ok(Ledger { store: self, team, opened, tally, write: Write::new() })
    }

    /// The agents that are granted this server or skill, or that list this agent as a delegate.
    pub async fn holders(&self, team: TeamId, resource: ResourceId) -> Result<Vec<Name>, StoreError> {
        let all = self.all::<Held>(grants(team).query()).await?.into_iter().map(|item| item.value);
        Ok(all.filter(|held| held.ids.contains(&resource)).map(|held| held.agent).collect())
    }

    /// Versions that an interruption leaves behind cannot be reached, and go with the team.
    pub async fn delete_versions(&self, team: TeamId, agent: &Named<Agent>) -> Result<(), StoreError> {
        let all: Vec<_> = (1..=agent.body.version).collect();
        for batch in all.chunks(DELETES_AT_ONCE) {
            let mut write = Write::new();
            for version in batch {
                write.delete(version_key(team, agent.id, *version), Expect::Anything);
            }
            self.commit(&write).await?;
        }
        Ok(())
    }
}
