//! What a run is asked to do, with its attachments.

use std::path::{Path, PathBuf};

use clap::Args;
use oa_domain::Name;
use oa_domain::limits::{FILE_BYTES, INPUT_BYTES};
use oa_domain::run::{Attachment, ClientTool, RunRequest};

use super::{Behalf, BehalfFlags};
use crate::client::Api;
use crate::error::{About, Error, Result};
use crate::input;

#[derive(Args)]
pub struct Task {
    /// What to do, or - for standard input
    #[arg(value_name = "TASK")]
    input: String,
    /// An image or a recording for the model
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
    attachments: Vec<(&'static str, Vec<u8>)>,
    tools: Vec<ClientTool>,
    behalf: Behalf,
}

impl Task {
    pub fn read(&self) -> Result<Work> {
        let attachment = |path: &PathBuf| Ok((media_type(path)?, input::bytes(path, FILE_BYTES)?));
        let tools = |path: &Path| oa_document::typed(input::document(path)?).about(input::label(path));
        Ok(Work {
            tools: self.tools.as_deref().map(tools).transpose()?.unwrap_or_default(),
            attachments: self.attach.iter().map(attachment).collect::<Result<_>>()?,
            input: input::argument(self.input.clone(), INPUT_BYTES)?,
            behalf: self.behalf.read()?,
        })
    }
}

impl Work {
    pub async fn request(self, team: &Api, agent: Name, stream: bool) -> Result<RunRequest> {
        let mut attachments = Vec::new();
        for (content_type, bytes) in self.attachments {
            let sha256 = team.upload_for(self.behalf.user.as_ref(), bytes).await?;
            attachments.push(Attachment { sha256, content_type: content_type.into() });
        }
        let request =
            RunRequest { attachments, stream, tools: self.tools, ..RunRequest::new(agent, self.input) };
        Ok(self.behalf.applied_to(request))
    }
}

fn media_type(path: &Path) -> Result<&'static str> {
    Ok(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "wav" => "audio/wav",
        "mp3" => "audio/mpeg",
        _ => {
            let advice =
                "an attachment is a .png, .jpg, .gif, .webp, .wav or .mp3; put text in the task itself";
            return Err(Error::invalid(advice).about(path.display()));
        }
    })
}
