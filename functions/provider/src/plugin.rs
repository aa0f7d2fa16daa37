//! Calls a plugin's handlers in the sandbox.

use async_trait::async_trait;
use oa_domain::model::{Failure, FailureKind, Reply, Request};
use oa_ports::Ports;

use crate::account::Account;
use crate::live::Live;
use crate::vendor::Vendor;

#[expect(dead_code)]
pub(crate) struct PluginVendor {
    pub ports: Ports,
}

#[async_trait]
impl Vendor for PluginVendor {
    async fn complete(&self, _: &Account, _: &Request, _: &mut Live) -> Result<Reply, Failure> {
        Err(FailureKind::RequestRejected.because("this release cannot call plugins"))
    }
}
