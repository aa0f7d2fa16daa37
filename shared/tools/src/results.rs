//! Keeping what a tool gave: a text too long to give a model whole, and its files.

use bytes::Bytes;
use oa_domain::RunRef;
use oa_domain::files::Extent;
use oa_domain::limits::{INLINE_RESULT_BYTES, TOOL_RESULT_BYTES};
use oa_domain::model::BlobRef;
use oa_domain::text::head;
use oa_domain::tool::{ToolOutput, sha256_hex};
use oa_engine::{Intake, Report};
use oa_journal::{Outcome, Reading, State};
use oa_ports::{BlobKey, Ports};
use oa_runs::Runs;
use oa_store::StoreError;

/// Leaves room for the note after it, so that a part is never itself too long.
const PART_BYTES: usize = INLINE_RESULT_BYTES - 256;

pub struct Results {
    pub(crate) runs: Runs,
    pub(crate) ports: Ports,
}

impl Results {
    /// The call has been made, so this cannot fail: what cannot be stored is reported as missing.
    ///
    /// With `is_data` a script or a plan takes the text, which so has that of its files in it.
    pub async fn keep(&self, state: &State, output: ToolOutput, is_data: bool) -> Report {
        let ToolOutput { mut text, is_error, files, notice } = output;
        let intake = self.take_in(state, files, is_data).await.unwrap_or_else(|error| {
            let reading = Reading { text: lost("A file", &error), media: Vec::new() };
            Intake {
                reading,
                warnings: vec!["a file of a tool's result could not be stored or read".into()],
                ..Intake::default()
            }
        });
        let Intake { mut reading, documents, arrivals, warnings } = intake;
        if is_data {
            text += &std::mem::take(&mut reading.text);
        }
        let mut outcome = match text.len() {
            ..=INLINE_RESULT_BYTES => Outcome::text(text),
            bytes if bytes > TOOL_RESULT_BYTES => {
                return Outcome::error("The result is larger than 8 MiB.").into();
            }
            _ => match self.runs.put_blob(state.run, text.clone().into()).await {
                Ok(id) => {
                    Outcome { stored: Some(id.clone()), ..Outcome::text(part(&text, &id, 0, PART_BYTES)) }
                }
                Err(error) => {
                    Outcome::text(format!("{}{}", head(&text, PART_BYTES), lost("The rest", &error)))
                }
            },
        };
        outcome.text += &reading.text;
        Report {
            outcome: Outcome { is_error, notice, media: reading.media, documents, ..outcome },
            arrivals,
            warnings,
        }
    }

    pub(crate) async fn store(&self, run: RunRef, bytes: Bytes) -> Result<Extent, StoreError> {
        let (sha256, size) = (sha256_hex(&bytes), bytes.len() as u64);
        self.ports.blobs.put(&BlobKey::run(run).join(&sha256), bytes).await?;
        Ok(Extent { blob: BlobRef::own(sha256.clone()), offset: 0, size, sha256 })
    }

    pub async fn whole(&self, run: RunRef, blob: &BlobRef) -> Result<String, StoreError> {
        Ok(String::from_utf8_lossy(
            &self.runs.blob(run.sibling(blob.owner.unwrap_or(run.id)), &blob.name).await?,
        )
        .into_owned())
    }

    pub(crate) async fn part(
        &self,
        run: RunRef,
        blob: &BlobRef,
        offset: usize,
    ) -> Result<ToolOutput, StoreError> {
        let (owner, id) = (run.sibling(blob.owner.unwrap_or(run.id)), &blob.name);
        Ok(match str::from_utf8(&self.runs.blob(owner, id).await?) {
            Ok(text) if offset < text.len() => ToolOutput::text(part(text, id, offset, PART_BYTES)),
            Ok(text) => ToolOutput::error(format!("The result ends at offset {}.", text.len())),
            Err(_) => ToolOutput::error("That result is not text."),
        })
    }
}

pub(crate) fn part(text: &str, id: &str, offset: usize, bytes: usize) -> String {
    let start = text.floor_char_boundary(offset);
    let part = head(&text[start..], bytes);
    let (end, all) = (start + part.len(), text.len());
    if end == all {
        return format!("{part}\n\n[Bytes {start} to {end}: the end of the result.]");
    }
    format!(
        "{part}\n\n[Bytes {start} to {end} of {all}. To read on, call read_result with \
         {{\"id\": \"{id}\", \"offset\": {end}}}.]"
    )
}

fn lost(what: &str, error: &StoreError) -> String {
    tracing::warn!(%error, "part of a tool's result could not be stored");
    format!("\n\n[{what} of this result could not be stored.]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_never_splits_a_character_or_needs_storing_itself() {
        let text = "日".repeat(30_000);
        let read = part(&text, &"a".repeat(24), 4, PART_BYTES);
        assert!(read.starts_with('日') && read.contains("[Bytes 3 to 32514 of 90000."));
        assert!(read.len() <= INLINE_RESULT_BYTES);
    }
}
