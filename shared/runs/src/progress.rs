//! What a run's descendants are doing, in a line each.

use std::collections::VecDeque;

use oa_domain::Timestamp;
use oa_domain::event::{CallPurpose, EventKind, Progress};
use oa_domain::text::clip;
use oa_journal::State;
use oa_store::StoreError;

use crate::Runs;

/// Each is a read, at every look.
const DESCENDANTS: usize = 8;
const LINE_BYTES: usize = 200;

/// Of its first few live descendants, oldest first.
pub(crate) async fn since(runs: &Runs, state: &State, seen: Timestamp) -> Result<Vec<Progress>, StoreError> {
    let mut below = VecDeque::from_iter(state.live_children().map(|(_, child)| child));
    let mut lines = Vec::new();
    for _ in 0..DESCENDANTS {
        let Some(run) = below.pop_front() else { break };
        let Some(timeline) = runs.fold(&runs.timelines, state.run.sibling(run)).await? else { continue };
        below.extend(timeline.state.live_children().map(|(_, child)| child));
        let (events, agent) = (&timeline.events, &timeline.state.origin.definition.name);
        let unseen = events.iter().skip(events.partition_point(|event| event.at <= seen));
        lines.extend(unseen.filter_map(|event| {
            Some(Progress { run, agent: agent.clone(), at: event.at, text: line(&event.kind)? })
        }));
    }
    lines.sort_by_key(|line| line.at);
    Ok(lines)
}

fn line(event: &EventKind) -> Option<String> {
    Some(match event {
        EventKind::Started { .. } => "has started".into(),
        EventKind::ModelReply { purpose: CallPurpose::Step, text, .. } => {
            format!("says: {}", clip(text.trim().lines().next()?, LINE_BYTES))
        }
        EventKind::ToolCall { tool, .. } => format!("calls {}", clip(tool, LINE_BYTES)),
        EventKind::Retrying { code, .. } => format!("tries its model again, after {code}"),
        _ => return None,
    })
}
