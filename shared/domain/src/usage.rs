//! Tokens and what they cost.

use std::ops::{Add, AddAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Tokens;
use crate::{Name, Nonce, Timestamp};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Includes the cached tokens.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// The cost of the calls to models that have prices; null when there were none.
    #[serde(default, deserialize_with = "crate::number::buffered")]
    #[schemars(!default)]
    pub cost_usd: Option<f64>,
    /// Present when a vendor reported no usage, so that some of these tokens are an estimate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// Present when `cost_usd` leaves out calls to models that have no price: how many.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unpriced_calls: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    pub fn of(tokens: Tokens, cost_usd: Option<f64>) -> Self {
        let Tokens { input, output, cached, estimated, .. } = tokens;
        Self {
            input_tokens: input,
            output_tokens: output,
            cached_tokens: cached,
            cost_usd,
            estimated,
            unpriced_calls: cost_usd.is_none().into(),
        }
    }

    /// What counts against a budget.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
            cost_usd: self.cost_usd.into_iter().chain(other.cost_usd).reduce(f64::add),
            estimated: self.estimated || other.estimated,
            unpriced_calls: self.unpriced_calls.saturating_add(other.unpriced_calls),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// Usage as a team's books have it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// None for a call that no agent made.
    pub agent: Option<Name>,
    pub model: String,
    /// When the call was made, which decides its day and month.
    pub at: Timestamp,
    pub usage: Usage,
}

/// One attempt that a vendor accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    pub id: Nonce,
    pub charge: Charge,
    /// Whether it is in the team's books already. If not, its run puts it there.
    pub is_booked: bool,
}

/// US dollars for a million tokens. A cache price that is left out is the input price. Another counts as 0,
/// except under a limit in dollars, which refuses the model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// For a minute of audio, of a transcription model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minute: Option<f64>,
    /// For a million characters, of a speech model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub characters: Option<f64>,
}

impl Prices {
    pub fn cost(&self, tokens: Tokens) -> f64 {
        let input = self.input.unwrap_or_default();
        let fresh = tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.cache_write);
        let millionths = fresh as f64 * input
            + tokens.cached as f64 * self.cache_read.unwrap_or(input)
            + tokens.cache_write as f64 * self.cache_write.unwrap_or(input)
            + tokens.output as f64 * self.output.unwrap_or_default();
        millionths / 1e6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_input_token_is_charged_at_one_price() {
        let prices = Prices {
            input: Some(3.0),
            output: Some(15.0),
            cache_read: Some(0.25),
            cache_write: Some(4.0),
            ..Prices::default()
        };
        let tokens = Tokens { input: 1000, output: 100, cached: 600, cache_write: 100, estimated: false };
        assert_eq!(prices.cost(tokens), (900.0 + 150.0 + 400.0 + 1500.0) / 1e6);
    }
}
