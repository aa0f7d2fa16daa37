//! From a file to what a model is given of it. Attachments and tools' results come the same way.

use std::fmt::Write as _;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::files::{DOWNLOADS, Extent, INPUTS, Node};
use oa_domain::limits::{ATTACHED_TEXT_BYTES, INLINE_RESULT_BYTES, TOOL_RESULT_BYTES};
use oa_domain::model::{BlobRef, Content, Media, MediaKind, Pdf};
use oa_domain::tool::ToolFile;
use oa_domain::{ResourceId, RunRef};
use oa_engine::{Arrival, Intake};
use oa_journal::{Attached, State, StoredResult};
use oa_ports::BlobKey;
use oa_ports::workspace::{LINK_LIFETIME, PdfText, ReadPdf, Source};
use oa_store::StoreError;
use serde_json::json;

use crate::Results;
use crate::results::part;

const FILES_AT_ONCE: usize = 4;

/// A file that has been stored with its run, and read.
struct File {
    name: Option<String>,
    content_type: String,
    extent: Extent,
    body: Body,
}

enum Body {
    /// `clean` is its copy in UTF-8 with Unix line ends, where that differs.
    Text {
        text: oa_media::Text,
        clean: Option<Extent>,
    },
    Pdf(PdfText),
    Unusable(String),
    /// An image or a recording, which the provider function fits to its model.
    Medium,
    Other,
}

/// What is done with a set of files.
#[derive(Clone, Copy)]
struct Use {
    /// Of text, for all of them together.
    room: usize,
    /// Where they go among the run's files, if anywhere.
    folder: Option<&'static str>,
    /// Whether the run has a use for a file that no model can be given.
    takes_any: bool,
    /// A script or a plan takes a result's text, and can do nothing with a PDF.
    is_data: bool,
}

impl Results {
    pub async fn take_in_attachments(&self, state: &State) -> Result<Intake, StoreError> {
        let origin = &state.origin;
        let reads =
            Vec::from_iter(origin.attachments.iter().map(|attached| self.read_attached(state.run, attached)));
        let files = stream::iter(reads).buffered(FILES_AT_ONCE).try_collect().await?;
        let takes_any = origin.definition.workspace || origin.agent_id == ResourceId::HUB;
        self.present(
            state.run,
            files,
            Use { room: ATTACHED_TEXT_BYTES, folder: Some(INPUTS), takes_any, is_data: false },
        )
        .await
    }

    pub(crate) async fn take_in(
        &self,
        state: &State,
        given: Vec<ToolFile>,
        is_data: bool,
    ) -> Result<Intake, StoreError> {
        let mut files = Vec::new();
        for ToolFile { name, content_type, bytes } in given {
            let content_type = oa_media::content_type(&bytes, Some(&content_type), name.as_deref());
            files.push(self.read(state.run, name, content_type, self.store(state.run, bytes).await?).await?);
        }
        let (takes_any, room) = (
            state.origin.definition.workspace,
            if is_data { TOOL_RESULT_BYTES / 2 } else { INLINE_RESULT_BYTES },
        );
        self.present(
            state.run,
            files,
            Use { room, folder: takes_any.then_some(DOWNLOADS), takes_any, is_data },
        )
        .await
    }

    async fn read_attached(&self, run: RunRef, attached: &Attached) -> Result<File, StoreError> {
        let Attached { sha256, name, content_type, passed_on } = attached.clone();
        let own = BlobRef::own(sha256.clone());
        let Some(extent) = passed_on else {
            let first = self.ports.blobs.get_range(&BlobKey::of(run, &own), 0..1).await?;
            let extent = Extent { blob: own, offset: 0, size: first.map_or(0, |first| first.total), sha256 };
            return self.read(run, name, content_type.unwrap_or_default(), extent).await;
        };
        let head = Extent { size: extent.size.min(oa_media::HEAD_BYTES as u64), ..extent.clone() };
        let content_type =
            oa_media::content_type(&self.bytes(run, &head).await?, content_type.as_deref(), name.as_deref());
        if MediaKind::of(&content_type).is_none() {
            return self.read(run, name, content_type, extent).await;
        }
        // A vendor is sent whole blobs.
        self.ports
            .transfers
            .copy_range(&BlobKey::of(run, &extent.blob), extent.range(), &BlobKey::of(run, &own))
            .await?;
        self.read(run, name, content_type, Extent { blob: own, offset: 0, ..extent }).await
    }

    async fn read(
        &self,
        run: RunRef,
        name: Option<String>,
        content_type: String,
        extent: Extent,
    ) -> Result<File, StoreError> {
        let body = match MediaKind::of(&content_type) {
            Some(MediaKind::Pdf) => {
                let link =
                    self.ports.transfers.link_to_read(&BlobKey::of(run, &extent.blob), LINK_LIFETIME).await?;
                let read = self
                    .ports
                    .invoker
                    .call(ReadPdf(Source { team: run.team, link, size: extent.size }))
                    .await?;
                read.map_or_else(Body::Unusable, Body::Pdf)
            }
            Some(MediaKind::Image | MediaKind::Audio) => Body::Medium,
            None if oa_media::is_text(&content_type) => {
                let bytes = self.bytes(run, &extent).await?;
                let text = oa_media::text(&bytes, &content_type);
                let clean = match text.invalid_as.is_none() && bytes != text.text {
                    true => Some(self.store(run, text.text.clone().into()).await?),
                    false => None,
                };
                Body::Text { text, clean }
            }
            None => Body::Other,
        };
        Ok(File { name, content_type, extent, body })
    }

    async fn bytes(&self, run: RunRef, extent: &Extent) -> Result<Bytes, StoreError> {
        self.runs.file(run, extent).await?.ok_or_else(|| StoreError::Corrupt {
            key: extent.blob.name.clone(),
            cause: "it is missing".into(),
        })
    }

    async fn present(&self, run: RunRef, files: Vec<File>, usage: Use) -> Result<Intake, StoreError> {
        let (mut intake, share) =
            (Intake::default(), oa_domain::text::fair_share(files.iter().map(File::text_bytes), usage.room));
        for file in files {
            intake.arrivals.extend(usage.folder.map(|folder| file.arrival(folder, self.ports.clock.now())));
            let label = file.name.clone().unwrap_or_else(|| file.content_type.clone());
            let medium = Media::new(&file.content_type, file.name, Content::Blob(file.extent.blob));
            let mut remarks = Vec::new();
            match file.body {
                Body::Medium => intake.reading.media.extend(medium),
                Body::Text { text: oa_media::Text { text, invalid_as }, .. } => {
                    let shown = self.cut(run, &label, text, share, &mut intake).await?;
                    let _ = write!(intake.reading.text, "\n\n{}", framed(&label, &shown));
                    remarks.extend(invalid_as.map(|it| format!("is not all valid {it}, so parts show as \u{fffd}: save it as UTF-8")));
                }
                Body::Pdf(PdfText { pages, text, gaps }) => {
                    let shown = framed(&label, &self.cut(run, &label, text, share, &mut intake).await?);
                    if usage.is_data {
                        let _ = write!(intake.reading.text, "\n\n{shown}");
                        remarks.extend(gaps.iter().map(|gap| format!("is given as its text, and {gap}")));
                    } else {
                        let text_bytes = shown.len();
                        let pdf = Pdf { pages, text: self.runs.put_blob(run, shown.into()).await?, text_bytes, gaps };
                        intake.reading.media.extend(medium.map(|medium| Media { pdf: Some(pdf), ..medium }));
                    }
                }
                Body::Unusable(why) => remarks.push(format!("left out: {why}")),
                Body::Other if usage.takes_any => {}
                Body::Other => remarks.push(format!(
                    "left out: no model takes a file of the type {}, which an agent with `workspace: true` can open",
                    file.content_type
                )),
            }
            for remark in remarks {
                let _ = write!(intake.reading.text, "\n({label} {remark})");
                intake.warnings.push(format!("{label} {remark}"));
            }
        }
        Ok(intake)
    }

    /// The start of a text that is longer than its share. The whole is a stored result.
    async fn cut(
        &self,
        run: RunRef,
        label: &str,
        text: String,
        share: usize,
        intake: &mut Intake,
    ) -> Result<String, StoreError> {
        if text.len() <= share {
            return Ok(text);
        }
        let id = self.runs.put_blob(run, text.clone().into()).await?;
        intake.warnings.push(format!(
            "{label} has {} bytes of text: the model is given the first {share} as text, and can read on with read_result",
            text.len()
        ));
        intake.documents.push(StoredResult { blob: BlobRef::own(id.clone()), tool: label.into() });
        Ok(part(&text, &id, 0, share))
    }
}

impl File {
    fn text_bytes(&self) -> usize {
        match &self.body {
            Body::Text { text: oa_media::Text { text, .. }, .. } | Body::Pdf(PdfText { text, .. }) => {
                text.len()
            }
            Body::Unusable(_) | Body::Medium | Body::Other => 0,
        }
    }

    fn arrival(&self, folder: &str, now: oa_domain::Timestamp) -> Arrival {
        let name =
            self.name.clone().unwrap_or_else(|| format!("file{}", oa_media::extension(&self.content_type)));
        let (path, as_it_came) = (format!("{folder}/{name}"), Node::file(self.extent.clone(), now));
        let as_it_came = Node { content_type: Some(self.content_type.clone()), ..as_it_came };
        match &self.body {
            Body::Text { clean: Some(clean), .. } => {
                Arrival { path, node: Node::file(clean.clone(), now), original: Some(as_it_came) }
            }
            _ => Arrival { path, node: as_it_came, original: None },
        }
    }
}

fn framed(label: &str, text: &str) -> String {
    format!("<file name={}>\n{}\n</file>", json!(label), text.strip_suffix('\n').unwrap_or(text))
}
