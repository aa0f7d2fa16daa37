//! All that the world said to a run, read from its journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::event::CallPurpose;
use oa_domain::model::{Media, Message, Request};
use oa_domain::run::ErrorCode;
use oa_domain::{RunId, RunRef, Timestamp};
use oa_engine::Calendar;
use oa_journal::{
    CallId, Ending, Entry, Illegal, Opening, Outcome, Past, Record, Resolution, Span, State, Subject,
};
use serde_json::Value;

pub struct Recording {
    /// As it ended.
    pub state: State,
    pub opening: Option<Opening>,
    records: Vec<Record>,
    /// One for each model call, however many attempts it took.
    pub(crate) exchanges: BTreeMap<Position, Exchange>,
    pub(crate) calls: BTreeMap<CallId, RecordedCall>,
    pub(crate) messages: Vec<Heard>,
    /// It ended between a reply and the next request.
    pub(crate) ended_in_a_turn: bool,
}

/// A model call's place in its run: the step that it is or leads up to, and how many calls came before it there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub step: u32,
    pub exchange: u32,
}

pub(crate) struct Exchange {
    pub purpose: CallPurpose,
    request: Option<Request>,
    history: Option<Span>,
    day: String,
    /// The reply, or what the engine made of a refusal. None if the run ended first.
    pub answer: Option<Entry>,
    pub at: Timestamp,
}

#[derive(Default)]
pub(crate) struct RecordedCall {
    pub tool: Arc<str>,
    pub arguments: Arc<Value>,
    pub round: u32,
    pub approval: Option<(Resolution, Option<String>)>,
    /// Of the wait that was all its work.
    pub answer: Option<(Resolution, Option<String>)>,
    /// A worker took it on.
    pub was_made: bool,
    pub child: Option<RunId>,
    pub outcome: Option<Arc<Outcome>>,
    /// Whenever the engine acted on it.
    times: Vec<Timestamp>,
}

impl RecordedCall {
    /// Otherwise the engine refused it, or the run ended first.
    pub fn was_taken_up(&self) -> bool {
        self.was_made || self.child.is_some() || self.approval.is_some() || self.answer.is_some()
    }
}

/// A person's message.
pub(crate) struct Heard {
    pub entry: Entry,
    /// The call that it came before, or with `true` during.
    pub due: (Position, bool),
}

impl Position {
    pub fn of(state: &State) -> Self {
        Self { step: state.steps + 1, exchange: state.exchanges }
    }
}

impl Recording {
    pub fn new(run: RunRef, records: Vec<Record>) -> Result<Self, Illegal> {
        let state = created(run, &records)?;
        let (exchanges, calls, messages) = Default::default();
        let mut recording = Self {
            state,
            opening: None,
            records: Vec::new(),
            exchanges,
            calls,
            messages,
            ended_in_a_turn: false,
        };
        let mut follows_a_reply = false;
        for (at, entry) in entries(&records) {
            if matches!(entry, Entry::Finished(_)) {
                recording.ended_in_a_turn = follows_a_reply || !recording.state.calls.is_empty();
            }
            follows_a_reply = matches!(entry, Entry::Replied { .. });
            recording.note_before(at, entry);
            recording.state.apply(at, entry)?;
            recording.note_after(at, entry);
        }
        Ok(Self { records, ..recording })
    }

    /// The run as it was before a step's request.
    pub fn before_step(&self, step: u32) -> Result<State, Illegal> {
        fold_until(self.state.run, &self.records, |state, next| match step {
            1 => state.started_at.is_some(),
            _ => state.steps + 1 == step && state.aside.is_none() && matches!(next, Entry::Requested { .. }),
        })
    }

    /// Its ending, if that came from outside its conversation: from a person, a vendor, a fault or a limit.
    pub(crate) fn interruption(&self) -> Option<&Ending> {
        let is_from_outside = |ending: &&Ending| match ending {
            Ending::Succeeded { .. } => false,
            Ending::Cancelled { .. } => true,
            Ending::Failed { error, .. } => {
                self.state.attempt.is_some() || error.code == ErrorCode::DeadLetter || is_of_a_limit(ending)
            }
        };
        self.state.ending().filter(is_from_outside)
    }

    /// Whether a trial that is forked at `step` has the message in its conversation.
    pub(crate) fn was_read_before(&self, message: &Heard, step: u32) -> bool {
        let last_step = self
            .exchanges
            .range(..Position { step, exchange: 0 })
            .rev()
            .find(|(_, it)| it.purpose == CallPurpose::Step);
        last_step.is_some_and(|(position, _)| message.due <= (*position, false))
    }

    /// The call for the same purpose that comes next at this position.
    pub(crate) fn next_for(&self, at: Position, purpose: CallPurpose) -> Option<(&Position, &Exchange)> {
        let mut of_the_step = self.exchanges.range(at..).take_while(|(it, _)| it.step == at.step);
        of_the_step.find(|(_, exchange)| exchange.purpose == purpose)
    }

    /// When the reply came that made a turn's calls, or the last one before it.
    pub(crate) fn time_of_turn(&self, turn: u32) -> Timestamp {
        let so_far = self.exchanges.range(..Position { step: turn + 1, exchange: 0 });
        so_far.map(|(_, exchange)| exchange.at).next_back().unwrap_or(self.state.created_at)
    }

    fn note_before(&mut self, at: Timestamp, entry: &Entry) {
        let (state, position) = (&self.state, Position::of(&self.state));
        match entry {
            Entry::Started(opening) => self.opening = Some(Opening::clone(opening)),
            Entry::Steered { text, by, .. } => self.messages.push(Heard {
                entry: Entry::Steered { text: text.clone(), by: by.clone(), idempotency: None },
                // A request that is held, or waits for its next attempt, has been made without it too.
                due: (position, self.exchanges.contains_key(&position)),
            }),
            Entry::Replied { .. } | Entry::SetAside(_) | Entry::SummaryDropped if state.attempt.is_some() => {
                if let Some(exchange) = self.exchanges.get_mut(&position) {
                    exchange.answer = Some(entry.clone());
                    exchange.at = at;
                }
            }
            Entry::Resolved { call, resolution, by, .. } => {
                let Some((live, recorded)) = state.calls.get(call).zip(self.calls.get_mut(call)) else {
                    return;
                };
                let wait =
                    live.waits.last().copied().or(live.approval).and_then(|wait| state.waits.get(wait));
                match wait.map(|wait| &wait.subject) {
                    Some(Subject::Approval { .. }) => {
                        recorded.approval = Some((resolution.clone(), by.clone()))
                    }
                    _ if live.suspended.is_none() => recorded.answer = Some((resolution.clone(), by.clone())),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn note_after(&mut self, at: Timestamp, entry: &Entry) {
        let state = &self.state;
        let mut open = |id: &CallId, call: &oa_journal::Call| {
            let (tool, arguments) = (call.tool.clone(), call.arguments.clone());
            self.calls
                .insert(*id, RecordedCall { tool, arguments, round: call.round, ..RecordedCall::default() });
        };
        match entry {
            Entry::Requested { .. } => {
                let position = Position::of(state);
                // This attempt reads what came during an earlier one.
                self.messages
                    .iter_mut()
                    .rev()
                    .take_while(|it| it.due.0 == position)
                    .for_each(|it| it.due.1 = false);
                let exchange = Exchange {
                    purpose: state.purpose(),
                    request: state.model_request(&Past::default()),
                    history: history_of(state),
                    day: state.conversation.day.clone().unwrap_or_else(|| at.day()),
                    answer: None,
                    at,
                };
                self.exchanges.insert(position, exchange);
            }
            Entry::Replied { .. } => state.calls.iter().for_each(|(id, call)| open(id, call)),
            Entry::Opened { call, .. } => state.calls.get(call).into_iter().for_each(|it| open(call, it)),
            Entry::Waiting { call, .. }
            | Entry::Intended { call, .. }
            | Entry::Delegated { call, .. }
            | Entry::Ended { call, .. } => {
                let Some(recorded) = self.calls.get_mut(call) else { return };
                recorded.times.push(at);
                match entry {
                    Entry::Intended { .. } => recorded.was_made = true,
                    Entry::Delegated { child, .. } => recorded.child = Some(*child),
                    Entry::Ended { outcome, .. } => recorded.outcome = Some(outcome.clone()),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

impl Exchange {
    /// Whether the state's outstanding request is this one, in provider, model and options too.
    pub fn is_asked_by(&self, state: &State) -> bool {
        let Some((then, mut now)) = self.request.as_ref().zip(state.model_request(&Past::default())) else {
            return false;
        };
        let messages = std::mem::take(&mut now.messages);
        self.history == history_of(state)
            && messages.len() == then.messages.len()
            && now == Request { messages: Vec::new(), ..then.clone() }
            && messages.iter().zip(&then.messages).all(|(one, other)| is_the_same(one, other))
    }
}

impl Calendar for Recording {
    fn day(&self, state: &State) -> String {
        let position = Position::of(state);
        let next = self.next_for(position, CallPurpose::Step).filter(|_| state.started_at.is_some());
        let first = || self.opening.as_ref()?.day.clone();
        let day = next
            .map(|(_, exchange)| exchange.day.clone())
            .or_else(|| state.conversation.day.clone())
            .or_else(first);
        day.unwrap_or_else(|| self.state.started_at.unwrap_or(self.state.created_at).day())
    }

    fn time(&self, state: &State, id: CallId) -> Timestamp {
        let recorded = self.calls.get(state.replay.counterparts.get(&id).unwrap_or(&id));
        let waits = state.calls.get(&id).map_or(0, |call| call.approval.iter().count() + call.waits.len());
        let time = recorded.and_then(|call| call.times.get(waits).or(call.times.last()));
        time.copied().unwrap_or_else(|| self.time_of_turn(id.turn))
    }
}

/// The run as it was with its request of this number outstanding. None if it made no such request.
pub fn at_request(run: RunRef, records: &[Record], number: u32) -> Result<Option<State>, Illegal> {
    let state = fold_until(run, records, |state, _| state.requests == number)?;
    Ok((state.outstanding_request() == Some(number)).then_some(state))
}

pub(crate) fn is_of_a_limit(ending: &Ending) -> bool {
    use ErrorCode::{MaxCost, TokenBudget, TreeTokenBudget};
    matches!(ending, Ending::Failed { error, .. } if matches!(error.code, TokenBudget | TreeTokenBudget | MaxCost))
}

fn created(run: RunRef, records: &[Record]) -> Result<State, Illegal> {
    let first = records.first().ok_or(Illegal::Creation)?;
    State::begin(run, &Record { at: first.at, entries: first.entries.iter().take(1).cloned().collect() })
}

/// All but its creation.
fn entries(records: &[Record]) -> impl Iterator<Item = (Timestamp, &Entry)> {
    records.iter().flat_map(|record| record.entries.iter().map(|entry| (record.at, entry))).skip(1)
}

/// `is_there` is given each state with the entry that follows it.
fn fold_until(
    run: RunRef,
    records: &[Record],
    is_there: impl Fn(&State, &Entry) -> bool,
) -> Result<State, Illegal> {
    let mut state = created(run, records)?;
    for (at, entry) in entries(records) {
        if is_there(&state, entry) {
            break;
        }
        state.apply(at, entry)?;
    }
    Ok(state)
}

fn history_of(state: &State) -> Option<Span> {
    state.conversation.history.as_ref().filter(|_| state.aside.is_none()).map(|history| history.span)
}

/// A blob is named by its bytes, so which run holds it makes no difference.
fn is_the_same(one: &Message, other: &Message) -> bool {
    let apart = |message: &Message| {
        let mut message = message.clone();
        let media = message.content_mut().map(|(_, media)| std::mem::take(media)).unwrap_or_default();
        let named = |medium: Media| {
            (medium.blob().map(|blob| blob.name.clone()), medium.content_type, medium.name, medium.pdf)
        };
        (message, Vec::from_iter(media.into_iter().map(named)))
    };
    one == other || (!one.media().is_empty() && apart(one) == apart(other))
}
