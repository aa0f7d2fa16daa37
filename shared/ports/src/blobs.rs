//! Large values. Every key starts with its team and then its owner, and is deleted by prefix.

use std::fmt;
use std::hash::Hash;

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::{AccountId, ResourceId, RunRef, TeamId};

use crate::PortError;

#[async_trait]
pub trait Blobs: Send + Sync {
    /// Durable and whole when it returns; a reader never sees part of a value.
    async fn put(&self, key: &BlobKey, value: Bytes) -> Result<(), PortError>;

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, PortError>;

    /// False when there is nothing at `from`.
    async fn copy(&self, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError>;

    /// Deleting what is not there succeeds.
    async fn delete(&self, key: &BlobKey) -> Result<(), PortError>;

    /// Deletes everything whose key continues `folder` with a slash.
    async fn delete_under(&self, folder: &BlobKey) -> Result<(), PortError>;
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

    /// The folder of a skill, server or plugin. What is in it is named by its SHA-256.
    pub fn resource(team: TeamId, id: ResourceId) -> Self {
        Self::team(team).join("resources").join(id)
    }

    /// Uploaded files, which expire unless a skill or a run copies them.
    pub fn uploads(team: TeamId) -> Self {
        Self(format!("uploads/{team}"))
    }

    /// One end user's uploads, or without a user the team's.
    pub fn uploads_of(team: TeamId, user: Option<AccountId>) -> Self {
        user.map_or(Self::uploads(team), |account| Self::uploads(team).join(account))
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
