//! What every named resource needs: to be loaded, created once, and changed without losing a race.

use std::time::Duration;

use bytes::Bytes;
use oa_domain::resource::Kind;
use oa_domain::{Backoff, Name, Nonce, Problem, ProblemCode, ResourceId, TeamId};
use oa_ports::BlobKey;
use oa_store::outbox::Change;
use oa_store::{Expect, Item, Named, Resource, StoreError, Write};
use tokio::sync::Mutex;

use crate::Api;
use crate::access::Caller;
use crate::audit::Audited;
use crate::error::{ApiError, Result};
use crate::etag::IfMatch;
use crate::references::quoted;

const ATTEMPTS: u32 = 12;
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(8), longest: Duration::from_millis(500) };

/// Lines up this process's changes to a team's ledger, which would otherwise only refuse each other.
#[derive(Default)]
pub struct Turns([Mutex<()>; 16]);

impl Api {
    pub(crate) async fn load<T: Resource>(&self, team: TeamId, name: &Name) -> Result<Item<Named<T>>> {
        self.load_as(team, T::KIND, name).await
    }

    /// For a type that holds more than one kind.
    pub(crate) async fn load_as<T: Resource>(
        &self,
        team: TeamId,
        kind: Kind,
        name: &Name,
    ) -> Result<Item<Named<T>>> {
        let found = self.store.find::<T>(team, name).await?.filter(|item| item.value.body.kind() == kind);
        Ok(found.ok_or_else(|| Problem::not_found(kind.noun(), name))?)
    }

    /// The resource that a write is to change, if the write is based on it as it is.
    pub(crate) async fn load_matching<T: Resource>(
        &self,
        team: TeamId,
        name: &Name,
        if_match: &IfMatch,
    ) -> Result<Item<Named<T>>> {
        let item = self.load(team, name).await?;
        if_match.check_item(&item)?;
        Ok(item)
    }

    /// Refuses a name that is taken, before any work is done for it.
    pub(crate) async fn check_free<T: Resource>(&self, team: TeamId, name: &Name) -> Result<()> {
        match self.store.find::<T>(team, name).await? {
            Some(holder) => Err(taken(holder.value.body.kind().noun(), &holder.value.name)),
            None => Ok(()),
        }
    }

    /// `body` as the successor of `previous`, or as a new resource with an id of its own.
    pub(crate) fn named<T>(&self, previous: Option<&Named<T>>, name: Name, body: T) -> Named<T> {
        let now = self.ports.clock.now();
        let (id, created_at) =
            previous.map_or_else(|| (self.ports.ids.fresh().into(), now), |old| (old.id, old.created_at));
        Named { id, name, created_at, updated_at: now, body }
    }

    /// Creates the resource together with `rest`, or neither.
    pub(crate) async fn insert<T: Resource + Audited>(
        &self,
        caller: &Caller,
        named: &Named<T>,
        rest: Write,
    ) -> Result<Nonce> {
        let (team, mut write) = (caller.team.id, Write::new());
        write.put(T::key(team, &named.name), named, Expect::Absent)?.extend(rest);
        self.audit(&mut write, caller, None, Some(named))?;
        let committed = self.store.commit(&write).await;
        if committed == Err(StoreError::Refused) {
            self.check_free::<T>(team, &named.name).await?;
        }
        Ok(committed?)
    }

    /// Repeats `attempt`, which reads and then writes, while other writers get in between.
    pub(crate) async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        for round in 1..ATTEMPTS {
            match attempt().await {
                Err(ApiError::Store(StoreError::Refused)) => {}
                outcome => return outcome,
            }
            self.ports.clock.sleep(BACKOFF.after(round, self.ports.ids.fresh())).await;
        }
        attempt().await
    }

    /// As [`Api::retrying`], for many attempts on one item, such as the team's ledger.
    pub(crate) async fn in_turn<T, F>(&self, team: TeamId, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let _turn = self.turns.0[team.0 as usize % self.turns.0.len()].lock().await;
        self.retrying(attempt).await
    }

    /// Deletes a server or a skill with its files, unless an agent is granted it. Gives the id that it had.
    pub(crate) async fn delete_grantable<T: Resource + Audited>(
        &self,
        caller: &Caller,
        kind: Kind,
        name: &Name,
        if_match: &IfMatch,
        change: &Change,
    ) -> Result<ResourceId> {
        let team = caller.team.id;
        let attempt = || async {
            let mut ledger = self.store.open_ledger(team).await?;
            let item = self.load_as::<T>(team, kind, name).await?;
            if_match.check(kind.noun(), item.revision)?;
            let Item { key, revision, value } = item;
            let holders = self.store.holders(team, value.id).await?;
            if !holders.is_empty() {
                return Err(in_use(kind.noun(), name, &holders));
            }
            ledger.delete(key, Expect::Revision(revision), change)?;
            self.audit(ledger.write(), caller, Some(&value), None)?;
            ledger.commit().await?;
            Ok(value.id)
        };
        let id = self.in_turn(team, attempt).await?;
        tidy(self.ports.blobs.delete_under(&BlobKey::resource(team, id)).await);
        Ok(id)
    }

    /// A blob that an item names. It is only missing when its owner was deleted meanwhile.
    pub(crate) async fn blob_of<T: Resource>(
        &self,
        team: TeamId,
        owner: &Named<T>,
        sha256: &str,
    ) -> Result<Bytes> {
        let blob = self.ports.blobs.get(&BlobKey::resource(team, owner.id).join(sha256)).await?;
        Ok(blob.ok_or_else(|| Problem::not_found(T::NOUN, &owner.name))?)
    }
}

/// Clearing up after a change that has happened must not report the change as failed.
pub fn tidy(outcome: Result<(), impl std::fmt::Display>) {
    if let Err(error) = outcome {
        tracing::warn!(%error, "what a request left behind stays until its team is deleted");
    }
}

pub fn taken(noun: &str, name: impl std::fmt::Display) -> ApiError {
    ProblemCode::AlreadyExists.because(format!("the {noun} `{name}` already exists")).into()
}

fn in_use(noun: &str, name: &Name, holders: &[Name]) -> ApiError {
    let agents = quoted(holders);
    ProblemCode::InUse
        .because(format!("the {noun} `{name}` is granted to {agents}; remove those grants first"))
        .into()
}

/// A replace cannot rename.
pub fn same_name(in_path: &Name, in_body: &Name) -> Result<(), Problem> {
    if in_path.is(in_body) {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "name: `{in_body}` is not `{in_path}`, which is being replaced; to rename, create one and delete the other"
    )))
}
