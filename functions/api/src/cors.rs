//! CORS, for the origins in a team's `end_users.origins`, and for the console where streams have another origin.

use axum::extract::Request;
use axum::middleware::Next;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use http::{HeaderValue, Method};

use crate::prelude::*;

/// No cookie opens anything, so credentials are never allowed.
pub async fn layer(State(api): State<Api>, request: Request, next: Next) -> Response {
    let (team, origin) = (team_of(request.uri().path()), request.headers().get(ORIGIN).cloned());
    let Some((team, origin)) = team.zip(origin) else { return next.run(request).await };
    let settings = match api.store.team_named(&team).await {
        Ok(team) => team.and_then(|team| team.value.settings.end_users).unwrap_or_default(),
        Err(error) => return ApiError::from(error).into_response(),
    };
    if !origin
        .to_str()
        .is_ok_and(|origin| settings.allows_origin(origin) || api.front.serves_console_at(origin))
    {
        return next.run(request).await;
    }
    let mut response = if request.method() == Method::OPTIONS {
        preflight(request.headers())
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(
        ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("etag, retry-after, oa-run, x-should-retry"),
    );
    headers.append(VARY, HeaderValue::from_static("origin"));
    response
}

fn team_of(path: &str) -> Option<Name> {
    path.strip_prefix("/teams/")?.split_once('/')?.0.parse().ok()
}

fn preflight(asked: &HeaderMap) -> Response {
    let allowed = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, DELETE"), (ACCESS_CONTROL_MAX_AGE, "600")];
    let headers = asked
        .get(ACCESS_CONTROL_REQUEST_HEADERS)
        .map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (StatusCode::NO_CONTENT, allowed, headers, ()).into_response()
}
