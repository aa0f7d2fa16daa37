//! What a run has spent, and which of it the team's books lack.
//!
//! A write to the books for each turn would double a turn's cost, so a run books its spend now and then.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use oa_domain::usage::{Bill, Charge, Usage};
use oa_domain::{Nonce, Timestamp};
use serde::{Deserialize, Serialize};

/// Any write books spend that is this old.
const BOOKED_BY_A_WRITE: Duration = Duration::from_secs(20);
/// With no such write, a step is sent for it.
const BOOKED_AT_LATEST: Duration = Duration::from_secs(30);

/// What a reply's entry needs of its [`Bill`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: Nonce,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_booked: bool,
}

impl From<&Bill> for Receipt {
    fn from(bill: &Bill) -> Self {
        Self { id: bill.id, at: bill.charge.at, is_booked: bill.is_booked }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spend {
    pub own: Usage,
    /// By the children that have ended, with their descendants.
    pub delegated: Usage,
    /// One for each day and model.
    pub unbooked: Vec<Charge>,
    unbooked_since: Option<Timestamp>,
    bills: Arc<BTreeSet<Nonce>>,
}

impl Spend {
    /// A bill can arrive twice, and must count once.
    pub fn has(&self, bill: &Bill) -> bool {
        self.bills.contains(&bill.id)
    }

    pub fn book_by(&self) -> Option<Timestamp> {
        Some(self.unbooked_since? + BOOKED_AT_LATEST)
    }

    pub(crate) fn is_overdue(&self, now: Timestamp) -> bool {
        self.unbooked_since.is_some_and(|since| now.since(since) >= BOOKED_BY_A_WRITE)
    }

    /// In format 1 there was no receipt.
    pub(crate) fn add(&mut self, now: Timestamp, charge: Charge, receipt: Option<Receipt>) {
        self.own += charge.usage;
        if let Some(receipt) = receipt {
            Arc::make_mut(&mut self.bills).insert(receipt.id);
        }
        if receipt.is_some_and(|receipt| receipt.is_booked) {
            // The team has been given a budget, which must see what the run spent before it.
            self.unbooked_since = self.unbooked_since.map(|_| Timestamp(0));
            return;
        }
        self.unbooked_since.get_or_insert(now);
        let day = |charge: &Charge| charge.at.utc().date_naive();
        match self.unbooked.iter_mut().find(|it| it.model == charge.model && day(it) == day(&charge)) {
            Some(earlier) => earlier.usage += charge.usage,
            None => self.unbooked.push(charge),
        }
    }

    pub(crate) fn book(&mut self) {
        self.unbooked.clear();
        self.unbooked_since = None;
    }
}
