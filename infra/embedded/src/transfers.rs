//! Signed links to local blobs. A host serves them under [`LINKS`], and its own functions follow them directly.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use oa_domain::Timestamp;
use oa_ports::{BlobKey, Blobs, Clock, Link, Links, PortError, Transfers};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

pub const LINKS: &str = "/blobs";

pub struct LocalTransfers {
    pub blobs: Arc<dyn Blobs>,
    clock: Arc<dyn Clock>,
    secret: [u8; 32],
}

/// What a link lets its holder do.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Grant {
    Read,
    Write { size: Option<u64> },
}

impl LocalTransfers {
    /// Its links end with the process.
    pub fn new(blobs: Arc<dyn Blobs>, clock: Arc<dyn Clock>) -> Self {
        Self { blobs, clock, secret: rand::random() }
    }

    /// None for a token that is not one of its own, or has expired. The token is what follows [`LINKS`] and a slash.
    pub fn open(&self, token: &str) -> Option<(BlobKey, Grant)> {
        let (claims, signature) = token.split_once('.')?;
        self.mac(claims)?.verify_slice(&BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let (key, grant, expires_at): (String, Grant, Timestamp) =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
        (self.clock.now() < expires_at).then_some((BlobKey::parse(&key)?, grant))
    }

    fn sign(&self, key: &BlobKey, grant: Grant, lifetime: Duration) -> Result<Link, PortError> {
        let claims = BASE64_URL_SAFE_NO_PAD
            .encode(serde_json::json!([key.as_str(), grant, self.clock.now() + lifetime]).to_string());
        let signature = self.mac(&claims).ok_or_else(refused)?.finalize().into_bytes();
        Ok(Link(format!("{LINKS}/{claims}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))))
    }

    fn mac(&self, claims: &str) -> Option<Hmac<Sha256>> {
        Some(Hmac::new_from_slice(&self.secret).ok()?.chain_update(claims))
    }

    fn follow(&self, Link(link): &Link, is_allowed: fn(Grant) -> bool) -> Result<BlobKey, PortError> {
        let opened = link.rsplit_once('/').and_then(|(_, token)| self.open(token));
        opened.filter(|(_, grant)| is_allowed(*grant)).map(|(key, _)| key).ok_or_else(refused)
    }
}

fn refused() -> PortError {
    PortError { operation: "following a link", cause: "it has expired, or does not allow that".into() }
}

#[async_trait]
impl Transfers for LocalTransfers {
    async fn link_to_read(&self, key: &BlobKey, lifetime: Duration) -> Result<Link, PortError> {
        self.sign(key, Grant::Read, lifetime)
    }

    async fn link_to_write(
        &self,
        key: &BlobKey,
        size: Option<u64>,
        lifetime: Duration,
    ) -> Result<Link, PortError> {
        self.sign(key, Grant::Write { size }, lifetime)
    }

    async fn copy_range(&self, from: &BlobKey, range: Range<u64>, to: &BlobKey) -> Result<(), PortError> {
        let missing = || PortError { operation: "copying a blob", cause: "it has been deleted".into() };
        if range == (0..self.blobs.get_range(from, 0..1).await?.ok_or_else(missing)?.total) {
            return self.blobs.copy(from, to).await?.then_some(()).ok_or_else(missing);
        }
        self.blobs.put(to, self.blobs.get_range(from, range).await?.ok_or_else(missing)?.bytes).await
    }
}

#[async_trait]
impl Links for LocalTransfers {
    async fn read(&self, link: &Link, range: Range<u64>) -> Result<Option<Bytes>, PortError> {
        let key = self.follow(link, |grant| grant == Grant::Read)?;
        Ok(self.blobs.get_range(&key, range).await?.map(|slice| slice.bytes))
    }

    async fn write(&self, link: &Link, value: Bytes) -> Result<(), PortError> {
        self.blobs.put(&self.follow(link, |grant| grant == Grant::Write { size: None })?, value).await
    }
}
