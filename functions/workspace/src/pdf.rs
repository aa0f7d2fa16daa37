//! The text of a PDF, and what that lacks.

mod notes;
mod page;

use std::fmt::Write as _;

use hayro_interpret::hayro_syntax::object::Dict;
use hayro_interpret::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use hayro_interpret::{InterpreterCache, InterpreterSettings};
use oa_domain::limits::{MIB, TOOL_RESULT_BYTES};
use oa_domain::text::{clip, head};
use oa_ports::workspace::{PdfText, Unusable};

use self::page::Flaw;

pub fn read(bytes: Vec<u8>) -> Result<PdfText, Unusable> {
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => {
            "it is encrypted, and needs a password: attach a copy that has none"
        }
        LoadPdfError::Decryption(_) => {
            "it is encrypted in a way that oa cannot read: attach a copy that is not"
        }
        LoadPdfError::Invalid => "it is damaged, and cannot be read as a PDF",
    })?;
    let (cache, settings, pages) = (InterpreterCache::new(), InterpreterSettings::default(), pdf.pages());
    if pages.is_empty() {
        return Err("it has no pages".into());
    }
    let (mut text, mut flaws, mut gaps, mut has_text) = (String::new(), Vec::new(), Vec::new(), false);
    for (page, number) in pages.iter().zip(1..) {
        let (words, flaw) = page::read(page, &cache, settings.clone());
        has_text |= !words.is_empty();
        flaws.extend(flaw.map(|flaw| (flaw, number)));
        let _ = write!(text, "[Page {number}]\n{words}{}\n\n", notes::read(page));
        if text.len() > TOOL_RESULT_BYTES {
            text.truncate(head(&text, TOOL_RESULT_BYTES).len());
            gaps.push(format!("that ends on page {number}, at the limit of {} MiB", TOOL_RESULT_BYTES / MIB));
            break;
        }
    }
    for (flaw, lack) in [
        (Flaw::Scanned, "scanned or drawn, with no text to read; oa has no OCR"),
        (Flaw::Unmapped, "in a font that does not say what its characters are"),
        (Flaw::Damaged, "damaged"),
    ] {
        let numbers = Vec::from_iter(flaws.iter().filter(|(it, _)| *it == flaw).map(|(_, number)| *number));
        gaps.extend((!numbers.is_empty()).then(|| format!("{} {lack}", listed(&numbers))));
    }
    let catalog = pdf.xref().get::<Dict<'_>>(pdf.xref().root_id());
    let stated = catalog.and_then(|it| it.get::<Dict<'_>>("Pages")?.get::<usize>("Count"));
    let lacking = stated.filter(|stated| *stated > pages.len());
    gaps.extend(
        lacking.map(|stated| format!("only {} of its {stated} pages are there: it is damaged", pages.len())),
    );
    gaps.extend((!has_text && gaps.is_empty()).then(|| "its pages are blank".into()));
    Ok(PdfText { pages: pages.len() as u32, text: text.trim_end().into(), gaps })
}

fn listed(pages: &[u32]) -> String {
    let spans = pages.chunk_by(|page, next| page + 1 == *next).map(|span| match span {
        [first, .., last] => format!("{first}-{last}"),
        _ => span.iter().map(u32::to_string).collect(),
    });
    let spans = Vec::from_iter(spans).join(", ");
    if pages.len() == 1 { format!("page {spans} is") } else { format!("pages {} are", clip(&spans, 200)) }
}
