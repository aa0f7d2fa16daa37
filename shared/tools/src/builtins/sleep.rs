//! The `sleep` tool.

use std::time::Duration;

use oa_domain::Timestamp;
use oa_domain::limits::LONGEST_WAIT;
use oa_journal::Subject;

use super::prelude::*;

/// Waits, at no cost, for up to 30 days. Give `seconds` or `until`. It returns the time at which it ends.
#[derive(Deserialize, JsonSchema)]
pub struct Sleep {
    #[schemars(range(min = 0))]
    seconds: Option<f64>,
    /// A time with its offset, such as 2027-03-01T09:00:00+01:00.
    until: Option<String>,
}

impl Tool for Sleep {
    const NAME: &'static str = "sleep";


    fn is_granted(agent: &Definition, _: &Grants) -> bool {
        agent.sleep
    }

    fn effect(self, scene: &Scene<'_>) -> Result<Effect, String> {
        let now = scene.now;
        let end = match (self.seconds, self.until.filter(|until| !until.is_empty())) {
            (Some(seconds), None) => Duration::try_from_secs_f64(seconds).ok().map(|length| now + length),
            (None, Some(until)) => Some(until.parse::<Timestamp>().map_err(|_| {
                format!("`until` must be a date and a time with its offset. It is now {now}.")
            })?),
            _ => return Err("Give `seconds` or `until`, and not both.".into()),
        };
        match end.filter(|end| (now..=now + LONGEST_WAIT).contains(end)) {
            Some(expires_at) => Ok(Effect::Waits { subject: Subject::Sleep, expires_at }),
            None => Err(format!("A sleep must end within the next 30 days. It is now {now}.")),
        }
    }
}
