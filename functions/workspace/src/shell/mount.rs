//! A [`Disk`] as bashkit's file system.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bashkit::{DirEntry, FileType, FsBackend, FsLimits, FsUsage, Metadata, Result};
use oa_domain::files::file_name;
use oa_domain::limits::{MIB, WORKSPACE_BYTES, WORKSPACE_ENTRIES};
use parking_lot::Mutex;

use super::disk::{Content, Disk, Entry, parent};

const NULL: &str = "/dev/null";
const RANDOM: [&str; 2] = ["/dev/random", "/dev/urandom"];
/// A device is read whole, like any file.
const RANDOM_BYTES: usize = MIB;

pub struct Mount(pub Arc<Mutex<Disk>>);

fn text(path: &Path) -> io::Result<&str> {
    path.to_str().ok_or(io::ErrorKind::InvalidInput.into())
}

fn is_a_device(path: &str) -> bool {
    path == NULL || RANDOM.contains(&path)
}

fn metadata(entry: &Entry) -> Metadata {
    let file_type = match entry.content {
        Content::Folder => FileType::Directory,
        Content::Link(_) => FileType::Symlink,
        _ => FileType::File,
    };
    Metadata {
        file_type,
        size: entry.size(),
        mode: entry.mode,
        modified: entry.modified,
        created: entry.modified,
    }
}

impl Mount {
    fn edit(&self, path: &Path, change: impl FnOnce(&mut Entry)) -> Result<()> {
        let (mut disk, path) = (self.0.lock(), text(path)?);
        let mut entry = disk.get(path)?.clone();
        change(&mut entry);
        Ok(disk.put(path, entry)?)
    }
}

#[async_trait]
impl FsBackend for Mount {
    async fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let disk = self.0.lock();
        Ok(match text(path)? {
            NULL => Vec::new(),
            path if RANDOM.contains(&path) => rand::random_iter().take(RANDOM_BYTES).collect(),
            path => disk.read(&disk.get(path)?.content)?,
        })
    }

    async fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        let (mut disk, path, new) =
            (self.0.lock(), text(path)?, Entry::new(Content::Written(Arc::new(content.into()))));
        let mode = disk.get(path).map_or(new.mode, |old| old.mode);
        if is_a_device(path) { Ok(()) } else { Ok(disk.put(path, Entry { mode, ..new })?) }
    }

    async fn append(&self, path: &Path, content: &[u8]) -> Result<()> {
        if self.0.lock().get(text(path)?).is_err() {
            return self.write(path, content).await;
        }
        Ok(self.0.lock().append(text(path)?, content)?)
    }

    async fn mkdir(&self, path: &Path, recursive: bool) -> Result<()> {
        let mut disk = self.0.lock();
        let folders = std::iter::successors(Some(text(path)?), |folder| recursive.then(|| parent(folder)));
        let missing = Vec::from_iter(folders.take_while(|folder| disk.get(folder).is_err()));
        Ok(missing.into_iter().rev().try_for_each(|folder| disk.put(folder, Entry::new(Content::Folder)))?)
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        let (mut disk, path) = (self.0.lock(), text(path)?);
        if !recursive && disk.within(path).next().is_some() {
            return Err(io::Error::other("Directory not empty").into());
        }
        Ok(disk.remove(path).map(drop)?)
    }

    async fn stat(&self, path: &Path) -> Result<Metadata> {
        match text(path)? {
            device if is_a_device(device) => Ok(Metadata { mode: 0o666, ..Metadata::default() }),
            path => Ok(metadata(self.0.lock().get(path)?)),
        }
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let (disk, folder) = (self.0.lock(), text(path)?);
        disk.get(folder)?;
        let own = disk.within(folder).filter(|(path, _)| parent(path) == folder);
        Ok(own
            .map(|(path, entry)| DirEntry { name: file_name(path).into(), metadata: metadata(entry) })
            .collect())
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.stat(path).await.is_ok())
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        Ok(self.0.lock().rename(text(from)?, text(to)?)?)
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        if is_a_device(text(from)?) || is_a_device(text(to)?) {
            return self.write(to, &self.read(from).await?).await;
        }
        let (mut disk, to) = (self.0.lock(), text(to)?);
        if disk.get(to).is_ok_and(|there| there.content == Content::Folder) {
            return Err(io::Error::other("Is a directory").into());
        }
        let Entry { content, mode, .. } = disk.get(text(from)?)?.clone();
        Ok(disk.put(to, Entry { mode: mode | 0o200, ..Entry::new(content) })?)
    }

    async fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        let (mut disk, link) = (self.0.lock(), text(link)?);
        if disk.get(link).is_ok() {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, "File exists").into());
        }
        self.limits().validate_path(target).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(disk.put(link, Entry { mode: 0o777, ..Entry::new(Content::Link(text(target)?.into())) })?)
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        match &self.0.lock().get(text(path)?)?.content {
            Content::Link(target) => Ok(target.into()),
            _ => Err(io::Error::from(io::ErrorKind::InvalidInput).into()),
        }
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        self.edit(path, |entry| entry.mode = mode)
    }

    async fn set_modified_time(&self, path: &Path, time: SystemTime) -> Result<()> {
        self.edit(path, |entry| entry.modified = time)
    }

    fn usage(&self) -> FsUsage {
        let [work, _] = self.0.lock().usage;
        FsUsage::new(work.bytes, work.entries as u64, 0)
    }

    fn limits(&self) -> FsLimits {
        // A file just over the limit must reach the disk, which then stops the whole command.
        let (bytes, entries) = (WORKSPACE_BYTES as u64, WORKSPACE_ENTRIES as u64);
        FsLimits::default().max_total_bytes(bytes).max_file_size(bytes + bytes / 4).max_file_count(entries)
    }
}
