//! From the uploads that a start names to the run's own copies of them.

use bytes::Bytes;
use oa_domain::files::{check_attached, check_name};
use oa_domain::limits::ATTACHMENT_BYTES;
use oa_domain::run::Attachment;
use oa_domain::tool::sha256_hex;
use oa_domain::{Problem, RunRef};
use oa_journal::Attached;
use oa_ports::{BlobKey, Slice};

use crate::{Runs, RunsError};

impl Runs {
    /// Part of an upload. One that came by URL is checked against its digest at its first use.
    pub async fn upload(
        &self,
        key: &BlobKey,
        sha256: &str,
        bytes: usize,
    ) -> Result<Option<Slice>, RunsError> {
        let (blobs, wanted) = (&self.ports.blobs, 0..bytes as u64);
        if let Some(checked) = blobs.get_range(key, wanted.clone()).await? {
            return Ok(Some(checked));
        }
        let Some(Slice { bytes: sent, total }) =
            blobs.get_range(&key.unchecked(), 0..ATTACHMENT_BYTES as u64).await?
        else {
            // Another start may have checked it meanwhile.
            return Ok(blobs.get_range(key, wanted).await?);
        };
        let found = sha256_hex(&sent);
        if found != sha256 || total != sent.len() as u64 {
            let detail = format!("what was uploaded as {sha256} has the SHA-256 {found}; upload it again");
            return Err(Problem::invalid(detail).into());
        }
        // These bytes and no copy, since the URL could be used again in between.
        blobs.put(key, sent.clone()).await?;
        blobs.delete(&key.unchecked()).await?;
        Ok(Some(Slice { bytes: Bytes::copy_from_slice(sent.get(..bytes).unwrap_or(&sent)), total }))
    }

    /// Gives each with its true type, and the key that it is under: in the first of `folders` that has it.
    pub(crate) async fn find_uploads(
        &self,
        attachments: &[Attachment],
        folders: &[BlobKey],
    ) -> Result<Vec<(Attached, BlobKey)>, RunsError> {
        let (mut found, mut sizes) = (Vec::new(), vec![0; attachments.len()]);
        check_attached(&sizes)?;
        for (index, Attachment { sha256, name, content_type }) in attachments.iter().enumerate() {
            if sha256.len() != 64 || !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                return Err(Problem::invalid("an attachment's `sha256` must be 64 hexadecimal digits").into());
            }
            name.iter().try_for_each(|name| check_name(name))?;
            let sha256 = sha256.to_ascii_lowercase();
            let (key, Slice { bytes, total }) = self.first_upload(&sha256, folders).await?;
            sizes[index] = total;
            check_attached(&sizes)?;
            let content_type = Some(oa_media::content_type(&bytes, content_type.as_deref(), name.as_deref()));
            found.push((Attached { sha256, name: name.clone(), content_type, passed_on: None }, key));
        }
        Ok(found)
    }

    /// `sources` has a key for each attachment.
    pub(crate) async fn copy_attachments(
        &self,
        run: RunRef,
        attachments: &[Attached],
        sources: &[BlobKey],
    ) -> Result<(), RunsError> {
        for (Attached { sha256, .. }, source) in attachments.iter().zip(sources) {
            if !self.ports.blobs.copy(source, &BlobKey::run(run).join(sha256)).await? {
                return Err(not_uploaded(sha256).into());
            }
        }
        Ok(())
    }

    async fn first_upload(&self, sha256: &str, folders: &[BlobKey]) -> Result<(BlobKey, Slice), RunsError> {
        for key in folders.iter().map(|folder| folder.join(sha256)) {
            if let Some(head) = self.upload(&key, sha256, oa_media::HEAD_BYTES).await? {
                return Ok((key, head));
            }
        }
        Err(not_uploaded(sha256).into())
    }
}

fn not_uploaded(sha256: &str) -> Problem {
    Problem::invalid(format!("attachment {sha256} has not been uploaded; PUT it to files/{sha256} first"))
}
