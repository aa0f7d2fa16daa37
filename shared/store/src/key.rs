//! Where items live.

use std::fmt::{self, Display};
use std::hash::Hash;

use oa_domain::{AccountId, TeamId};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Partition(pub(crate) String);

impl Partition {
    pub fn of_team(kind: &str, team: TeamId) -> Self {
        Self(format!("{kind}#{team}"))
    }

    /// For the few directories that span teams.
    pub fn global(kind: &str) -> Self {
        Self(format!("{kind}#"))
    }

    /// A partition of its own for one member of this one.
    pub fn within(self, part: impl Display) -> Self {
        Self(format!("{}#{part}", self.0))
    }

    /// The end user's own partition of this kind, if there is a user.
    pub fn of_user(self, user: Option<AccountId>) -> Self {
        match user {
            Some(account) => self.within(account),
            None => self,
        }
    }

    pub fn key(self, sort: impl Display) -> Key {
        Key { partition: self, sort: sort.to_string() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub partition: Partition,
    pub sort: String,
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.partition.0, self.sort)
    }
}
