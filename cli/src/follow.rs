//! Follows a run and its descendants to the end: the one by a stream, the others by long polls.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use oa_domain::RunId;
use oa_domain::event::{Delta, Event, EventKind};
use serde::Deserialize;
use serde_json::Value;

use crate::client::Api;
use crate::error::{Error, Result};
use crate::terminal;

mod attend;
mod stream;
mod view;

use attend::Attendant;
pub use attend::{Approvals, Attendance, Questions, answer_to};
pub use view::spend;
use view::{Place, View};

const WAIT_SECONDS: u32 = 25;
/// On AWS a held poll takes a slot from the functions that do the work, so a wide tree is looked at in turns.
const HELD_POLLS: usize = 8;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// How long the server may stay away before following gives up.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

pub struct Followed {
    pub run: Value,
    /// The text that was last written live, so that the answer need not be shown twice.
    pub streamed: String,
}

/// One run of the tree.
#[derive(Default)]
struct Node {
    place: Place,
    after: u64,
    /// Read, but not shown yet.
    unshown: VecDeque<Event>,
    /// The child that each `delegate` call started.
    children: BTreeMap<String, RunId>,
    finished: bool,
}

#[derive(Default, Deserialize)]
struct Page {
    items: Vec<Value>,
    #[serde(default)]
    deltas: Vec<Delta>,
    finished: bool,
}

pub async fn follow(team: &Api, root: RunId, attendance: Attendance, quiet: bool) -> Result<Followed> {
    let mut tree = BTreeMap::from([(root, Node::default())]);
    let mut view = View::new(attendance.questions == Questions::Wait);
    let mut attendant = Attendant::new(team.clone(), attendance);
    let mut polls = FuturesUnordered::new();
    let mut own =
        std::pin::pin!(stream::pages(team.streaming().await.at("runs").at(root).at("events")).fuse());
    while !is_over(&tree, root) {
        let (id, page) = tokio::select! {
            Some(page) = own.next() => (root, page?),
            Some(polled) = polls.next() => polled?,
            answer = attendant.answer() => {
                attendant.send(answer).await;
                continue;
            }
        };
        let node = tree.entry(id).or_default();
        for item in page.items {
            node.after = item["seq"].as_u64().unwrap_or(node.after);
            // A newer server has events that this version cannot show. From a `Value`, serde could not
            // buffer an integer of more than 64 bits.
            node.unshown.extend(serde_json::from_str(&item.to_string()).ok());
        }
        node.finished = page.finished;
        let after = node.after;
        while let Some((id, event)) = next_to_show(&mut tree) {
            let Some(node) = tree.get_mut(&id) else { continue };
            attendant.observe(&event.kind);
            view.event(id, &node.place, &event);
            if let EventKind::Delegated { call, agent, run } = event.kind {
                node.children.insert(call, run);
                let place = view.place_child(&node.place, &agent);
                tree.insert(run, Node { place, ..Node::default() });
                polls.push(poll(team, run, 0, polls.len()));
            }
        }
        page.deltas.iter().for_each(|delta| view.delta(delta));
        let shown = view.take();
        if !quiet {
            shown.report();
        }
        attendant.announce();
        if !page.finished && id != root {
            polls.push(poll(team, id, after, polls.len()));
        }
    }
    let run = team.at("runs").at(root);
    let run = patiently(|| run.get()).await?;
    Ok(Followed { run, streamed: if quiet { String::new() } else { view.streamed } })
}

fn is_over(tree: &BTreeMap<RunId, Node>, id: RunId) -> bool {
    tree.get(&id).is_none_or(|node| node.finished && node.unshown.is_empty())
}

/// The oldest event that can be shown. A child's result waits until all that the child did has been.
fn next_to_show(tree: &mut BTreeMap<RunId, Node>) -> Option<(RunId, Event)> {
    let ready = tree.iter().filter_map(|(id, node)| {
        let event = node.unshown.front()?;
        let child = match &event.kind {
            EventKind::ToolResult { call, .. } => node.children.get(call),
            _ => None,
        };
        child.is_none_or(|child| is_over(tree, *child)).then_some((event.at, *id))
    });
    let (_, id) = ready.min()?;
    Some((id, tree.get_mut(&id)?.unshown.pop_front()?))
}

async fn poll(team: &Api, run: RunId, after: u64, others: usize) -> Result<(RunId, Page)> {
    let wait = if others < HELD_POLLS {
        WAIT_SECONDS
    } else {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        0
    };
    let events = team.at("runs").at(run).at("events").with("after", after).with("wait", wait);
    Ok((run, serde_json::from_value(patiently(|| events.get()).await?)?))
}

async fn patiently<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    let mut lost_at = None;
    let mut pause = Duration::from_millis(100);
    loop {
        match request().await {
            Err(error)
                if error.is_transient() && lost_at.is_none_or(|at: Instant| at.elapsed() < PATIENCE) =>
            {
                if lost_at.is_none() {
                    lost_at = Some(Instant::now());
                    terminal::warn(match error {
                        Error::Unreachable { cause, .. } => {
                            format!("lost the server ({cause}); reconnecting")
                        }
                        error => format!("{error}; trying again"),
                    });
                }
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(Duration::from_secs(3));
            }
            reply => return reply,
        }
    }
}
