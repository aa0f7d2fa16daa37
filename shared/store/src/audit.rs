//! The audit log. Each entry is written in the transaction of its change.

use oa_domain::TeamId;
use oa_domain::audit::AuditEntry;

use crate::{Expect, Partition, Store, StoreError, Write};

/// Holds an [`AuditEntry`] for each change, oldest first.
pub fn log(team: TeamId) -> Partition {
    Partition::of_team("AUDIT", team)
}

impl Store {
    pub fn audit(&self, write: &mut Write, team: TeamId, entry: &AuditEntry) -> Result<(), StoreError> {
        write.put(log(team).key(format_args!("{:032x}", self.ids.fresh())), entry, Expect::Absent).map(drop)
    }
}
