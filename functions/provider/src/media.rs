//! The form in which a model is given each of a request's media: whole, scaled down, as text, or not at all.

mod image;
mod pdf;
mod recording;

use std::sync::Arc;

use bytes::Bytes;
use oa_domain::RunRef;
use oa_domain::limits::MIB;
use oa_domain::model::{Content, Failure, FailureKind, Feature, Media, MediaKind, Message, Request};
use oa_ports::BlobKey;
use oa_ports::provider::Terms;

pub(crate) use self::pdf::PDF_PAGES;
use crate::Providers;
use crate::account::Account;
use crate::dialect::Rules;
use crate::direct::unavailable;
use crate::files::{Files, Room};

/// The run that a request is for.
#[derive(Clone)]
pub(crate) struct Owner {
    pub run: RunRef,
    pub terms: Terms,
}

/// What the vendor has refused of this one request, which is no lesson about its model.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Refused {
    pub images_of_tools: bool,
    pub pdfs: bool,
    pub audio: bool,
}

enum Form {
    /// `note` says how it differs from the original.
    Whole {
        key: BlobKey,
        bytes: Bytes,
        content_type: String,
        note: Option<String>,
    },
    /// Each of `notes` says what the text lacks.
    Text {
        text: String,
        notes: Vec<String>,
    },
    LeftOut(String),
}

pub(crate) struct Fitter<'a> {
    providers: &'a Providers,
    account: &'a Account,
    rules: &'a Rules,
    owner: &'a Owner,
    refused: Refused,
    /// The model's own entry may narrow what its kind takes.
    listed: Option<&'a [MediaKind]>,
    images: usize,
    pdfs: pdf::Sent,
    pub files: Files,
    pub warnings: Vec<String>,
}

impl<'a> Fitter<'a> {
    pub fn new(
        providers: &'a Providers,
        account: &'a Account,
        rules: &'a Rules,
        owner: &'a Owner,
        refused: Refused,
    ) -> Self {
        let files = Files::new(&providers.ports, Self::room(account));
        Self {
            providers,
            account,
            rules,
            owner,
            refused,
            listed: None,
            images: 0,
            pdfs: pdf::Sent::default(),
            files,
            warnings: Vec::new(),
        }
    }

    fn room(account: &Account) -> Room {
        if account.plugin.is_some() { Room::PLUGIN } else { Room::STREAMED }
    }

    /// Resolves every reference. The latest attachments must all fit; of the rest, the oldest give way to a note.
    pub async fn fit(&mut self, request: &mut Request) -> Result<(), Failure> {
        self.listed = self.account.provider.model(&request.model.id).and_then(|model| model.media.as_deref());
        let (messages, limit) = (&mut request.messages, Self::room(self.account).all / MIB);
        self.images =
            messages.iter().flat_map(|it| it.media()).filter(|it| it.kind == MediaKind::Image).count();
        let attached =
            messages.iter().rposition(|it| matches!(&**it, Message::User { media, .. } if !media.is_empty()));
        let others = (0..messages.len()).rev().filter(|index| Some(*index) != attached);
        let (mut is_full, no_room) =
            (false, || Form::LeftOut(format!("a request holds {limit} MiB of media")));
        for index in attached.into_iter().chain(others) {
            let Some(message) = messages.get_mut(index).filter(|message| !message.media().is_empty()) else {
                continue;
            };
            let is_a_result = matches!(**message, Message::Tool { .. });
            let Some((text, media)) = Arc::make_mut(message).content_mut() else { continue };
            for medium in std::mem::take(media) {
                let form = match medium.kind {
                    MediaKind::Image if is_full => no_room(),
                    _ => self.form(&medium, is_a_result).await?,
                };
                let form = match form {
                    Form::Whole { bytes, .. } if bytes.len() > self.files.room() => {
                        if Some(index) == attached {
                            let fault = format!(
                                "the attachments are larger than the {limit} MiB that this model can be sent"
                            );
                            return Err(FailureKind::RequestRejected.because(fault));
                        }
                        is_full = true;
                        no_room()
                    }
                    form => form,
                };
                media.extend(self.apply(form, medium, text));
            }
        }
        Ok(())
    }

    async fn form(&mut self, medium: &Media, is_a_result: bool) -> Result<Form, Failure> {
        let Some(key) = medium.blob().map(|blob| BlobKey::of(self.owner.run, blob)) else {
            return Ok(deleted());
        };
        match medium.kind {
            MediaKind::Image if !self.takes(MediaKind::Image, Feature::Images) => {
                Ok(Form::LeftOut("this model cannot take it".into()))
            }
            MediaKind::Image if is_a_result && self.refused.images_of_tools => {
                Ok(Form::LeftOut("the vendor refused one of the tools' images".into()))
            }
            MediaKind::Image => self.image(medium, key).await,
            MediaKind::Pdf => self.pdf(medium, key).await,
            MediaKind::Audio => self.recording(medium, key).await,
        }
    }

    /// Unless it is told, the model answers about a picture that it never saw.
    fn apply(&mut self, form: Form, medium: Media, text: &mut String) -> Option<Media> {
        let label = medium.label().to_owned();
        let (kept, notes) = match form {
            Form::Whole { key, bytes, content_type, note } => {
                let content = Content::Data(self.files.stand_in(key, &bytes));
                (Some(Media { content_type, content, ..medium }), Vec::from_iter(note))
            }
            Form::Text { text: given, notes } => {
                *text += &format!("\n\n{given}");
                (None, notes)
            }
            Form::LeftOut(why) => (None, vec![format!("left out: {why}")]),
        };
        for note in notes.iter().map(|note| format!("{label} {note}")) {
            *text += &format!("\n({note})");
            self.warnings.extend((!self.warnings.contains(&note)).then_some(note));
        }
        kept
    }

    fn takes(&self, kind: MediaKind, feature: Feature) -> bool {
        self.account.manifest.media.contains(&kind)
            && self.listed.is_none_or(|kinds| kinds.contains(&kind))
            && self.rules.has(feature)
    }

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, Failure> {
        self.providers.ports.blobs.get(key).await.map_err(unavailable)
    }

    /// None when it is larger than `most`, or has been deleted.
    async fn get_up_to(&self, key: &BlobKey, most: usize) -> Result<Option<Bytes>, Failure> {
        let slice =
            self.providers.ports.blobs.get_range(key, 0..most.max(1) as u64).await.map_err(unavailable)?;
        Ok(slice.filter(|slice| slice.total <= most as u64).map(|slice| slice.bytes))
    }
}

impl Form {
    fn whole(medium: &Media, key: BlobKey, bytes: Bytes) -> Self {
        Self::Whole { key, bytes, content_type: medium.content_type.clone(), note: None }
    }
}

impl Refused {
    /// Adds what a refusal names, of what was `sent`. A person's own image is the point of its run, and stays.
    pub fn after(self, failure: &Failure, sent: &Request) -> Self {
        if failure.kind != FailureKind::RequestRejected || failure.stop.is_some() {
            return self;
        }
        let words = failure.message.to_lowercase();
        let names =
            |signs: &[&str]| !failure.context_overflow && signs.iter().any(|sign| words.contains(sign));
        let has = |kind| sent.messages.iter().flat_map(|it| it.media()).any(|medium| medium.kind == kind);
        let is_a_tools_image = |message: &Arc<Message>| matches!(&**message, Message::Tool { media, .. } if media.iter().any(|it| it.kind == MediaKind::Image));
        Self {
            images_of_tools: self.images_of_tools
                || (names(&["image"]) && sent.messages.iter().any(is_a_tools_image)),
            // Its text takes a fraction of the context that its pages do.
            pdfs: self.pdfs
                || (has(MediaKind::Pdf) && (failure.context_overflow || names(&["pdf", "document", "file"]))),
            audio: self.audio || (has(MediaKind::Audio) && names(&["audio"])),
        }
    }
}

fn deleted() -> Form {
    Form::LeftOut("it has been deleted".into())
}
