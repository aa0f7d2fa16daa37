//! A request's media, which come as references and are never all in memory.
//!
//! A vendor's request is written with a marker in place of each large file. The file is read again,
//! and encoded, when the body reaches its marker on the way out.

use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use futures::{StreamExt, stream};
use memchr::memmem;
use oa_domain::files::file_name;
use oa_domain::limits::{MIB, REQUEST_MEDIA_BYTES};
use oa_net::Payload;
use oa_ports::{BlobKey, Blobs, Ports};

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
    room: Room,
    /// The request is only to be shown, with each file's name in its place.
    pub by_reference: bool,
}

#[derive(Clone)]
enum Piece {
    Written(Bytes),
    File(BlobKey),
}

impl Files {
    pub fn new(ports: &Ports, room: Room) -> Self {
        Self {
            blobs: ports.blobs.clone(),
            marker: format!("oa{:032x}", ports.ids.fresh()),
            streamed: Vec::new(),
            room,
            by_reference: false,
        }
    }

    /// How many more bytes the request has room for.
    pub fn room(&self) -> usize {
        self.room.all
    }

    /// Its base64, or a marker for that. There must be room for it.
    pub fn stand_in(&mut self, key: BlobKey, bytes: &[u8]) -> String {
        let room = &mut self.room;
        room.all -= bytes.len();
        if self.by_reference {
            return format!("<blob {}, {} bytes>", file_name(&key.to_string()), bytes.len());
        }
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
