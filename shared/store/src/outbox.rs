//! Changes that the graph has not taken in yet. Each is written in the transaction that makes it.

use oa_domain::{Bound, Name, RunId, TeamId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Expect, Partition, Store, StoreError, Write};

/// A resource is only named, so that whatever order rows are read in, its source item decides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Agent(Name),
    Server(Name),
    Skill(Name),
    /// The team's embedding model changed.
    Settings,
    Handled(Handled),
    /// The run has been deleted. Its `task` is left empty here.
    Forgotten(Handled),
    /// Someone asked for the graph to be made again from the source items.
    Rebuild {
        embed_again: bool,
    },
    /// A rebuild has yet to read the runs before this one.
    Relearn {
        before: RunId,
    },
}

/// What a run that succeeded teaches the graph. The run's row in the run list keeps a copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handled {
    pub run: RunId,
    pub at: Timestamp,
    pub agent: Bound,
    /// The start of the run's input.
    pub task: String,
    /// Each server and tool that gave a result that was not an error.
    pub tools: Vec<(Bound, String)>,
    pub skills: Vec<Bound>,
    pub delegates: Vec<Bound>,
}

pub fn partition(team: TeamId) -> Partition {
    Partition::of_team("OUTBOX", team)
}

impl Store {
    /// Call it at most once for a write.
    pub fn note_change(&self, write: &mut Write, team: TeamId, change: &Change) -> Result<(), StoreError> {
        write.put(
            partition(team).key(format_args!("{:032x}", self.ids.fresh())),
            change,
            Expect::Anything,
        )?;
        Ok(())
    }
}
