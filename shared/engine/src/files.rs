//! Files that come to a run from outside its commands, and those that it passes on.

use std::fmt::Write as _;

use oa_domain::RunId;
use oa_domain::files::{self, Changes, Node, ROOT, Tree};
use oa_domain::limits::KIB;
use oa_domain::text::clip;
use oa_journal::{Attached, CallId, Entry, Outcome, Reading, StoredResult};

use crate::{Delegates, Draft, Halt};

const LISTING_BYTES: usize = 8 * KIB;

/// A file that is given `path`, or the nearest one that is free.
#[derive(Debug, Clone, PartialEq)]
pub struct Arrival {
    pub path: String,
    pub node: Node,
    /// The file as it came, where `node` is a copy in UTF-8 with Unix line ends.
    pub original: Option<Node>,
}

/// How a call ended.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub outcome: Outcome,
    pub arrivals: Vec<Arrival>,
    /// What no model can be given of it.
    pub warnings: Vec<String>,
}

/// What a worker has made of a run's attachments, or of a result's files.
#[derive(Debug, Clone, Default)]
pub struct Intake {
    pub reading: Reading,
    pub documents: Vec<StoredResult>,
    pub arrivals: Vec<Arrival>,
    pub warnings: Vec<String>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}

/// Gives the changes that add the files, and what the model is told of them.
pub fn place(draft: &Draft<'_>, arrivals: &[Arrival]) -> Result<(Changes, String), Halt> {
    let (mut changes, mut listing) = (Changes::new(), String::new());
    if arrivals.is_empty() {
        return Ok((changes, listing));
    }
    let mut tree = draft.tree()?;
    let mut add = |wanted: &str, node: &Node| {
        let is_there = tree.0.get(wanted).and_then(Node::extent).map(|it| &it.sha256)
            == node.extent().map(|it| &it.sha256);
        let path = if is_there { wanted.into() } else { tree.free_path(wanted) };
        tree.0.insert(path.clone(), node.clone());
        changes.insert(path.clone(), Some(node.clone()));
        path
    };
    for Arrival { path, node, original } in arrivals {
        let path = add(path, node);
        let _ =
            write!(listing, "\n- {ROOT}/{path} ({} bytes)", node.extent().map_or(0, |extent| extent.size));
        if let Some((original, (folder, name))) = original.as_ref().zip(path.rsplit_once('/')) {
            let kept = add(&format!("{folder}/.originals/{name}"), original);
            let _ = write!(listing, ", as UTF-8 with Unix line ends; {ROOT}/{kept} is as it came");
        }
    }
    Ok((changes, format!("\n\nFiles:{}", clip(&listing, LISTING_BYTES))))
}

/// Whether the model has a tool that takes the path of a file.
pub fn can_use_paths(draft: &Draft<'_>) -> bool {
    draft.state.origin.definition.workspace || draft.facts.grants.delegates != Delegates::None
}

/// The outcome, with the report's files among its changes.
pub fn take_report(draft: &mut Draft<'_>, call: CallId, report: &Report) -> Result<Outcome, Halt> {
    report.warnings.iter().try_for_each(|warning| draft.warn(warning))?;
    let ((changes, listing), mut outcome) = (place(draft, &report.arrivals)?, report.outcome.clone());
    outcome.changes.extend(changes);
    // A script takes a JSON result as data.
    if call.is_part()
        && !listing.is_empty()
        && (outcome.stored.is_some() || serde_json::from_str::<serde::de::IgnoredAny>(&outcome.text).is_ok())
    {
        outcome.notice.get_or_insert_default().push_str(&listing);
    } else {
        outcome.text += &listing;
    }
    Ok(outcome)
}

/// Holds a call that uses the files until the commands before it have ended. Says whether it did.
pub fn defer(draft: &mut Draft<'_>, call: CallId) -> Result<bool, Halt> {
    let builtins = &draft.facts.grants.builtins;
    let is_a_command = |tool: &str| builtins.iter().any(|it| it.tool.is_a_command && it.tool.name == tool);
    let commands = draft
        .state
        .calls
        .iter()
        .filter(|(id, it)| **id != call && it.outcome().is_none() && is_a_command(&it.tool));
    // A script may open a call after one that the model wrote later has begun.
    let mut ahead = commands.filter(|(id, other)| **id < call || other.was_started);
    let Some((&behind, _)) = ahead.next_back() else { return Ok(false) };
    draft.push(Entry::Deferred { call, behind }).map(|()| true)
}

/// The attachments of a child that is given these files and folders. The error is for the model to read.
pub fn pass_on(tree: &Tree, parent: RunId, paths: &[String]) -> Result<Vec<Attached>, String> {
    let mut attachments = Vec::new();
    for written in paths {
        let path = written.strip_prefix(ROOT).and_then(|it| it.strip_prefix('/')).unwrap_or(written);
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let above = path.len() - files::file_name(path).len();
        let is_shown = |inside: &str| !inside[path.len()..].contains("/.");
        let inside = tree.within(path).filter(|(inside, _)| is_shown(inside));
        let found = Vec::from_iter(
            tree.0
                .get_key_value(path)
                .into_iter()
                .chain(inside)
                .filter_map(|(path, node)| attached(&path[above..], node, parent)),
        );
        if found.is_empty() {
            let known =
                tree.0.iter().filter(|(_, node)| node.extent().is_some()).map(|(path, _)| path.as_str());
            let remedy = oa_domain::text::remedy(path, known);
            return Err(format!(
                "Nothing was delegated: there is no file `{}` in {ROOT}; {remedy}",
                clip(written, 200)
            ));
        }
        attachments.extend(found.into_iter().filter(|new| !attachments.contains(new)).collect::<Vec<_>>());
    }
    let sizes = Vec::from_iter(attachments.iter().flat_map(|it| &it.passed_on).map(|extent| extent.size));
    files::check_attached(&sizes).map_err(|problem| format!("Nothing was delegated: {problem}."))?;
    Ok(attachments)
}

fn attached(name: &str, node: &Node, parent: RunId) -> Option<Attached> {
    let extent = node.clone().owned_by(parent).extent()?.clone();
    Some(Attached {
        sha256: extent.sha256.clone(),
        name: Some(name.into()),
        content_type: node.content_type.clone(),
        passed_on: Some(extent),
    })
}
