//! What starts runs from outside, and who outside hears of them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Bound, RunId, Sealed, Timestamp, display_as_serialized};

pub const NOTIFICATIONS_OF_A_TEAM: usize = 20;

/// From a dotted path into the event, or `headers.NAME`, to the values that pass.
pub type When = BTreeMap<String, Vec<Value>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub agent: Bound,
    /// A template, as are `thread` and `user`.
    pub input: String,
    pub thread: Option<String>,
    pub user: Option<String>,
    pub cron: Option<String>,
    pub time_zone: String,
    pub overlap: Overlap,
    pub webhook_secret: Option<Sealed>,
    pub when: When,
    pub enabled: bool,
}

/// What a cron does at a time when the run of an earlier time has not ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    #[default]
    Skip,
    Allow,
}

/// One event that reached a trigger, and what came of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    /// The sender's id for it, or the cron time.
    pub id: String,
    pub at: Timestamp,
    pub source: Source,
    pub outcome: Outcome,
    pub run: Option<RunId>,
    /// Why no run started, or what the template asked for and the event lacked.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "DeliverySource")]
pub enum Source {
    Cron,
    Webhook,
    /// From an EventBridge rule.
    Event,
    Manual,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "DeliveryOutcome")]
pub enum Outcome {
    Started,
    /// It did not pass `when`.
    Filtered,
    /// The trigger is disabled, or its last cron run is still live.
    Skipped,
    /// The run could not be started.
    Refused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub url: url::Url,
    pub secret: Sealed,
    pub events: Vec<EventType>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "NotificationEvent")]
pub enum EventType {
    #[serde(rename = "oa.run.finished")]
    RunFinished,
    #[serde(rename = "oa.approval.requested")]
    ApprovalRequested,
    #[serde(rename = "oa.provider.alert")]
    ProviderAlert,
    #[serde(rename = "oa.wait.started")]
    WaitStarted,
    #[serde(rename = "oa.budget.reached")]
    BudgetReached,
}

impl EventType {
    pub const ALL: [Self; 5] = [
        Self::RunFinished,
        Self::ApprovalRequested,
        Self::ProviderAlert,
        Self::WaitStarted,
        Self::BudgetReached,
    ];
}

/// One try at sending to a notification's URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "NotificationAttempt")]
pub struct Attempt {
    pub at: Timestamp,
    pub delivered: bool,
    pub detail: String,
}

display_as_serialized!(Source, EventType);
