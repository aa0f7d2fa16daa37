//! Both ends of a presigned URL.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use bytes::Bytes;
use oa_ports::{BlobKey, Blobs, Link, Links, PortError, Transfers};
use reqwest::header::RANGE;
use reqwest::{RequestBuilder, Response, StatusCode};

use crate::Error;
use crate::s3::{Bucket, SIGNING, bytes, lasting};

const COPYING: &str = "copying a blob";
const TRIES: u32 = 3;

#[async_trait]
impl Transfers for Bucket {
    async fn link_to_read(&self, key: &BlobKey, lifetime: Duration) -> Result<Link, PortError> {
        let get = self.client.get_object().bucket(&self.name).key(key.as_str());
        // Whoever uploads by URL chooses the object's own headers.
        let get =
            get.response_content_type("application/octet-stream").response_content_disposition("attachment");
        Ok(Link(
            get.presigned(lasting(lifetime)?)
                .await
                .map_err(|error| PortError::new(SIGNING, &error))?
                .uri()
                .into(),
        ))
    }

    async fn link_to_write(
        &self,
        key: &BlobKey,
        size: Option<u64>,
        lifetime: Duration,
    ) -> Result<Link, PortError> {
        let put = self
            .client
            .put_object()
            .bucket(&self.name)
            .key(key.as_str())
            .set_content_length(size.map(u64::cast_signed));
        Ok(Link(
            put.presigned(lasting(lifetime)?)
                .await
                .map_err(|error| PortError::new(SIGNING, &error))?
                .uri()
                .into(),
        ))
    }

    /// S3 copies a range only as a part of an upload, and only out of an object of more than 5 MB.
    async fn copy_range(&self, from: &BlobKey, range: Range<u64>, to: &BlobKey) -> Result<(), PortError> {
        if range.end - range.start <= 8 * oa_domain::limits::MIB as u64 {
            let slice = self.get_range(from, range).await?;
            return self
                .put(
                    to,
                    slice.ok_or(PortError { operation: COPYING, cause: "it has been deleted".into() })?.bytes,
                )
                .await;
        }
        let (client, to) = (&self.client, to.as_str());
        let begun = client.create_multipart_upload().bucket(&self.name).key(to).send().await;
        let id = begun.map_err(|error| PortError::new(COPYING, &error))?.upload_id;
        let copy =
            client.upload_part_copy().bucket(&self.name).key(to).set_upload_id(id.clone()).part_number(1);
        let copied = copy.copy_source(self.source(from)).copy_source_range(bytes(&range)).send().await;
        let tag = copied
            .map_err(|error| PortError::new(COPYING, &error))?
            .copy_part_result
            .and_then(|part| part.e_tag);
        let parts = CompletedMultipartUpload::builder()
            .parts(CompletedPart::builder().part_number(1).set_e_tag(tag).build());
        let end = client
            .complete_multipart_upload()
            .bucket(&self.name)
            .key(to)
            .set_upload_id(id)
            .multipart_upload(parts.build());
        end.send().await.map(drop).map_err(|error| PortError::new(COPYING, &error))
    }
}

/// Unguarded, since the URLs are the stack's own and may lead to a private S3 endpoint.
pub struct SignedUrls(reqwest::Client);

impl SignedUrls {
    pub fn new() -> Result<Self, Error> {
        Ok(Self(reqwest::Client::builder().timeout(Duration::from_secs(60)).build()?))
    }
}

/// A connection may have died while the function was frozen, and S3 now and then answers 500.
async fn send(request: impl Fn() -> RequestBuilder) -> reqwest::Result<Response> {
    for _ in 1..TRIES {
        if let Some(response) =
            request().send().await.ok().filter(|response| !response.status().is_server_error())
        {
            return Ok(response);
        }
    }
    request().send().await
}

fn failed(error: reqwest::Error) -> PortError {
    PortError::new("following a link", &error.without_url())
}

#[async_trait]
impl Links for SignedUrls {
    async fn read(&self, Link(url): &Link, range: Range<u64>) -> Result<Option<Bytes>, PortError> {
        let response = send(|| self.0.get(url).header(RANGE, bytes(&range))).await.map_err(failed)?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        response.error_for_status().map_err(failed)?.bytes().await.map(Some).map_err(failed)
    }

    async fn write(&self, Link(url): &Link, value: Bytes) -> Result<(), PortError> {
        send(|| self.0.put(url).body(value.clone()))
            .await
            .and_then(Response::error_for_status)
            .map(drop)
            .map_err(failed)
    }
}
