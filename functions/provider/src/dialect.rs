//! What one model takes: what oa knows of its kind, host and family, then what its vendor's refusals have
//! shown, then its entry.

mod known;
mod memory;
mod refusal;

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use oa_domain::model::{CallIds, Dialect, Feature, MediaKind, ThinkingOff};
use oa_plugin::kinds::BuiltIn;

pub(crate) use self::memory::Memory;
pub(crate) use self::refusal::{concede, describe};
use crate::account::Account;

/// A [`Dialect`] with nothing left open.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Rules {
    /// None for a plugin.
    pub kind: Option<BuiltIn>,
    /// The name that tells what the model is.
    pub family: String,
    pub max_tokens: u32,
    pub thinking_off: ThinkingOff,
    pub call_ids: CallIds,
    pub image_side: Option<u32>,
    pub context_window: Option<u32>,
    /// Only its maker serves it, and so no chat template shows in its text.
    pub is_hosted_only: bool,
    features: BTreeSet<Feature>,
}

impl Rules {
    pub fn of(account: &Account, model: &str, context_window: Option<NonZeroU32>, learned: &Dialect) -> Self {
        let own = account.provider.model(model).and_then(|entry| entry.dialect.as_ref());
        let family = own.and_then(|own| own.family.as_deref()).unwrap_or(model);
        let mut rules = known::rules(account.built_in(), &account.host(), family);
        rules.context_window = context_window.map(Into::into);
        // The conversation needs most of a small window.
        rules.max_tokens =
            rules.max_tokens.min(rules.context_window.map_or(u32::MAX, |all| (all / 4).max(1)));
        for kind in account.provider.model(model).and_then(|entry| entry.media.as_ref()).into_iter().flatten()
        {
            match kind {
                MediaKind::Pdf => rules.set(Feature::Pdfs, true),
                MediaKind::Audio => rules.set(Feature::Audio, true),
                MediaKind::Image => {}
            }
        }
        [learned].into_iter().chain(own).for_each(|dialect| rules.take(dialect));
        rules
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn set(&mut self, feature: Feature, is_had: bool) {
        _ = if is_had { self.features.insert(feature) } else { self.features.remove(&feature) };
    }

    fn take(&mut self, dialect: &Dialect) {
        self.max_tokens = dialect.max_tokens.map_or(self.max_tokens, Into::into);
        self.thinking_off = dialect.thinking_off.unwrap_or(self.thinking_off);
        self.call_ids = dialect.call_ids.unwrap_or(self.call_ids);
        self.image_side = dialect.image_side.map(Into::into).or(self.image_side);
        dialect.features.iter().for_each(|(feature, is_had)| self.set(*feature, *is_had));
    }
}
