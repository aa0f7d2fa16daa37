//! Blobs in a folder, or in memory.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use bytes::Bytes;
use oa_ports::{BlobKey, Blobs, PortError, Slice};
use parking_lot::Mutex;

use crate::blocking;

/// Neither name can come from a key, which has no dots.
const EXTENSION: &str = "blob";
const SCRATCH: &str = ".partial";

pub struct FolderBlobs {
    root: PathBuf,
}

impl FolderBlobs {
    /// Discards what a crash left half written, so only one process may use `root` at a time.
    pub fn open(root: &Path) -> io::Result<Self> {
        unless_absent(fs::remove_dir_all(root.join(SCRATCH)))?;
        fs::create_dir_all(root.join(SCRATCH))?;
        Ok(Self { root: root.into() })
    }

    /// Does what the bucket's lifecycle rule does on AWS.
    pub async fn expire_uploads(&self, max_age: Duration) -> Result<(), PortError> {
        let uploads = self.root.join("uploads");
        blocking("expiring uploads", move || {
            for file in walkdir::WalkDir::new(uploads).into_iter().flatten() {
                let age = file.metadata()?.modified()?.elapsed().unwrap_or_default();
                if file.file_type().is_file() && age >= max_age {
                    unless_absent(fs::remove_file(file.path()))?;
                }
            }
            Ok(())
        })
        .await
    }

    /// With the extension, a key can be both a value and a folder, as on S3.
    fn file(&self, key: &BlobKey) -> PathBuf {
        self.root.join(format!("{key}.{EXTENSION}"))
    }
}

#[async_trait]
impl Blobs for FolderBlobs {
    async fn put(&self, key: &BlobKey, value: Bytes) -> Result<(), PortError> {
        let (file, scratch) = (self.file(key), self.root.join(SCRATCH));
        blocking("writing a blob", move || {
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            crate::write_whole(&file, &scratch, &value)
        })
        .await
    }

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, PortError> {
        let file = self.file(key);
        blocking("reading a blob", move || unless_absent(fs::read(file).map(Bytes::from))).await
    }

    async fn get_range(&self, key: &BlobKey, range: Range<u64>) -> Result<Option<Slice>, PortError> {
        let file = self.file(key);
        blocking("reading a blob", move || {
            let Some(mut file) = unless_absent(fs::File::open(file))? else { return Ok(None) };
            let total = file.metadata()?.len();
            let mut bytes = vec![0; range.end.min(total).saturating_sub(range.start) as usize];
            file.seek(SeekFrom::Start(range.start))?;
            file.read_exact(&mut bytes)?;
            Ok(Some(Slice { bytes: bytes.into(), total }))
        })
        .await
    }

    /// A blob's file is only ever replaced, so two keys can share one.
    async fn copy(&self, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError> {
        let (source, file) = (self.file(from), self.file(to));
        let link = move || {
            let folder = file.parent().unwrap_or(&file);
            fs::create_dir_all(folder)?;
            fs::hard_link(source, &file)?;
            fs::File::open(folder)?.sync_all()
        };
        match blocking("copying a blob", link).await {
            Ok(()) => Ok(true),
            // The key is taken, there is nothing to copy, or the file system has no links.
            Err(_) => copy_through_memory(self, from, to).await,
        }
    }

    async fn delete(&self, key: &BlobKey) -> Result<(), PortError> {
        let file = self.file(key);
        blocking("deleting a blob", move || unless_absent(fs::remove_file(file)).map(drop)).await
    }

    async fn delete_under(&self, folder: &BlobKey) -> Result<(), PortError> {
        let folder = self.root.join(folder.as_str());
        blocking("deleting blobs", move || unless_absent(fs::remove_dir_all(folder)).map(drop)).await
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

async fn copy_through_memory(blobs: &impl Blobs, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError> {
    let Some(value) = blobs.get(from).await? else { return Ok(false) };
    blobs.put(to, value).await.map(|()| true)
}

#[derive(Default)]
pub struct MemoryBlobs(Mutex<BTreeMap<BlobKey, Bytes>>);

impl MemoryBlobs {
    pub fn keys(&self) -> Vec<BlobKey> {
        self.0.lock().keys().cloned().collect()
    }
}

#[async_trait]
impl Blobs for MemoryBlobs {
    async fn put(&self, key: &BlobKey, value: Bytes) -> Result<(), PortError> {
        self.0.lock().insert(key.clone(), value);
        Ok(())
    }

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, PortError> {
        Ok(self.0.lock().get(key).cloned())
    }

    async fn copy(&self, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError> {
        copy_through_memory(self, from, to).await
    }

    async fn delete(&self, key: &BlobKey) -> Result<(), PortError> {
        self.0.lock().remove(key);
        Ok(())
    }

    async fn delete_under(&self, folder: &BlobKey) -> Result<(), PortError> {
        let prefix = format!("{folder}/");
        self.0.lock().retain(|key, _| !key.as_str().starts_with(&prefix));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use oa_domain::TeamId;

    use super::*;

    #[tokio::test]
    async fn deleting_a_folder_spares_its_namesake_and_its_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        let both: [&dyn Blobs; 2] = [&FolderBlobs::open(folder.path()).unwrap(), &MemoryBlobs::default()];
        let team = BlobKey::team(TeamId(1));
        let (a, inner, ab) = (team.join("a"), team.join("a").join("x"), team.join("ab"));
        for blobs in both {
            blobs.put(&a, "value".into()).await.unwrap();
            assert!(blobs.copy(&a, &inner).await.unwrap() && blobs.copy(&inner, &ab).await.unwrap());
            blobs.delete_under(&a).await.unwrap();
            assert!(!blobs.copy(&inner, &ab).await.unwrap());
            blobs.delete(&inner).await.unwrap();
            for kept in [&a, &ab] {
                assert_eq!(blobs.get(kept).await.unwrap(), Some("value".into()));
            }
        }
    }

    #[tokio::test]
    async fn only_uploads_past_their_age_expire() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = FolderBlobs::open(folder.path()).unwrap();
        let (upload, kept) = (BlobKey::uploads(TeamId(1)).join("a"), BlobKey::team(TeamId(1)).join("a"));
        blobs.put(&upload, "value".into()).await.unwrap();
        blobs.expire_uploads(Duration::from_secs(3600)).await.unwrap();
        assert!(blobs.copy(&upload, &kept).await.unwrap());
        blobs.expire_uploads(Duration::ZERO).await.unwrap();
        assert_eq!(blobs.get(&upload).await.unwrap(), None);
        assert!(blobs.get(&kept).await.unwrap().is_some());
    }
}
