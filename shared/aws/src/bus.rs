//! Outward events. Everything worth counting about runs passes through here, so they are counted here.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use oa_ports::message::{Notice, NoticeKind};
use oa_ports::{Bus, PortError};

use crate::log::{self, Metric};

pub(crate) struct EventBus {
    client: aws_sdk_eventbridge::Client,
    name: String,
}

impl EventBus {
    pub(crate) fn new(config: &SdkConfig, name: String) -> Self {
        Self { client: aws_sdk_eventbridge::Client::new(config), name }
    }
}

#[async_trait]
impl Bus for EventBus {
    async fn publish(&self, notice: &Notice, detail: &str) -> Result<(), PortError> {
        let operation = "publishing an event";
        let event = PutEventsRequestEntry::builder().event_bus_name(&self.name).source("oa");
        let event = event.detail_type(notice.kind.event_type()).detail(detail).build();
        let output = self.client.put_events().entries(event).send().await;
        let output = output.map_err(|error| PortError::new(operation, &error))?;
        // A refused entry still comes with a 200.
        if let Some(code) = output.entries().iter().find_map(|entry| entry.error_code()) {
            return Err(PortError { operation, cause: code.into() });
        }
        log::count(match notice.kind {
            NoticeKind::RunFinished if notice.data["status"] == "failed" => Metric::RunsFailed,
            NoticeKind::RunFinished if notice.data["status"] == "cancelled" => Metric::RunsCancelled,
            NoticeKind::RunFinished => Metric::RunsSucceeded,
            NoticeKind::ApprovalRequested => Metric::ApprovalsRequested,
            NoticeKind::ProviderAlert => Metric::ProviderAlerts,
            NoticeKind::WaitStarted | NoticeKind::BudgetReached => return Ok(()),
        });
        Ok(())
    }
}
