//! Writing and reading a thread's log.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::limits::MIB;
use oa_domain::{RunRef, TeamId, ThreadRef, Timestamp};
use oa_journal::{Fill, History, Past, Span, State, Turn};
use oa_ports::{BlobKey, Cache};
use oa_store::threads::{self, Logged};
use oa_store::{Expect, Format, Item, Query, StoreError, Write, format};

use super::Threads;
use crate::commit::INLINE_RECORD_BYTES;
use crate::corrupt;

/// Of a conversation that is put together again because retention has taken its summary.
const REBUILT_BYTES: usize = MIB;
const TURNS_AT_ONCE: u64 = 100;

/// A span's turns never change.
pub(crate) type TurnCache = Cache<Span, Arc<[Turn]>>;

pub(crate) fn turn_cache() -> TurnCache {
    Cache::new(32, Duration::from_secs(15 * 60))
}

/// The part of a thread that a run starts with.
pub struct Context {
    pub span: Span,
    /// The oldest time that it goes back to.
    pub since: Timestamp,
    pub fill: Fill,
    pub has_results: bool,
}

impl Threads<'_> {
    pub(super) async fn put_turn(
        self,
        write: &mut Write,
        thread: ThreadRef,
        turn: Turn,
    ) -> Result<(), StoreError> {
        let (run, key) = (RunRef { team: thread.team, id: turn.run }, threads::turn_key(thread, turn.number));
        write.put(key, &self.logged(run, turn).await?, Expect::Anything).map(drop)
    }

    pub(super) async fn logged<T: Format>(self, run: RunRef, value: T) -> Result<Logged<T>, StoreError> {
        let json = serde_json::to_vec(&value).map_err(|error| corrupt(run, error))?;
        Ok(match json.len() {
            ..=INLINE_RECORD_BYTES => Logged::Inline(Box::new(value)),
            _ => Logged::Spilled {
                run: run.id,
                blob: self.runs.put_blob(run, json.into()).await?,
                format: T::CURRENT,
            },
        })
    }

    /// None when its run has been deleted since the item was read.
    pub(super) async fn unspill<T: Format>(
        self,
        team: TeamId,
        item: Item<Logged<T>>,
    ) -> Result<Option<T>, StoreError> {
        match item.value {
            Logged::Inline(value) => Ok(Some(*value)),
            Logged::Spilled { run, blob, format } => {
                let json =
                    self.runs.ports.blobs.get(&BlobKey::run(RunRef { team, id: run }).join(blob)).await?;
                json.map(|json| format::read(&item.key, format, &json)).transpose()
            }
        }
    }

    pub(super) async fn read(self, thread: ThreadRef, query: Query) -> Result<Vec<Turn>, StoreError> {
        let mut turns = Vec::new();
        for item in self.runs.store.all::<Logged<Turn>>(query).await? {
            turns.extend(self.unspill(thread.team, item).await?);
        }
        Ok(turns)
    }

    /// The turns before number `to`, back to the last summary or to `cutoff`. None when there are none.
    pub async fn context(
        self,
        thread: ThreadRef,
        to: u64,
        cutoff: Timestamp,
    ) -> Result<Option<Context>, StoreError> {
        let (mut turns, mut from, mut rebuilt) = (Vec::<Turn>::new(), None, None);
        'log: loop {
            let before = turns.last().map_or(to, |oldest| oldest.number);
            let wanted = if turns.is_empty() {
                1
            } else {
                before.saturating_sub(from.unwrap_or(0)).min(TURNS_AT_ONCE)
            };
            if before == 0 || wanted == 0 {
                break;
            }
            let query =
                threads::log(thread).query().descending().after(Some(threads::turn_key(thread, before).sort));
            let page = self.read(thread, query.limit(wanted as usize)).await?;
            if page.is_empty() {
                break;
            }
            for turn in page {
                rebuilt = rebuilt.map(|bytes: usize| bytes + size(&turn));
                if turn.ended_at < cutoff || Some(turn.number) < from || rebuilt > Some(REBUILT_BYTES) {
                    break 'log;
                }
                from = from.or(turn.from);
                let stands_alone = turn.stands_alone();
                let is_outdated = turn.since < cutoff;
                turns.push(turn);
                if stands_alone && !is_outdated {
                    break 'log;
                }
                if stands_alone && from == turns.last().map(|turn| turn.number) {
                    from = Some(0);
                    rebuilt = Some(turns.iter().map(size).sum());
                }
            }
        }
        turns.reverse();
        let Some(first) = turns.first() else { return Ok(None) };
        let span = Span { thread: thread.id, from: first.number, to, cutoff };
        let last_begun = turns.iter().rfind(|turn| turn.from.is_some());
        let context = Context {
            span,
            since: if first.stands_alone() && first.since >= cutoff { first.since } else { first.ended_at },
            // What the vendor counted holds only for a conversation that still starts where it did.
            fill: last_begun.map_or_else(Fill::default, |last| match last.from == Some(span.from) {
                true => last.fill,
                false => Fill { tokens: 0, ..last.fill },
            }),
            has_results: turns.iter().any(|turn| !turn.results.is_empty()),
        };
        self.runs.turns.put(span, self.runs.ports.clock.now(), turns.into());
        Ok(Some(context))
    }

    /// What a run's conversation starts with.
    pub async fn past(self, state: &State) -> Result<Arc<Past>, StoreError> {
        match &state.conversation.history {
            Some(history) => self.past_of(state.run, history).await,
            None => Ok(Arc::default()),
        }
    }

    pub async fn past_of(self, run: RunRef, history: &History) -> Result<Arc<Past>, StoreError> {
        let (span, thread) = (history.span, ThreadRef { team: run.team, id: history.span.thread });
        let read = async {
            let before = span.from.checked_sub(1).map(|number| threads::turn_key(thread, number).sort);
            let query = threads::log(thread).query().after(before).limit((span.to - span.from) as usize);
            let turns = self.read(thread, query).await?;
            Ok::<_, StoreError>(turns.into_iter().filter(|turn| turn.number < span.to).collect())
        };
        let turns = self.runs.turns.get_or_load(span, self.runs.ports.clock.now(), read).await?;
        Ok(Arc::new(Past::of(history, &turns)))
    }
}

fn size(turn: &Turn) -> usize {
    match turn.stands_alone() {
        true => turn.said.iter().map(|said| said.text.len()).sum(),
        false => turn.messages.iter().map(|message| message.weight()).sum(),
    }
}
