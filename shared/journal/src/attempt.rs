//! A run's tries at its next model call.

use oa_domain::{Timestamp, WaitId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attempt {
    /// How many have been made. A request that was given back unsent is none.
    pub number: u32,
    pub wait: ModelWait,
    /// When the first of them failed.
    pub failing_since: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelWait {
    Sent { at: Timestamp, native_schema: bool },
    Backoff { until: Timestamp },
    Budget(WaitId),
}

impl Attempt {
    pub(crate) fn after(earlier: Option<Self>, wait: ModelWait) -> Self {
        match earlier {
            Some(earlier) => Self { number: earlier.number + 1, wait, ..earlier },
            None => Self { number: 1, wait, failing_since: None },
        }
    }

    pub(crate) fn fail(&mut self, now: Timestamp, until: Timestamp) {
        self.failing_since.get_or_insert(now);
        self.wait = ModelWait::Backoff { until };
    }

    pub(crate) fn withdraw(&mut self, now: Timestamp) {
        self.number = self.number.saturating_sub(1);
        self.wait = ModelWait::Backoff { until: now };
    }

    /// An outage from before the wait says nothing of the time after it.
    pub(crate) fn held(wait: WaitId) -> Self {
        Self { number: 0, wait: ModelWait::Budget(wait), failing_since: None }
    }
}
