//! How each entry changes the state.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::agent::Pattern;
use oa_domain::model::{Assistant, Message, ModelName, Stop};
use oa_domain::run::LateResult;
use oa_domain::usage::{Charge, Usage};
use oa_domain::{RunRef, Timestamp, WaitId};
use serde_json::Value;

use crate::state::Steer;
use crate::{
    AsideKind, Attempt, Call, CallId, Conversation, Drafts, End, Entry, Files, Fill, Flaw, Intent, ModelWait,
    Opening, Outcome, Phase, Place, Record, Replay, Resolution, Spend, Spent, Stage, State, StoredResult,
    Subject, Summary, Suspension, Wait, Waits,
};

/// An entry that cannot follow those before it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Illegal {
    #[error("a journal starts with the run's creation, and has it only once")]
    Creation,
    #[error("the run has already started")]
    Restarted,
    #[error("a run starts only once it has its turn in its thread, and is given only one")]
    Turn,
    #[error("the run has finished")]
    Finished,
    #[error("no model request is outstanding")]
    NoRequest,
    #[error("a model request cannot be made while a request or a call is under way")]
    Busy,
    #[error("no summary is under way")]
    NoSummary,
    #[error("call {0} is not in a phase that allows this")]
    Phase(CallId),
}

impl State {
    pub fn begin(run: RunRef, record: &Record) -> Result<Self, Illegal> {
        let [Entry::Created(origin), rest @ ..] = record.entries.as_slice() else {
            return Err(Illegal::Creation);
        };
        let mut state = Self {
            run,
            records: 1,
            origin: origin.clone(),
            created_at: record.at,
            updated_at: record.at,
            started_at: None,
            finished: None,
            place: None,
            is_queued: false,
            has_credentials: false,
            conversation: Conversation::default(),
            files: Files::default(),
            aside: None,
            steers: Vec::new(),
            filtered_from: None,
            steps: 0,
            last_step_at: record.at,
            requests: 0,
            attempt: None,
            drafts: Drafts::default(),
            flaw: None,
            summaries: 0,
            exchanges: 0,
            calls: BTreeMap::new(),
            waits: Waits::default(),
            children: Vec::new(),
            used: Arc::default(),
            spend: Spend::default(),
            late_results: Vec::new(),
            warnings: Arc::default(),
            replay: Replay::default(),
        };
        rest.iter().try_for_each(|entry| state.apply(record.at, entry))?;
        Ok(state)
    }

    pub fn replay(&mut self, record: &Record) -> Result<(), Illegal> {
        record.entries.iter().try_for_each(|entry| self.apply(record.at, entry))?;
        self.records += 1;
        Ok(())
    }

    /// After an error the state is not to be used.
    pub fn apply(&mut self, at: Timestamp, entry: &Entry) -> Result<(), Illegal> {
        if !matches!(entry, Entry::Billed(_) | Entry::Booked | Entry::Compared(_) | Entry::Late { .. }) {
            if self.is_finished() {
                return Err(Illegal::Finished);
            }
            self.updated_at = at;
        }
        match entry {
            Entry::Created(_) => return Err(Illegal::Creation),
            Entry::Queued { thread } => {
                self.is_queued = true;
                thread.map_or(Ok(()), |thread| self.take_place(Place { thread, turn: None }))?
            }
            Entry::Dequeued if self.place.is_some() => return Err(Illegal::Turn),
            Entry::Dequeued => self.is_queued = false,
            Entry::Admitted { thread, turn } => {
                self.is_queued = false;
                self.take_place(Place { thread: *thread, turn: Some(*turn) })?
            }
            Entry::Started(opening) => self.start(at, opening)?,
            Entry::Credentialed => self.has_credentials = true,
            Entry::Steered { text, idempotency, .. } => {
                let text = Arc::<str>::from(text.as_str());
                self.conversation.inbox.push(text.clone());
                self.steers.push(Steer { at, text, key: idempotency.clone().map(Arc::new) });
            }
            Entry::Requested { native_schema } => self.request(at, *native_schema)?,
            Entry::Replied { assistant, stop, usage, context_window, receipt, is_recorded, .. } => {
                if *is_recorded {
                    self.replay.spared += *usage;
                } else {
                    let charge = self.charge(&self.model().name, receipt.map_or(at, |it| it.at), *usage);
                    self.spend.add(at, charge, *receipt);
                    self.replay.has_asked_a_model = true;
                }
                self.reply(at, assistant, *stop)?;
                if self.aside.is_none() {
                    self.conversation.measure(Fill { tokens: usage.tokens(), window: *context_window });
                }
            }
            Entry::Retrying { at: until, .. } => {
                self.attempt.as_mut().ok_or(Illegal::NoRequest)?.fail(at, *until)
            }
            Entry::Warned { text } => Arc::make_mut(&mut self.warnings).push(text.clone()),
            Entry::Withdrawn => self.attempt.as_mut().ok_or(Illegal::NoRequest)?.withdraw(at),
            Entry::Held { expires_at } => {
                self.outstanding_request().ok_or(Illegal::NoRequest)?;
                self.attempt = Some(Attempt::held(self.begin_wait(&Subject::Budget, *expires_at)));
            }
            Entry::Released { wait, resolution } => {
                let held = self.attempt.as_mut().filter(|it| it.wait == ModelWait::Budget(*wait));
                held.ok_or(Illegal::NoRequest)?.withdraw(at);
                self.waits.end(*wait, End::unattended(resolution.clone(), at));
            }
            Entry::SetAside(aside) => {
                self.summaries += u32::from(aside.kind != AsideKind::Parser);
                self.aside = Some(aside.clone());
                self.exchanges += u32::from(self.attempt.take().is_some());
            }
            Entry::Compacted(summary) => self.compact(summary)?,
            Entry::SummaryDropped => {
                self.aside.take().ok_or(Illegal::NoSummary)?;
                self.exchanges += u32::from(self.attempt.take().is_some());
            }
            Entry::Dated { day } => self.conversation.tell_day(day.clone()),
            Entry::Told { text } => self.say(Message::user(text)),
            Entry::Corrected { text } => {
                self.drafts.corrections += 1;
                self.say(Message::user(text));
            }
            Entry::Staged(stage) => self.drafts.enter(*stage),
            Entry::Drafted => {
                self.drafts.standing = self.conversation.last_reply().map(|reply| reply.text.as_str().into())
            }
            Entry::Continued => {
                self.aside = None;
                self.drafts.start_again();
            }
            Entry::Expanded { call } => {
                let call = self.shift(*call, Phase::Expanded, is_unsettled)?;
                call.round += 1;
                call.tries = 0;
            }
            Entry::Opened { call, tool, arguments } => self.open_part(*call, tool, arguments)?,
            Entry::Waiting { call, subject, expires_at } => self.wait(*call, subject, *expires_at)?,
            Entry::Resolved { call, resolution, by, idempotency } => {
                let end = End {
                    resolution: resolution.clone(),
                    at,
                    by: by.clone(),
                    idempotency: idempotency.clone(),
                };
                self.resolve(*call, end)?;
            }
            Entry::Suspended { call, suspension } => self.suspend(*call, suspension)?,
            Entry::Deferred { call, behind } => {
                self.calls.get(behind).filter(|it| it.outcome().is_none()).ok_or(Illegal::Phase(*behind))?;
                self.shift(*call, Phase::Deferred(*behind), |phase| *phase == Phase::Open)?;
            }
            Entry::Intended { call, holder, repeatable } => {
                let intent = Intent { holder: *holder, at, repeatable: *repeatable };
                let call = self.shift(*call, Phase::Intended(intent), is_unsettled)?;
                call.tries += 1;
                call.was_started = true;
            }
            Entry::Delegated { call, child, .. } => {
                let delegated = Phase::Delegated { child: *child, waiting: false };
                self.shift(*call, delegated, |phase| *phase == Phase::Open)?.was_started = true;
                self.children.push(*child);
            }
            Entry::Relayed { call, waits, waiting: now_waiting } => {
                match self.calls.get_mut(call).map(|call| &mut call.phase) {
                    Some(Phase::Delegated { waiting, .. }) => *waiting = *now_waiting,
                    _ => return Err(Illegal::Phase(*call)),
                }
                waits.iter().for_each(|wait| self.waits.put(wait.clone()));
            }
            Entry::Ended { call, outcome } => self.end(*call, outcome)?,
            Entry::Finished(ending) => {
                self.finished = Some((at, ending.clone()));
                for id in self.waits.pending().map(|wait| wait.id).collect::<Vec<_>>() {
                    self.waits.end(id, End::unattended(Resolution::Cancelled, at));
                }
            }
            Entry::Billed(bill) => self.spend.add(at, bill.charge.clone(), Some(bill.into())),
            Entry::Booked => self.spend.book(),
            Entry::Matched { call, with } => {
                _ = Arc::make_mut(&mut self.replay.counterparts).insert(*call, *with)
            }
            Entry::Compared(comparison) => self.replay.comparison = Some(comparison.clone()),
            Entry::Late { call, output, is_error } => {
                let tool = self.calls.get(call).ok_or(Illegal::Phase(*call))?.tool.to_string();
                let (call, output) = (call.to_string(), output.clone());
                self.late_results.push(LateResult { call, tool, output, is_error: *is_error, at });
            }
        }
        Ok(())
    }

    fn charge(&self, model: &ModelName, at: Timestamp, usage: Usage) -> Charge {
        Charge { agent: Some(self.origin.definition.name.clone()), model: model.to_string(), at, usage }
    }

    fn take_place(&mut self, place: Place) -> Result<(), Illegal> {
        let had_a_turn = self.place.replace(place).is_some_and(|earlier| earlier.turn.is_some());
        if had_a_turn { Err(Illegal::Turn) } else { Ok(()) }
    }

    fn start(&mut self, at: Timestamp, opening: &Opening) -> Result<(), Illegal> {
        if self.is_held() {
            return Err(Illegal::Turn);
        }
        if self.started_at.replace(at).is_some() {
            return Err(Illegal::Restarted);
        }
        self.conversation.open(opening, &self.origin);
        self.drafts = Drafts::of(opening);
        self.files = Files { since: opening.files_since, changes: opening.files.clone().into() };
        opening.progress.iter().for_each(|progress| self.resume(at, progress));
        Ok(())
    }

    fn request(&mut self, at: Timestamp, native_schema: bool) -> Result<(), Illegal> {
        if self.outstanding_request().is_some() || self.budget_wait().is_some() || !self.calls.is_empty() {
            return Err(Illegal::Busy);
        }
        if self.aside.is_none() {
            self.conversation.read_inbox();
        }
        self.attempt = Some(Attempt::after(self.attempt, ModelWait::Sent { at, native_schema }));
        self.requests += 1;
        Ok(())
    }

    fn reply(&mut self, at: Timestamp, assistant: &Assistant, stop: Stop) -> Result<(), Illegal> {
        self.outstanding_request().ok_or(Illegal::NoRequest)?;
        self.attempt = None;
        self.exchanges = if self.aside.is_some() { self.exchanges + 1 } else { 0 };
        let flaw = Flaw::of(assistant, stop);
        if stop == Stop::ContentFilter && self.aside.is_none() {
            self.filtered_from = Some(self.conversation.messages.len());
        }
        // Vendors refuse a blank message.
        if !is_blank(assistant) {
            self.say(Message::Assistant(assistant.clone()));
        }
        if self.aside.is_none() {
            self.steps += 1;
            self.last_step_at = at;
            self.summaries = 0;
            self.flaw = flaw;
            if stop == Stop::Stop && flaw.is_none() && self.expects_an_answer() {
                self.drafts.answer = Some(assistant.text.as_str().into());
            }
            for (call, position) in assistant.tool_calls.iter().zip(1..) {
                let arguments = Arc::new(serde_json::from_str(&call.arguments).unwrap_or_default());
                let id = CallId { turn: self.steps, position, part: 0 };
                self.calls.insert(id, Call::open(&call.name, arguments, &call.id, 0));
            }
        }
        Ok(())
    }

    /// A `rewoo` model that needs no tool answers in place of planning.
    pub fn expects_an_answer(&self) -> bool {
        match self.drafts.stage {
            Stage::Work | Stage::Final => true,
            Stage::Plan => self.origin.definition.pattern == Pattern::Rewoo,
            Stage::Critique => false,
        }
    }

    fn say(&mut self, message: Message) {
        self.aside
            .as_mut()
            .map_or(&mut self.conversation.messages, |aside| &mut aside.messages)
            .push(Arc::new(message));
    }

    fn compact(&mut self, summary: &Summary) -> Result<(), Illegal> {
        let Some(AsideKind::Summary { covers, .. }) = self.aside.take().map(|aside| aside.kind) else {
            return Err(Illegal::NoSummary);
        };
        self.conversation.compact(summary, covers);
        Ok(())
    }

    fn shift(&mut self, id: CallId, to: Phase, from: fn(&Phase) -> bool) -> Result<&mut Call, Illegal> {
        let call = self.calls.get_mut(&id).filter(|call| from(&call.phase)).ok_or(Illegal::Phase(id))?;
        call.phase = to;
        Ok(call)
    }

    fn open_part(&mut self, id: CallId, tool: &str, arguments: &Arc<Value>) -> Result<(), Illegal> {
        let whole = self.calls.get(&id.with_part(0)).filter(|whole| whole.phase == Phase::Expanded);
        let part = Call::open(tool, arguments.clone(), "", whole.ok_or(Illegal::Phase(id))?.round);
        self.calls.insert(id, part).map_or(Ok(()), |_| Err(Illegal::Phase(id)))
    }

    fn wait(&mut self, call: CallId, subject: &Subject, expires_at: Timestamp) -> Result<(), Illegal> {
        let id = self.begin_wait(subject, expires_at);
        let call = self.shift(call, Phase::Waiting(id), |phase| *phase == Phase::Open)?;
        if id.is_approval {
            call.approval = Some(id);
        } else {
            call.waits.push(id);
            // Its client may act on it from now on.
            call.was_started |= matches!(subject, Subject::ClientTool { .. });
        }
        Ok(())
    }

    fn begin_wait(&mut self, subject: &Subject, expires_at: Timestamp) -> WaitId {
        let is_approval = matches!(subject, Subject::Approval { .. });
        let id = WaitId { run: self.run.id, number: self.waits.count() as u32 + 1, is_approval };
        self.waits.put(Arc::new(Wait {
            id,
            root: self.root(),
            agent: self.origin.definition.name.clone(),
            subject: subject.clone(),
            started_at: self.updated_at,
            expires_at,
            end: None,
        }));
        id
    }

    fn resolve(&mut self, id: CallId, end: End) -> Result<(), Illegal> {
        let later: usize = self.calls.range(id..).skip(1).map(|(_, call)| call.answers).sum();
        let call = self.calls.get_mut(&id).ok_or(Illegal::Phase(id))?;
        let Phase::Waiting(wait) = std::mem::replace(&mut call.phase, Phase::Open) else {
            return Err(Illegal::Phase(id));
        };
        // A tool server's questions are not the model's, and nor are their answers.
        if let (None, Resolution::Answered(answer)) = (&call.suspended, &end.resolution)
            && let Some(Subject::Question(question)) = self.waits.get(wait).map(|wait| &wait.subject)
        {
            let answer = answer.as_str().map_or_else(|| answer.to_string(), Into::into);
            let heard = &mut self.conversation.heard;
            heard.insert(
                heard.len().saturating_sub(later),
                format!("(asked: {}) {answer}", question.text).into(),
            );
            call.answers += 1;
        }
        self.waits.end(wait, end);
        Ok(())
    }

    fn suspend(&mut self, id: CallId, suspension: &Arc<Suspension>) -> Result<(), Illegal> {
        let now = self.updated_at;
        let call = self.shift(id, Phase::Open, |phase| matches!(phase, Phase::Intended(_)))?;
        let without_a_break =
            call.suspended.as_ref().filter(|(_, last)| last.questions.is_empty() && last.sign_in.is_none());
        let since = without_a_break.map_or(now, |(since, _)| *since);
        call.suspended = Some((since, suspension.clone()));
        call.suspensions += 1;
        call.was_started = suspension.sign_in.as_ref().is_none_or(|sign_in| sign_in.then.is_some());
        call.waits.clear();
        call.tries = 0;
        Ok(())
    }

    fn end(&mut self, id: CallId, outcome: &Arc<Outcome>) -> Result<(), Illegal> {
        let can_end = |phase: &Phase| !matches!(phase, Phase::Waiting(_) | Phase::Ended(_));
        let tool = self.shift(id, Phase::Ended(outcome.clone()), can_end)?.tool.to_string();
        let whole = outcome.whole().map(|blob| StoredResult { blob, tool });
        for result in whole.into_iter().chain(outcome.documents.iter().cloned()) {
            let later = self.calls.range(id..).skip(1).map(|(_, call)| call.stored).sum();
            let is_new = self.conversation.store(result, later);
            self.calls.entry(id).and_modify(|call| call.stored += usize::from(is_new));
        }
        self.files.change(&outcome.changes);
        for call in self.calls.values_mut().filter(|call| call.phase == Phase::Deferred(id)) {
            call.phase = Phase::Open;
        }
        match &outcome.spent {
            Some(Spent::Model(model, usage)) => {
                self.spend.add(self.updated_at, self.charge(model, self.updated_at, *usage), None);
            }
            Some(Spent::Decision(usage) | Spent::Speech(usage)) => self.spend.own += *usage,
            Some(Spent::Tree(usage)) => self.spend.delegated += *usage,
            Some(Spent::Spared(usage)) => self.replay.spared += *usage,
            Some(Spent::TrialTree { charged, spared }) => {
                self.spend.delegated += *charged;
                self.replay.spared_below += *spared;
            }
            None => {}
        }
        if let Some(used) =
            outcome.used.as_ref().filter(|used| !outcome.is_error && !self.used.contains(used))
        {
            Arc::make_mut(&mut self.used).insert(used.clone());
        }
        if self.calls.values().all(|call| call.outcome().is_some()) {
            let results: Vec<_> = self.results().collect();
            self.conversation.messages.extend(results);
            self.calls.clear();
        }
        Ok(())
    }
}

/// The at-most-once rule, as the journal enforces it: only a repeatable intent can be superseded.
fn is_unsettled(phase: &Phase) -> bool {
    matches!(phase, Phase::Open | Phase::Expanded | Phase::Intended(Intent { repeatable: true, .. }))
}

fn is_blank(assistant: &Assistant) -> bool {
    assistant.tool_calls.is_empty() && assistant.text.trim().is_empty()
}

impl Flaw {
    pub fn of(assistant: &Assistant, stop: Stop) -> Option<Self> {
        match stop {
            Stop::Length => Some(Self::CutOff),
            Stop::MalformedCall => Some(Self::MalformedCall),
            _ => is_blank(assistant).then_some(Self::Empty),
        }
    }
}
