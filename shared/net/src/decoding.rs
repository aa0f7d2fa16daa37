//! Undoing a reply's `Content-Encoding`.

use std::pin::Pin;

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use futures::StreamExt;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use oa_domain::limits::KIB;
use oa_domain::text::clip;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{Chunks, NetError};

pub(crate) const ACCEPTED: &str = "gzip, deflate, br, zstd";
/// What servers put in the header for a body that has no encoding.
const UNCODED: [&str; 6] = ["", "identity", "none", "binary", "utf-8", "utf8"];
/// Each holds a window of its own.
const MOST_LAYERS: usize = 3;

pub(crate) fn decoded(headers: &HeaderMap, body: Chunks) -> Result<Chunks, NetError> {
    let lines = headers.get_all(CONTENT_ENCODING).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    let declared = Vec::from_iter(lines).join(",").to_lowercase();
    let codings = Vec::from_iter(declared.split(',').map(str::trim).filter(|it| !UNCODED.contains(it)));
    let unreadable = || NetError::Encoded(clip(&declared, 40).into());
    if codings.len() > MOST_LAYERS {
        return Err(unreadable());
    }
    // They are listed in the order in which they were applied.
    codings.iter().rev().try_fold(body, |body, coding| undo(coding, body)).ok_or_else(unreadable)
}

fn undo(coding: &str, body: Chunks) -> Option<Chunks> {
    // A body may be several streams end to end, and a decoder otherwise stops after the first.
    macro_rules! to_the_end {
        ($decoder:ident) => {{
            let mut decoder = $decoder::new(StreamReader::new(body));
            decoder.multiple_members(true);
            Box::pin(decoder)
        }};
    }
    let reader: Pin<Box<dyn AsyncRead + Send>> = match coding {
        "gzip" | "x-gzip" => to_the_end!(GzipDecoder),
        "deflate" => to_the_end!(ZlibDecoder),
        "br" => to_the_end!(BrotliDecoder),
        "zstd" => to_the_end!(ZstdDecoder),
        _ => return None,
    };
    Some(ReaderStream::with_capacity(reader, 16 * KIB).boxed())
}
