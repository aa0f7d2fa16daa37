//! Triggers, their deliveries and notifications.
