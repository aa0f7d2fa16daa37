//! The answers of `decide` requests that came with an `Idempotency-Key`.

use std::time::Duration;

use oa_domain::decision::Decision;
use oa_domain::{Idempotency, TeamId};
use serde::{Deserialize, Serialize};

use crate::{Expect, Key, Store, StoreError, Write, runs};

const KEPT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decided {
    pub idempotency: Idempotency,
    pub decision: Decision,
}

fn key(team: TeamId, Idempotency { key_sha256, caller, .. }: &Idempotency) -> Key {
    runs::claims(team).key(format_args!("decision#{key_sha256}#{}", caller.as_deref().unwrap_or_default()))
}

impl Store {
    pub async fn decided(
        &self,
        team: TeamId,
        idempotency: &Idempotency,
    ) -> Result<Option<Decided>, StoreError> {
        Ok(self.get(&key(team, idempotency)).await?.map(|item| item.value))
    }

    /// Gives the one that stands, which is another's if two raced.
    pub async fn keep_decided(&self, team: TeamId, decided: Decided) -> Result<Decided, StoreError> {
        let mut write = Write::new();
        write.put_until(
            key(team, &decided.idempotency),
            &decided,
            Expect::Absent,
            self.clock.now() + KEPT,
        )?;
        match self.commit(&write).await {
            Ok(_) => Ok(decided),
            Err(StoreError::Refused) => {
                Ok(self.decided(team, &decided.idempotency).await?.unwrap_or(decided))
            }
            Err(error) => Err(error),
        }
    }
}
