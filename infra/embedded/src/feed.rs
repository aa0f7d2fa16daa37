//! The live feed, as a broadcast.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use lru::LruCache;
use oa_domain::RunRef;
use oa_domain::event::Delta;
use oa_domain::limits::MIB;
use oa_ports::{Channel, Feed, Interest, Watch};
use parking_lot::Mutex;
use tokio::sync::watch;

/// Of all runs' text together. Past it, the runs that wrote longest ago lose theirs.
const TEXT_BYTES: usize = 16 * MIB;

type Watched = Arc<Mutex<HashMap<(RunRef, Interest), watch::Sender<()>>>>;

pub struct LocalFeed {
    watched: Watched,
    /// Only the text of each run's latest request.
    text: Mutex<Text>,
}

struct Text {
    runs: LruCache<(RunRef, Channel), Delta>,
    bytes: usize,
}

fn weight(delta: &Delta) -> usize {
    size_of::<(RunRef, Delta)>() * 4 + delta.text.len()
}

impl Default for LocalFeed {
    fn default() -> Self {
        Self { watched: Watched::default(), text: Mutex::new(Text { runs: LruCache::unbounded(), bytes: 0 }) }
    }
}

#[async_trait]
impl Feed for LocalFeed {
    fn touch(&self, run: RunRef, interest: Interest) {
        if let Some(sender) = self.watched.lock().get(&(run, interest)) {
            sender.send_replace(());
        }
    }

    fn watch(&self, run: RunRef, interest: Interest) -> Box<dyn Watch> {
        let changes = self.watched.lock().entry((run, interest)).or_default().subscribe();
        Box::new(Subscription {
            key: (run, interest),
            changes: Some(changes),
            watched: Arc::clone(&self.watched),
        })
    }

    async fn write(&self, run: RunRef, channel: Channel, delta: Delta) {
        let Text { runs, bytes } = &mut *self.text.lock();
        let kept = runs.pop(&(run, channel)).inspect(|kept| *bytes -= weight(kept));
        // A repeated model call writes its text again from the start.
        let whole = match kept
            .filter(|it| it.request == delta.request && it.offset + it.text.len() == delta.offset)
        {
            Some(kept) => Delta { text: kept.text + &delta.text, ..kept },
            None => delta,
        };
        *bytes += weight(&whole);
        runs.put((run, channel), whole);
        while *bytes > TEXT_BYTES
            && let Some((_, oldest)) = runs.pop_lru()
        {
            *bytes -= weight(&oldest);
        }
        self.touch(run, Interest::LiveText);
    }

    async fn read(&self, run: RunRef, channel: Channel, request: u32, offset: usize) -> Vec<Delta> {
        let text = self.text.lock();
        let unread =
            text.runs.peek(&(run, channel)).filter(|kept| kept.request == request).and_then(|kept| {
                let offset = offset.max(kept.offset);
                Some(Delta { request, offset, text: kept.text.get(offset - kept.offset..)?.into() })
            });
        unread.into_iter().filter(|delta| !delta.text.is_empty()).collect()
    }
}

struct Subscription {
    key: (RunRef, Interest),
    /// Taken only on drop, under the lock, so that the last of several to leave knows that it is.
    changes: Option<watch::Receiver<()>>,
    watched: Watched,
}

#[async_trait]
impl Watch for Subscription {
    async fn changed(&mut self) {
        if let Some(changes) = &mut self.changes {
            // The sender stays in the map for as long as this receiver lives.
            let _ = changes.changed().await;
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut watched = self.watched.lock();
        self.changes = None;
        if watched.get(&self.key).is_some_and(watch::Sender::is_closed) {
            watched.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use oa_domain::{RunId, TeamId};

    use super::*;

    const RUN: RunRef = RunRef { team: TeamId(1), id: RunId(1) };

    #[test]
    fn a_change_between_waits_is_not_missed_and_a_dropped_watch_leaves_nothing() {
        let feed = LocalFeed::default();
        let mut watch = feed.watch(RUN, Interest::Rest);
        drop(feed.watch(RUN, Interest::Rest));
        feed.touch(RUN.sibling(RunId(2)), Interest::Rest);
        feed.touch(RUN, Interest::Journal);
        assert!(watch.changed().now_or_never().is_none());
        feed.touch(RUN, Interest::Rest);
        assert!(watch.changed().now_or_never().is_some());
        drop(watch);
        assert!(feed.watched.lock().is_empty());
    }

    #[tokio::test]
    async fn the_text_of_many_long_replies_is_not_all_kept() {
        let (feed, mut kept) = (LocalFeed::default(), Vec::new());
        for id in 0..20 {
            feed.write(
                RUN.sibling(RunId(id)),
                Channel::Answer,
                Delta { request: 1, offset: 0, text: "x".repeat(MIB) },
            )
            .await;
        }
        for id in 0..20 {
            kept.extend(feed.read(RUN.sibling(RunId(id)), Channel::Answer, 1, 0).await.first().map(|_| id));
        }
        assert_eq!(kept, Vec::from_iter(5..20));
    }

    #[tokio::test]
    async fn both_feeds_give_one_requests_text_from_an_offset() {
        let polled = oa_store::feed::PolledFeed(crate::Rig::new().unwrap().store);
        let pieces = [
            (Channel::Answer, 1, 0, "old"),
            (Channel::Reasoning, 2, 0, "hm"),
            (Channel::Answer, 2, 0, "ab"),
            (Channel::Answer, 2, 2, "cd"),
        ];
        for feed in [&LocalFeed::default() as &dyn Feed, &polled] {
            for (channel, request, offset, text) in pieces {
                feed.write(RUN, channel, Delta { request, offset, text: text.into() }).await;
            }
            let read = async |run, channel, offset| {
                String::from_iter(
                    feed.read(run, channel, 2, offset).await.into_iter().map(|delta| delta.text),
                )
            };
            assert_eq!(
                [read(RUN, Channel::Answer, 0).await, read(RUN, Channel::Answer, 2).await],
                ["abcd", "cd"]
            );
            assert_eq!(
                [read(RUN, Channel::Reasoning, 0).await, read(RUN, Channel::Reasoning, 2).await],
                ["hm", ""]
            );
            assert_eq!(read(RUN.sibling(RunId(2)), Channel::Answer, 0).await, "");
        }
    }
}
