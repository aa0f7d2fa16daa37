//! Gives each call a process, serves its reads, and stores what it wrote. It interprets no file and no command.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use oa_child::{Child, Confinement, Launcher, Slots};
use oa_domain::TeamId;
use oa_domain::limits::{ATTACHED_BYTES, COMMAND, MIB, WORKSPACE_BYTES};
use oa_ports::workspace::{
    CommandOutcome, PdfText, ReadPdf, RunCommand, ScaleImage, Source, Unusable, WorkspaceCall,
};
use oa_ports::{Link, Links, PortError, message};
use serde::de::DeserializeOwned;

use crate::job::{Job, SUBCOMMAND, Said};
use crate::limits;
use crate::reader::Reader;

/// These bound a local host's memory. On Lambda each call has a machine to itself.
const SHARED_SLOTS: usize = 4;
const SLOTS_OF_A_TEAM: usize = 2;
/// With its own limit, this keeps a call within the time that its caller has.
const LONGEST_WAIT: Duration = Duration::from_secs(150);
/// How long past its limit a command has to stop by itself.
const GRACE: Duration = Duration::from_secs(2);
const ANSWER_BYTES: usize = 64 * MIB;

pub struct Supervisor {
    launcher: Launcher,
    links: Arc<dyn Links>,
    slots: Slots,
}

struct Work<'a> {
    team: TeamId,
    job: Job,
    source: Option<Source>,
    reader: Reader<'a>,
    /// For what it writes.
    destination: Option<Link>,
    time: Duration,
}

enum Fault {
    /// The child died, or broke the protocol.
    Child,
    Host(PortError),
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Child
    }
}

impl Supervisor {
    pub fn new(launcher: Launcher, links: Arc<dyn Links>) -> Self {
        Self { launcher, links, slots: Slots::new(SHARED_SLOTS, SLOTS_OF_A_TEAM) }
    }

    /// Answers an encoded [`WorkspaceCall`].
    pub async fn answer(&self, payload: Bytes) -> Result<Bytes, PortError> {
        let conversion = |job, source: Source, destination| Work {
            team: source.team,
            job,
            source: Some(source),
            reader: Reader::new(&*self.links, &BTreeMap::new(), Vec::new()),
            destination,
            time: limits::CONVERSION,
        };
        match message::decode(&payload).map_err(|error| PortError::new("reading a call", &error))? {
            WorkspaceCall::RunCommand(RunCommand { team, command, links, pack_link }) => {
                let (reader, job) = (Reader::new(&*self.links, &command.files, links), Job::Command(command));
                let work =
                    Work { team, job, source: None, reader, destination: Some(pack_link), time: COMMAND };
                message::encode(
                    &self.supervise(work).await?.unwrap_or_else(|why| CommandOutcome::Stopped { why }),
                )
            }
            WorkspaceCall::ReadPdf(ReadPdf(source)) => message::encode(
                &self
                    .supervise::<Result<PdfText, Unusable>>(conversion(Job::Pdf, source, None))
                    .await?
                    .flatten(),
            ),
            WorkspaceCall::ScaleImage(ScaleImage { source, bounds, to }) => {
                let work = conversion(Job::Image(bounds), source, Some(to));
                message::encode(&self.supervise::<Result<(), Unusable>>(work).await?.flatten())
            }
        }
    }

    /// The inner error says why the child gave no answer.
    async fn supervise<T: DeserializeOwned>(
        &self,
        mut work: Work<'_>,
    ) -> Result<Result<T, String>, PortError> {
        let busy = |_| PortError { operation: "starting a workspace", cause: "too many are at work".into() };
        let _slot =
            tokio::time::timeout(LONGEST_WAIT, self.slots.take(Some(work.team))).await.map_err(busy)?;
        let input = match &work.source {
            Some(Source { link, size, .. }) => {
                match self.links.read(link, 0..(*size).clamp(1, ATTACHED_BYTES as u64)).await? {
                    None => return Ok(Err("it has been deleted".into())),
                    bytes => bytes,
                }
            }
            None => None,
        };
        let started = self.launcher.start(SUBCOMMAND, Confinement::Sealed, Some(limits::MEMORY as u64)).await;
        let child = started.map_err(|error| PortError::new("starting a workspace", &error))?;
        let (answer, written) =
            match tokio::time::timeout(work.time + GRACE, converse(child, &mut work, input)).await {
                Ok(Ok(done)) => done,
                Ok(Err(Fault::Host(error))) => return Err(error),
                Ok(Err(Fault::Child)) => {
                    return Ok(Err(format!(
                        "it needed more than {} MiB of memory, or crashed",
                        limits::MEMORY / MIB
                    )));
                }
                Err(_) => {
                    return Ok(Err(format!("it took longer than the limit of {} s", work.time.as_secs())));
                }
            };
        if let Some(destination) = work.destination.filter(|_| !written.is_empty()) {
            self.links.write(&destination, written).await?;
        }
        Ok(Ok(answer))
    }
}

async fn converse<T: DeserializeOwned>(
    mut child: Child,
    work: &mut Work<'_>,
    input: Option<Bytes>,
) -> Result<(T, Bytes), Fault> {
    child.send(&serde_json::to_vec(&work.job).map_err(io::Error::from)?).await?;
    if let Some(input) = input {
        child.send(&input).await?;
    }
    loop {
        match serde_json::from_slice(&child.receive(ANSWER_BYTES).await?).map_err(io::Error::from)? {
            Said::Done(answer) => return Ok((answer, child.receive(WORKSPACE_BYTES).await?)),
            Said::Read(path) => {
                let bytes = work.reader.read(&path).await.map_err(Fault::Host)?;
                child.send(&[bytes.is_some().into()]).await?;
                if let Some(bytes) = bytes {
                    child.send(&bytes).await?;
                }
            }
        }
    }
}
