//! Which of a request's images and audio a model is given.

use std::sync::Arc;

use oa_domain::limits::MIB;
use oa_domain::model::{Feature, Media, MediaKind, Message, Request};

use crate::account::Account;
use crate::dialect::Rules;

/// The vendors that limit an image's sides also limit its base64, and allow less in a request of many.
const IMAGE_BYTES: usize = 5 * MIB / 4 * 3;
const MANY_IMAGES: usize = 20;
const SIDE_AMONG_MANY: usize = 2_000;

/// What was left out, for the run's warnings.
#[derive(Default)]
pub(crate) struct LeftOut(pub Vec<String>);

impl LeftOut {
    /// Unless it is told, the model answers about a picture that it never saw.
    pub fn note(&mut self, text: &mut String, medium: &Media, why: &str) {
        let note = format!("{} left out: {why}", medium.content_type);
        *text += &format!("\n({note})");
        self.0.extend((!self.0.contains(&note)).then_some(note));
    }

    /// Takes out the media of which `why_not` has something to say.
    pub fn remove(
        &mut self,
        request: &mut Request,
        why_not: impl Fn(&Message, &Media) -> Option<&'static str>,
    ) {
        for message in request.messages.iter_mut().filter(|message| !message.media().is_empty()) {
            let reasons: Vec<_> = message.media().iter().map(|medium| why_not(message, medium)).collect();
            let Some((text, media)) = Arc::make_mut(message).content_mut() else { continue };
            for (medium, why) in std::mem::take(media).into_iter().zip(reasons) {
                match why {
                    Some(why) => self.note(text, &medium, why),
                    None => media.push(medium),
                }
            }
        }
    }
}

pub(crate) fn leave_out_refused(
    request: &mut Request,
    account: &Account,
    rules: &Rules,
    left_out: &mut LeftOut,
) {
    let narrowed = account.provider.model(&request.model.id).and_then(|model| model.media.as_ref());
    let takes = |kind: &MediaKind| {
        account.manifest.media.contains(kind)
            && narrowed.is_none_or(|kinds| kinds.contains(kind))
            && (*kind != MediaKind::Image || rules.has(Feature::Images))
    };
    left_out.remove(request, |_, medium| (!takes(&medium.kind)).then_some("this model cannot take it"));
}

/// Gives a judge of each file's size, to be asked of the newest first. It says why one cannot go.
pub(crate) fn misfit(rules: &Rules) -> impl FnMut(&Media, &[u8]) -> Option<String> + use<> {
    let (limit, mut taken, mut has_large) = (rules.image_side, 0, false);
    move |medium, bytes| {
        let limit = limit.filter(|_| medium.kind == MediaKind::Image)? as usize;
        let (width, height) = imagesize::blob_size(bytes).map_or((0, 0), |size| (size.width, size.height));
        let is_large = width.max(height) > SIDE_AMONG_MANY;
        if width.max(height) > limit {
            return Some(format!("it is {width} by {height}, and this model takes {limit} pixels a side"));
        } else if bytes.len() > IMAGE_BYTES {
            return Some("it is larger than the 3.75 MiB that this model takes".into());
        } else if taken >= MANY_IMAGES && (has_large || is_large) {
            return Some(format!(
                "this model takes {MANY_IMAGES} images when any is over {SIDE_AMONG_MANY} pixels"
            ));
        }
        (taken, has_large) = (taken + 1, has_large || is_large);
        None
    }
}

/// The media of a turn's results then follow them all.
pub(super) fn move_out_of_results(messages: &mut Vec<Arc<Message>>) {
    let (mut all, mut media) = (std::mem::take(messages).into_iter().peekable(), Vec::new());
    while let Some(mut message) = all.next() {
        if !message.media().is_empty()
            && let Message::Tool { media: own, .. } = Arc::make_mut(&mut message)
        {
            media.append(own);
        }
        messages.push(message);
        if !media.is_empty() && !all.peek().is_some_and(|next| matches!(**next, Message::Tool { .. })) {
            let text = "The media in the tool results above:".into();
            messages.push(Arc::new(Message::User { text, media: std::mem::take(&mut media) }));
        }
    }
}
