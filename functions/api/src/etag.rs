//! Conditional writes: a reply names the state of its resource, and `If-Match` holds a write to that state.

use std::convert::Infallible;
use std::fmt::Display;

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{ETAG, IF_MATCH};
use http::request::Parts;
use oa_domain::agent::Agent;
use oa_domain::{Nonce, Problem, ProblemCode};
use oa_store::{Item, Named, Resource};
use serde::Serialize;

use crate::Api;
use crate::extract::Json;

/// With its quotes. No two states of one name have the same, even across a delete.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ETag(String);

impl ETag {
    pub fn new(opaque: impl Display) -> Self {
        Self(format!("\"{opaque}\""))
    }
}

impl From<Nonce> for ETag {
    fn from(revision: Nonce) -> Self {
        Self::new(format_args!("{:032x}", revision.0))
    }
}

/// Just the version, until a name is used again and its versions start over.
impl From<&Agent> for ETag {
    fn from(Agent { version, generation, .. }: &Agent) -> Self {
        if *generation == 0 { Self::new(version) } else { Self::new(format_args!("{version}-{generation}")) }
    }
}

/// The tags that a write is based on. None makes it unconditional.
pub struct IfMatch(Option<Vec<String>>);

impl IfMatch {
    /// Call it on what the write's own condition guards, or another write could come in between.
    pub fn check(&self, noun: &str, current: impl Into<ETag>) -> Result<(), Problem> {
        self.check_or(current.into(), || format!("someone has saved the {noun} again"))
    }

    pub fn check_agent(&self, agent: &Agent) -> Result<(), Problem> {
        let history = if agent.generation == 0 { "" } else { "was deleted and made again, and " };
        self.check_or(agent.into(), || format!("the agent {history}is now at version {}", agent.version))
    }

    fn check_or(&self, ETag(current): ETag, change: impl FnOnce() -> String) -> Result<(), Problem> {
        // A gateway that compresses a reply marks its tag as weak.
        let bare = |tag: &str| tag.trim_start_matches("W/").trim_matches('"').to_owned();
        if self.0.as_ref().is_none_or(|tags| tags.iter().any(|tag| tag == "*" || bare(tag) == bare(&current)))
        {
            return Ok(());
        }
        let detail = format!("{}, with the ETag {current}; get it again and redo your change", change());
        Err(ProblemCode::VersionMismatch.because(detail))
    }

    pub fn check_item<T: Resource>(&self, item: &Item<Named<T>>) -> Result<(), Problem> {
        self.check(T::NOUN, item.revision)
    }

    /// For a write that would create what is not there.
    pub fn check_absent(&self, noun: &str) -> Result<(), Problem> {
        match self.0 {
            None => Ok(()),
            Some(_) => Err(ProblemCode::VersionMismatch
                .because(format!("there is no such {noun} for If-Match to match"))),
        }
    }
}

impl FromRequestParts<Api> for IfMatch {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &Api) -> Result<Self, Infallible> {
        let lines =
            request.headers.get_all(IF_MATCH).into_iter().map(|line| line.to_str().unwrap_or_default());
        let tags: Vec<_> = lines.flat_map(|line| line.split(',')).map(|tag| tag.trim().to_owned()).collect();
        Ok(Self(Some(tags).filter(|tags| !tags.is_empty())))
    }
}

/// A 200 with a resource, and its tag in the `ETag` header.
pub struct Tagged<T> {
    pub view: T,
    etag: ETag,
}

/// The same as a 201.
pub struct Made<T>(Tagged<T>);

impl<T> Tagged<T> {
    pub fn new(view: T, etag: impl Into<ETag>) -> Self {
        Self { view, etag: etag.into() }
    }

    pub fn made(self) -> Made<T> {
        Made(self)
    }
}

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(ETAG, self.etag.0)], Json(self.view)).into_response()
    }
}

impl<T: Serialize> IntoResponse for Made<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, self.0).into_response()
    }
}
