//! What a command has changed in the workspace, with the bytes that are not stored yet.

use std::collections::HashMap;
use std::io;
use std::time::UNIX_EPOCH;

use oa_domain::Timestamp;
use oa_domain::files::{Changes, Extent, Node, NodeKind, ROOT, output_name};
use oa_domain::model::BlobRef;
use oa_domain::tool::sha256_hex;

use super::disk::{Content, Disk};

struct Pack<'a> {
    name: &'a str,
    bytes: Vec<u8>,
    /// By digest: what the workspace had, and what has been packed.
    stored: HashMap<String, Extent>,
}

pub fn collect(disk: &mut Disk, pack: &str) -> io::Result<(Changes, Vec<u8>)> {
    let stored = disk.before.values().filter_map(|entry| match &entry.content {
        Content::Stored(stored) if stored.1.blob.owner.is_none() => {
            Some((stored.1.sha256.clone(), stored.1.clone()))
        }
        _ => None,
    });
    let mut pack = Pack { name: pack, bytes: Vec::new(), stored: stored.collect() };
    let relative = |path: &str| path[ROOT.len() + 1..].to_owned();
    let deleted = disk.before.keys().filter(|path| !disk.entries.contains_key(*path));
    let mut changes = Changes::from_iter(deleted.map(|path| (relative(path), None)));
    let changed = disk.within(ROOT).filter(|(path, entry)| disk.before.get(*path) != Some(entry));
    for path in Vec::from_iter(changed.map(|(path, _)| path.clone())) {
        // Taken out one by one, so that no file is in memory twice.
        let Some(entry) = disk.entries.remove(&path) else { continue };
        let is_only_moved =
            |from: &str| disk.before.get(from).is_some_and(|it| it.modified == entry.modified);
        let kind = match &entry.content {
            Content::Folder => NodeKind::Folder,
            Content::Link(target) => NodeKind::Link(target.clone()),
            Content::Stored(stored) if lasts(&stored.1, &relative(&path), is_only_moved(&stored.0)) => {
                NodeKind::File(stored.1.clone())
            }
            Content::Written(bytes) => NodeKind::File(pack.add(bytes)),
            lent => NodeKind::File(pack.add(&disk.read(lent)?)),
        };
        let modified = Timestamp(0) + entry.modified.duration_since(UNIX_EPOCH).unwrap_or_default();
        changes.insert(
            relative(&path),
            Some(Node { kind, mode: entry.mode, modified, stored_at: modified, content_type: None }),
        );
    }
    Ok((changes, pack.bytes))
}

/// A skill's file or a result has no digest, and is only lent. An output or a copy must last as long as its own run.
fn lasts(extent: &Extent, path: &str, is_only_moved: bool) -> bool {
    !extent.sha256.is_empty() && (extent.blob.owner.is_none() || is_only_moved && output_name(path).is_none())
}

impl Pack<'_> {
    /// Bytes that an earlier run stored are stored again, so that what a run writes lasts as long as it does.
    fn add(&mut self, bytes: &[u8]) -> Extent {
        let extent = self.stored.entry(sha256_hex(bytes)).or_insert_with_key(|sha256| {
            let offset = self.bytes.len() as u64;
            self.bytes.extend_from_slice(bytes);
            Extent {
                blob: BlobRef::own(self.name.into()),
                offset,
                size: bytes.len() as u64,
                sha256: sha256.clone(),
            }
        });
        extent.clone()
    }
}
