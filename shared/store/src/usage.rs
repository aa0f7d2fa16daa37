//! A team's books: what it has spent, by day, agent and model, and what calls under way may yet cost.
//!
//! Transactions that meet on one item cancel each other, so every sum is kept in shards.

use std::collections::BTreeMap;

use oa_domain::usage::{Charge, Usage};
use oa_domain::{Name, Nonce, TeamId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::item::{self, Attributes};
use crate::{Expect, Key, Partition, Query, SHARDS, Store, StoreError, Write, format};

const COST: &str = "cost_usd";
const RESERVED: &str = "reserved_usd";

#[derive(Debug, Clone, PartialEq)]
pub struct Spend {
    pub day: String,
    /// Empty for calls that no agent made.
    pub agent: String,
    pub model: String,
    pub usage: Usage,
}

/// Where a team stands in one month, in US dollars.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Month {
    pub spent: f64,
    pub reserved: f64,
}

/// Keeps back part of a budget for one call, until the call is settled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub id: Nonce,
    pub team: TeamId,
    /// The most that the call could cost.
    pub most: Charge,
    /// After this its holder is dead.
    pub deadline: Timestamp,
}

/// Marks that a team has been told of reaching one budget in one month.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Announced;

impl Reservation {
    fn key(&self) -> Key {
        reservations(self.id.0 % SHARDS).key(format_args!("{:015}#{}", self.deadline.0, self.id))
    }

    fn month_key(&self) -> Key {
        month_key(self.team, self.most.at, self.id.0)
    }

    pub fn dollars(&self) -> f64 {
        self.most.usage.cost_usd.unwrap_or_default()
    }
}

pub fn daily(team: TeamId) -> Partition {
    Partition::of_team("USAGE", team)
}

pub fn monthly(team: TeamId) -> Partition {
    Partition::of_team("SPEND", team)
}

pub fn announcements(team: TeamId) -> Partition {
    Partition::of_team("BUDGET", team)
}

/// In each shard, the reservations whose deadline is before `end`.
pub fn reservations_before(end: Timestamp) -> impl Iterator<Item = Query> {
    (0..SHARDS)
        .map(move |shard| reservations(shard).query().descending().after(Some(format!("{:015}", end.0))))
}

fn reservations(shard: u128) -> Partition {
    Partition::global("BUDGET").within(shard)
}

fn month_key(team: TeamId, at: Timestamp, shard: u128) -> Key {
    monthly(team).key(format_args!("{}#{}", at.month(), shard % SHARDS))
}

impl Write {
    /// Any number will do for `shard`, so long as writers that meet are unlikely to give the same.
    pub fn charge(&mut self, team: TeamId, charge: &Charge, shard: u128) -> &mut Self {
        let Charge { agent, model, at, usage } = charge;
        let agent = agent.as_ref().map_or("", Name::as_str);
        self.add(
            daily(team).key(format_args!("{}/{}#{agent}#{model}", at.day(), shard % SHARDS)),
            amounts(usage),
        );
        match usage.cost_usd {
            Some(cost) => self.add(month_key(team, *at, shard), vec![(COST, cost)]),
            None => self,
        }
    }

    pub fn reserve(&mut self, reservation: &Reservation) -> Result<&mut Self, StoreError> {
        self.put(reservation.key(), reservation, Expect::Absent)?;
        Ok(self.add(reservation.month_key(), vec![(RESERVED, reservation.dollars())]))
    }

    /// The cost takes the reservation's place in one item, so that no reader can miss both.
    pub fn settle(&mut self, reservation: &Reservation, usage: Option<Usage>) -> &mut Self {
        self.delete(reservation.key(), Expect::Present);
        self.add(reservation.month_key(), vec![(RESERVED, -reservation.dollars())]);
        match usage {
            Some(usage) => {
                self.charge(reservation.team, &Charge { usage, ..reservation.most.clone() }, reservation.id.0)
            }
            None => self,
        }
    }
}

impl Store {
    /// The UTC month that `at` is in.
    pub async fn month(&self, team: TeamId, at: Timestamp) -> Result<Month, StoreError> {
        let month = at.month();
        let mut shards = self.query_attributes(monthly(team).query().after(Some(&month))).await?;
        shards.retain(|shard| Key::of(shard).sort.starts_with(&month));
        let sum = |name| shards.iter().filter_map(|shard| item::number::<f64>(shard, name)).sum::<f64>();
        // Rounded, so that ten calls of $0.10 reach $1. An empty sum of floats is negative zero.
        let dollars = |name| ((sum(name) * 1e12).round() / 1e12).abs();
        Ok(Month { spent: dollars(COST), reserved: dollars(RESERVED) })
    }

    /// Oldest first, from the day `since`, written as `2026-12-25`.
    pub async fn spend_since(&self, team: TeamId, since: &str) -> Result<Vec<Spend>, StoreError> {
        let mut sums = BTreeMap::<_, Usage>::new();
        for shard in self.query_attributes(daily(team).query().after(Some(since))).await? {
            let Spend { day, agent, model, usage } = spend(&shard)?;
            *sums.entry((day, agent, model)).or_default() += usage;
        }
        Ok(sums.into_iter().map(|((day, agent, model), usage)| Spend { day, agent, model, usage }).collect())
    }
}

fn amounts(usage: &Usage) -> Vec<(&'static str, f64)> {
    let counts = [
        ("input_tokens", usage.input_tokens),
        ("output_tokens", usage.output_tokens),
        ("cached_tokens", usage.cached_tokens),
        ("unpriced_calls", usage.unpriced_calls),
        ("estimates", usage.estimated.into()),
    ];
    let counts = counts.into_iter().map(|(name, count)| (name, count as f64));
    counts.chain(usage.cost_usd.map(|cost| (COST, cost))).collect()
}

fn spend(attributes: &Attributes) -> Result<Spend, StoreError> {
    let key = Key::of(attributes);
    item::format_up_to(format::COUNTERS, &key, attributes)?;
    let count = |name| item::number::<f64>(attributes, name).unwrap_or_default() as u64;
    let usage = Usage {
        input_tokens: count("input_tokens"),
        output_tokens: count("output_tokens"),
        cached_tokens: count("cached_tokens"),
        cost_usd: item::number(attributes, COST),
        estimated: count("estimates") > 0,
        unpriced_calls: count("unpriced_calls"),
    };
    let mut parts = key.sort.splitn(3, '#');
    let mut part = || parts.next().unwrap_or_default();
    let day = part().split('/').next().unwrap_or_default().into();
    Ok(Spend { day, agent: part().into(), model: part().into(), usage })
}
