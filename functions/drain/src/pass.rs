//! One bounded piece of work on one team's graph, published by one write.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future;
use oa_domain::model::ModelName;
use oa_domain::{Nonce, RunId, Timestamp};
use oa_graph::{Edit, Graph, SHARDS, Shard};
use oa_ports::PortError;
use oa_search::Sources;
use oa_store::graph::{self, Head, StoredShard};
use oa_store::outbox::{self, Change};
use oa_store::runs::{self, Row};
use oa_store::{Expect, Item, Key, StoreError, Write, teams};

use crate::{Report, embed};

const ROWS: usize = 1_000;
const DELETES_A_WRITE: usize = 100;
/// A rebuild reads this many runs at a time, so that it holds little more than what is kept.
pub(crate) const RUNS_A_PAGE: usize = 500;
/// It goes on in a later pass, so that no number of runs can outlast the function.
pub(crate) const PAGES_A_PASS: usize = 4;

struct Pass<'a> {
    sources: Sources<'a>,
    /// As it was before any source item was read, so that publishing fails if others read later ones.
    head: Option<Item<Head>>,
    model: Option<ModelName>,
    /// Tasks before this are past the team's retention.
    cutoff: Timestamp,
}

pub(crate) async fn run(sources: Sources<'_>, deadline: Timestamp) -> Result<Report, StoreError> {
    let Sources { store, ports, team } = sources;
    let rows = store.page::<Change>(outbox::partition(team).query().limit(ROWS));
    let (rows, head, team) = future::try_join3(rows, sources.head(), store.team(team)).await?;
    let Some(settings) = team.map(|team| team.value.settings) else { return Ok(Report::default()) };
    let retention = i64::try_from(settings.retention().as_millis()).unwrap_or(i64::MAX);
    let cutoff = Timestamp(ports.clock.now().0.saturating_sub(retention));
    let pass = Pass { sources, head, model: settings.embedding_model, cutoff };

    // Left until now so that searches under way could finish, and so that a death cannot skip it.
    let retired = pass.head.as_ref().map_or(&[][..], |head| &head.value.retired);
    for (shard, version) in retired {
        ports.blobs.delete_under(&graph::folder(sources.team, *shard, *version)).await?;
    }
    if rows.items.is_empty() && retired.is_empty() && pass.due().is_empty() {
        return Ok(Report::default());
    }

    let (keys, changes): (Vec<_>, Vec<_>) = rows.items.into_iter().map(|row| (row.key, row.value)).unzip();
    let Taken { before, mut after, unread } = pass.take_in(changes).await?;
    let embedded = embed::fill(sources, pass.model.as_ref(), &mut after, deadline).await;
    let changed: Vec<_> =
        after.into_iter().filter(|(index, shard)| before[*index].as_deref() != Some(shard)).collect();
    let mut report = Report { texts_embedded: embedded.texts, ..Report::default() };
    if keys.is_empty() && retired.is_empty() && changed.is_empty() {
        return Ok(report);
    }
    // A drain that loses the race leaves the rest to the one that won.
    if pass.publish(&changed, unread).await? {
        pass.delete(&keys).await?;
        (report.rows, report.shards_written) = (keys.len(), changed.len());
        report.unfinished = rows.next.is_some() || embedded.more || unread.is_some();
    }
    Ok(report)
}

/// The stored shards that a pass has read, by index.
type Loaded = [Option<Arc<Shard>>; SHARDS];

/// The shards that a pass worked on, as they were and as they are now, short of new vectors.
struct Taken {
    before: Loaded,
    after: Vec<(usize, Shard)>,
    /// A rebuild has yet to read the runs before this one.
    unread: Option<RunId>,
}

impl Pass<'_> {
    fn stored(&self, index: usize) -> Option<&StoredShard> {
        self.head.as_ref()?.value.shards.get(&index)
    }

    /// The shards that need work even if no row names anything in them.
    fn due(&self) -> BTreeSet<usize> {
        let is_due = |stored: &StoredShard| {
            let expired = stored.oldest_task.is_some_and(|oldest| oldest < self.cutoff);
            expired || stored.unembedded > 0 || stored.model != self.model
        };
        (0..SHARDS).filter(|index| self.stored(*index).is_some_and(is_due)).collect()
    }

    async fn take_in(&self, changes: Vec<Change>) -> Result<Taken, StoreError> {
        let embed_again = changes.contains(&Change::Rebuild { embed_again: true });
        let asked = changes.iter().any(|change| matches!(change, Change::Rebuild { .. }));
        let from = changes
            .iter()
            .filter_map(|change| if let Change::Relearn { before } = change { Some(*before) } else { None });
        let (mut edits, mut unread) = (Vec::new(), None);
        if let Some(before) = from.max().filter(|_| !asked) {
            (edits, unread) = self.lessons(Some(before)).await?;
        }
        edits.extend(self.sources.edits(changes).await?);
        let mut touched = self.due();
        touched.extend(edits.iter().map(Edit::shard));

        let mut before = if asked { Loaded::default() } else { self.load(&touched).await? };
        let lost = touched.iter().any(|index| self.stored(*index).is_some() && before[*index].is_none());
        let mut graph = if asked || lost {
            touched = (0..SHARDS).collect();
            before = self.load(&touched).await?;
            let (mut graph, lessons) = (Graph::default(), self.lessons(None).await?);
            graph.apply(lessons.0);
            unread = lessons.1;
            graph.apply(self.sources.resources().await?);
            graph
        } else {
            Graph { shards: before.clone().map(Option::unwrap_or_default) }
        };
        // After a rebuild the resources are newer than the edits, and must not be put back.
        graph.apply(
            edits
                .into_iter()
                .filter(|edit| !(asked || lost) || matches!(edit, Edit::Learn(..) | Edit::Forget(..)))
                .collect(),
        );

        let mut after = Vec::new();
        for index in touched {
            let mut shard = Shard::clone(&graph.shards[index]);
            if self.stored(index).is_none() && shard == Shard::default() {
                continue;
            }
            shard.forget_before(self.cutoff);
            shard.use_model(self.model.as_ref());
            if let Some(old) =
                before[index].as_ref().filter(|old| !embed_again && old.model() == shard.model())
            {
                shard.fill(&old.vectors().collect());
            }
            after.push((index, shard));
        }
        Ok(Taken { before, after, unread })
    }

    async fn load(&self, indexes: &BTreeSet<usize>) -> Result<Loaded, StoreError> {
        let mut loaded = Loaded::default();
        for (index, stored) in
            indexes.iter().filter_map(|index| Some((*index, self.stored(*index)?))).collect::<Vec<_>>()
        {
            loaded[index] = self.sources.shard(index, stored).await?.map(|(shard, _)| Arc::new(shard));
        }
        Ok(loaded)
    }

    /// From the newest runs back, since the graph keeps the newest tasks. Also says where to go on from.
    async fn lessons(&self, mut before: Option<RunId>) -> Result<(Vec<Edit>, Option<RunId>), StoreError> {
        let (Sources { store, team, .. }, mut edits) = (self.sources, Vec::new());
        for _ in 0..PAGES_A_PASS {
            let page = store
                .page::<Row>(runs::list(team).query().descending().after(before).limit(RUNS_A_PAGE))
                .await?;
            edits.extend(
                page.items.iter().filter_map(|row| row.value.handled.as_ref()).flat_map(Sources::lessons),
            );
            before = page.items.last().filter(|_| page.next.is_some()).map(|last| last.value.run.id);
            if before.is_none() {
                break;
            }
        }
        Ok((edits, before))
    }

    /// False when another drain published first, or the team is gone.
    ///
    /// The head moves even when no shard changed: a slower drain may hold an older reading of a
    /// resource whose rows this one is about to delete.
    async fn publish(&self, changed: &[(usize, Shard)], unread: Option<RunId>) -> Result<bool, StoreError> {
        let Sources { store, ports, team } = self.sources;
        let shards = self.head.as_ref().map(|head| head.value.shards.clone()).unwrap_or_default();
        let mut head = Head { layout: Shard::LAYOUT, shards, retired: Vec::new() };
        let writer = Nonce(ports.ids.fresh());
        for (index, shard) in changed {
            let replaced = self.stored(*index).map(|stored| stored.version);
            let stored = StoredShard {
                version: replaced.map_or(1, |version| version + 1),
                writer,
                model: shard.model().cloned(),
                unembedded: shard.unembedded().count(),
                oldest_task: shard.oldest_task(),
            };
            let bytes = shard.encode().map_err(|error| PortError::new("encoding the graph", &error))?;
            ports.blobs.put(&stored.blob(team, *index), bytes.into()).await?;
            head.shards.insert(*index, stored);
            head.retired.extend(replaced.map(|version| (*index, version)));
        }

        let mut write = Write::new();
        write.put(graph::key(team), &head, Expect::unchanged(self.head.as_ref()))?;
        if let Some(before) = unread {
            store.note_change(&mut write, team, &Change::Relearn { before })?;
        }
        match store.commit(write.check(teams::key(team), Expect::Present)).await {
            Ok(_) => Ok(true),
            Err(StoreError::Refused) => self.withdraw(&head, writer).await.map(|()| false),
            Err(error) => Err(error),
        }
    }

    /// A write whose reply was lost can land and still be refused, so the head says what is in use.
    async fn withdraw(&self, refused: &Head, writer: Nonce) -> Result<(), StoreError> {
        let current = self.sources.head().await?.map(|head| head.value).unwrap_or_default();
        for (index, stored) in &refused.shards {
            if stored.writer == writer && current.shards.get(index) != Some(stored) {
                self.sources.ports.blobs.delete(&stored.blob(self.sources.team, *index)).await?;
            }
        }
        Ok(())
    }

    /// By key, since a row that sorts among these may have been written after they were read.
    async fn delete(&self, rows: &[Key]) -> Result<(), StoreError> {
        for batch in rows.chunks(DELETES_A_WRITE) {
            let mut write = Write::new();
            for key in batch {
                write.delete(key.clone(), Expect::Anything);
            }
            self.sources.store.commit(&write).await?;
        }
        Ok(())
    }
}
