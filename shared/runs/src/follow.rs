//! Waiting for a run to change.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use oa_domain::event::{Delta, Event, Progress};
use oa_domain::limits::MIB;
use oa_domain::run::{Run, Status};
use oa_domain::user::{UserEvent, UserView};
use oa_domain::{Problem, RunRef, Timestamp};
use oa_journal::{State, Timeline};
use oa_ports::{Channel, Interest, Watch};
use serde::Serialize;

use crate::{Reader, Runs, RunsError, Viewer, progress};

/// Keeps a page within what a function can return.
const PAGE_BYTES: usize = 2 * MIB;
const PAGE_EVENTS: usize = 1_000;

/// How far a follower has got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    /// The `seq` of its last event.
    pub after: u64,
    /// A model request, and the bytes that it has of that one's answer and reasoning.
    pub request: u32,
    pub offset: usize,
    pub reasoning: usize,
    /// The time of its last line of progress, in milliseconds.
    pub progress: i64,
}

impl Position {
    pub fn pass(&mut self, channel: Channel, delta: &Delta) {
        if delta.request != self.request {
            *self = Self { request: delta.request, offset: 0, reasoning: 0, ..*self };
        }
        *self.bytes(channel) = delta.offset + delta.text.len();
    }

    fn bytes(&mut self, channel: Channel) -> &mut usize {
        match channel {
            Channel::Answer => &mut self.offset,
            Channel::Reasoning => &mut self.reasoning,
        }
    }
}

/// What a follower wants beside the events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Live {
    Nothing,
    Answer,
    /// For a member, also reasoning and the progress of descendants.
    Everything,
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
    /// These three came after the last of `events`.
    pub progress: Vec<Progress>,
    pub reasoning: Vec<Delta>,
    pub deltas: Vec<Delta>,
    /// Nothing will follow until a wait ends.
    pub is_waiting: bool,
    /// Nothing will follow.
    pub finished: bool,
}

impl Events {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
            && self.progress.is_empty()
            && self.reasoning.is_empty()
            && self.deltas.is_empty()
    }
}

impl Reader<'_> {
    /// The run once it has ended or needs an answer, or as it is after `patience`.
    pub async fn wait(self, run: RunRef, patience: Duration) -> Result<Run, RunsError> {
        let mut watch = self.runs.ports.feed.watch(run, Interest::Rest);
        let (mut timeout, mut is_late) = (pin!(self.runs.ports.clock.sleep(patience)), patience.is_zero());
        loop {
            let state = self.runs.require(run).await?;
            if is_late || state.is_at_rest() {
                return Ok(self.runs.view(&state).await?);
            }
            is_late = tokio::select! {
                biased;
                () = &mut timeout => true,
                () = watch.changed() => false,
            };
        }
    }

    pub fn follow(self, run: RunRef, viewer: Viewer, position: Position, live: Live) -> Follower {
        let watch = |interest| self.runs.ports.feed.watch(run, interest);
        let (journal, text) = (watch(Interest::Journal), watch(Interest::LiveText));
        Follower { runs: self.runs.clone(), run, viewer, position, live, journal, text, current: None }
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
}

/// Gives each of a run's events, and each piece of its live text, once.
pub struct Follower {
    runs: Runs,
    run: RunRef,
    viewer: Viewer,
    position: Position,
    live: Live,
    journal: Box<dyn Watch>,
    text: Box<dyn Watch>,
    /// The journal, while all of it has been given. A piece of text then costs no read of it.
    current: Option<Arc<Timeline>>,
}

impl Follower {
    /// The news as soon as there is any, or an empty page after `patience`.
    pub async fn next(&mut self, patience: Duration) -> Result<Events, RunsError> {
        let clock = self.runs.ports.clock.clone();
        let mut timeout = pin!(clock.sleep(patience));
        loop {
            let mut page = Events::default();
            let was_waiting = self.current.as_ref().map(|it| it.state.status() == Status::Waiting);
            if let Some(is_waiting) = was_waiting {
                tokio::select! {
                    biased;
                    () = self.journal.changed() => self.current = None,
                    () = self.text.changed(), if self.live != Live::Nothing => {}
                    () = &mut timeout => return Ok(Events { is_waiting, ..page }),
                }
            }
            if self.current.is_none() {
                page = self.read_journal().await?;
            }
            if let Some(timeline) = self.current.clone() {
                page.is_waiting = timeline.state.status() == Status::Waiting;
                self.read_text(&timeline.state, &mut page).await;
            }
            let has_come_to_wait =
                page.is_waiting && was_waiting == Some(false) && self.live != Live::Nothing;
            if !page.is_empty() || page.finished || has_come_to_wait || patience.is_zero() {
                self.journal.hasten();
                return Ok(page);
            }
        }
    }

    fn wants_everything(&self) -> bool {
        self.live == Live::Everything && self.viewer == Viewer::Member
    }

    async fn read_journal(&mut self) -> Result<Events, RunsError> {
        let timeline = self.runs.reader().timeline(self.run).await?;
        let Timeline { state, events: all } = &*timeline;
        let seen = usize::try_from(self.position.after).unwrap_or(usize::MAX);
        let (events, is_all) = match self.viewer {
            Viewer::Member => page(all.iter().skip(seen).map(|event| Shown::Whole(Event::clone(event)))),
            Viewer::User { .. } => {
                let own = UserView(&state.origin.definition).events(all.iter().map(|event| &**event));
                page(own.skip(seen).map(Shown::ToItsUser))
            }
        };
        let mut page = Events { events, finished: is_all && state.is_finished(), ..Events::default() };
        if is_all && !page.finished && self.wants_everything() {
            page.progress = progress::since(&self.runs, state, Timestamp(self.position.progress)).await?;
        }
        self.position.after = page.events.last().map_or(self.position.after, Shown::seq);
        self.position.progress = page.progress.last().map_or(self.position.progress, |last| last.at.0);
        self.current = is_all.then_some(timeline);
        Ok(page)
    }

    async fn read_text(&mut self, state: &State, page: &mut Events) {
        let may_see = self.viewer == Viewer::Member || UserView(&state.origin.definition).shows_turns();
        let is_live = self.live != Live::Nothing && state.origin.stream && may_see;
        let Some(request) = state.outstanding_request().filter(|_| is_live) else { return };
        // Reasoning comes first. Any that follows the answer's start is in `model_reply`.
        if self.wants_everything() && (self.position.request != request || self.position.offset == 0) {
            page.reasoning = self.read_channel(Channel::Reasoning, request).await;
        }
        page.deltas = self.read_channel(Channel::Answer, request).await;
    }

    async fn read_channel(&mut self, channel: Channel, request: u32) -> Vec<Delta> {
        let offset = if self.position.request == request { *self.position.bytes(channel) } else { 0 };
        let deltas = self.runs.ports.feed.read(self.run, channel, request, offset).await;
        deltas.iter().for_each(|delta| self.position.pass(channel, delta));
        deltas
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
