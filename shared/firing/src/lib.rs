//! From an event to a run: schedules, signatures, filters and templates.
//!
//! Webhooks arrive at the API, and cron times and EventBridge events at the trigger function. Both
//! fire through [`Firing`].

mod fire;
mod path;
mod schedule;
pub mod signature;
pub mod template;
pub mod webhook;
pub mod when;

use oa_domain::Problem;
use oa_domain::trigger::When;

pub use fire::{Arrival, ByHand, Fired, Firing};
pub use schedule::Schedule;

/// Refuses a trigger's templates or filter, if they could not be used.
pub fn check(input: &str, thread: Option<&str>, user: Option<&str>, when: &When) -> Result<(), Problem> {
    if input.trim().is_empty() {
        return Err(Problem::invalid("input: it is empty; give the agent a task, such as `{{event}}`"));
    }
    template::check("input", input)?;
    thread.into_iter().try_for_each(|thread| template::check("thread", thread))?;
    user.into_iter().try_for_each(|user| template::check("user", user))?;
    when::check(when)
}
