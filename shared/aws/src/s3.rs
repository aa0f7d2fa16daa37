//! Blobs, and the messages and payloads that are too large to travel themselves.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::presigning::PresigningConfig;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use bytes::Bytes;
use oa_ports::{BlobKey, Blobs, Ids, PortError, Slice, SystemIds};

#[derive(Clone)]
pub(crate) struct Bucket {
    pub client: aws_sdk_s3::Client,
    pub name: String,
}

/// A fresh key under `transit/`. A lifecycle rule removes whatever its receiver doesn't.
pub(crate) fn transit_key(folder: &str) -> String {
    format!("transit/{folder}/{:032x}", SystemIds.fresh())
}

impl Bucket {
    pub(crate) fn new(config: &SdkConfig, name: String) -> Self {
        Self { client: aws_sdk_s3::Client::new(config), name }
    }

    pub(crate) async fn write(&self, key: &str, value: Bytes) -> Result<(), PortError> {
        let put = self.client.put_object().bucket(&self.name).key(key).body(value.into());
        put.send().await.map(drop).map_err(|error| PortError::new("writing a blob", &error))
    }

    pub(crate) async fn read(&self, key: &str) -> Result<Option<Bytes>, PortError> {
        let operation = "reading a blob";
        let object = match self.client.get_object().bucket(&self.name).key(key).send().await {
            Ok(object) => object,
            Err(error) if error.code() == Some("NoSuchKey") => return Ok(None),
            Err(error) => return Err(PortError::new(operation, &error)),
        };
        let body = object.body.collect().await.map_err(|error| PortError::new(operation, &error))?;
        Ok(Some(body.into_bytes()))
    }

    pub(crate) async fn remove(&self, key: &str) -> Result<(), PortError> {
        let delete = self.client.delete_object().bucket(&self.name).key(key);
        delete.send().await.map(drop).map_err(|error| PortError::new("deleting a blob", &error))
    }

    /// For an object in transit, whose lifecycle rule makes up for a failure here.
    pub(crate) async fn discard(&self, key: &str) {
        if let Err(error) = self.remove(key).await {
            tracing::warn!(%error, key, "an object in transit is left to expire");
        }
    }

    pub(crate) async fn url_to_read(&self, key: &str, lifetime: Duration) -> Result<String, PortError> {
        let request = self.client.get_object().bucket(&self.name).key(key).presigned(lasting(lifetime)?);
        Ok(request.await.map_err(|error| PortError::new(SIGNING, &error))?.uri().into())
    }

    pub(crate) async fn url_to_write(&self, key: &str, lifetime: Duration) -> Result<String, PortError> {
        let request = self.client.put_object().bucket(&self.name).key(key).presigned(lasting(lifetime)?);
        Ok(request.await.map_err(|error| PortError::new(SIGNING, &error))?.uri().into())
    }

    /// It is URL-encoded, and `%` is the only character of a key that this changes.
    pub(crate) fn source(&self, key: &BlobKey) -> String {
        format!("{}/{}", self.name, key.as_str().replace('%', "%25"))
    }

    async fn remove_page(&self, keys: impl Iterator<Item = String>) -> Result<(), PortError> {
        let operation = "deleting blobs";
        let objects: Result<_, _> = keys.map(|key| ObjectIdentifier::builder().key(key).build()).collect();
        let batch = objects.and_then(|all| Delete::builder().set_objects(Some(all)).quiet(true).build());
        let batch = batch.map_err(|error| PortError::new(operation, &error))?;
        let output = self.client.delete_objects().bucket(&self.name).delete(batch).send().await;
        match output.map_err(|error| PortError::new(operation, &error))?.errors() {
            [] => Ok(()),
            [first, ..] => Err(PortError { operation, cause: first.code().unwrap_or_default().into() }),
        }
    }
}

pub(crate) const SIGNING: &str = "signing a URL";

pub(crate) fn lasting(lifetime: Duration) -> Result<PresigningConfig, PortError> {
    PresigningConfig::expires_in(lifetime).map_err(|error| PortError::new(SIGNING, &error))
}

/// As a `Range` header, whose end is inclusive.
pub(crate) fn bytes(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end.saturating_sub(1))
}

#[async_trait]
impl Blobs for Bucket {
    async fn put(&self, key: &BlobKey, value: Bytes) -> Result<(), PortError> {
        self.write(key.as_str(), value).await
    }

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, PortError> {
        self.read(key.as_str()).await
    }

    async fn get_range(&self, key: &BlobKey, range: Range<u64>) -> Result<Option<Slice>, PortError> {
        let operation = "reading a blob";
        let object = match self
            .client
            .get_object()
            .bucket(&self.name)
            .key(key.as_str())
            .range(bytes(&range))
            .send()
            .await
        {
            Ok(object) => object,
            Err(error) if error.code() == Some("NoSuchKey") => return Ok(None),
            // An empty object has no first byte.
            Err(error) if error.code() == Some("InvalidRange") && range.start == 0 => {
                return Ok(Some(Slice { bytes: Bytes::new(), total: 0 }));
            }
            Err(error) => return Err(PortError::new(operation, &error)),
        };
        let total = object.content_range().and_then(|it| it.rsplit_once('/')?.1.parse().ok());
        let bytes =
            object.body.collect().await.map_err(|error| PortError::new(operation, &error))?.into_bytes();
        Ok(Some(Slice { total: total.unwrap_or(bytes.len() as u64), bytes }))
    }

    async fn copy(&self, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError> {
        match self
            .client
            .copy_object()
            .bucket(&self.name)
            .key(to.as_str())
            .copy_source(self.source(from))
            .send()
            .await
        {
            Ok(_) => Ok(true),
            Err(error) if error.code() == Some("NoSuchKey") => Ok(false),
            Err(error) => Err(PortError::new("copying a blob", &error)),
        }
    }

    async fn delete(&self, key: &BlobKey) -> Result<(), PortError> {
        self.remove(key.as_str()).await
    }

    async fn delete_under(&self, folder: &BlobKey) -> Result<(), PortError> {
        let list = self.client.list_objects_v2().bucket(&self.name).prefix(format!("{folder}/"));
        let mut pages = list.into_paginator().send();
        while let Some(page) = pages.try_next().await.map_err(|e| PortError::new("listing blobs", &e))? {
            if let Some(objects) = page.contents.filter(|objects| !objects.is_empty()) {
                self.remove_page(objects.into_iter().filter_map(|object| object.key)).await?;
            }
        }
        Ok(())
    }
}
