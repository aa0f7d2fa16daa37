//! Waiting for a run to change.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select};
use oa_domain::event::{Delta, Event};
use oa_domain::limits::MIB;
use oa_domain::run::Run;
use oa_domain::user::{UserEvent, UserView};
use oa_domain::{Problem, RunRef};
use oa_journal::Timeline;
use oa_ports::Interest;
use serde::Serialize;

use crate::{Reader, RunsError, Viewer};

/// Keeps a page within what a function can return.
const PAGE_BYTES: usize = 2 * MIB;
const PAGE_EVENTS: usize = 1_000;

/// How much of the live text a follower has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub request: u32,
    pub offset: usize,
}

/// An event as its follower may see it.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Shown {
    Whole(Event),
    ToItsUser(UserEvent),
}

impl Shown {
    pub fn seq(&self) -> u64 {
        match self {
            Self::Whole(event) => event.seq,
            Self::ToItsUser(event) => event.seq,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Events {
    pub events: Vec<Shown>,
    /// Text written after the last of `events`.
    pub deltas: Vec<Delta>,
    /// Nothing will follow.
    pub finished: bool,
}

impl Reader<'_> {
    /// The run once it has ended or needs an answer, or as it is after `patience`.
    pub async fn wait(self, run: RunRef, patience: Duration) -> Result<Run, RunsError> {
        let state = self
            .watch(run, Interest::Rest, patience, || self.runs.require(run), |it| it.is_at_rest())
            .await?;
        Ok(self.runs.view(&state).await?)
    }

    /// The events after `after`, as soon as there are any. Live text comes only to those who give a position.
    pub async fn events(
        self,
        run: RunRef,
        viewer: &Viewer,
        after: u64,
        live: Option<Position>,
        patience: Duration,
    ) -> Result<Events, RunsError> {
        let has_news = |page: &Events| page.finished || !page.events.is_empty() || !page.deltas.is_empty();
        self.watch(
            run,
            Interest::Everything,
            patience,
            || self.read_events(run, viewer, after, live),
            has_news,
        )
        .await
    }

    pub async fn all_events(self, run: RunRef) -> Result<Vec<Event>, RunsError> {
        Ok(self.timeline(run).await?.events.iter().map(|event| Event::clone(event)).collect())
    }

    async fn timeline(self, run: RunRef) -> Result<Arc<Timeline>, RunsError> {
        Ok(self
            .runs
            .fold(&self.runs.timelines, run)
            .await?
            .ok_or_else(|| Problem::not_found("run", run.id))?)
    }

    async fn watch<T, F: Future<Output = Result<T, RunsError>>>(
        self,
        run: RunRef,
        interest: Interest,
        patience: Duration,
        read: impl Fn() -> F,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<T, RunsError> {
        let mut watch = self.runs.ports.feed.watch(run, interest);
        let mut timeout = pin!(self.runs.ports.clock.sleep(patience));
        loop {
            let seen = read().await?;
            if is_enough(&seen) || patience.is_zero() {
                return Ok(seen);
            }
            if let Either::Left(_) = select(&mut timeout, watch.changed()).await {
                return if interest == Interest::Everything { Ok(seen) } else { read().await };
            }
        }
    }

    async fn read_events(
        self,
        run: RunRef,
        viewer: &Viewer,
        after: u64,
        live: Option<Position>,
    ) -> Result<Events, RunsError> {
        let timeline = self.timeline(run).await?;
        let Timeline { state, events: all } = &*timeline;
        let (view, seen) = (UserView(&state.origin.definition), usize::try_from(after).unwrap_or(usize::MAX));
        let (events, caught_up) = match viewer {
            Viewer::Member => page(all.iter().skip(seen).map(|event| Shown::Whole(Event::clone(event)))),
            Viewer::User { .. } => {
                page(view.events(all.iter().map(|event| &**event)).skip(seen).map(Shown::ToItsUser))
            }
        };
        let live = live.filter(|_| *viewer == Viewer::Member || view.shows_turns());
        let deltas = match (live, state.outstanding_request()) {
            (Some(has), Some(request)) if caught_up && state.origin.stream => {
                self.runs
                    .ports
                    .feed
                    .read(run, request, if has.request == request { has.offset } else { 0 })
                    .await
            }
            _ => Vec::new(),
        };
        Ok(Events { events, deltas, finished: caught_up && state.is_finished() })
    }
}

/// Also says whether that is all of them.
fn page(unseen: impl Iterator<Item = Shown>) -> (Vec<Shown>, bool) {
    let (mut events, mut bytes) = (Vec::new(), 0);
    for event in unseen {
        bytes += serde_json::to_vec(&event).map_or(0, |json| json.len());
        if events.len() >= PAGE_EVENTS || (bytes > PAGE_BYTES && !events.is_empty()) {
            return (events, false);
        }
        events.push(event);
    }
    (events, true)
}
