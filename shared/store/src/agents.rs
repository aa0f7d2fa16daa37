//! Agents, their versions and what they are granted.
//!
//! A reference must never outlive what it names. Every write that adds one, from a grant, a trigger,
//! a setting or a provider, and every delete of something that can be named, starts from the team's
//! [`Ledger`] and commits through it, so of two that race, one is refused and looks again.

use oa_domain::agent::{Agent, Bindings};
use oa_domain::team::Team;
use oa_domain::{Name, Nonce, ResourceId, TeamId};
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
pub(crate) struct Held {
    agent: Name,
    ids: Vec<ResourceId>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub agents: usize,
}

/// Outlives the agents that had a name, so that the versions of the next cannot pass for theirs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Retired {
    agents: u32,
}

fn retired_key(team: TeamId, name: &Name) -> Key {
    ledger(team).key(format_args!("retired#{}", name.key()))
}

/// Changes to a team's references. Open it before reading what the changes depend on.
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
    pub fn delete_agent(&mut self, Named { name, body, .. }: &Named<Agent>) -> Result<(), StoreError> {
        let retired = Retired { agents: body.generation.saturating_add(1) };
        self.write.put(retired_key(self.team, name), &retired, Expect::Anything)?;
        self.write.delete(grants(self.team).key(name.key()), Expect::Anything);
        self.tally.agents = self.tally.agents.saturating_sub(1);
        self.delete(Agent::key(self.team, name), Expect::Present, &Change::Agent(name.clone()))
    }

    /// Deletes something that no agent holds.
    pub fn delete(&mut self, key: Key, expect: Expect, change: &Change) -> Result<(), StoreError> {
        self.write.delete(key, expect);
        self.store.note_change(&mut self.write, self.team, change)
    }

    /// For any other change that goes with the commit.
    pub fn write(&mut self) -> &mut Write {
        &mut self.write
    }

    /// Refused when another ledger of the team was committed since this one was opened or last
    /// committed. It stays open for further changes. Gives the revision of what it put.
    pub async fn commit(&mut self) -> Result<Nonce, StoreError> {
        self.write.put(ledger(self.team).key("ledger"), &self.tally, self.opened)?;
        let revision = self.store.commit(&std::mem::take(&mut self.write)).await?;
        self.opened = Expect::Revision(revision);
        Ok(revision)
    }
}

impl Store {
    pub async fn open_ledger(&self, team: TeamId) -> Result<Ledger<'_>, StoreError> {
        let read = self.get::<Tally>(&ledger(team).key("ledger")).await?;
        let opened = Expect::unchanged(read.as_ref());
        let tally = read.map(|item| item.value).unwrap_or_default();
        Ok(Ledger { store: self, team, opened, tally, write: Write::new() })
    }

    /// The team's agent of this name, which may be the built-in hub.
    pub async fn agent(&self, team: &Team, name: &Name) -> Result<Option<(ResourceId, Agent)>, StoreError> {
        if name.is(Name::hub()) {
            return Ok(team.settings.default_model.clone().map(|model| (ResourceId::HUB, Agent::hub(model))));
        }
        Ok(self.find(team.id, name).await?.map(|item| (item.value.id, item.value.body)))
    }

    /// The `generation` of the next agent to take this name.
    pub async fn next_generation(&self, team: TeamId, name: &Name) -> Result<u32, StoreError> {
        Ok(self.get::<Retired>(&retired_key(team, name)).await?.map_or(0, |item| item.value.agents))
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
