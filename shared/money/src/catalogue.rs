//! Vendors' published prices and context windows, from the `genai-prices` data set.

use std::num::NonZeroU32;
use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use oa_domain::Timestamp;
use oa_domain::model::Tokens;
use oa_domain::provider::Provider;
use oa_domain::usage::Prices;
use oa_plugin::kinds::{self, BASE_URL, REGION};
use url::Url;

/// Short enough for the lowest tier of any price.
const SAMPLE: u64 = 1_000;

/// A model that the data set has, at the vendor that a provider's address belongs to.
#[derive(Debug, Clone)]
pub struct Listing {
    vendor: &'static str,
    model: String,
    pub context_window: Option<NonZeroU32>,
}

impl Listing {
    pub fn find(provider: &Provider, model: &str) -> Option<Self> {
        let vendor = vendor_at(&endpoint(provider)?)?;
        let id = genai_prices::calculate(&PriceRequest::new(model, &Usage::new()).with_provider_id(vendor))
            .ok()?
            .model_id;
        // A reseller's model may be listed only under its maker.
        let data = Calculator::bundled();
        let vendors = data.providers().filter(|it| it.id() == vendor).chain(data.providers());
        let window =
            vendors.flat_map(|it| it.models()).find(|it| it.id() == id).and_then(|it| it.context_window());
        let context_window = window.and_then(|tokens| NonZeroU32::new(tokens.try_into().ok()?));
        Some(Self { vendor, model: model.into(), context_window })
    }

    /// A model that is listed with no price is not thereby free: a router's cost is that of the model it picks.
    pub fn has_prices(&self, at: Timestamp) -> bool {
        let sample = Tokens { input: SAMPLE, output: SAMPLE, ..Tokens::default() };
        self.cost(sample, at).is_some_and(|cost| cost > 0.0 || self.model.ends_with(":free"))
    }

    pub fn cost(&self, tokens: Tokens, at: Timestamp) -> Option<f64> {
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, tokens.input as f64),
            (UsageKey::CACHE_READ_TOKENS, tokens.cached as f64),
            (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_write as f64),
            (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
        ]);
        let request = PriceRequest::new(&self.model, &usage).with_provider_id(self.vendor);
        let at = UNIX_EPOCH + Duration::from_millis(at.0.unsigned_abs());
        genai_prices::calculate(&request.with_timestamp(at)).ok().map(|price| price.total_price)
    }

    /// For people to read. The data set gives only costs, so these are worked back from them.
    pub fn prices(&self, at: Timestamp) -> Option<Prices> {
        let none = Tokens::default();
        let base = self.cost(none, at).filter(|_| self.has_prices(at))?;
        let rate = |tokens| Some(((self.cost(tokens, at)? - base) / SAMPLE as f64 * 1e12).round() / 1e6);
        let input = rate(Tokens { input: SAMPLE, ..none })?;
        Some(Prices {
            input: Some(input),
            output: rate(Tokens { output: SAMPLE, ..none }),
            cache_read: rate(Tokens { input: SAMPLE, cached: SAMPLE, ..none }).filter(|it| *it != input),
            cache_write: rate(Tokens { input: SAMPLE, cache_write: SAMPLE, ..none })
                .filter(|it| *it != input),
            ..Prices::default()
        })
    }
}

/// None for a plugin, which may call anything.
fn endpoint(provider: &Provider) -> Option<Url> {
    let settings =
        kinds::find(&provider.kind).filter(|_| provider.plugin.is_none())?.with_defaults(&provider.settings);
    match settings.get(BASE_URL) {
        Some(url) => url.as_str()?.parse().ok(),
        None => {
            format!("https://bedrock-runtime.{}.amazonaws.com", settings.get(REGION)?.as_str()?).parse().ok()
        }
    }
}

fn vendor_at(url: &Url) -> Option<&'static str> {
    // Before the data set is touched, since its first use takes tens of milliseconds.
    let (parent, _) = url.domain().filter(|_| url.scheme() == "https")?.rsplit_once('.')?;
    let find = |url: &str| Some(Calculator::bundled().find_provider(None, Some(url)).ok()??.id());
    // Its patterns match a prefix, and `api.openai.com.example.org` is not OpenAI's.
    find(url.as_str()).filter(|_| find(&format!("https://{parent}/")).is_none())
}
