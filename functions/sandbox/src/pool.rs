//! Runs calls in child processes, one call at a time in each.
//!
//! The interpreter's own limits stop nearly everything. A process stops the rest: a crash, a stack
//! overflow in the compiler, or a loop that swallows its interrupts. Only a child that calls
//! plugins' handlers has a network; the others are sealed.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use oa_child::{Confinement, Launcher, Slots};
use oa_domain::model::{Failure, FailureKind};
use oa_domain::{Problem, TeamId};
use oa_net::IpNet;
use oa_ports::sandbox::{Compiled, HandlerOutcome, ScriptOutcome};
use oa_ports::{PortError, message};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::limits;

mod child;

pub use child::serve;

/// The argument on which the launcher's program must call [`serve`].
pub const SUBCOMMAND: &str = "sandbox";

const IDLE_CHILDREN: usize = 8;
/// How long past its limit a call has to stop by itself, and say where it was.
const GRACE: Duration = Duration::from_secs(2);
const SHARED_SLOTS: usize = 124;
const SLOTS_OF_A_TEAM: usize = 4;

/// The first frame that a child is sent.
#[derive(Serialize, Deserialize)]
struct Network {
    allowed: Vec<IpNet>,
    ca_bundle: Option<String>,
}

pub struct Pool {
    launcher: Launcher,
    network: Network,
    idle: Mutex<Vec<Child>>,
    slots: Slots,
}

impl Pool {
    /// Starts nothing until it is called. `allow_net` is the private ranges that plugins may reach.
    pub fn new(launcher: Launcher, allow_net: Vec<IpNet>) -> Self {
        let network = Network { allowed: allow_net, ca_bundle: None };
        Self { launcher, network, idle: Mutex::default(), slots: Slots::new(SHARED_SLOTS, SLOTS_OF_A_TEAM) }
    }

    /// Plugins also trust the certificate authorities in `pem`.
    pub fn with_ca_bundle(mut self, pem: String) -> Self {
        self.network.ca_bundle = Some(pem);
        self
    }

    /// As [`crate::Sandbox::answer`]. A child that dies or hangs gives its call a failed answer.
    pub async fn answer(&self, payload: Bytes) -> Result<Bytes, PortError> {
        let call: Glance =
            message::decode(&payload).map_err(|error| PortError::new("reading a call", &error))?;
        let _slot = self.slots.take(call.team()).await;
        let mut child = match self.take_idle(&call) {
            Some(child) => child,
            None if matches!(call, Glance::RunScript { skipped: 1.., .. }) => {
                return message::encode(&ScriptOutcome::Forgotten);
            }
            None => self
                .start(call.confinement())
                .await
                .map_err(|error| PortError::new("starting the sandbox", &error))?,
        };
        match tokio::time::timeout(call.time() + GRACE, child.exchange(&payload)).await {
            Ok(Ok(answer)) => {
                child.script = call
                    .script()
                    .filter(|_| matches!(message::decode(&answer), Ok(Stop::Awaits {})))
                    .map(Into::into);
                let mut idle = self.idle.lock();
                idle.push(child);
                if idle.len() > IDLE_CHILDREN {
                    let least_useful = idle.iter().position(|child| child.script.is_none());
                    idle.remove(least_useful.unwrap_or(0));
                }
                Ok(answer)
            }
            Ok(Err(error)) => {
                tracing::warn!(%error, "a sandbox process died");
                call.failed("it crashed the interpreter; look for very deep nesting or recursion")
            }
            Err(_) => call.failed(&crate::interpreter::Halt::Time(call.time()).to_string()),
        }
    }

    /// The child that has kept the call's script, or else one that has kept none.
    fn take_idle(&self, call: &Glance) -> Option<Child> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|child| child.process.is_alive());
        let keeping = |script: Option<&str>| {
            idle.iter().rposition(|child| {
                child.confinement == call.confinement() && child.script.as_deref() == script
            })
        };
        let found = match call {
            Glance::RunScript { skipped: 1.., .. } => keeping(call.script()),
            _ => keeping(call.script()).or_else(|| keeping(None)).or_else(|| {
                idle.iter()
                    .position(|child| child.confinement == call.confinement())
                    .filter(|_| idle.len() >= IDLE_CHILDREN)
            }),
        };
        Some(idle.remove(found?))
    }

    async fn start(&self, confinement: Confinement) -> io::Result<Child> {
        let mut process = self.launcher.start(SUBCOMMAND, confinement, None).await?;
        process.send(&serde_json::to_vec(&self.network)?).await?;
        Ok(Child { process, confinement, script: None })
    }
}

struct Child {
    process: oa_child::Child,
    confinement: Confinement,
    /// The id of the script that it has kept.
    script: Option<String>,
}

impl Child {
    async fn exchange(&mut self, payload: &[u8]) -> io::Result<Bytes> {
        self.process.send(payload).await?;
        self.process.receive(limits::MEMORY).await
    }
}

/// As much of a `SandboxCall` as it takes to time it, and to answer for a child that cannot.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Glance {
    RunScript {
        #[serde(default)]
        id: String,
        #[serde(default)]
        skipped: usize,
        team: Option<TeamId>,
    },
    Publish(IgnoredAny),
    RunHandler {
        timeout: Duration,
        team: Option<TeamId>,
    },
}

/// The one `ScriptOutcome` after which a child keeps its script.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stop {
    Awaits {},
}

impl Glance {
    fn script(&self) -> Option<&str> {
        match self {
            Self::RunScript { id, .. } => Some(id),
            _ => None,
        }
    }

    fn confinement(&self) -> Confinement {
        if matches!(self, Self::RunHandler { .. }) { Confinement::Networked } else { Confinement::Sealed }
    }

    fn team(&self) -> Option<TeamId> {
        match self {
            Self::RunScript { team, .. } | Self::RunHandler { team, .. } => *team,
            Self::Publish(_) => None,
        }
    }

    fn time(&self) -> Duration {
        match self {
            Self::RunScript { .. } => limits::SCRIPT_TIME,
            Self::Publish(_) => limits::PUBLISH_TIME,
            Self::RunHandler { timeout, .. } => *timeout,
        }
    }

    fn failed(&self, cause: &str) -> Result<Bytes, PortError> {
        match self {
            Self::RunScript { .. } => {
                message::encode(&ScriptOutcome::Failed { error: format!("The script was stopped: {cause}.") })
            }
            Self::Publish(_) => message::encode(&Err::<Compiled, _>(Problem::invalid(format!(
                "the plugin failed to load: {cause}"
            )))),
            Self::RunHandler { .. } => message::encode(&HandlerOutcome {
                reply: Err(Failure {
                    may_be_lasting: true,
                    ..FailureKind::Unavailable.because(format!("the plugin failed: {cause}"))
                }),
                printed: String::new(),
            }),
        }
    }
}
