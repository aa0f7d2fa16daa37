//! Appending to a journal.

use std::sync::Arc;

use bytes::Bytes;
use oa_domain::limits::KIB;
use oa_domain::text::head;
use oa_domain::tool::sha256_hex;
use oa_domain::{RunId, RunRef, Timestamp};
use oa_journal::{Entry, Origin, Record, State};
use oa_ports::{BlobKey, Interest};
use oa_store::runs::{self, Stored};
use oa_store::{Expect, Format, StoreError, Write};

use crate::{RACES, Runs, RunsError, contended, corrupt, illegal};

/// Small enough that a record and all the children that it creates fit in one transaction.
pub(crate) const INLINE_RECORD_BYTES: usize = 128 * KIB;

/// One write: a record, and the children that its entries delegate to.
#[derive(Debug, Clone)]
pub struct Change {
    pub record: Record,
    pub children: Vec<(RunId, Origin)>,
}

impl Change {
    pub fn of(at: Timestamp, entry: Entry) -> Self {
        Self { record: Record { at, entries: vec![entry] }, children: Vec::new() }
    }
}

impl Runs {
    /// Appends `change` to `before`, or gives none when another writer was first.
    ///
    /// The caller must go on to [`Runs::send`].
    pub async fn commit(&self, before: &State, change: Change) -> Result<Option<Arc<State>>, StoreError> {
        self.commit_with(before, change, Write::new()).await
    }

    /// As [`Runs::commit`], in one transaction with `also`.
    pub(crate) async fn commit_with(
        &self,
        before: &State,
        change: Change,
        also: Write,
    ) -> Result<Option<Arc<State>>, StoreError> {
        let Change { mut record, children } = change;
        let mut after = before.clone();
        after.replay(&record).map_err(illegal(before.run))?;
        let mut write = Write::new();
        if after.is_booking_due(record.at) {
            for charge in &after.spend.unbooked {
                write.charge(before.run.team, charge, before.run.id.0);
            }
            after.apply(record.at, &Entry::Booked).map_err(illegal(before.run))?;
            record.entries.push(Entry::Booked);
        }
        self.put_record(&mut write, before.run, before.records, record.clone()).await?;
        self.index(&mut write, Some(before), &after)?;
        self.threads().index(&mut write, Some(before), &after).await?;
        for (id, origin) in children {
            self.create(&mut write, before.run.sibling(id), record.at, origin, Vec::new()).await?;
        }
        match self.store.commit(write.extend(also)).await {
            Err(StoreError::Refused) => return Ok(None),
            result => result?,
        };
        let after = Arc::new(after);
        self.states.keep(&after, record.at);
        self.ports.feed.touch(after.run, Interest::Journal);
        if after.origin.parent().is_some() {
            self.ports.feed.touch(after.run.sibling(after.root()), Interest::Journal);
        }
        if after.is_at_rest() {
            self.ports.feed.touch(after.run, Interest::Rest);
        }
        Ok(Some(after))
    }

    /// Stores `bytes` with the run and gives their name. The same bytes always get the same one.
    pub async fn put_blob(&self, run: RunRef, bytes: Bytes) -> Result<String, StoreError> {
        let name = head(&sha256_hex(&bytes), 24).to_owned();
        self.ports.blobs.put(&BlobKey::run(run).join(&name), bytes).await?;
        Ok(name)
    }

    /// Appends the entry that `decide` gives for the current state, however many races that takes.
    ///
    /// Once it is written it has happened, so a failure to send is left to the sweep.
    pub(crate) async fn append(
        &self,
        run: RunRef,
        decide: impl Fn(&State) -> Result<Option<Entry>, RunsError>,
    ) -> Result<Arc<State>, RunsError> {
        for _ in 0..RACES {
            let before = self.require(run).await?;
            let Some(entry) = decide(&before)? else { return Ok(before) };
            if let Some(after) = self.commit(&before, Change::of(self.ports.clock.now(), entry)).await? {
                self.send_or_leave(Some(&before), &after).await;
                return Ok(after);
            }
        }
        Err(contended())
    }

    /// Adds a new run to `write`, with the entries that follow its creation.
    pub(crate) async fn create(
        &self,
        write: &mut Write,
        run: RunRef,
        at: Timestamp,
        origin: Origin,
        entries: Vec<Entry>,
    ) -> Result<State, StoreError> {
        let record =
            Record { at, entries: [Entry::Created(Arc::new(origin))].into_iter().chain(entries).collect() };
        let state = State::begin(run, &record).map_err(illegal(run))?;
        self.put_record(write, run, 0, record).await?;
        self.index(write, None, &state)?;
        self.threads().index(write, None, &state).await?;
        Ok(state)
    }

    async fn put_record(
        &self,
        write: &mut Write,
        run: RunRef,
        number: u64,
        record: Record,
    ) -> Result<(), StoreError> {
        let json = serde_json::to_vec(&record).map_err(|error| corrupt(run, error))?;
        let stored = match json.len() {
            ..=INLINE_RECORD_BYTES => Stored::Inline(record),
            _ => Stored::Spilled { blob: self.put_blob(run, json.into()).await?, format: Record::CURRENT },
        };
        write.put(runs::record_key(run, number), &stored, Expect::Absent).map(drop)
    }
}
