//! The parts of a request that a handler can ask for. Each refuses with a problem.

use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use oa_domain::text::clip;
use oa_domain::{Problem, ProblemCode};
use serde::de::DeserializeOwned;

use crate::Api;
use crate::body::Raw;
use crate::error::{ApiError, Result};

/// A parameter of the path, counted from the first one after `{team}`. One that does not parse is a 404.
pub struct Path<T, const AT: usize = 0>(pub T);

/// A handler may take several, each with some of the parameters.
pub struct Query<T>(pub T);

/// A JSON body, or a 200 with one. A body may also be YAML when its content type says so.
pub struct Json<T>(pub T);

pub async fn path_parameters(request: &mut Parts) -> Result<Vec<(String, String)>> {
    let parameters = RawPathParams::from_request_parts(request, &()).await;
    let parameters = parameters.map_err(|_| ProblemCode::Malformed.because("the path is not UTF-8"))?;
    Ok(parameters.iter().map(|(key, value)| (key.into(), value.into())).collect())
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
