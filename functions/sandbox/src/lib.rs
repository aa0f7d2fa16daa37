//! Runs plugins and model-written code in QuickJS.
//!
//! Each call gets a fresh runtime with limits on time, memory and stack, and nothing that reaches
//! files, the environment or the network but `host.fetch`. [`Sandbox`] does that in this process.
//! Hosts use [`Pool`], which does it in child processes, so that code which gets past those limits
//! or crashes the interpreter still costs only its own call.

mod fetch;
mod interpreter;
mod limits;
mod plugin;
mod pool;
mod program;
mod publish;
mod script;

use bytes::Bytes;
use oa_ports::sandbox::SandboxCall;
use oa_ports::{PortError, message};

pub use pool::{Pool, SUBCOMMAND, serve};
pub use script::run as run_script;

#[derive(Clone)]
pub struct Sandbox {
    net: oa_net::Client,
}

impl Sandbox {
    /// Plugins fetch through `net`, so its guard must not be one that allows local addresses.
    pub fn new(net: oa_net::Client) -> Self {
        Self { net }
    }

    /// Answers an encoded [`SandboxCall`].
    pub async fn answer(&self, payload: Bytes) -> Result<Bytes, PortError> {
        let net = self.net.clone();
        let work =
            move || match message::decode(&payload).map_err(|e| PortError::new("reading a call", &e))? {
                SandboxCall::RunScript(call) => message::encode(&script::run(&call)),
                SandboxCall::Publish(call) => message::encode(&publish::publish(&call.source)),
                SandboxCall::RunHandler(call) => message::encode(&plugin::run(&net, &call)),
            };
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|error| PortError::new("running the sandbox", &error))?
    }
}
