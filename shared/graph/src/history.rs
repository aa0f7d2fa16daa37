//! The tasks that agents, tools and skills have handled.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use oa_domain::text::head;
use oa_domain::{Bound, ResourceId, RunId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::text::Text;

const TASK_BYTES: usize = 512;
pub(crate) const TASKS_OF_ONE: usize = 16;
pub(crate) const TASKS_OF_A_SHARD: usize = 1_024;
/// What a past task counts for beside a description, in words and in meaning alike.
pub(crate) const TASK_WEIGHT: f32 = 0.5;

/// That one agent, tool or skill took part in a run that succeeded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    resource: ResourceId,
    tool: Option<String>,
    /// Milliseconds, which decode faster than a date.
    at: i64,
    run: RunId,
    /// The run's agent.
    pub(crate) agent: ResourceId,
    /// Whom it delegated to.
    pub(crate) delegates: Vec<ResourceId>,
    pub(crate) text: Text,
}

impl Task {
    /// The task as the run's agent handled it.
    pub fn new(run: RunId, at: Timestamp, agent: &Bound, input: &str, delegates: &[Bound]) -> Self {
        Self {
            resource: agent.id,
            tool: None,
            at: at.0,
            run,
            agent: agent.id,
            delegates: delegates.iter().map(|delegate| delegate.id).collect(),
            text: Text::plain(head(input, TASK_BYTES)),
        }
    }

    /// The same task as a skill, or a server's tool, helped with it.
    pub fn helped_by(&self, resource: &Bound, tool: Option<&str>) -> Self {
        Self { resource: resource.id, tool: tool.map(Into::into), delegates: Vec::new(), ..self.clone() }
    }

    fn handler(&self) -> (ResourceId, Option<&str>) {
        (self.resource, self.tool.as_deref())
    }

    fn age(&self) -> Reverse<(i64, RunId)> {
        Reverse((self.at, self.run))
    }
}

/// Sorted by handler, newest first.
///
/// It takes no notice of whether a handler still exists. If it did, a deletion would make room that
/// only a rebuild could fill.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct History(pub Vec<Arc<Task>>);

impl History {
    /// Keeps the newest of each wording, of each handler and of the shard. A task is only ever put
    /// out by newer ones, so the order in which tasks arrive makes no difference.
    pub fn learn(&mut self, tasks: Vec<Task>) {
        if tasks.is_empty() {
            return;
        }
        let all = &mut self.0;
        all.extend(tasks.into_iter().map(Arc::new));
        all.sort_by(|a, b| (a.handler(), &a.text.whole, a.age()).cmp(&(b.handler(), &b.text.whole, b.age())));
        all.dedup_by(|a, b| a.handler() == b.handler() && a.text.whole == b.text.whole);

        let by_handler = |a: &Arc<Task>, b: &Arc<Task>| (a.handler(), a.age()).cmp(&(b.handler(), b.age()));
        all.sort_by(by_handler);
        let groups = all.chunk_by(|a, b| a.handler() == b.handler());
        *all = groups.flat_map(|group| group.iter().take(TASKS_OF_ONE)).cloned().collect();

        all.sort_by_key(|task| task.age());
        all.truncate(TASKS_OF_A_SHARD);
        all.sort_by(by_handler);
    }

    pub fn forget(&mut self, runs: &HashSet<RunId>) {
        self.0.retain(|task| !runs.contains(&task.run));
    }

    pub fn forget_before(&mut self, cutoff: Timestamp) {
        self.0.retain(|task| task.at >= cutoff.0);
    }

    pub fn oldest(&self) -> Option<Timestamp> {
        self.0.iter().map(|task| Timestamp(task.at)).min()
    }

    pub fn of(&self, resource: ResourceId, tool: Option<&str>) -> &[Arc<Task>] {
        let rest = &self.0[self.0.partition_point(|task| task.handler() < (resource, tool))..];
        &rest[..rest.iter().take_while(|task| task.handler() == (resource, tool)).count()]
    }
}
