//! Fetching the files that a command opens.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;

use bytes::Bytes;
use lru::LruCache;
use oa_domain::files::{Extent, Node};
use oa_domain::limits::MIB;
use oa_domain::model::BlobRef;
use oa_ports::{Link, Links, PortError};

/// Files that were written together are mostly read together, and lie side by side.
const READ_AHEAD: u64 = MIB as u64;
const WINDOWS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(15);

pub struct Reader<'a> {
    store: &'a dyn Links,
    /// A link gives a whole blob, and a command may have only these parts of them.
    extents: HashMap<String, Extent>,
    links: HashMap<BlobRef, Link>,
    /// The last part of each blob that was fetched, with its offset.
    windows: LruCache<BlobRef, (u64, Bytes)>,
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a dyn Links, files: &BTreeMap<String, Node>, links: Vec<(BlobRef, Link)>) -> Self {
        let extents =
            files.iter().filter_map(|(path, node)| Some((path.clone(), node.extent()?.clone()))).collect();
        Self { store, extents, links: links.into_iter().collect(), windows: LruCache::new(WINDOWS) }
    }

    pub async fn read(&mut self, path: &str) -> Result<Option<Bytes>, PortError> {
        let Some(extent) = self.extents.get(path) else { return Ok(None) };
        let part = |(start, window): &(u64, Bytes)| {
            let from = extent.offset.checked_sub(*start)? as usize;
            window.get(from..from + extent.size as usize).map(|part| window.slice_ref(part))
        };
        if let Some(bytes) = self.windows.get(&extent.blob).and_then(part) {
            return Ok(Some(bytes));
        }
        let Some(link) = self.links.get(&extent.blob) else { return Ok(None) };
        let fetched =
            self.store.read(link, extent.offset..extent.offset + extent.size.max(READ_AHEAD)).await?;
        let Some(window) = fetched.map(|window| (extent.offset, window)) else { return Ok(None) };
        let bytes = part(&window);
        if extent.size < READ_AHEAD {
            self.windows.put(extent.blob.clone(), window);
        }
        Ok(bytes)
    }
}
