//! From an event to a run: schedules, signatures, filters and templates.
//!
//! Webhooks arrive at the API, and cron times and EventBridge events at the trigger function. Both
//! fire through [`Firing`].

mod fire;
mod path;
mod schedule;
pub mod signature;
pub mod template;
pub mod when;

pub use fire::{Arrival, Fired, Firing};
pub use schedule::Schedule;
