//! The files in a conversation that are not text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::BYTES_OF_A_TOKEN;
use crate::RunId;

/// About what vendors charge for a photograph.
const TOKENS_OF_MEDIA: usize = 1500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Media {
    pub kind: MediaKind,
    pub content_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pdf: Option<Pdf>,
    #[serde(flatten)]
    pub content: Content,
}

/// What was read of a PDF, for a model that cannot be given it whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pdf {
    pub pages: u32,
    /// A blob of the PDF's own run, with as much of its text as a model is given at once.
    pub text: String,
    pub text_bytes: usize,
    /// What that text lacks, such as the pages that are scans.
    pub gaps: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// How media are kept and queued.
    Blob(BlobRef),
    /// Base64, which the provider function puts in a blob's place.
    Data(String),
}

/// One of a run's blobs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobRef {
    pub name: String,
    /// None for the run in whose journal or request it stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<RunId>,
}

impl BlobRef {
    pub fn own(name: String) -> Self {
        Self { name, owner: None }
    }

    /// As another run must refer to it, if it stands in `run`.
    pub fn owned_by(self, run: RunId) -> Self {
        Self { owner: self.owner.or(Some(run)), ..self }
    }
}

impl Media {
    /// None for a type that no model takes.
    pub fn new(content_type: &str, name: Option<String>, content: Content) -> Option<Self> {
        Some(Self {
            kind: MediaKind::of(content_type)?,
            content_type: content_type.into(),
            name,
            pdf: None,
            content,
        })
    }

    pub fn blob(&self) -> Option<&BlobRef> {
        match &self.content {
            Content::Blob(blob) => Some(blob),
            Content::Data(_) => None,
        }
    }

    pub fn owned_by(self, run: RunId) -> Self {
        match self.content {
            Content::Blob(blob) => Self { content: Content::Blob(blob.owned_by(run)), ..self },
            Content::Data(_) => self,
        }
    }

    /// Its own blob, and that of its text.
    pub fn blobs(&self) -> impl Iterator<Item = BlobRef> {
        let text = self
            .blob()
            .zip(self.pdf.as_ref())
            .map(|(own, pdf)| BlobRef { name: pdf.text.clone(), owner: own.owner });
        self.blob().cloned().into_iter().chain(text)
    }

    /// Empty for a blob that has not been read.
    pub fn data(&self) -> &str {
        match &self.content {
            Content::Blob(_) => "",
            Content::Data(base64) => base64,
        }
    }

    /// What a note or a warning calls it.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.content_type)
    }

    pub(super) fn weight(&self) -> usize {
        self.pdf.as_ref().map_or(0, |pdf| pdf.text_bytes).max(TOKENS_OF_MEDIA * BYTES_OF_A_TOKEN)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MediaKind {
    Image,
    Audio,
    Pdf,
}

impl MediaKind {
    /// The kind of a content type that vendors take.
    pub fn of(content_type: &str) -> Option<Self> {
        match content_type {
            "image/png" | "image/jpeg" | "image/gif" | "image/webp" => Some(Self::Image),
            "audio/wav" | "audio/mpeg" | "audio/ogg" | "audio/flac" | "audio/mp4" | "audio/webm" => {
                Some(Self::Audio)
            }
            "application/pdf" => Some(Self::Pdf),
            _ => None,
        }
    }
}

crate::display_as_serialized!(MediaKind);
