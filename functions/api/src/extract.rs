//! The parts of a request that a handler can ask for. Each refuses with a problem.

use std::str::FromStr;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use bytes::Bytes;
use futures::StreamExt;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use oa_domain::limits::MIB;
use oa_domain::text::clip;
use oa_domain::{Problem, ProblemCode};
use serde::de::DeserializeOwned;

use crate::Api;
use crate::error::{ApiError, Result};

/// A client that is cut off while it sends sees a broken pipe instead of the reason, so a refused
/// body is read this far and thrown away.
const DRAINED_BYTES: usize = 16 * MIB;

#[derive(Debug, Clone, Copy)]
pub struct BodyLimit {
    /// The most that is read into memory.
    pub bytes: usize,
    /// What a refusal names, and that thing's published limit.
    pub what: &'static str,
    pub published: usize,
}

impl BodyLimit {
    pub fn of(bytes: usize) -> Self {
        Self { bytes, what: "the request's body", published: bytes }
    }
}

impl Default for BodyLimit {
    fn default() -> Self {
        Self::of(MIB)
    }
}

/// A parameter of the path, counted from the first one after `{team}`. One that does not parse is a 404.
pub struct Path<T, const AT: usize = 0>(pub T);

/// A handler may take several, each with some of the parameters.
pub struct Query<T>(pub T);

/// The body as it was sent.
pub struct Raw(pub Bytes);

/// A JSON body, or a 200 with one. A body may also be YAML when its content type says so.
pub struct Json<T>(pub T);

pub async fn path_parameters(request: &mut Parts) -> Result<Vec<(String, String)>> {
    let parameters = RawPathParams::from_request_parts(request, &()).await;
    let parameters = parameters.map_err(|_| ProblemCode::Malformed.because("the path is not UTF-8"))?;
    Ok(parameters.iter().map(|(key, value)| (key.into(), value.into())).collect())
}

pub async fn drain(body: Body) {
    let (mut chunks, mut read) = (body.into_data_stream(), 0);
    while read <= DRAINED_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        read += chunk.len();
    }
}

impl<T: FromStr, const AT: usize> FromRequestParts<Api> for Path<T, AT> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &Api) -> Result<Self> {
        let mut parameters = path_parameters(request).await?.into_iter().filter(|(key, _)| key != "team");
        let (key, text) = parameters.nth(AT).unwrap_or_default();
        let unknown =
            || ProblemCode::NotFound.because(format!("nothing has the {key} {:?}", clip(&text, 80)));
        Ok(Self(text.parse().map_err(|_| unknown())?))
    }
}

impl<T: DeserializeOwned> FromRequestParts<Api> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &Api) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&request.uri).map_err(|rejection| {
            let cause = std::error::Error::source(&rejection).map(ToString::to_string).unwrap_or_default();
            Problem::invalid(format!("in the query, {}", clip(&cause, 300)))
        })?;
        Ok(Self(query.0))
    }
}

impl FromRequest<Api> for Raw {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &Api) -> Result<Self> {
        let limit = request.extensions().get::<BodyLimit>().copied().unwrap_or_default();
        let (mut chunks, mut body, mut sent) = (request.into_body().into_data_stream(), Vec::new(), 0);
        while sent <= DRAINED_BYTES
            && let Some(chunk) = chunks.next().await
        {
            let chunk =
                chunk.map_err(|_| ProblemCode::Malformed.because("the request's body was cut short"))?;
            sent += chunk.len();
            if sent <= limit.bytes {
                body.extend_from_slice(&chunk);
            }
        }
        if sent > limit.bytes {
            let what =
                if sent > DRAINED_BYTES { &format!("just the start of {}", limit.what) } else { limit.what };
            Problem::check_size(what, sent, limit.published.min(limit.bytes))?;
        }
        Ok(Self(body.into()))
    }
}

impl<T: DeserializeOwned> FromRequest<Api> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> Result<Self> {
        let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let is_yaml = content_type.is_some_and(|content_type| content_type.contains("yaml"));
        let Raw(body) = Raw::from_request(request, api).await?;
        let body = if body.is_empty() { b"{}" } else { &body[..] };
        let value = if is_yaml { oa_document::parse(body) } else { oa_document::parse_json(body) }?;
        // Serde would read a list as a struct's fields in order.
        if !value.is_object() {
            return Err(Problem::invalid("the body must be an object, such as {\"name\": \"triage\"}").into());
        }
        Ok(Self(oa_document::typed(value)?))
    }
}
