//! The web console: static files that call the same API as any other client.

use http::Uri;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};

use crate::prelude::*;

/// Trusted Types with no policy make the browser refuse to parse any string as markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
/// Files are served under a digest of them all, so a browser keeps them and never mixes two releases.
const FOLDER: &str = concat!("/console/", env!("OA_CONSOLE_DIGEST"), "/");
const PAGE: &str = include_str!("../../console/index.html");
const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/console_files.rs"));

struct File {
    path: &'static str,
    content_type: &'static str,
    text: &'static str,
}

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
    (headers, PAGE.replace("/console/DIGEST/", FOLDER)).into_response()
}

async fn file(uri: Uri) -> Result<Response> {
    let path = uri.path().split_once(FOLDER).map(|(_, path)| path);
    let file = FILES.iter().find(|file| Some(file.path) == path).ok_or_else(|| {
        ProblemCode::NotFound.because("this release of the console has no such file; reload the page")
    })?;
    let headers = [
        (CONTENT_TYPE, file.content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    Ok((headers, file.text).into_response())
}
