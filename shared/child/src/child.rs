//! A parent's end: starting a child, and talking to it.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};

use crate::{CERTIFICATES, Confinement, Terms, confine, header};

#[derive(Clone)]
pub struct Launcher {
    program: PathBuf,
    is_required: bool,
}

/// Dropping it kills it.
pub struct Child {
    process: tokio::process::Child,
    input: ChildStdin,
    output: ChildStdout,
}

impl Launcher {
    /// A child that the system cannot seal is not started.
    pub fn new(program: PathBuf) -> Self {
        Self { program, is_required: true }
    }

    /// For a machine that holds nothing and reaches nothing, and may not let a process confine itself.
    pub fn on_lambda(program: PathBuf) -> Self {
        Self { program, is_required: false }
    }

    /// Given `subcommand`, the program must call [`crate::Parent::attach`].
    pub async fn start(
        &self,
        subcommand: &str,
        confinement: Confinement,
        memory_bytes: Option<u64>,
    ) -> io::Result<Child> {
        let mut command = confine::command(&self.program, confinement);
        command.arg(subcommand).env_clear().env("TZ", "UTC").kill_on_drop(true);
        command.envs(CERTIFICATES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Ctrl-C reaches a whole process group, and would read as a crash of the calls under way.
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn()?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut child = Child { process, input, output };
        let is_required = self.is_required && confinement == Confinement::Sealed;
        child.send(&serde_json::to_vec(&Terms { confinement, memory_bytes, is_required })?).await?;
        match &*child.receive(u16::MAX.into()).await? {
            [] => Ok(child),
            why => Err(io::Error::other(format!(
                "this system cannot confine a process: {}",
                String::from_utf8_lossy(why)
            ))),
        }
    }
}

impl Child {
    pub async fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        self.input.write_all(&header(payload)?).await?;
        self.input.write_all(payload).await
    }

    pub async fn receive(&mut self, most_bytes: usize) -> io::Result<Bytes> {
        let length = self.output.read_u32().await? as usize;
        if length > most_bytes {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut payload = vec![0; length];
        self.output.read_exact(&mut payload).await?;
        Ok(payload.into())
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }
}
