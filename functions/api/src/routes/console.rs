//! Serving the web console.

use std::time::Duration;

use http::Uri;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use oa_domain::TeamId;
use oa_ports::{BlobKey, Link};

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/", Public, page).for_browsers(),
        Route::get("/console/{*path}", Public, file).for_browsers(),
    ]
}

async fn page(State(api): State<Api>) -> Result<Response> {
    // Signing a link takes no request, and all of them have one origin.
    let Link(link) = api
        .ports
        .transfers
        .link_to_read(&BlobKey::uploads_of(TeamId(0), None), Duration::from_secs(1))
        .await?;
    let link = link.parse::<Uri>().ok();
    let storage = link.and_then(|it| Some(format!("{}://{}", it.scheme()?, it.authority()?)));
    let streams = api.front.stream_url().map(|url| url.origin().ascii_serialization());
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, &oa_console::policy(&Vec::from_iter(storage.into_iter().chain(streams)))),
        (REFERRER_POLICY, "no-referrer"),
    ];
    Ok((headers, oa_console::page()).into_response())
}

async fn file(uri: Uri) -> Result<Response> {
    let file = oa_console::file(uri.path()).ok_or_else(|| {
        ProblemCode::NotFound.because("this release of the console has no such file; reload the page")
    })?;
    let headers = [
        (CONTENT_TYPE, file.content_type),
        (CONTENT_SECURITY_POLICY, &oa_console::policy(&[])),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    Ok((headers, file.text).into_response())
}
