//! What a handler can answer with, besides a 200 with [`Json`].

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::Serialize;

use crate::extract::Json;

pub const OCTET_STREAM: &str = "application/octet-stream";

pub struct Created<T>(pub T);

pub struct Accepted<T>(pub T);

pub struct NoContent;

/// The reply, or a 204 when there was nothing to do.
pub struct OrNoContent<R>(pub Option<R>);

/// A user's file, which a browser must never render.
pub struct Download(pub Bytes);

/// A file that may be too large for a function to return.
pub enum Served {
    Here(Download),
    /// A signed URL.
    At(String),
}

impl IntoResponse for Served {
    fn into_response(self) -> Response {
        match self {
            Self::Here(download) => download.into_response(),
            Self::At(url) => axum::response::Redirect::temporary(&url).into_response(),
        }
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl<T: Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self.0)).into_response()
    }
}

impl IntoResponse for NoContent {
    fn into_response(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }
}

impl<R: IntoResponse> IntoResponse for OrNoContent<R> {
    fn into_response(self) -> Response {
        self.0.ok_or(NoContent).into_response()
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, OCTET_STREAM), (CONTENT_DISPOSITION, "attachment")], self.0).into_response()
    }
}
