//! JSON logs and CloudWatch embedded metrics, both as lines on standard output.

use oa_domain::Timestamp;
use oa_ports::{Clock, SystemClock};
use serde_json::{Value, json};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::setting;

/// Only oa's own crates are heard: libraries log requests, and with them prompts and secrets.
pub fn init() {
    let level = setting("OA_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(Level::INFO);
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_current_span(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("oa", level)).init();
}

/// Counts in the namespace `oa`, by `Stack`. The template's alarms and dashboard use these names.
#[derive(Debug, Clone, Copy)]
pub enum Metric {
    RunsSucceeded,
    RunsFailed,
    RunsCancelled,
    ApprovalsRequested,
    ProviderAlerts,
    MessagesRetried,
    MessagesDeferred,
    DeadLetters,
}

pub fn count(metric: Metric) {
    println!("{}", embedded(metric, &setting("OA_STACK").unwrap_or_default(), SystemClock.now()));
}

fn embedded(metric: Metric, stack: &str, at: Timestamp) -> Value {
    let name = format!("{metric:?}");
    let metrics = json!([{"Name": name, "Unit": "Count"}]);
    let directive = json!({"Namespace": "oa", "Dimensions": [["Stack"]], "Metrics": metrics});
    json!({"_aws": {"Timestamp": at.0, "CloudWatchMetrics": [directive]}, "Stack": stack, name: 1})
}
