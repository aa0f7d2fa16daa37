//! A cron in its time zone.

use chrono::{DateTime, SecondsFormat};
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use oa_domain::text::{clip, meant};
use oa_domain::trigger::Trigger;
use oa_domain::{Problem, Timestamp};
use serde_json::{Value, json};

const CRON_BYTES: usize = 512;

/// When the clocks change, a fixed time still comes once, and an interval follows real time.
pub struct Schedule {
    cron: Cron,
    zone: Tz,
}

impl Schedule {
    /// None for a trigger without a cron.
    pub fn of(trigger: &Trigger) -> Result<Option<Self>, Problem> {
        Self::parse(trigger.cron.as_deref(), &trigger.time_zone)
    }

    pub fn parse(expression: Option<&str>, time_zone: &str) -> Result<Option<Self>, Problem> {
        let zone = zone(time_zone)?;
        expression.map(|text| Ok(Self { cron: cron(text)?, zone })).transpose()
    }

    /// None when no date fits, as with 30 February.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        self.cron
            .find_next_occurrence(&self.local(time), false)
            .ok()
            .map(|next| Timestamp(next.timestamp_millis()))
    }

    /// The last time that is not after `time`.
    pub fn latest(&self, time: Timestamp) -> Option<Timestamp> {
        let found = self.cron.find_previous_occurrence(&self.local(time), true);
        found.ok().map(|last| Timestamp(last.timestamp_millis()))
    }

    pub fn event(&self, time: Timestamp) -> Value {
        let local = self.local(time);
        json!({"time": local.to_rfc3339_opts(SecondsFormat::Secs, true), "date": local.date_naive()})
    }

    fn local(&self, time: Timestamp) -> DateTime<Tz> {
        Timestamp(time.0 - time.0.rem_euclid(1000)).utc().with_timezone(&self.zone)
    }
}

fn cron(text: &str) -> Result<Cron, Problem> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .fixed_time_rule(FixedTimeRule::NoWildcard);
    let parsed = match text.len() {
        ..=CRON_BYTES => parser.build().parse(text).map_err(|error| error.to_string()),
        _ => Err(format!("it is longer than the limit of {CRON_BYTES} bytes")),
    };
    parsed.map_err(|cause| {
        Problem::invalid(format!(
            "cron: {}; give five fields, for minute, hour, day, month and weekday, such as `0 9 * * MON-FRI`",
            cause.trim_end_matches('.')
        ))
    })
}

fn zone(name: &str) -> Result<Tz, Problem> {
    name.parse().map_err(|_| {
        let (zones, place) = (TZ_VARIANTS.iter().map(|zone| zone.name()), name.trim().replace(' ', "_"));
        let city = |zone: &'static str| zone.rsplit('/').next().unwrap_or(zone);
        let by_city = meant(place.rsplit('/').next().unwrap_or(&place), zones.clone().map(city))
            .filter(|_| place.len() > 3)
            .and_then(|found| zones.clone().find(|zone| city(zone) == found));
        let advice = match zones.clone().find(|zone| zone.eq_ignore_ascii_case(&place)).or(by_city) {
            Some(zone) => format!("did you mean `{zone}`?"),
            None => "name a region and a city, such as `America/Los_Angeles`".into(),
        };
        Problem::invalid(format!("time_zone: {:?} is not an IANA time zone; {advice}", clip(name, 80)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_new_york(text: &str) -> Schedule {
        Schedule { cron: cron(text).unwrap(), zone: zone("America/New_York").unwrap() }
    }

    /// Also checks that looking back from each time, or from just before the next, finds it.
    fn times(text: &str, from: &str, count: usize) -> Vec<Value> {
        let schedule = in_new_york(text);
        let times = std::iter::successors(Some(from.parse().unwrap()), |&time| schedule.after(time)).skip(1);
        let checked = times.take(count).map(|time| {
            assert_eq!(schedule.latest(Timestamp(time.0 + 999)), Some(time));
            assert_eq!(schedule.latest(Timestamp(schedule.after(time).unwrap().0 - 1)), Some(time));
            schedule.event(time)["time"].clone()
        });
        checked.collect()
    }

    #[test]
    fn a_time_that_the_clocks_skip_comes_just_after_the_gap() {
        assert_eq!(
            times("30 2 * * *", "2027-03-13T00:00:00-05:00", 3),
            ["2027-03-13T02:30:00-05:00", "2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"]
        );
    }

    #[test]
    fn a_time_that_the_clocks_repeat_comes_once() {
        assert_eq!(
            times("30 1,13 * * *", "2027-11-07T00:00:00-04:00", 2),
            ["2027-11-07T01:30:00-04:00", "2027-11-07T13:30:00-05:00"]
        );
    }

    #[test]
    fn an_interval_keeps_its_pace_through_a_repeated_hour() {
        assert_eq!(
            times("0 * * * *", "2027-11-07T00:00:00-04:00", 3),
            ["2027-11-07T01:00:00-04:00", "2027-11-07T01:00:00-05:00", "2027-11-07T02:00:00-05:00"]
        );
    }

    #[test]
    fn a_day_and_a_weekday_each_fire_it() {
        assert_eq!(
            times("0 9 1 * MON", "2027-03-28T00:00:00-04:00", 2),
            ["2027-03-29T09:00:00-04:00", "2027-04-01T09:00:00-04:00"]
        );
    }

    #[test]
    fn the_events_date_is_the_zones() {
        let event = in_new_york("0 22 * * *").event("2027-01-02T03:00:00Z".parse().unwrap());
        assert_eq!(event, json!({"time": "2027-01-01T22:00:00-05:00", "date": "2027-01-01"}));
    }

    #[test]
    fn a_cron_or_zone_that_cannot_be_read_is_refused() {
        for text in ["", "* * * *", "* * * * * *", "61 * * * *", "*/0 * * * *", "é * * * *", "@reboot"] {
            assert!(cron(text).is_err_and(|error| error.detail.contains("five fields")), "{text}");
        }
        for (written, advice) in [
            ("europe/berln", "mean `Europe/Berlin`"),
            ("New York", "mean `America/New_York`"),
            ("utc", "mean `UTC`"),
            ("PST", "a region and a city"),
        ] {
            assert!(zone(written).unwrap_err().detail.contains(advice), "{written}");
        }
        assert_eq!(in_new_york("0 0 30 2 *").after(Timestamp(0)), None);
    }
}
