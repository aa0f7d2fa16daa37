//! A reply whose body is read under the request's limits on size and time.

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, StatusCode};
use oa_domain::text::clip;
use url::Url;

use crate::NetError;

/// What servers put in `Content-Encoding` for a body that has none.
const UNCODED: [&[u8]; 6] = [b"", b"identity", b"none", b"binary", b"utf-8", b"utf8"];

pub struct Response {
    inner: reqwest::Response,
    limit: usize,
    read: usize,
}

impl Response {
    pub(crate) fn new(inner: reqwest::Response, limit: usize) -> Self {
        Self { inner, limit, read: 0 }
    }

    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    /// None also when the value is not text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// Where the last redirect led.
    pub fn url(&self) -> &Url {
        self.inner.url()
    }

    /// The next part of the body, or none at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, NetError> {
        // The header is gone from a reply that is being decoded.
        let mut declared = self.headers().get_all(CONTENT_ENCODING).iter();
        if let Some(coding) =
            declared.find(|it| !UNCODED.iter().any(|no| it.as_bytes().eq_ignore_ascii_case(no)))
        {
            return Err(NetError::Encoded(clip(&String::from_utf8_lossy(coding.as_bytes()), 40).into()));
        }
        let next = self.inner.chunk().await;
        let chunk = next.map_err(|error| NetError::of(error, self.url().authority()))?;
        self.read += chunk.as_ref().map_or(0, Bytes::len);
        if self.read > self.limit { Err(NetError::TooLarge { limit: self.limit }) } else { Ok(chunk) }
    }

    pub async fn bytes(mut self) -> Result<Bytes, NetError> {
        if self.inner.content_length().is_some_and(|length| length > self.limit as u64) {
            return Err(NetError::TooLarge { limit: self.limit });
        }
        let mut body = BytesMut::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    }

    /// The body as UTF-8, with anything else replaced.
    pub async fn text(self) -> Result<String, NetError> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).into_owned())
    }

    /// Ends after its first error.
    pub fn stream(self) -> BoxStream<'static, Result<Bytes, NetError>> {
        stream::try_unfold(self, |mut body| async { Ok(body.chunk().await?.map(|chunk| (chunk, body))) })
            .boxed()
    }
}
