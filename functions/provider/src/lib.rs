//! Turns a normalised model request into a vendor's, and back. The only holder of vendor keys.
//!
//! Each call is one attempt, and the engine decides whether to try again. Around the vendor's part,
//! every call is held to the team's budget, fitted to its model, charged, cleared of secrets, and
//! allowed to raise or clear the provider's alert.

mod account;
mod alerts;
mod completion;
mod dialect;
mod direct;
mod files;
mod live;
mod media;
mod meter;
mod plugin;
mod prepare;
mod reasoning;
mod render;
mod size;
mod speech;
#[cfg(test)]
mod tests;
mod transport;
mod turns;
mod vendor;

use std::sync::Arc;

use aws_credential_types::provider::SharedCredentialsProvider;
use oa_domain::model::Failure;
use oa_domain::provider::ModelType;
use oa_money::Books;
use oa_ports::Ports;
use oa_store::Store;
use tokio_util::sync::CancellationToken;

use crate::account::{Account, Accounts};
use crate::alerts::{Alerts, Try};
use crate::dialect::Memory;
use crate::plugin::PluginVendor;
pub use crate::transport::{Body, Transport};
use crate::vendor::{BuiltInVendors, Vendor};

pub struct Providers {
    store: Store,
    ports: Ports,
    accounts: Accounts,
    alerts: Alerts,
    dialects: Memory,
    built_in: BuiltInVendors,
    plugins: PluginVendor,
    stopping: CancellationToken,
}

impl Providers {
    pub fn new(store: Store, ports: Ports, transport: Arc<dyn Transport>) -> Self {
        Self {
            accounts: Accounts::new(store.clone(), ports.clone()),
            alerts: Alerts::new(store.clone(), ports.clone()),
            dialects: Memory::new(store.clone(), ports.clone()),
            built_in: BuiltInVendors::new(transport, ports.clock.clone()),
            plugins: PluginVendor::new(store.clone(), ports.clone()),
            stopping: CancellationToken::new(),
            store,
            ports,
        }
    }

    /// The stack's own AWS role, for the teams that the operator lets call Bedrock with it.
    pub fn with_role(mut self, role: SharedCredentialsProvider) -> Self {
        self.built_in.set_role(role);
        self
    }

    /// For a host that is stopping. Runs' calls end at once, and cost what they have used and not what they reserved.
    pub fn hang_up(&self) {
        self.stopping.cancel();
    }

    fn books(&self) -> Books<'_> {
        Books { store: &self.store, ports: &self.ports }
    }

    fn vendor(&self, account: &Account, wanted: ModelType) -> Result<&dyn Vendor, Failure> {
        account.check(wanted)?;
        Ok(match account.built_in() {
            Some(kind) => self.built_in.get(kind),
            None => &self.plugins,
        })
    }

    /// The one way in which a vendor's outcome leaves this function. A trial's is no `attempt` to alert on.
    async fn publish<T>(
        &self,
        account: &Account,
        outcome: Result<T, Failure>,
        attempt: Option<Try>,
    ) -> Result<T, Failure> {
        let mut outcome = outcome.map_err(|failure| account.publishable(failure));
        if let Err(Failure { kind, .. }) = &outcome {
            // The message stays out of the log: a vendor may quote the prompt.
            tracing::warn!(team = %account.team, provider = %account.name, %kind, "a model call failed");
        }
        if let Some(attempt) = attempt {
            self.alerts.note(account, outcome.as_mut().err(), attempt).await;
        }
        outcome
    }
}
