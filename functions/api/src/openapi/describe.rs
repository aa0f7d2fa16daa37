//! What each argument and result of a handler adds to its operation.

use std::marker::PhantomData;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::HeaderMap;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::json;

use super::{JSON, Operation};
use crate::access::{Caller, Identity, PathTeam};
use crate::body::Raw;
use crate::error::Result;
use crate::etag::{IfMatch, Made, Tagged};
use crate::extract::{Json, Path, Query};
use crate::idempotency::IdempotencyKey;
use crate::reply::{Accepted, Created, Download, NoContent, OCTET_STREAM, OrNoContent, Served};

pub trait Describe {
    fn as_argument(_: &mut Operation<'_>) {}

    fn as_result(_: &mut Operation<'_>) {}

    /// The names of the query parameters that it reads.
    fn query_parameters() -> Vec<String> {
        Vec::new()
    }
}

/// A handler whose arguments, `A`, and result all describe themselves.
pub trait Signature<A> {
    fn describe(operation: &mut Operation<'_>);

    fn query_parameters() -> Vec<String>;
}

macro_rules! signatures {
    ($(($($argument:ident)*))+) => {$(
        impl<H, R, $($argument: Describe),*> Signature<($($argument,)*)> for H
        where
            H: FnOnce($($argument),*) -> R,
            R: Future<Output: Describe>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::as_argument(operation);)*
                R::Output::as_result(operation);
            }

            fn query_parameters() -> Vec<String> {
                [Vec::new(), $($argument::query_parameters()),*].concat()
            }
        }
    )+};
}

signatures!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F));

impl<S> Describe for State<S> {}
impl Describe for Caller {}
impl Describe for Identity {}
impl Describe for PathTeam {}
impl Describe for HeaderMap {}
impl Describe for http::Uri {}
impl Describe for Response {}
impl<T, const AT: usize> Describe for Path<T, AT> {}

impl<T: JsonSchema> Describe for Query<T> {
    fn as_argument(operation: &mut Operation<'_>) {
        operation.query::<T>();
    }

    fn query_parameters() -> Vec<String> {
        let schema = T::json_schema(&mut SchemaGenerator::default()).to_value();
        schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect()
    }
}

impl Describe for IfMatch {
    fn as_argument(operation: &mut Operation<'_>) {
        operation
            .header("If-Match", "The `ETag` that the change is based on. If it has another by now, a 412.");
    }
}

impl Describe for IdempotencyKey {
    fn as_argument(operation: &mut Operation<'_>) {
        let description =
            "Makes it safe to send the request again. With your key and another body it is a 422.";
        operation.header("Idempotency-Key", description);
    }
}

impl Describe for Raw {
    fn as_argument(operation: &mut Operation<'_>) {
        operation.takes(OCTET_STREAM, json!({"type": "string", "format": "binary"}));
    }
}

impl<T: JsonSchema> Describe for Json<T> {
    fn as_argument(operation: &mut Operation<'_>) {
        let schema = operation.requests.subschema_for::<T>();
        operation.takes(JSON, schema.into());
    }

    fn as_result(operation: &mut Operation<'_>) {
        operation.gives_json::<T>(200, "Done.");
    }
}

impl<T: JsonSchema> Describe for Created<T> {
    fn as_result(operation: &mut Operation<'_>) {
        operation.gives_json::<T>(201, "Created.");
    }
}

impl<T: JsonSchema> Describe for Accepted<T> {
    fn as_result(operation: &mut Operation<'_>) {
        operation.gives_json::<T>(202, "Accepted; the work goes on.");
    }
}

impl Describe for NoContent {
    fn as_result(operation: &mut Operation<'_>) {
        operation.gives(204, "Done.", None);
    }
}

impl<R: Describe> Describe for OrNoContent<R> {
    fn as_result(operation: &mut Operation<'_>) {
        R::as_result(operation);
        operation.gives(204, "There was nothing to do.", None);
    }
}

impl Describe for Download {
    fn as_result(operation: &mut Operation<'_>) {
        let media = json!({"schema": {"type": "string", "format": "binary"}});
        operation.gives(200, "The file.", Some((OCTET_STREAM, media)));
    }
}

impl Describe for Served {
    fn as_result(operation: &mut Operation<'_>) {
        Download::as_result(operation);
        operation.gives(307, "It is larger than 4 MiB. Get it from `Location`, with no token.", None);
    }
}

impl<T: JsonSchema> Describe for Tagged<T> {
    fn as_result(operation: &mut Operation<'_>) {
        Json::<T>::as_result(operation);
        operation.tags_its_replies();
    }
}

impl<T: JsonSchema> Describe for Made<T> {
    fn as_result(operation: &mut Operation<'_>) {
        Created::<T>::as_result(operation);
        operation.tags_its_replies();
    }
}

impl<R: Describe> Describe for Result<R> {
    fn as_result(operation: &mut Operation<'_>) {
        R::as_result(operation);
    }
}

/// Any reply, from a handler whose usual one is `R`.
pub struct Documented<R>(Response, PhantomData<R>);

impl<R> Documented<R> {
    pub fn new(reply: impl IntoResponse) -> Self {
        Self(reply.into_response(), PhantomData)
    }
}

impl<R> IntoResponse for Documented<R> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<R: Describe> Describe for Documented<R> {
    fn as_result(operation: &mut Operation<'_>) {
        R::as_result(operation);
    }
}
