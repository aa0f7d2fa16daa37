//! What a command is given of a run's files, and what is believed of its answer.

use std::collections::{BTreeMap, HashMap};

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::files::{Changes, Extent, Node, NodeKind, ROOT, Tree, file_name, is_a_path, output_name};
use oa_domain::limits::{TOOL_CALL, WORKSPACE_BYTES, WORKSPACE_ENTRIES};
use oa_domain::model::BlobRef;
use oa_domain::tool::{ToolOutput, sha256_hex};
use oa_domain::{Nonce, Timestamp};
use oa_ports::BlobKey;
use oa_ports::workspace::{Command, CommandOutcome, LINK_LIFETIME, RunCommand};
use oa_store::StoreError;

use crate::{Context, Done};

const READS_AT_ONCE: usize = 16;

#[derive(Default)]
struct Mounts {
    files: BTreeMap<String, Node>,
    keys: HashMap<BlobRef, BlobKey>,
}

/// A command whose function died has left nothing behind, so it is tried once more while there is time.
pub async fn run(context: &Context<'_>, text: String) -> Result<Done, StoreError> {
    let clock = &context.toolbox.ports.clock;
    let last_start = clock.now() + TOOL_CALL / 3;
    match attempt(context, text.clone()).await {
        Err(_) if clock.now() < last_start => attempt(context, text).await,
        done => done,
    }
}

async fn attempt(context: &Context<'_>, text: String) -> Result<Done, StoreError> {
    let Context { toolbox, state, .. } = context;
    let (tree, transfers) = (toolbox.runs.threads().tree(state).await?, &toolbox.ports.transfers);
    let mounts = Mounts::of(&tree, context).await?;
    let basis = Some(mounts.basis());
    let mut links = Vec::new();
    for (blob, key) in mounts.keys {
        links.push((blob, transfers.link_to_read(&key, LINK_LIFETIME).await?));
    }
    let pack = Nonce(toolbox.ports.ids.fresh()).to_string();
    let pack_link =
        transfers.link_to_write(&BlobKey::run(state.run).join(&pack), None, LINK_LIFETIME).await?;
    let command = Command { text, files: mounts.files, pack: pack.clone() };
    let stopped = |why: &str| {
        ToolOutput::error(format!("The command was stopped: {why}. The files are as they were before it."))
    };
    Ok(
        match toolbox
            .ports
            .invoker
            .call(RunCommand { team: state.run.team, command, links, pack_link })
            .await?
        {
            CommandOutcome::Stopped { why } => Done { basis, ..stopped(&why).into() },
            CommandOutcome::Exited { status, stdout, stderr, changes } => {
                match checked(changes, &tree, &pack, toolbox.ports.clock.now()) {
                    Some(changes) => Done { changes, basis, ..output(status, stdout, &stderr).into() },
                    None => stopped("what it reported of its changes makes no sense").into(),
                }
            }
        },
    )
}

/// A digest of the files that a command would find.
pub async fn basis(context: &Context<'_>) -> Result<String, StoreError> {
    let tree = context.toolbox.runs.threads().tree(context.state).await?;
    Ok(Mounts::of(&tree, context).await?.basis())
}

impl Mounts {
    async fn of(tree: &Tree, context: &Context<'_>) -> Result<Self, StoreError> {
        let mut mounts = Self::default();
        for (path, node) in &tree.0 {
            mounts.add(format!("{ROOT}/{path}"), node.clone(), |blob| BlobKey::of(context.state.run, blob));
        }
        mounts.add_skills(context).await?;
        mounts.add_results(context).await?;
        Ok(mounts)
    }

    /// Of their paths, modes and bytes, but not of where or when they were stored.
    fn basis(&self) -> String {
        let files = self.files.iter().map(|(path, node)| {
            let content = match &node.kind {
                // The key of what is lent ends with a digest.
                NodeKind::File(extent) if extent.sha256.is_empty() => {
                    self.keys.get(&extent.blob).map(|key| file_name(&key.to_string()).to_owned())
                }
                NodeKind::File(extent) => Some(extent.sha256.clone()),
                NodeKind::Link(target) => Some(format!("-> {target}")),
                NodeKind::Folder => None,
            };
            (path, node.mode, content)
        });
        sha256_hex(serde_json::json!(Vec::from_iter(files)).to_string())
    }

    fn add(&mut self, path: String, node: Node, key: impl FnOnce(&BlobRef) -> BlobKey) {
        if let Some(Extent { blob, .. }) =
            node.extent().filter(|extent| !self.keys.contains_key(&extent.blob))
        {
            self.keys.insert(blob.clone(), key(blob));
        }
        self.files.insert(path, node);
    }

    /// With no digest, a copy that a command makes is stored anew. It must outlast its original.
    fn lend(&mut self, path: String, key: BlobKey, size: u64, now: Timestamp) {
        let extent = Extent {
            blob: BlobRef::own(format!("lent/{}", self.keys.len())),
            offset: 0,
            size,
            sha256: String::new(),
        };
        self.add(path, Node { mode: 0o555, ..Node::file(extent, now) }, |_| key);
    }

    async fn add_skills(
        &mut self,
        Context { toolbox, state, access, .. }: &Context<'_>,
    ) -> Result<(), StoreError> {
        let skills = access.grants.skills.iter().map(|skill| access.skill(&toolbox.store, skill));
        for (bound, found) in access.grants.skills.iter().zip(try_join_all(skills).await?) {
            let Some((skill, folder)) = found else { continue };
            for (path, file) in &skill.files {
                let path = format!("/skills/{}/{path}", bound.name);
                self.lend(path, folder.join(&file.sha256), file.bytes as u64, state.created_at);
            }
        }
        Ok(())
    }

    async fn add_results(&mut self, Context { toolbox, state, .. }: &Context<'_>) -> Result<(), StoreError> {
        let (past, now) = (toolbox.runs.threads().past(state).await?, toolbox.ports.clock.now());
        let blobs = Vec::from_iter(
            past.results.iter().chain(state.conversation.results.iter()).map(|it| it.blob.clone()),
        );
        let measure = |blob: BlobRef| async move {
            let key = BlobKey::of(state.run, &blob);
            if toolbox.result_sizes.get(&key, now).is_none()
                && let Some(first) = toolbox.ports.blobs.get_range(&key, 0..1).await?
            {
                toolbox.result_sizes.put(key.clone(), now, first.total);
            }
            Ok::<_, StoreError>(toolbox.result_sizes.get(&key, now).map(|size| (blob.name, key, size)))
        };
        let measured: Vec<_> = stream::iter(blobs).map(measure).buffered(READS_AT_ONCE).try_collect().await?;
        for (id, key, size) in measured.into_iter().flatten() {
            self.lend(format!("/results/{id}"), key, size, now);
        }
        Ok(())
    }
}

/// None unless every path is inside the workspace, and every file is one that it had or in the command's own pack.
fn checked(mut changes: Changes, tree: &Tree, pack: &str, now: Timestamp) -> Option<Changes> {
    let known: HashMap<_, _> =
        tree.0.values().filter_map(|node| Some((node.extent()?, node.stored_at))).collect();
    let pack = BlobRef::own(pack.into());
    for (path, node) in &mut changes {
        is_a_path(path).then_some(())?;
        let Some(node) = node else { continue };
        node.stored_at = match &node.kind {
            NodeKind::File(extent) if extent.blob == pack => is_sound(extent).then_some(now)?,
            NodeKind::File(extent) => *known.get(extent)?,
            NodeKind::Folder | NodeKind::Link(_) => now,
        };
        node.content_type = output_name(path).filter(|_| node.extent().is_some()).map(oa_media::type_by_name);
    }
    (changes.len() <= WORKSPACE_ENTRIES + tree.0.len() * 2).then_some(changes)
}

fn is_sound(extent: &Extent) -> bool {
    let is_a_digest = extent.sha256.len() == 64 && extent.sha256.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_a_digest && extent.size <= WORKSPACE_BYTES as u64
}

/// Standard output alone stays data that a script can parse. The rest comes first, since a long result is cut.
fn output(status: i32, stdout: String, stderr: &str) -> ToolOutput {
    let stderr = (!stderr.trim().is_empty()).then(|| format!("[standard error]\n{}", stderr.trim_end()));
    let heading = (status != 0).then(|| format!("[exit status {status}]"));
    let mut text = Vec::from_iter(heading.into_iter().chain(stderr)).join("\n");
    match (text.is_empty(), stdout.is_empty()) {
        (true, true) => text = "[no output]".into(),
        (true, false) => text = stdout,
        (false, true) => {}
        (false, false) => text = format!("{text}\n[standard output]\n{stdout}"),
    }
    ToolOutput { is_error: status != 0, ..ToolOutput::text(text) }
}

#[cfg(test)]
mod tests {
    use oa_domain::RunId;

    use super::*;

    #[test]
    fn a_command_cannot_claim_bytes_that_it_was_not_given_or_a_path_outside() {
        let file = |name: &str, owner, size| {
            let extent = Extent {
                blob: BlobRef { name: name.into(), owner },
                offset: 0,
                size,
                sha256: "0".repeat(64),
            };
            Node::file(extent, Timestamp(1))
        };
        let tree = Tree([("a".into(), file("old", Some(RunId(1)), 5))].into());
        let stored_at = |path: &str, node| {
            let changes = checked([(path.into(), Some(node))].into(), &tree, "pack", Timestamp(9))?;
            changes[path].as_ref().map(|node| node.stored_at.0)
        };
        assert_eq!(stored_at("b", file("old", Some(RunId(1)), 5)), Some(1));
        assert_eq!(stored_at("b", file("pack", None, 5)), Some(9));
        assert_eq!(stored_at("b", file("old", Some(RunId(1)), 6)), None);
        assert_eq!(stored_at("b", file("pack", Some(RunId(2)), 5)), None);
        assert_eq!(stored_at("../b", file("pack", None, 5)), None);
    }
}
