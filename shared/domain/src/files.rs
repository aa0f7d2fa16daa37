//! The files of a run or a thread, as references to the blobs that hold their bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::BlobRef;
use crate::text::{clip, head};
use crate::{Problem, RunId, Timestamp, limits};

/// Where commands see the files. Paths here are relative to it.
pub const ROOT: &str = "/work";
pub const INPUTS: &str = "inputs";
pub const OUTPUTS: &str = "outputs";
pub const DOWNLOADS: &str = "downloads";

const NAME_BYTES: usize = 255;
const PATH_BYTES: usize = 1024;

/// The bytes of one file. A command stores all that it wrote as one blob.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extent {
    pub blob: BlobRef,
    pub offset: u64,
    pub size: u64,
    pub sha256: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub kind: NodeKind,
    pub mode: u32,
    pub modified: Timestamp,
    /// When its bytes were stored. They go with the run that stored them.
    pub stored_at: Timestamp,
    /// Of an output or an attachment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    File(Extent),
    Folder,
    Link(String),
}

/// By path. None is a deletion.
pub type Changes = BTreeMap<String, Option<Node>>;

/// By path. A folder that holds something need not be listed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tree(pub BTreeMap<String, Node>);

impl Extent {
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.size)
    }
}

impl Node {
    pub fn file(extent: Extent, now: Timestamp) -> Self {
        Self { kind: NodeKind::File(extent), mode: 0o644, modified: now, stored_at: now, content_type: None }
    }

    pub fn extent(&self) -> Option<&Extent> {
        if let NodeKind::File(extent) = &self.kind { Some(extent) } else { None }
    }

    /// As a run other than `run` must refer to it.
    pub fn owned_by(mut self, run: RunId) -> Self {
        if let NodeKind::File(extent) = &mut self.kind {
            extent.blob.owner.get_or_insert(run);
        }
        self
    }
}

impl Tree {
    pub fn apply(&mut self, changes: &Changes) {
        for (path, node) in changes {
            match node {
                Some(node) => self.0.insert(path.clone(), node.clone()),
                None => self.0.remove(path),
            };
        }
    }

    pub fn within(&self, folder: &str) -> impl Iterator<Item = (&String, &Node)> + use<'_> {
        self.0.range(range_within(folder))
    }

    /// `wanted`, with a number added to each part at which something else is in the way.
    pub fn free_path(&self, wanted: &str) -> String {
        let (mut path, mut parts) = (String::new(), wanted.split('/').peekable());
        while let Some(part) = parts.next() {
            let is_free = |candidate: &String| match parts.clone().next() {
                Some(_) => self.0.get(candidate).is_none_or(|node| node.kind == NodeKind::Folder),
                None => !self.0.contains_key(candidate) && self.within(candidate).next().is_none(),
            };
            path = (1..).map(|n| format!("{path}{}", numbered(part, n))).find(is_free).unwrap_or_default();
            path.extend(parts.peek().map(|_| '/'));
        }
        path
    }
}

/// The paths that continue `folder` with a slash.
pub fn range_within(folder: &str) -> Range<String> {
    format!("{folder}/")..format!("{folder}0")
}

/// The path of an output as callers name it.
pub fn output_name(path: &str) -> Option<&str> {
    path.strip_prefix(OUTPUTS)?.strip_prefix('/')
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A marker of direction can make `txt.exe` read as `exe.txt`.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '/' | '\\' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_a_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= NAME_BYTES && !name.contains(is_unsafe)
}

/// Whether it stays inside whatever folder it is written to.
pub fn is_a_path(path: &str) -> bool {
    path.len() <= PATH_BYTES && path.split('/').all(is_a_name)
}

pub fn check_name(name: &str) -> Result<(), Problem> {
    if is_a_name(name) {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "{:?} is not a file's name: use up to {NAME_BYTES} bytes, with no slash or control character",
        clip(name, 80)
    )))
}

/// The last part of a URL's path or another system's, made fit to be a name.
pub fn name_in(location: &str) -> Option<String> {
    let name = head(file_name(location), NAME_BYTES).replace(is_unsafe, "_");
    is_a_name(&name).then_some(name)
}

/// `sizes` are those of all the files that one run is given.
pub fn check_attached(sizes: &[u64]) -> Result<(), Problem> {
    let largest = sizes.iter().copied().max().unwrap_or_default() as usize;
    if sizes.len() > limits::ATTACHMENTS {
        return Err(Problem::invalid(format!("a run takes at most {} attachments", limits::ATTACHMENTS)));
    }
    Problem::check_size("an attachment", largest, limits::ATTACHMENT_BYTES)?;
    if largest <= limits::FILE_BYTES {
        return Ok(());
    }
    Problem::check_size(
        "the sum of the attachments",
        sizes.iter().sum::<u64>() as usize,
        limits::ATTACHED_BYTES,
    )
}

fn numbered(name: &str, number: u32) -> String {
    if number == 1 {
        return name.into();
    }
    let dot = name.rfind('.').filter(|dot| *dot > 0 && name.len() - dot <= 16).unwrap_or(name.len());
    let end = format!("-{number}{}", &name[dot..]);
    format!("{}{end}", head(&name[..dot], NAME_BYTES - end.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_takes_the_place_of_nothing() {
        let extent = Extent { blob: BlobRef::own("b".into()), offset: 0, size: 0, sha256: String::new() };
        let long = format!("{}.pdf", "é".repeat(125));
        let paths = ["in/a.pdf", "in/a-2.pdf", "in/.env", "in/sub/x", "plain", &long];
        let tree = Tree(paths.map(|path| (path.into(), Node::file(extent.clone(), Timestamp(0)))).into());
        for (wanted, given) in [
            ("in/b.pdf", "in/b.pdf"),
            ("in/a.pdf", "in/a-3.pdf"),
            ("in/.env", "in/.env-2"),
            ("in/sub", "in/sub-2"),
            ("in/su", "in/su"),
            ("plain/x", "plain-2/x"),
        ] {
            assert_eq!(tree.free_path(wanted), given);
        }
        assert!(is_a_path(&tree.free_path(&long)) && tree.free_path(&long).ends_with("-2.pdf"));
    }

    #[test]
    fn a_path_cannot_leave_its_folder_or_hide_its_end() {
        for path in ["", "/a", "a/", "a/../b", "..", "a\\b", "a\nb", "a\u{202e}fdp.exe"] {
            assert!(!is_a_path(path), "{path:?}");
        }
        assert!(is_a_path("2026/März: Bericht (1).xlsx"));
    }

    #[test]
    fn twenty_small_attachments_may_come_to_more_than_large_ones() {
        let mib = limits::MIB as u64;
        assert!(check_attached(&[4 * mib; 20]).is_ok() && check_attached(&[32 * mib; 2]).is_ok());
        for sizes in [&[1; 21][..], &[32 * mib + 1], &[32 * mib, 32 * mib, 1]] {
            assert!(check_attached(sizes).is_err(), "{sizes:?}");
        }
    }
}
