//! Triggers and notifications.
