//! What a run is asked to do, with its attachments.

use std::path::{Path, PathBuf};

use clap::Args;
use oa_domain::Name;
use oa_domain::files::{check_attached, name_in};
use oa_domain::limits::{ATTACHMENT_BYTES, INPUT_BYTES};
use oa_domain::run::{Attachment, ClientTool, RunRequest};

use super::{Behalf, BehalfFlags};
use crate::client::Api;
use crate::error::{About, Result};
use crate::input;

#[derive(Args)]
pub struct Task {
    /// What to do, or - for standard input
    #[arg(value_name = "TASK")]
    input: String,
    /// A file for the agent: text, a PDF, an image, a recording, or any other for its workspace
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// A list of {name, description, parameters}: tools whose calls you answer
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    #[command(flatten)]
    behalf: BehalfFlags,
}

/// A task whose text and files have been read.
pub struct Work {
    input: String,
    attachments: Vec<(Option<String>, Vec<u8>)>,
    tools: Vec<ClientTool>,
    behalf: Behalf,
}

impl Task {
    pub fn read(&self) -> Result<Work> {
        let name =
            |path: &Path| name_in(&path.file_name().filter(|_| path != input::stdin())?.to_string_lossy());
        let attachments = self
            .attach
            .iter()
            .map(|path| Ok((name(path), input::bytes(path, ATTACHMENT_BYTES)?)))
            .collect::<Result<Vec<_>>>()?;
        check_attached(&Vec::from_iter(attachments.iter().map(|(_, bytes)| bytes.len() as u64)))?;
        let tools = |path: &Path| oa_document::typed(input::document(path)?).about(input::label(path));
        Ok(Work {
            tools: self.tools.as_deref().map(tools).transpose()?.unwrap_or_default(),
            attachments,
            input: input::argument(self.input.clone(), INPUT_BYTES)?,
            behalf: self.behalf.read()?,
        })
    }
}

impl Work {
    pub async fn request(self, team: &Api, agent: Name, stream: bool) -> Result<RunRequest> {
        let mut attachments = Vec::new();
        for (name, bytes) in self.attachments {
            let sha256 = team.upload_for(self.behalf.user.as_ref(), bytes).await?;
            attachments.push(Attachment { sha256, name, content_type: None });
        }
        let request =
            RunRequest { attachments, stream, tools: self.tools, ..RunRequest::new(agent, self.input) };
        Ok(self.behalf.applied_to(request))
    }
}
