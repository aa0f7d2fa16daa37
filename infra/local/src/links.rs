//! Serves signed links to blobs, as S3 does on AWS.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL,
    CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::{StreamExt, stream};
use oa_domain::limits::MIB;
use oa_embedded::{Grant, LINKS, LocalTransfers};
use oa_ports::PortError;
use tokio::sync::Semaphore;

const CHUNK_BYTES: u64 = MIB as u64;
/// Each is in memory until it is whole.
const UPLOADS_AT_ONCE: usize = 8;
const LONGEST_UPLOAD: Duration = Duration::from_secs(10 * 60);

type Refusal = (StatusCode, &'static str);

const EXPIRED: Refusal =
    (StatusCode::FORBIDDEN, "this link has expired, or does not allow that; ask for another");

struct Links {
    transfers: Arc<LocalTransfers>,
    uploads: Semaphore,
}

pub(crate) fn router(transfers: Arc<LocalTransfers>) -> Router {
    let methods =
        get(download).put(upload).options(async || StatusCode::NO_CONTENT).layer(map_response(for_any_page));
    let links = Links { transfers, uploads: Semaphore::new(UPLOADS_AT_ONCE) };
    Router::new().route(&format!("{LINKS}/{{token}}"), methods).with_state(Arc::new(links))
}

/// The link is all the authority that there is, so it does not matter which page has it.
async fn for_any_page(response: Response) -> impl IntoResponse {
    let cors = [
        (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (ACCESS_CONTROL_ALLOW_METHODS, "GET, PUT"),
        (ACCESS_CONTROL_ALLOW_HEADERS, "*"),
    ];
    (cors, [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], response)
}

async fn download(State(links): State<Arc<Links>>, Path(token): Path<String>) -> Result<Response, Refusal> {
    let Some((key, Grant::Read)) = links.transfers.open(&token) else { return Err(EXPIRED) };
    let first = links.transfers.blobs.get_range(&key, 0..1).await.map_err(failed)?;
    let total = first.ok_or((StatusCode::NOT_FOUND, "the file has been deleted"))?.total;
    let chunks = stream::iter((0..total).step_by(CHUNK_BYTES as usize)).then(move |start| {
        let (blobs, key) = (links.transfers.blobs.clone(), key.clone());
        async move {
            let slice = blobs.get_range(&key, start..start + CHUNK_BYTES).await.map_err(io::Error::other)?;
            io::Result::Ok(slice.ok_or(io::ErrorKind::NotFound)?.bytes)
        }
    });
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    Ok((headers, [(CONTENT_LENGTH, total)], Body::from_stream(chunks)).into_response())
}

async fn upload(
    State(links): State<Arc<Links>>,
    Path(token): Path<String>,
    body: Body,
) -> Result<StatusCode, Refusal> {
    let Some((key, Grant::Write { size: Some(size) })) = links.transfers.open(&token) else {
        return Err(EXPIRED);
    };
    let _turn = links.uploads.acquire().await;
    let read = tokio::time::timeout(LONGEST_UPLOAD, to_bytes(body, size as usize)).await;
    let bytes = read.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the upload took more than 10 minutes"))?;
    let bytes = bytes.ok().filter(|bytes| bytes.len() as u64 == size);
    let bytes =
        bytes.ok_or((StatusCode::FORBIDDEN, "the body is not of the size that this link was made for"))?;
    links.transfers.blobs.put(&key, bytes).await.map(|()| StatusCode::OK).map_err(failed)
}

fn failed(error: PortError) -> Refusal {
    tracing::error!(%error, "a request failed");
    (StatusCode::SERVICE_UNAVAILABLE, "the file could not be read or written; the server's log has the cause")
}
