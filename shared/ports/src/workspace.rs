//! What the workspace function is asked, and what it answers.
//!
//! Its role can reach nothing, so each call carries links to all that it may read and write. Whatever a command
//! or a file does wrong is an answer; a [`crate::PortError`] means that the function itself could not be run.

use std::collections::BTreeMap;
use std::time::Duration;

use oa_domain::TeamId;
use oa_domain::files::{Changes, Node};
use oa_domain::model::BlobRef;
use serde::{Deserialize, Serialize};

use crate::Link;
use crate::invoke::answers;

/// Longer than a call waits for its turn and runs.
pub const LINK_LIFETIME: Duration = oa_domain::limits::TOOL_CALL;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceCall {
    RunCommand(RunCommand),
    ReadPdf(ReadPdf),
    ScaleImage(ScaleImage),
}

/// It changes nothing that exists, so it can be asked again.
#[derive(Serialize, Deserialize)]
pub struct RunCommand {
    pub team: TeamId,
    pub command: Command,
    /// One for each blob that the files are in.
    pub links: Vec<(BlobRef, Link)>,
    /// Where the bytes of the files that it writes are put.
    pub pack_link: Link,
}

#[derive(Serialize, Deserialize)]
pub struct Command {
    pub text: String,
    /// By absolute path. Only those under `/work` can be changed.
    pub files: BTreeMap<String, Node>,
    /// What the blob behind [`RunCommand::pack_link`] is called.
    pub pack: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandOutcome {
    /// `changes` come from a process that ran untrusted code, and must be checked.
    Exited { status: i32, stdout: String, stderr: String, changes: Changes },
    /// It passed a limit or could not be read, and has changed nothing.
    Stopped { why: String },
}

/// A whole blob.
#[derive(Serialize, Deserialize)]
pub struct Source {
    pub team: TeamId,
    pub link: Link,
    pub size: u64,
}

#[derive(Serialize, Deserialize)]
pub struct ReadPdf(pub Source);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PdfText {
    pub pages: u32,
    pub text: String,
    /// What the text lacks, each as a clause.
    pub gaps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ScaleImage {
    pub source: Source,
    pub bounds: Bounds,
    /// Is given a PNG or a JPEG.
    pub to: Link,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Bounds {
    pub side: u32,
    pub bytes: usize,
}

/// Why a file cannot be used, as a clause.
pub type Unusable = String;

answers!(Workspace, WorkspaceCall: RunCommand => CommandOutcome, ReadPdf => Result<PdfText, Unusable>, ScaleImage => Result<(), Unusable>);
