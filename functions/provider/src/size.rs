//! How many tokens a call takes, where no vendor has counted them.

use oa_domain::model::{Assistant, BYTES_OF_A_TOKEN, MediaKind, Message, Request, Tokens};

use crate::media::PDF_PAGES;

/// What a vendor adds of its own: its tool instructions, and the marks around each message.
const FRAMING: usize = 1_000;
const FRAMING_OF_A_MESSAGE: usize = 16;
/// The dearest model's charge for a large image, and for an hour of speech.
const MOST_OF_AN_IMAGE: usize = 50_000;
const MOST_OF_AUDIO: usize = 120_000;
/// A vendor shows its model each page of a PDF, beside its text.
const MOST_OF_A_PAGE: usize = 5_000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Size {
    pub likely_input: u64,
    /// No token is shorter than a byte.
    pub most_input: u64,
    pub most_output: u64,
}

impl Size {
    pub fn of(request: &Request) -> Self {
        let tools =
            request.tools.iter().map(|t| t.name.len() + t.description.len() + t.parameters.to_string().len());
        let prefix = request.system.len() + tools.sum::<usize>();
        let schema = request.output_schema.as_ref().map_or(0, |schema| schema.to_string().len());
        Self {
            likely_input: tokens_in(prefix + request.messages.iter().map(|it| it.weight()).sum::<usize>()),
            most_input: (FRAMING
                + prefix
                + schema
                + request.messages.iter().map(|it| most(it)).sum::<usize>()) as u64,
            most_output: request.params.max_tokens().into(),
        }
    }

    /// For a call that gives no tokens back.
    pub fn of_input(bytes: usize) -> Self {
        Self { likely_input: tokens_in(bytes), most_input: (FRAMING + bytes) as u64, most_output: 0 }
    }

    /// Fills in what the vendor had not reported when it had sent `written` bytes.
    pub fn estimate(self, reported: Tokens, written: usize) -> Tokens {
        let input = if reported.input == 0 { self.likely_input } else { reported.input };
        Tokens { input, output: reported.output.max(tokens_in(written)), estimated: true, ..reported }
    }
}

pub(crate) fn written(reply: &Assistant) -> usize {
    let calls = reply.tool_calls.iter().map(|call| call.name.len() + call.arguments.len());
    calls.sum::<usize>()
        + reply.text.len()
        + reply.thinking.as_ref().map_or(0, |thinking| thinking.text.len())
}

fn most(message: &Message) -> usize {
    let media = message.media().iter().map(|medium| match medium.kind {
        MediaKind::Image => MOST_OF_AN_IMAGE,
        MediaKind::Audio => MOST_OF_AUDIO,
        MediaKind::Pdf => medium
            .pdf
            .as_ref()
            .map_or(0, |pdf| pdf.text_bytes + pdf.pages.min(PDF_PAGES) as usize * MOST_OF_A_PAGE),
    });
    let reasoning = match message {
        Message::Assistant(Assistant { thinking: Some(thinking), .. }) => thinking.replay.len(),
        _ => 0,
    };
    FRAMING_OF_A_MESSAGE + message.size() + reasoning + media.sum::<usize>()
}

fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_OF_A_TOKEN) as u64
}
