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

use std::sync::Arc;

use bytes::Bytes;
use oa_ports::sandbox::SandboxCall;
use oa_ports::{PortError, message};
use parking_lot::Mutex;

pub use pool::{Pool, SUBCOMMAND, serve};
pub use script::Kept;

#[derive(Clone)]
pub struct Sandbox {
    net: oa_net::Client,
    script: Arc<Mutex<script::Kept>>,
}

impl Sandbox {
    /// Plugins fetch through `net`, so its guard must not be one that allows local addresses.
    pub fn new(net: oa_net::Client) -> Self {
        Self { net, script: Arc::default() }
    }

    /// Answers an encoded [`SandboxCall`].
    pub async fn answer(&self, payload: Bytes) -> Result<Bytes, PortError> {
        let (net, script) = (self.net.clone(), self.script.clone());
        let work = move || {
            // Any other call drops the kept script, so that no plugin shares its process with one.
            let mut kept = std::mem::take(&mut *script.lock());
            match message::decode(&payload).map_err(|e| PortError::new("reading a call", &e))? {
                SandboxCall::RunScript(call) => {
                    let outcome =
                        kept.run(call).map_err(|error| PortError::new("running a script", &error))?;
                    *script.lock() = kept;
                    message::encode(&outcome)
                }
                SandboxCall::Publish(call) => message::encode(&publish::publish(&call.source)),
                SandboxCall::RunHandler(call) => {
                    drop(kept);
                    message::encode(&plugin::run(&net, &call))
                }
            }
        };
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|error| PortError::new("running the sandbox", &error))?
    }
}
