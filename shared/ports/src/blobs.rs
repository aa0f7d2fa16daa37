//! Large values. Every key starts with its team and then its owner, and is deleted by prefix.

use std::fmt;
use std::hash::Hash;
use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::model::BlobRef;
use oa_domain::{AccountId, ResourceId, RunRef, TeamId};

use crate::PortError;

#[async_trait]
pub trait Blobs: Send + Sync {
    /// Durable and whole when it returns; a reader never sees part of a value.
    async fn put(&self, key: &BlobKey, value: Bytes) -> Result<(), PortError>;

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, PortError>;

    /// As much of `range` as the value has. The range must not be empty.
    async fn get_range(&self, key: &BlobKey, range: Range<u64>) -> Result<Option<Slice>, PortError> {
        Ok(self.get(key).await?.map(|value| {
            let within = |at: u64| value.len().min(at as usize);
            Slice { bytes: value.slice(within(range.start)..within(range.end)), total: value.len() as u64 }
        }))
    }

    /// False when there is nothing at `from`.
    async fn copy(&self, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError>;

    /// Deleting what is not there succeeds.
    async fn delete(&self, key: &BlobKey) -> Result<(), PortError>;

    /// Deletes everything whose key continues `folder` with a slash.
    async fn delete_under(&self, folder: &BlobKey) -> Result<(), PortError>;
}

pub struct Slice {
    pub bytes: Bytes,
    /// The size of the whole value.
    pub total: u64,
}

/// A path of ASCII letters, digits, `-`, `_` and `%`, safe as an S3 key and as a file name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlobKey(String);

impl BlobKey {
    pub fn team(team: TeamId) -> Self {
        Self(format!("teams/{team}"))
    }

    pub fn run(run: RunRef) -> Self {
        Self::team(run.team).join("runs").join(run.id)
    }

    /// A blob that `run` refers to.
    pub fn of(run: RunRef, blob: &BlobRef) -> Self {
        Self::run(run.sibling(blob.owner.unwrap_or(run.id))).join(&blob.name)
    }

    /// The folder of a skill, server or plugin. What is in it is named by its SHA-256.
    pub fn resource(team: TeamId, id: ResourceId) -> Self {
        Self::team(team).join("resources").join(id)
    }

    /// Uploaded files, which expire unless a skill or a run copies them.
    pub fn uploads(team: TeamId) -> Self {
        Self(format!("uploads/{team}"))
    }

    /// Holds each overlay under its digest. They expire as uploads do.
    pub fn overlays(team: TeamId) -> Self {
        Self::uploads(team).join("overlays")
    }

    /// Holds the files of overlays' skills.
    pub fn overlay_files(team: TeamId) -> Self {
        Self::overlays(team).join("files")
    }

    /// One end user's uploads, or without a user the team's.
    pub fn uploads_of(team: TeamId, user: Option<AccountId>) -> Self {
        user.map_or(Self::uploads(team), |account| Self::uploads(team).join(account))
    }

    /// Where an upload by URL lands, beside the key that it is given once its bytes have been checked.
    pub fn unchecked(&self) -> Self {
        self.beside("unchecked")
    }

    /// For something that is made from this blob, and goes with it.
    pub fn beside(&self, what: impl fmt::Display) -> Self {
        Self(format!("{self}-{what}"))
    }

    /// None for text that is no key.
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_%".contains(&byte);
        text.split('/').all(|part| !part.is_empty() && part.bytes().all(is_plain)).then(|| Self(text.into()))
    }

    /// Adds one segment. Whatever it holds, it cannot leave the folder.
    pub fn join(&self, segment: impl fmt::Display) -> Self {
        let mut path = format!("{}/", self.0);
        for byte in segment.to_string().bytes() {
            match byte {
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' => path.push(byte.into()),
                _ => path.push_str(&format!("%{byte:02X}")),
            }
        }
        Self(path)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for BlobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_cannot_leave_its_folder() {
        let team = BlobKey::team(TeamId(1));
        assert_eq!(team.join("../x").as_str(), format!("{team}/%2E%2E%2Fx"));
    }
}
