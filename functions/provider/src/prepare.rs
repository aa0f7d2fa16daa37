//! Fits a request to the model that gets it.

use std::sync::Arc;

use oa_domain::model::{Media, Message, Request, Thinking};

use crate::account::Account;

/// Strips the media that the model cannot take, and the reasoning that it did not write.
pub(crate) fn fit(request: &mut Request, account: &Account) {
    let narrowed = account.provider.model(&request.model.id).and_then(|model| model.media.as_ref());
    let takes = |media: &Media| {
        account.manifest.media.contains(&media.kind)
            && narrowed.is_none_or(|kinds| kinds.contains(&media.kind))
    };
    let origin = account.origin(&request.model.id);
    let is_foreign = |thinking: &Thinking| thinking.origin != origin;
    for message in &mut request.messages {
        // The request was just decoded, so each message has one owner and none is copied.
        match Arc::make_mut(message) {
            Message::Assistant(assistant) => {
                drop(assistant.thinking.take_if(|thinking| is_foreign(thinking)))
            }
            Message::User { text, media } | Message::Tool { text, media, .. } if !media.is_empty() => {
                // Unless it is told, the model answers about a picture that it never saw.
                for left_out in media.extract_if(.., |medium| !takes(medium)) {
                    *text += &format!("\n({} left out: this model cannot take it)", left_out.content_type);
                }
            }
            _ => {}
        }
    }
}
