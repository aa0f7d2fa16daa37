//! Serving the web console.

use http::Uri;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use oa_console::POLICY;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/", Public, page).for_browsers(),
        Route::get("/console/{*path}", Public, file).for_browsers(),
    ]
}

async fn page() -> Response {
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
    ];
    (headers, oa_console::page()).into_response()
}

async fn file(uri: Uri) -> Result<Response> {
    let file = oa_console::file(uri.path()).ok_or_else(|| {
        ProblemCode::NotFound.because("this release of the console has no such file; reload the page")
    })?;
    let headers = [
        (CONTENT_TYPE, file.content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    Ok((headers, file.text).into_response())
}
