//! End users and their tokens.
//!
//! Whatever is a user's own is kept under their account's id, so deleting the account puts all of it out of reach.

use std::collections::BTreeMap;

use oa_domain::user::{User, UserId};
use oa_domain::{AccountId, Name, RunId, TeamId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Expect, Item, Key, Partition, Store, StoreError, Write};

/// A row in the team's directory, under the hash of the user's id.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct UserEntry {
    pub account: AccountId,
    pub created_at: Timestamp,
}

/// Every write for a user is on the condition that this item is there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// How many runs they started with their own token, by the minute, over the last hour.
    pub starts: BTreeMap<Timestamp, u32>,
    /// The same for their uploads.
    pub uploads: BTreeMap<Timestamp, u32>,
    /// Those of their starts that were queued, and may still be.
    pub queued: Vec<RunId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub user: User,
    pub agents: Vec<Name>,
    pub expires_at: Timestamp,
}

pub fn directory(team: TeamId) -> Partition {
    Partition::of_team("USER", team)
}

/// Holds the [`Account`], and each [`Token`] under its hash.
pub fn own(team: TeamId, account: AccountId) -> Partition {
    directory(team).within(account)
}

pub fn account_key(team: TeamId, account: AccountId) -> Key {
    own(team, account).key("account")
}

pub fn token_key(team: TeamId, account: AccountId, token_sha256: &str) -> Key {
    own(team, account).key(format_args!("token#{token_sha256}"))
}

impl Store {
    pub async fn user(&self, team: TeamId, id: &UserId) -> Result<Option<Item<UserEntry>>, StoreError> {
        self.get(&directory(team).key(id.sha256())).await
    }

    /// The user, who is given an account if they have none.
    pub async fn enrol(&self, team: TeamId, id: &UserId) -> Result<User, StoreError> {
        let user = |entry: Item<UserEntry>| User { id: id.clone(), account: entry.value.account };
        if let Some(entry) = self.user(team, id).await? {
            return Ok(user(entry));
        }
        let (entry, mut write) =
            (UserEntry { account: self.ids.fresh().into(), created_at: self.clock.now() }, Write::new());
        write.put(directory(team).key(id.sha256()), &entry, Expect::Absent)?;
        write.put(account_key(team, entry.account), &Account::default(), Expect::Absent)?;
        match self.commit(&write).await {
            Ok(_) => Ok(User { id: id.clone(), account: entry.account }),
            Err(StoreError::Refused) => self.user(team, id).await?.map(user).ok_or(StoreError::Refused),
            Err(error) => Err(error),
        }
    }
}
