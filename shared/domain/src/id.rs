//! Internal ids. None is ever reused, and those of one type sort by age.

use std::fmt;
use std::hash::Hash;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::as_text;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not an id: expected one that oa gave out, starting with `{0}`")]
pub struct BadId(&'static str);

macro_rules! id {
    ($(#[$doc:meta])* $type:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(pub u128);

        impl From<u128> for $type {
            fn from(bits: u128) -> Self {
                Self(bits)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{:032x}", $prefix, self.0)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $type {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                let mut bytes = [0; 16];
                let digits = text.strip_prefix($prefix).ok_or(BadId($prefix))?;
                hex::decode_to_slice(digits, &mut bytes).map_err(|_| BadId($prefix))?;
                Ok(Self(u128::from_be_bytes(bytes)))
            }
        }

        as_text!($type, {"type": "string", "pattern": (concat!("^", $prefix, "[0-9a-f]{32}$"))});
    };
}

id!(TeamId, "team_");
id!(RunId, "run_");
id!(ThreadId, "thread_");
id!(NoteId, "note_");
id!(
    /// All that a team keeps of one end user. Somebody who comes back after their erasure gets another.
    AccountId, "account_"
);
id!(
    /// An agent, server, skill, provider or anything else that a team names.
    ResourceId,
    "res_"
);
id!(
    /// Tells one writer, or one invocation, from every other.
    Nonce,
    "n_"
);

impl ResourceId {
    /// The built-in `hub` agent, which is not stored.
    pub const HUB: Self = Self(0);
}

/// Holds its run's id, so that finding a wait needs no index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WaitId {
    pub run: RunId,
    pub number: u32,
    /// An approval's id starts with `approval_`, and any other with `wait_`.
    pub is_approval: bool,
}

impl fmt::Display for WaitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_approval { "approval" } else { "wait" };
        write!(f, "{prefix}_{:032x}_{}", self.run.0, self.number)
    }
}

impl FromStr for WaitId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let parsed = || {
            let (prefix, rest) = text.split_once('_').filter(|(it, _)| matches!(*it, "approval" | "wait"))?;
            let (run, number) = rest.split_once('_')?;
            let run = format!("run_{run}").parse().ok()?;
            Some(Self { run, number: number.parse().ok()?, is_approval: prefix == "approval" })
        };
        parsed().ok_or(BadId("approval_` or `wait_"))
    }
}

as_text!(WaitId, {"type": "string", "pattern": "^(approval|wait)_[0-9a-f]{32}_[0-9]{1,9}$"});

/// A run is only ever addressed through the team that owns it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunRef {
    pub team: TeamId,
    pub id: RunId,
}

impl RunRef {
    /// Another run of the same team.
    pub fn sibling(self, id: RunId) -> Self {
        Self { id, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ThreadRef {
    pub team: TeamId,
    pub id: ThreadId,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_only_as_its_own_type() {
        let text = RunId(0xabc).to_string();
        assert_eq!(text.parse(), Ok(RunId(0xabc)));
        assert!(text.parse::<TeamId>().is_err());
        assert!("run_abc".parse::<RunId>().is_err());
    }
}
