//! A PDF goes whole to a model that reads them, within the vendor's limits, and otherwise as its text.

use oa_domain::limits::MIB;
use oa_domain::model::{BlobRef, Failure, Feature, Media, MediaKind};
use oa_plugin::kinds::BuiltIn;
use oa_ports::BlobKey;

use super::{Fitter, Form, deleted};

/// For the PDFs of one request together. They are the lowest of the main vendors' limits.
pub(crate) const PDF_PAGES: u32 = 100;
const PDF_BYTES: usize = 14 * MIB;
const BEDROCK_DOCUMENTS: usize = 5;
const BEDROCK_BYTES: usize = 4_500_000;

/// The PDFs that a request already has whole.
#[derive(Default)]
pub(super) struct Sent {
    count: usize,
    pages: u32,
    bytes: usize,
}

impl Fitter<'_> {
    pub(super) async fn pdf(&mut self, medium: &Media, key: BlobKey) -> Result<Form, Failure> {
        let (Some(pdf), Some(blob)) = (&medium.pdf, medium.blob()) else { return Ok(deleted()) };
        let is_on_bedrock = self.rules.kind == Some(BuiltIn::Bedrock);
        let most = (PDF_BYTES - self.pdfs.bytes).min(self.files.room()).min(if is_on_bedrock {
            BEDROCK_BYTES
        } else {
            PDF_BYTES
        });
        let has_room = self.pdfs.pages.saturating_add(pdf.pages) <= PDF_PAGES
            && !(is_on_bedrock && self.pdfs.count == BEDROCK_DOCUMENTS);
        // Bedrock may read only its text, and would not say what that lacks.
        let reads_it = self.takes(MediaKind::Pdf, Feature::Pdfs) && (!is_on_bedrock || pdf.gaps.is_empty());
        if reads_it
            && has_room
            && !self.refused.pdfs
            && let Some(bytes) = self.get_up_to(&key, most).await?
        {
            self.pdfs.count += 1;
            self.pdfs.pages += pdf.pages;
            self.pdfs.bytes += bytes.len();
            return Ok(Form::whole(medium, key, bytes));
        }
        let why_not = reads_it.then_some(if self.refused.pdfs {
            "the vendor refused it whole"
        } else {
            "the request has no room for it whole"
        });
        let text = BlobKey::of(self.owner.run, &BlobRef { name: pdf.text.clone(), owner: blob.owner });
        let Some(text) = self.get(&text).await? else { return Ok(deleted()) };
        let notes = why_not.iter().map(|why| format!("is given as its text, since {why}"));
        let notes = notes.chain(pdf.gaps.iter().map(|gap| format!("is given as its text, and {gap}")));
        Ok(Form::Text { text: String::from_utf8_lossy(&text).into(), notes: notes.collect() })
    }
}
