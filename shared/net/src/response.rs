//! A reply whose body is read under the request's limits on size and time.

use std::io;

use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, StatusCode};
use url::Url;

use crate::{Chunks, NetError, decoding};

pub struct Response {
    status: StatusCode,
    headers: HeaderMap,
    url: Url,
    /// Decoded.
    body: Chunks,
    limit: usize,
    read: usize,
}

impl Response {
    pub(crate) fn new(mut reply: reqwest::Response, limit: usize) -> Self {
        let (status, url, length) = (reply.status(), reply.url().clone(), reply.content_length());
        let (headers, host) = (std::mem::take(reply.headers_mut()), url.authority().to_owned());
        let sent =
            reply.bytes_stream().map_err(move |error| io::Error::other(NetError::of(error, &host))).boxed();
        let body = match length {
            Some(0) => Ok(sent),
            Some(length) if length > limit as u64 && !headers.contains_key(CONTENT_ENCODING) => {
                Err(NetError::TooLarge { limit })
            }
            _ => decoding::decoded(&headers, sent),
        };
        let body = body.unwrap_or_else(|error| stream::iter([Err(io::Error::other(error))]).boxed());
        Self { status, headers, url, body, limit, read: 0 }
    }

    /// For a caller that can tell only from the headers how much it will take.
    pub fn limited(self, limit: usize) -> Self {
        Self { limit: limit.min(self.limit), ..self }
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// None also when the value is not text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// Where the last redirect led.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The next part of the body, or none at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, NetError> {
        let chunk = self.body.try_next().await.map_err(|error| {
            error.downcast().unwrap_or_else(|cause| NetError::Broken {
                host: self.url.authority().into(),
                cause: format!("its body cannot be decoded: {cause}"),
            })
        })?;
        self.read += chunk.as_ref().map_or(0, Bytes::len);
        if self.read > self.limit { Err(NetError::TooLarge { limit: self.limit }) } else { Ok(chunk) }
    }

    pub async fn bytes(mut self) -> Result<Bytes, NetError> {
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
