//! A row of the route table, and the router that the table makes.

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use http::header::{CACHE_CONTROL, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use http::{Method, Uri};
use oa_domain::limits::KIB;
use oa_domain::text::{clip, remedy};
use oa_domain::{Problem, ProblemCode};
use serde_json::Value;

use crate::Api;
use crate::access::Access;
use crate::body::{BodyLimit, drain};
use crate::error::ApiError;
use crate::openapi::{Notes, Operation, Signature};

pub struct Route {
    pub method: Method,
    pub path: String,
    pub access: Access,
    pub is_for_users: bool,
    /// Describes the handler's arguments and result, so the document cannot drift from the code.
    pub signature: fn(&mut Operation<'_>),
    pub notes: Notes,
    /// None for a route that browsers open, with whatever a link has added to its address.
    query_parameters: Option<fn() -> Vec<String>>,
    limit: BodyLimit,
    handler: MethodRouter<Api>,
}

macro_rules! methods {
    ($($name:ident $method:ident),+) => {$(
        pub fn $name<H, T: 'static, A>(path: &str, access: Access, handler: H) -> Self
        where
            H: Handler<T, Api> + Signature<A>,
        {
            let (signature, handler) = (H::describe, on(MethodFilter::$method, handler));
            let (path, (notes, limit)) = (path.into(), Default::default());
            let query_parameters = Some(H::query_parameters as fn() -> _);
            Self { method: Method::$method, path, access, is_for_users: false, signature, notes, query_parameters, limit, handler }
        }
    )+};
}

impl Route {
    methods!(get GET, post POST, put PUT, patch PATCH, delete DELETE);

    /// `id` is the function's name in a generated client.
    pub fn named(mut self, id: &str, summary: &str) -> Self {
        (self.notes.id, self.notes.summary) = (id.into(), summary.into());
        self
    }

    /// An end user may call it too. Its handler must keep to what is theirs, and show it as they may see it.
    pub fn for_users(self) -> Self {
        Self { is_for_users: true, ..self }
    }

    /// The largest body, in place of 1 MiB.
    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: BodyLimit::of(bytes), ..self }
    }

    /// Makes room for `what`, whose limit the handler checks, however JSON's escapes lengthen it.
    pub fn holds(self, what: &'static str, published: usize) -> Self {
        Self {
            limit: BodyLimit { bytes: published * "\\u0000".len() + 64 * KIB, what, published, ..self.limit },
            ..self
        }
    }

    /// An empty body is read as `{}`.
    pub fn body_is_optional(mut self) -> Self {
        self.notes.body_is_optional = true;
        self
    }

    /// An example of the request's body.
    pub fn example(mut self, body: Value) -> Self {
        self.notes.example = Some(body);
        self
    }

    /// An example of the reply's body.
    pub fn answers(mut self, body: Value) -> Self {
        self.notes.answer = Some(body);
        self
    }

    /// Documents a header that the handler reads.
    pub fn header(mut self, name: &'static str, description: &'static str) -> Self {
        self.notes.headers.push((name, description));
        self
    }

    /// Documents a reply that the handler's type does not show. No body has an empty content type.
    pub fn responds(mut self, status: u16, content_type: &'static str, description: &'static str) -> Self {
        self.notes.replies.push((status, content_type, description));
        self
    }

    /// No part of the API: it is left out of `/openapi.json`, and ignores its query.
    pub fn for_browsers(mut self) -> Self {
        self.notes.hidden = true;
        self.query_parameters = None;
        self
    }

    /// It speaks a protocol that others have specified, so `/openapi.json` leaves it out. End users may call it.
    pub fn front_door(mut self) -> Self {
        self.notes.hidden = true;
        self.for_users()
    }

    /// The path as OpenAPI writes it, with no mark on a parameter that may hold slashes.
    pub fn template(&self) -> String {
        self.path.replace("{*", "{")
    }
}

pub fn router(api: &Api, routes: Vec<Route>) -> Router {
    let mut router = Router::new();
    for Route { path, access, is_for_users, query_parameters, limit, handler, .. } in routes {
        let checks = Checks { api: api.clone(), access, is_for_users, query_parameters, limit };
        router = router.route(&path, handler.route_layer(from_fn_with_state(checks, guard)));
    }
    router
        .fallback(no_route)
        .method_not_allowed_fallback(no_method)
        .layer(from_fn(crate::doors::errors_in_their_shape))
        .layer(from_fn_with_state(api.clone(), crate::cors::layer))
        .layer(map_response(harden))
        .with_state(api.clone())
}

/// What a request must pass before its handler sees it.
#[derive(Clone)]
struct Checks {
    api: Api,
    access: Access,
    is_for_users: bool,
    query_parameters: Option<fn() -> Vec<String>>,
    limit: BodyLimit,
}

async fn guard(State(checks): State<Checks>, request: Request, next: Next) -> Response {
    let Checks { api, access, is_for_users, query_parameters, limit } = checks;
    let (mut parts, body) = request.into_parts();
    let mut admitted = api.admit(access, is_for_users, &mut parts).await;
    if let (Ok(()), Some(query), Some(known)) = (&admitted, parts.uri.query(), query_parameters) {
        admitted = check_query(query, &known()).map_err(Into::into);
    }
    if let Err(refusal) = admitted {
        drain(body).await;
        return refusal.into_response();
    }
    parts.extensions.insert(BodyLimit { is_public: matches!(access, Access::Public), ..limit });
    next.run(Request::from_parts(parts, body)).await
}

/// A misspelt filter that was ignored would give everything.
fn check_query(query: &str, known: &[String]) -> Result<(), Problem> {
    let mut names = url::form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
    let Some(unknown) = names.find(|name| known.iter().all(|it| it != name)) else { return Ok(()) };
    let remedy = remedy(&unknown, known.iter().map(String::as_str));
    Err(Problem::invalid(format!("in the query, unknown parameter `{}`; {remedy}", clip(&unknown, 80))))
}

async fn no_route(uri: Uri, body: Body) -> ApiError {
    drain(body).await;
    let path = clip(uri.path(), 200);
    ProblemCode::NotFound.because(format!("there is no route {path}; /openapi.json lists them")).into()
}

async fn no_method(method: Method, body: Body) -> ApiError {
    drain(body).await;
    ProblemCode::MethodNotAllowed
        .because(format!("this route takes no {method}; see the Allow header"))
        .into()
}

async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
