//! The files that a command sees. A stored one is fetched each time that it is read, and never before.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use oa_domain::files::{Extent, INPUTS, Node, NodeKind, OUTPUTS, ROOT, is_a_path, range_within};
use oa_domain::limits::{MIB, WORKSPACE_BYTES, WORKSPACE_ENTRIES};

/// Only these can be changed, so that nothing is written where it would be lost unseen.
const WRITABLE: [&str; 2] = [ROOT, "/tmp"];

/// Gives the file that was at a path as the command began.
pub type Fetch = Box<dyn Fn(&str) -> io::Result<Option<Vec<u8>>> + Send>;

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub content: Content,
    pub mode: u32,
    pub modified: SystemTime,
}

#[derive(Clone, PartialEq)]
pub enum Content {
    /// With the path that it had as the command began.
    Stored(Arc<(String, Extent)>),
    Written(Arc<Vec<u8>>),
    #[cfg(feature = "python")]
    Embedded(&'static [u8]),
    Folder,
    Link(String),
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: u64,
    pub entries: usize,
}

pub struct Disk {
    /// By absolute path.
    pub entries: BTreeMap<String, Entry>,
    /// What [`ROOT`] held as the command began.
    pub before: BTreeMap<String, Entry>,
    /// The first limit that the command passed. It may have gone on regardless, so none of its work is kept.
    pub breach: Option<String>,
    /// For each of [`WRITABLE`].
    pub usage: [Usage; 2],
    fetch: Fetch,
}

impl Entry {
    pub fn new(content: Content) -> Self {
        Self {
            mode: if content == Content::Folder { 0o755 } else { 0o644 },
            content,
            modified: SystemTime::now(),
        }
    }

    pub fn size(&self) -> u64 {
        match &self.content {
            Content::Stored(stored) => stored.1.size,
            Content::Written(bytes) => bytes.len() as u64,
            #[cfg(feature = "python")]
            Content::Embedded(bytes) => bytes.len() as u64,
            Content::Folder => 0,
            Content::Link(target) => target.len() as u64,
        }
    }
}

impl Disk {
    pub fn new(files: BTreeMap<String, Node>, fetch: Fetch) -> Self {
        let mut disk = Self {
            entries: BTreeMap::new(),
            before: BTreeMap::new(),
            breach: None,
            usage: Default::default(),
            fetch,
        };
        for folder in ["/", "/dev", "/tmp", &format!("{ROOT}/{INPUTS}"), &format!("{ROOT}/{OUTPUTS}")] {
            disk.provide(folder.into(), Entry::new(Content::Folder));
        }
        for (path, Node { kind, mode, modified, .. }) in files {
            let content = match kind {
                NodeKind::File(extent) => Content::Stored(Arc::new((path.clone(), extent))),
                NodeKind::Folder => Content::Folder,
                NodeKind::Link(target) => Content::Link(target),
            };
            disk.provide(
                path,
                Entry {
                    content,
                    mode,
                    modified: UNIX_EPOCH + Duration::from_millis(modified.0.unsigned_abs()),
                },
            );
        }
        disk.before = disk.within(ROOT).map(|(path, entry)| (path.clone(), entry.clone())).collect();
        disk
    }

    #[cfg(feature = "python")]
    pub fn embed(&mut self, path: String, bytes: &'static [u8]) {
        self.provide(path, Entry::new(Content::Embedded(bytes)));
    }

    pub fn get(&self, path: &str) -> io::Result<&Entry> {
        self.entries.get(path).ok_or_else(|| io::Error::new(ErrorKind::NotFound, "No such file or directory"))
    }

    pub fn within(&self, folder: &str) -> impl DoubleEndedIterator<Item = (&String, &Entry)> + use<'_> {
        self.entries.range(range_within(folder.trim_end_matches('/'))).filter(|(path, _)| *path != "/")
    }

    pub fn read(&self, content: &Content) -> io::Result<Vec<u8>> {
        match content {
            Content::Stored(stored) if stored.1.size == 0 => Ok(Vec::new()),
            Content::Stored(stored) => (self.fetch)(&stored.0)?
                .ok_or_else(|| io::Error::other(format!("{} is no longer stored", stored.0))),
            Content::Written(bytes) => Ok(bytes.to_vec()),
            #[cfg(feature = "python")]
            Content::Embedded(bytes) => Ok(bytes.to_vec()),
            Content::Folder | Content::Link(_) => Err(io::Error::other("Is a directory")),
        }
    }

    pub fn put(&mut self, path: &str, entry: Entry) -> io::Result<()> {
        self.check_place(path, &entry)?;
        let old = self.entries.get(path).map(Entry::size);
        self.make_room(path, entry.size().saturating_sub(old.unwrap_or_default()), old.is_none())?;
        self.insert(path.into(), entry);
        Ok(())
    }

    /// In place, or a loop of `>>` would copy the file each time round.
    pub fn append(&mut self, path: &str, more: &[u8]) -> io::Result<()> {
        let old = self.get(path)?.clone();
        self.check_place(path, &old)?;
        self.make_room(path, more.len() as u64, false)?;
        let mut bytes = match old.content {
            Content::Written(bytes) => bytes,
            other => Arc::new(self.read(&other)?),
        };
        self.take(path);
        Arc::make_mut(&mut bytes).extend_from_slice(more);
        self.insert(path.into(), Entry { mode: old.mode, ..Entry::new(Content::Written(bytes)) });
        Ok(())
    }

    /// With all that is in it.
    pub fn remove(&mut self, path: &str) -> io::Result<Vec<(String, Entry)>> {
        self.get(path)?;
        area(path).ok_or_else(read_only)?;
        let paths = Vec::from_iter(
            [path.to_owned()].into_iter().chain(self.within(path).map(|(inner, _)| inner.clone())),
        );
        Ok(paths.into_iter().filter_map(|path| self.take(&path).map(|entry| (path, entry))).collect())
    }

    pub fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        let is_a_folder = self.get(from)?.content == Content::Folder;
        self.check_place(to, self.get(from)?)?;
        match self.entries.get(to).map(|there| there.content == Content::Folder) {
            _ if from == to => return Ok(()),
            _ if to.strip_prefix(from).is_some_and(|rest| rest.starts_with('/')) => {
                return Err(ErrorKind::InvalidInput.into());
            }
            Some(true) if !is_a_folder => return Err(io::Error::other("Is a directory")),
            Some(false) if is_a_folder => return Err(io::Error::other("Not a directory")),
            Some(true) if self.within(to).next().is_some() => {
                return Err(io::Error::other("Directory not empty"));
            }
            _ => {}
        }
        let moved = self
            .remove(from)?
            .into_iter()
            .try_for_each(|(path, entry)| self.put(&format!("{to}{}", &path[from.len()..]), entry));
        moved.inspect_err(|error| {
            _ = self.breach.get_or_insert(format!("{from} could not be moved whole: {error}"))
        })
    }

    fn check_place(&self, path: &str, entry: &Entry) -> io::Result<()> {
        let inside = area(path)
            .and_then(|area| path.strip_prefix(WRITABLE[area])?.strip_prefix('/'))
            .ok_or_else(read_only)?;
        if self.get(parent(path))?.content != Content::Folder {
            return Err(io::Error::other("Not a directory"));
        }
        let refused = |why| Err(io::Error::new(ErrorKind::InvalidInput, why));
        match (
            path.strip_prefix(ROOT).and_then(|it| it.strip_prefix('/')?.strip_prefix(OUTPUTS)),
            &entry.content,
        ) {
            _ if !is_a_path(inside) => {
                refused("a path has up to 1024 bytes, with no backslash or control character")
            }
            (Some(""), content) if *content != Content::Folder => refused("it must stay a directory"),
            (Some(rest), Content::Link(_)) if rest.starts_with('/') => {
                refused("a link cannot be handed over: copy the file")
            }
            _ => Ok(()),
        }
    }

    /// A workspace that attachments have overfilled can still be read and emptied.
    fn make_room(&mut self, path: &str, bytes: u64, is_new: bool) -> io::Result<()> {
        let area = area(path).ok_or_else(read_only)?;
        let limit = match self.usage[area] {
            usage if bytes > 0 && usage.bytes + bytes > WORKSPACE_BYTES as u64 => {
                format!("{} MiB", WORKSPACE_BYTES / MIB)
            }
            usage if is_new && usage.entries >= WORKSPACE_ENTRIES => format!("{WORKSPACE_ENTRIES} files"),
            _ => return Ok(()),
        };
        let why = format!("{} would be over its limit of {limit}", WRITABLE[area]);
        self.breach.get_or_insert(why.clone());
        Err(io::Error::other(why))
    }

    /// With any folders that it lacks, and whatever the limits.
    fn provide(&mut self, path: String, entry: Entry) {
        let folder = parent(&path);
        if path != "/" && self.entries.get(folder).is_none_or(|it| it.content != Content::Folder) {
            self.provide(folder.into(), Entry::new(Content::Folder));
        }
        self.insert(path, entry);
    }

    fn insert(&mut self, path: String, entry: Entry) {
        self.take(&path);
        if let Some(usage) = area(&path).map(|area| &mut self.usage[area]) {
            usage.bytes += entry.size();
            usage.entries += 1;
        }
        self.entries.insert(path, entry);
    }

    fn take(&mut self, path: &str) -> Option<Entry> {
        let entry = self.entries.remove(path)?;
        if let Some(usage) = area(path).map(|area| &mut self.usage[area]) {
            usage.bytes -= entry.size();
            usage.entries -= 1;
        }
        Some(entry)
    }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty()).unwrap_or("/")
}

fn area(path: &str) -> Option<usize> {
    WRITABLE.iter().position(|root| path.strip_prefix(root).is_some_and(|rest| rest.starts_with('/')))
}

fn read_only() -> io::Error {
    io::Error::other("Read-only file system: write in /work, or in /tmp for this command only")
}
