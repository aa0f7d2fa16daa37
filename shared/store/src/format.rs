//! The stored formats: one for each kind of item, with the way up from each earlier one.
//!
//! When what an item holds changes, even by one optional field, give its kind another upgrade. An
//! older release then defers the item as too new, where it would have misread it, and goes on
//! reading every other kind.

use oa_domain::RunId;
use oa_domain::agent::Agent;
use oa_domain::audit::AuditEntry;
use oa_domain::event::Delta;
use oa_domain::provider::Provider;
use oa_domain::skill::Skill;
use oa_domain::team::Team;
use oa_domain::tool::{Session, ToolServer};
use oa_domain::trigger::{Attempt, Delivery, Notification, Trigger};
use oa_journal::{Layer, Record, Seat, Turn};
use oa_plugin::manifest::Plugin;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Key, Named, StoreError, agents, alerts, decisions, erasures, graph, members, notes, outbox, runs,
    sign_ins, teams, threads, triggers, usage, users,
};

mod v1;

/// Rewrites an item's JSON as the next format has it. What it cannot make sense of, it leaves.
pub type Upgrade = fn(&mut Value);

pub trait Format: Serialize + DeserializeOwned {
    /// From format 1 to 2, from 2 to 3, and so on.
    const UPGRADES: &'static [Upgrade] = &[];
    /// The format that this release writes.
    const CURRENT: u32 = Self::UPGRADES.len() as u32 + 1;
}

macro_rules! formats {
    ($($kind:ty $(: $upgrades:expr)?,)+) => {$(
        impl Format for $kind {
            $(const UPGRADES: &'static [Upgrade] = &$upgrades;)?
        }
    )+};
}

formats! {
    Agent: [v1::agent],
    ToolServer: [v1::server],
    Notification: [v1::unchanged],
    Plugin: [v1::unchanged],
    Provider: [v1::provider],
    Record: [v1::record],
    Team: [v1::unchanged],
    Trigger: [v1::unchanged],
    outbox::Change: [v1::unchanged],
    runs::Live: [v1::live],
    runs::Row: [v1::row],
    runs::Stored: [v1::journal_item],
    runs::Waiting: [v1::asking],
    Attempt,
    AuditEntry,
    Delivery,
    Delta,
    Layer,
    RunId,
    Seat,
    Session,
    Skill,
    Turn,
    agents::Held,
    agents::Retired,
    agents::Tally,
    alerts::Answered,
    alerts::Learned,
    alerts::Raised,
    decisions::Decided,
    erasures::Erased,
    graph::Head,
    members::Bearer,
    members::Member,
    notes::Head,
    notes::Owner,
    notes::StoredNote,
    runs::Credentials,
    runs::Due,
    runs::Hint,
    sign_ins::Client,
    sign_ins::Pending,
    sign_ins::SignIn,
    teams::DeletedTeam,
    teams::TeamEntry,
    threads::Head,
    threads::Logged<Layer>,
    threads::Logged<Turn>,
    triggers::Alarm,
    usage::Announced,
    usage::Reservation,
    users::Account,
    users::Token,
    users::UserEntry,
}

/// A resource's upgrades are given its whole item, in which it is `body`.
impl<T: Format> Format for Named<T> {
    const UPGRADES: &'static [Upgrade] = T::UPGRADES;
}

/// Of the items that hold only sums, each in an attribute of its own.
pub(crate) const COUNTERS: u32 = 1;

/// Reads JSON that was written in `format`. The parser's own message is left out: it could quote a prompt.
pub fn read<T: Format>(key: &Key, format: u32, json: &[u8]) -> Result<T, StoreError> {
    let bad = |error: serde_json::Error| {
        key.corrupt(format!("bad JSON of format {format} at column {}", error.column()))
    };
    match T::UPGRADES.get(format.saturating_sub(1) as usize..) {
        None => Err(StoreError::TooNew { key: key.to_string(), format }),
        Some([]) => serde_json::from_slice(json).map_err(bad),
        Some(upgrades) => {
            let mut value = serde_json::from_slice(json).map_err(bad)?;
            upgrades.iter().for_each(|upgrade| upgrade(&mut value));
            serde_json::from_value(value).map_err(bad)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_too_new_only_past_the_format_of_its_own_kind() {
        let (key, record) =
            (runs::claims(oa_domain::TeamId(1)).key("a"), br#"{"spilled": {"blob": "b", "format": 2}}"#);
        assert!(read::<runs::Stored>(&key, 2, record).is_ok());
        assert!(matches!(read::<runs::Stored>(&key, 3, b"new"), Err(StoreError::TooNew { format: 3, .. })));
        assert!(matches!(read::<Skill>(&key, 2, b"new"), Err(StoreError::TooNew { format: 2, .. })));
        assert!(matches!(read::<Skill>(&key, 1, b"new"), Err(StoreError::Corrupt { .. })));
    }
}
