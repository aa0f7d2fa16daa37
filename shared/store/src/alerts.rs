//! Providers' alerts.
