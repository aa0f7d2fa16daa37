//! What one model costs and holds: the team's own entry, or else the vendor's listing.

use std::num::NonZeroU32;

use oa_domain::Timestamp;
use oa_domain::model::{ModelName, Tokens};
use oa_domain::provider::{Model, ModelDefaults, ModelEntry, ModelType, PriceSource, Provider};
use oa_domain::usage::{Prices, Usage};
use oa_plugin::kinds;

use crate::catalogue::Listing;

#[derive(Debug, Clone)]
pub struct Pricing {
    own: Option<Prices>,
    listing: Option<Listing>,
    pub context_window: Option<NonZeroU32>,
}

/// What a call is charged by.
#[derive(Debug, Clone, Copy)]
pub enum Quantity {
    Tokens(Tokens),
    Audio { seconds: f64, estimated: bool },
    Characters(usize),
}

impl From<Tokens> for Quantity {
    fn from(tokens: Tokens) -> Self {
        Self::Tokens(tokens)
    }
}

impl Pricing {
    pub fn of(provider: &Provider, model: &str) -> Self {
        let (own, window) =
            provider.model(model).map(|it| (it.prices, it.context_window)).unwrap_or_default();
        let listing = if own.is_some() && window.is_some() { None } else { Listing::find(provider, model) };
        Self { own, context_window: window.or(listing.as_ref().and_then(|it| it.context_window)), listing }
    }

    /// For a model that is about to be saved with these.
    pub fn with_prices(self, prices: Option<Prices>) -> Self {
        Self { own: prices.or(self.own), ..self }
    }

    /// Whether a limit in dollars can bind a call. Only a chat model has output.
    pub fn is_priced(&self, kind: ModelType, at: Timestamp) -> bool {
        let is_whole = |own: Prices| own.input.is_some() && (own.output.is_some() || kind != ModelType::Chat);
        match kind {
            ModelType::Transcription => self.own.is_some_and(|own| own.minute.is_some()),
            ModelType::Speech => self.own.is_some_and(|own| own.characters.is_some()),
            _ => self.own.is_none_or(is_whole) && self.cost(Tokens::default(), at).is_some(),
        }
    }

    pub fn usage(&self, quantity: Quantity, at: Timestamp) -> Usage {
        let own = self.own.unwrap_or_default();
        match quantity {
            Quantity::Tokens(tokens) => Usage::of(tokens, self.cost(tokens, at)),
            Quantity::Audio { seconds, estimated } => Usage::of(
                Tokens { estimated, ..Tokens::default() },
                own.minute.map(|price| price * seconds / 60.0),
            ),
            Quantity::Characters(count) => {
                Usage::of(Tokens::default(), own.characters.map(|price| price * count as f64 / 1e6))
            }
        }
    }

    /// What so many tokens come to if the input goes at its dearest rate.
    pub fn most(&self, input: u64, output: u64, at: Timestamp) -> Usage {
        let fresh = Tokens { input, output, estimated: true, ..Tokens::default() };
        let costs = [fresh, Tokens { cache_write: input, ..fresh }, Tokens { cached: input, ..fresh }];
        Usage::of(fresh, costs.into_iter().filter_map(|tokens| self.cost(tokens, at)).reduce(f64::max))
    }

    fn cost(&self, tokens: Tokens, at: Timestamp) -> Option<f64> {
        match self.own {
            Some(prices) => Some(prices.cost(tokens)),
            None => self.listing.as_ref().filter(|listing| listing.has_prices(at))?.cost(tokens, at),
        }
    }
}

/// Whether the vendor bills the operator for this provider's calls.
pub fn is_operators(provider: &Provider) -> bool {
    (provider.supplied && !provider.secrets.is_empty())
        || (provider.plugin.is_none() && kinds::uses_stack_role(&provider.settings))
}

/// A model as the API shows it.
pub fn entry(provider: &Provider, model: &Model, now: Timestamp) -> ModelEntry {
    let listing = Listing::find(provider, &model.id);
    let defaults =
        listing.map(|it| ModelDefaults { prices: it.prices(now), context_window: it.context_window });
    let price_source = match model.prices {
        Some(_) if is_operators(provider) => Some(PriceSource::Operator),
        Some(_) => Some(PriceSource::Team),
        None => defaults.and_then(|defaults| defaults.prices).map(|_| PriceSource::Default),
    };
    ModelEntry { price_source, defaults, ..model.clone().into() }
}

/// Why a call is refused under `limit`, and what to do about it.
pub fn unpriced(model: &ModelName, kind: ModelType, limit: &str) -> String {
    let (lack, them, flags) = match kind {
        ModelType::Transcription => ("a minute", "one", "--type transcription --minute-price USD"),
        ModelType::Speech => ("its characters", "one", "--type speech --characters-price USD"),
        _ => ("its input or its output", "both", "--input-price USD --output-price USD"),
    };
    format!(
        "{model} has no price for {lack}, so {limit} could not bind; give {them}, which may be 0, with `oa models create TEAM \
         {model} {flags}`, or with `oa models replace` if it is listed"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const NOW: Timestamp = Timestamp(1_798_761_600_000);
    const CLAUDE: &str = "claude-sonnet-4-5";

    fn provider(kind: &str, settings: Value, models: Value) -> Provider {
        let fields = json!({
            "kind": kind, "settings": settings, "secrets": {}, "secrets_reach": [], "timeouts": {}, "models": [], "supplied": false,
        });
        let models: Vec<ModelEntry> = serde_json::from_value(models).unwrap();
        let models = models.into_iter().map(|entry| Model::new(entry, oa_domain::Nonce(0))).collect();
        Provider { models, ..serde_json::from_value(fields).unwrap() }
    }

    fn at(url: &str, model: &str) -> Pricing {
        Pricing::of(&provider("openai-compatible", json!({"baseUrl": url}), json!([])), model)
    }

    #[test]
    fn a_known_model_has_its_vendors_prices_and_window_under_any_of_its_names() {
        let anthropic = provider("anthropic", json!({}), json!([{"id": CLAUDE}]));
        let shown = entry(&anthropic, &anthropic.models[0], NOW);
        let prices = Prices {
            input: Some(3.0),
            output: Some(15.0),
            cache_read: Some(0.3),
            cache_write: Some(3.75),
            ..Prices::default()
        };
        assert_eq!(
            (shown.price_source, shown.defaults.unwrap().prices),
            (Some(PriceSource::Default), Some(prices))
        );
        let dated = Pricing::of(&anthropic, "claude-sonnet-4-5-20250929");
        let tokens = Tokens { input: 1_000, output: 100, cached: 600, cache_write: 100, estimated: false };
        assert!((dated.usage(tokens.into(), NOW).cost_usd.unwrap() - prices.cost(tokens)).abs() < 1e-12);
        assert!(dated.context_window.unwrap().get() >= 200_000);
        assert!((dated.most(1_000, 0, NOW).cost_usd.unwrap() - 0.003_75).abs() < 1e-12);
        for (kind, model) in
            [("openai", "gpt-5"), ("gemini", "gemini-2.5-pro"), ("bedrock", "us.anthropic.claude-sonnet-5-5")]
        {
            assert!(
                Pricing::of(&provider(kind, json!({}), json!([])), model).is_priced(ModelType::Chat, NOW),
                "{kind}"
            );
        }
        assert!(at("https://api.moonshot.ai/v1", "kimi-k2-0905-preview").is_priced(ModelType::Chat, NOW));
    }

    #[test]
    fn a_teams_own_entry_wins_and_zero_is_a_price() {
        let own = json!([{"id": CLAUDE, "prices": {"input": 0, "output": 0}, "context_window": 5}]);
        let pricing = Pricing::of(&provider("anthropic", json!({}), own), CLAUDE);
        assert_eq!((pricing.most(9, 9, NOW).cost_usd, pricing.context_window.unwrap().get()), (Some(0.0), 5));
    }

    #[test]
    fn half_a_price_binds_only_a_model_that_has_no_output() {
        let half =
            Pricing::of(&provider("gemini", json!({}), json!([{"id": "m", "prices": {"input": 1}}])), "m");
        assert_eq!(
            [ModelType::Chat, ModelType::Embedding].map(|kind| half.is_priced(kind, NOW)),
            [false, true]
        );
    }

    #[test]
    fn a_local_or_unknown_endpoint_or_model_has_no_price() {
        for url in [
            "http://localhost:11434/v1",
            "https://10.0.0.1/v1",
            "https://llm.example.com",
            "https://api.openai.com.example.org",
        ] {
            assert_eq!(at(url, "gpt-5").usage(Tokens::default().into(), NOW).unpriced_calls, 1, "{url}");
        }
        assert!(!at("https://api.openai.com/v1", "no-such-model").is_priced(ModelType::Chat, NOW));
        assert!(!at("https://openrouter.ai/api/v1", "openrouter/auto").is_priced(ModelType::Chat, NOW));
    }
}
