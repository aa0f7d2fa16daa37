//! Runs calls in child processes, one call at a time in each.
//!
//! The interpreter's own limits stop nearly everything. A process stops the rest: a crash, a stack
//! overflow in the compiler, or a loop that swallows its interrupts. A child has no environment, so
//! none of its parent's keys.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use oa_domain::model::{Failure, FailureKind};
use oa_domain::{Problem, TeamId};
use oa_net::IpNet;
use oa_ports::sandbox::{Compiled, HandlerOutcome, ScriptOutcome};
use oa_ports::{PortError, message};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout, Command};

use crate::limits;

mod child;
mod slots;

pub use child::serve;
use slots::Slots;

/// The argument on which a program that is given to [`Pool::new`] must call [`serve`].
pub const SUBCOMMAND: &str = "sandbox";

const IDLE_CHILDREN: usize = 8;
/// How long past its limit a call has to stop by itself, and say where it was.
const GRACE: Duration = Duration::from_secs(2);
/// How a child finds the system's certificates.
const INHERITED: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

/// The first frame that a child is sent. It answers with an empty one.
#[derive(Serialize, Deserialize)]
struct Network {
    allowed: Vec<IpNet>,
    ca_bundle: Option<String>,
}

pub struct Pool {
    program: PathBuf,
    network: Network,
    idle: Mutex<Vec<Child>>,
    slots: Slots,
}

impl Pool {
    /// Starts nothing until it is called. `allow_net` is the private ranges that plugins may reach.
    pub fn new(program: PathBuf, allow_net: Vec<IpNet>) -> Self {
        let network = Network { allowed: allow_net, ca_bundle: None };
        Self { program, network, idle: Mutex::default(), slots: Slots::default() }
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
            None => self.start().await.map_err(|error| PortError::new("starting the sandbox", &error))?,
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
        idle.retain_mut(|child| matches!(child.process.try_wait(), Ok(None)));
        let keeping = |script: Option<&str>| idle.iter().rposition(|child| child.script.as_deref() == script);
        let found = match call {
            Glance::RunScript { skipped: 1.., .. } => keeping(call.script()),
            _ => keeping(call.script())
                .or_else(|| keeping(None))
                .or((idle.len() >= IDLE_CHILDREN).then_some(0)),
        };
        Some(idle.remove(found?))
    }

    async fn start(&self) -> io::Result<Child> {
        let mut command = Command::new(&self.program);
        command.arg(SUBCOMMAND).env_clear().env("TZ", "UTC").kill_on_drop(true);
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Ctrl-C reaches a whole process group, and would read as a crash of the calls under way.
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn()?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut child = Child { process, input, output, script: None };
        child.exchange(&serde_json::to_vec(&self.network)?).await?;
        Ok(child)
    }
}

/// Dropping it kills it.
struct Child {
    process: tokio::process::Child,
    input: ChildStdin,
    output: ChildStdout,
    /// The id of the script that it has kept.
    script: Option<String>,
}

impl Child {
    async fn exchange(&mut self, payload: &[u8]) -> io::Result<Bytes> {
        self.input.write_all(&frame(payload)?).await?;
        let length = self.output.read_u32().await? as usize;
        if length > limits::MEMORY {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut answer = vec![0; length];
        self.output.read_exact(&mut answer).await?;
        Ok(answer.into())
    }
}

/// The length in four big-endian bytes, then the payload.
fn frame(payload: &[u8]) -> io::Result<Vec<u8>> {
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    Ok([&length.to_be_bytes(), payload].concat())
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
