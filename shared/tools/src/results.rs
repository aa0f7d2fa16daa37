//! Results that are too long to give a model whole.

use oa_domain::RunRef;
use oa_domain::limits::{INLINE_RESULT_BYTES, TOOL_RESULT_BYTES};
use oa_domain::model::{BlobRef, Content, Media, MediaKind};
use oa_domain::text::head;
use oa_domain::tool::ToolOutput;
use oa_journal::Outcome;
use oa_runs::Runs;
use oa_store::StoreError;

/// Leaves room for the note after it, so that a part is never itself too long.
const PART_BYTES: usize = INLINE_RESULT_BYTES - 256;

pub struct Results(pub(crate) Runs);

impl Results {
    /// The call has been made, so this cannot fail: what cannot be stored is reported as missing.
    pub async fn keep(&self, run: RunRef, output: ToolOutput) -> Outcome {
        let ToolOutput { text, is_error, media, notice } = output;
        let mut outcome = match text.len() {
            ..=INLINE_RESULT_BYTES => Outcome::text(text),
            bytes if bytes > TOOL_RESULT_BYTES => return Outcome::error("The result is larger than 8 MiB."),
            _ => match self.0.put_blob(run, text.clone().into()).await {
                Ok(id) => Outcome { stored: Some(id.clone()), ..Outcome::text(part(&text, &id, 0)) },
                Err(error) => {
                    Outcome::text(format!("{}{}", head(&text, PART_BYTES), lost("The rest", &error)))
                }
            },
        };
        for (content_type, bytes) in media.into_iter().filter(|(label, _)| MediaKind::of(label).is_some()) {
            let Some((kind, content_type)) = identify(&content_type, &bytes) else {
                outcome.text += "\n\n[An image in this result is left out: it is no PNG, JPEG, GIF or WebP.]";
                continue;
            };
            match self.0.put_blob(run, bytes.into()).await {
                Ok(name) => outcome.media.push(Media {
                    kind,
                    content_type,
                    content: Content::Blob(BlobRef::own(name)),
                }),
                Err(error) => outcome.text += &lost("An attachment", &error),
            }
        }
        Outcome { is_error, notice, ..outcome }
    }

    pub async fn whole(&self, run: RunRef, id: &str) -> Result<String, StoreError> {
        Ok(String::from_utf8_lossy(&self.0.blob(run, id).await?).into_owned())
    }

    pub(crate) async fn part(
        &self,
        run: RunRef,
        blob: &BlobRef,
        offset: usize,
    ) -> Result<ToolOutput, StoreError> {
        let (owner, id) = (run.sibling(blob.owner.unwrap_or(run.id)), &blob.name);
        Ok(match str::from_utf8(&self.0.blob(owner, id).await?) {
            Ok(text) if offset < text.len() => ToolOutput::text(part(text, id, offset)),
            Ok(text) => ToolOutput::error(format!("The result ends at offset {}.", text.len())),
            Err(_) => ToolOutput::error("That result is not text."),
        })
    }
}

/// Servers often mislabel images. A vendor refuses a request with one, and so every later request of
/// that conversation, retried or not.
fn identify(label: &str, bytes: &[u8]) -> Option<(MediaKind, String)> {
    let kind = MediaKind::of(label)?;
    let content_type = if kind == MediaKind::Image { infer::get(bytes)?.mime_type() } else { label };
    (MediaKind::of(content_type)? == kind).then(|| (kind, content_type.into()))
}

fn part(text: &str, id: &str, offset: usize) -> String {
    let start = text.floor_char_boundary(offset);
    let part = head(&text[start..], PART_BYTES);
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
        let read = part(&text, &"a".repeat(24), 4);
        assert!(read.starts_with('日') && read.contains("[Bytes 3 to 32514 of 90000."));
        assert!(read.len() <= INLINE_RESULT_BYTES);
    }
}
