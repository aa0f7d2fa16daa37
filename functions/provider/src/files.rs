//! A request's images and audio, which come as references and are never all in memory.
//!
//! A vendor's request is written with a marker in place of each large file. The file is read again,
//! and encoded, when the body reaches its marker on the way out.

use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use futures::{StreamExt, stream};
use memchr::memmem;
use oa_domain::RunRef;
use oa_domain::limits::{MIB, REQUEST_MEDIA_BYTES};
use oa_domain::model::{Content, Failure, FailureKind, Media, Message, Request};
use oa_net::Payload;
use oa_ports::{BlobKey, Blobs, PortError, Ports};

use crate::prepare::LeftOut;

const INDEX_DIGITS: usize = 8;

/// In bytes before encoding.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub all: usize,
    pub in_memory: usize,
}

impl Room {
    pub const STREAMED: Self = Self { all: REQUEST_MEDIA_BYTES, in_memory: MIB };
    /// A plugin is handed its whole request, within the sandbox's memory.
    pub const PLUGIN: Self = Self { all: 16 * MIB, in_memory: 16 * MIB };
}

pub(crate) struct Files {
    blobs: Arc<dyn Blobs>,
    /// Random, so that no text in the request has it.
    marker: String,
    /// Each with its length in base64.
    streamed: Vec<(BlobKey, usize)>,
}

#[derive(Clone)]
enum Piece {
    Written(Bytes),
    File(BlobKey),
}

impl Files {
    pub fn new(ports: &Ports) -> Self {
        Self {
            blobs: ports.blobs.clone(),
            marker: format!("oa{:032x}", ports.ids.fresh()),
            streamed: Vec::new(),
        }
    }

    /// Resolves every reference. The latest attachments must all fit; of the rest, the oldest give way to a note.
    pub async fn gather(
        &mut self,
        run: RunRef,
        request: &mut Request,
        mut room: Room,
        mut misfit: impl FnMut(&Media, &[u8]) -> Option<String>,
        left_out: &mut LeftOut,
    ) -> Result<Result<(), Failure>, PortError> {
        let (messages, limit) = (&mut request.messages, room.all / MIB);
        let attached =
            messages.iter().rposition(|it| matches!(&**it, Message::User { media, .. } if !media.is_empty()));
        let others = (0..messages.len()).rev().filter(|index| Some(*index) != attached);
        let mut is_full = false;
        for index in attached.into_iter().chain(others) {
            let Some(message) = messages.get_mut(index).filter(|message| !message.media().is_empty()) else {
                continue;
            };
            let Some((text, media)) = Arc::make_mut(message).content_mut() else { continue };
            for mut medium in std::mem::take(media) {
                let Some(blob) = medium.blob() else {
                    media.push(medium);
                    continue;
                };
                let key = BlobKey::run(run.sibling(blob.owner.unwrap_or(run.id))).join(&blob.name);
                let bytes = if is_full { None } else { self.blobs.get(&key).await? };
                if let Some(why) = bytes.as_ref().and_then(|bytes| misfit(&medium, bytes)) {
                    left_out.note(text, &medium, &why);
                    continue;
                }
                is_full |= bytes.as_ref().is_some_and(|bytes| bytes.len() > room.all);
                match bytes {
                    _ if is_full && Some(index) == attached => {
                        let fault = format!(
                            "the attachments are larger than the {limit} MiB that this model can be sent"
                        );
                        return Ok(Err(FailureKind::RequestRejected.because(fault)));
                    }
                    _ if is_full => {
                        left_out.note(text, &medium, &format!("a request holds {limit} MiB of media"))
                    }
                    None => left_out.note(text, &medium, "it has been deleted"),
                    Some(bytes) => {
                        medium.content = Content::Data(self.stand_in(key, &bytes, &mut room));
                        media.push(medium);
                    }
                }
            }
        }
        Ok(Ok(()))
    }

    fn stand_in(&mut self, key: BlobKey, bytes: &[u8], room: &mut Room) -> String {
        room.all -= bytes.len();
        if let Some(left) = room.in_memory.checked_sub(bytes.len()) {
            room.in_memory = left;
            return BASE64_STANDARD.encode(bytes);
        }
        self.streamed.push((key, bytes.len().div_ceil(3) * 4));
        format!("{}{:0INDEX_DIGITS$}", self.marker, self.streamed.len() - 1)
    }

    /// `written` with each marker's file in its place.
    pub fn payload(&self, written: Bytes) -> Payload {
        if self.streamed.is_empty() {
            return Payload::Whole(written);
        }
        let (mut pieces, mut length, mut copied) = (Vec::new(), 0, 0);
        for start in memmem::find_iter(&written, &self.marker) {
            let digits = start + self.marker.len()..start + self.marker.len() + INDEX_DIGITS;
            let index = written
                .get(digits.clone())
                .and_then(|digits| str::from_utf8(digits).ok()?.parse::<usize>().ok());
            let Some((key, encoded)) = index.and_then(|index| self.streamed.get(index)) else { continue };
            pieces.extend([Piece::Written(written.slice(copied..start)), Piece::File(key.clone())]);
            length += start - copied + encoded;
            copied = digits.end;
        }
        pieces.push(Piece::Written(written.slice(copied..)));
        let blobs = self.blobs.clone();
        let open = move || {
            let blobs = blobs.clone();
            stream::iter(pieces.clone()).then(move |piece| piece.read(blobs.clone())).boxed()
        };
        Payload::Streamed { length: (length + written.len() - copied) as u64, open: Arc::new(open) }
    }
}

impl Piece {
    async fn read(self, blobs: Arc<dyn Blobs>) -> io::Result<Bytes> {
        match self {
            Self::Written(bytes) => Ok(bytes),
            Self::File(key) => {
                let bytes =
                    blobs.get(&key).await.map_err(io::Error::other)?.ok_or(io::ErrorKind::NotFound)?;
                Ok(BASE64_STANDARD.encode(bytes).into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use oa_domain::model::{BlobRef, MediaKind, Params};
    use oa_domain::{RunId, TeamId};
    use oa_embedded::Rig;

    use super::*;

    /// Each message has one blob of 3 bytes, if it is stored. Gives each one's text, and whether it kept its blob.
    async fn gathered(messages: &[(&str, bool)], room: usize) -> Result<Vec<(String, bool)>, Failure> {
        let (rig, run) = (Rig::new().unwrap(), RunRef { team: TeamId(1), id: RunId(1) });
        rig.ports.blobs.put(&BlobKey::run(run).join("true"), "abc".into()).await.unwrap();
        let message = |(role, is_stored): &(&str, bool)| {
            let content = Content::Blob(BlobRef::own(is_stored.to_string()));
            let (text, media) =
                (String::new(), vec![Media { kind: MediaKind::Image, content_type: "png".into(), content }]);
            Arc::new(match *role {
                "user" => Message::User { text, media },
                _ => Message::Tool {
                    call_id: String::new(),
                    name: String::new(),
                    text,
                    is_error: false,
                    media,
                },
            })
        };
        let mut request = Request {
            model: "p/m".parse().unwrap(),
            params: Params::default(),
            system: "".into(),
            tools: Arc::new([]),
            messages: messages.iter().map(message).collect(),
            output_schema: None,
        };
        Files::new(&rig.ports)
            .gather(run, &mut request, Room { all: room, in_memory: 0 }, |_, _| None, &mut LeftOut::default())
            .await
            .unwrap()?;
        let contents = request.messages.iter_mut().filter_map(|message| Arc::make_mut(message).content_mut());
        Ok(contents.map(|(text, media)| (text.clone(), !media.is_empty())).collect())
    }

    #[tokio::test]
    async fn past_the_limit_the_oldest_media_give_way_to_a_note_but_never_the_attachments() {
        let sent =
            gathered(&[("user", true), ("tool", true), ("tool", false), ("tool", true)], 7).await.unwrap();
        assert_eq!(Vec::from_iter(sent.iter().map(|(_, is_sent)| *is_sent)), [true, false, false, true]);
        assert!(sent[1].0.contains("a request holds") && sent[2].0.contains("deleted"), "{sent:?}");
        assert_eq!(gathered(&[("user", true)], 2).await.unwrap_err().kind, FailureKind::RequestRejected);
    }
}
