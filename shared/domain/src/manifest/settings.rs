//! Checks a provider's settings against its kind's manifest.
