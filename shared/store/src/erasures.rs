//! What nobody may read any more, while it is being deleted.

use std::fmt;

use oa_domain::{AccountId, RunId, TeamId, ThreadId};
use serde::{Deserialize, Serialize};

use crate::{Key, Partition};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Erased {
    /// A root that has no thread.
    Run(RunId),
    Thread(ThreadId),
    User(AccountId),
}

impl fmt::Display for Erased {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(id) => id.fmt(f),
            Self::Thread(id) => id.fmt(f),
            Self::User(id) => id.fmt(f),
        }
    }
}

/// Holds an [`Erased`] for each erasure that has not finished. It is usually empty.
pub fn unfinished(team: TeamId) -> Partition {
    Partition::of_team("ERASING", team)
}

pub fn key(team: TeamId, erased: Erased) -> Key {
    unfinished(team).key(erased)
}
