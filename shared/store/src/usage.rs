//! What each team has spent, by day, agent and model.

use oa_domain::usage::Usage;
use oa_domain::{Name, TeamId, Timestamp};

use crate::item::{self, Attributes};
use crate::{Key, Partition, Store, StoreError, Write, format};

/// Runs that finish together would conflict on a single total.
const TOTAL_SHARDS: u128 = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct Spend {
    pub day: String,
    /// Empty for calls that no agent made.
    pub agent: String,
    pub model: String,
    pub usage: Usage,
}

pub fn daily(team: TeamId) -> Partition {
    Partition::of_team("USAGE", team)
}

pub fn monthly(team: TeamId) -> Partition {
    Partition::of_team("SPEND", team)
}

impl Store {
    /// Charges each model's usage to the team as part of `write`. Call it at most once for a write.
    pub fn charge<'a>(
        &self,
        write: &mut Write,
        team: TeamId,
        agent: Option<&Name>,
        by_model: impl IntoIterator<Item = (&'a String, &'a Usage)>,
    ) {
        let (now, agent) = (self.clock.now(), agent.map_or("", Name::as_str));
        let mut total = Usage::default();
        for (model, usage) in by_model {
            write.add(daily(team).key(format_args!("{}#{agent}#{model}", now.day())), amounts(usage));
            total += *usage;
        }
        if let Some(cost) = total.cost_usd {
            let shard = self.ids.fresh() % TOTAL_SHARDS;
            write.add(monthly(team).key(format_args!("{}#{shard}", now.month())), vec![("cost_usd", cost)]);
        }
    }

    /// The spend of the UTC month that `now` is in.
    pub async fn spent_this_month(&self, team: TeamId, now: Timestamp) -> Result<f64, StoreError> {
        let shards = self.query_attributes(monthly(team).query().after(Some(now.month()))).await?;
        // An empty sum of floats is negative zero.
        Ok(shards.iter().filter_map(|shard| item::number::<f64>(shard, "cost_usd")).sum::<f64>().abs())
    }

    /// Oldest first, from the day `since`, written as `2026-12-25`.
    pub async fn spend_since(&self, team: TeamId, since: &str) -> Result<Vec<Spend>, StoreError> {
        self.query_attributes(daily(team).query().after(Some(since))).await?.iter().map(spend).collect()
    }
}

fn amounts(usage: &Usage) -> Vec<(&'static str, f64)> {
    let tokens = [
        ("input_tokens", usage.input_tokens),
        ("output_tokens", usage.output_tokens),
        ("cached_tokens", usage.cached_tokens),
    ];
    let tokens = tokens.into_iter().map(|(name, count)| (name, count as f64));
    tokens.chain(usage.cost_usd.map(|cost| ("cost_usd", cost))).collect()
}

fn spend(attributes: &Attributes) -> Result<Spend, StoreError> {
    let key = Key::of(attributes);
    item::format_up_to(format::COUNTERS, &key, attributes)?;
    let count = |name| item::number::<f64>(attributes, name).unwrap_or_default() as u64;
    let usage = Usage {
        input_tokens: count("input_tokens"),
        output_tokens: count("output_tokens"),
        cached_tokens: count("cached_tokens"),
        cost_usd: item::number(attributes, "cost_usd"),
        estimated: false,
    };
    let mut parts = key.sort.splitn(3, '#').map(str::to_owned);
    let mut part = || parts.next().unwrap_or_default();
    Ok(Spend { day: part(), agent: part(), model: part(), usage })
}
