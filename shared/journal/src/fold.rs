//! How each entry changes the state.

use std::collections::BTreeMap;
use std::sync::Arc;

use oa_domain::agent::Pattern;
use oa_domain::model::{Assistant, Message, Stop};
use oa_domain::run::{Approval, ApprovalStatus};
use oa_domain::usage::Usage;
use oa_domain::{ApprovalId, RunRef, Timestamp};
use serde_json::Value;

use crate::{
    AsideKind, Attempt, Call, CallId, Entry, Flaw, Intent, ModelWait, Opening, Outcome, Phase, Prefix,
    Record, Spent, Stage, State,
};

/// An entry that cannot follow those before it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Illegal {
    #[error("a journal starts with the run's creation, and has it only once")]
    Creation,
    #[error("the run has already started")]
    Restarted,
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
        let [Entry::Created(origin)] = record.entries.as_slice() else { return Err(Illegal::Creation) };
        Ok(Self {
            run,
            records: 1,
            origin: origin.clone(),
            created_at: record.at,
            updated_at: record.at,
            started_at: None,
            finished: None,
            prefix: Prefix::default(),
            messages: Vec::new(),
            aside: None,
            inbox: Vec::new(),
            message_keys: Arc::default(),
            blobs: Arc::new(origin.media.iter().map(|media| media.data.clone()).collect()),
            steps: 0,
            last_step_at: record.at,
            requests: 0,
            attempt: None,
            stage: Stage::default(),
            draft: None,
            rejected: Vec::new(),
            answer: None,
            flaw: None,
            corrections: 0,
            continuations: 0,
            summaries: 0,
            calls: BTreeMap::new(),
            approvals: BTreeMap::new(),
            children: Vec::new(),
            used: Arc::default(),
            usage_by_model: BTreeMap::new(),
            delegated_usage: Usage::default(),
        })
    }

    pub fn replay(&mut self, record: &Record) -> Result<(), Illegal> {
        record.entries.iter().try_for_each(|entry| self.apply(record.at, entry))?;
        self.records += 1;
        Ok(())
    }

    /// After an error the state is not to be used.
    pub fn apply(&mut self, at: Timestamp, entry: &Entry) -> Result<(), Illegal> {
        if self.is_finished() {
            return Err(Illegal::Finished);
        }
        self.updated_at = at;
        match entry {
            Entry::Created(_) => return Err(Illegal::Creation),
            Entry::Started(opening) => self.start(at, opening)?,
            Entry::Steered { text, idempotency, .. } => {
                self.inbox.push(text.as_str().into());
                Arc::make_mut(&mut self.message_keys).extend(idempotency.clone());
            }
            Entry::Requested { native_schema } => self.request(at, *native_schema)?,
            Entry::Replied { assistant, stop, usage } => self.reply(at, assistant, *stop, *usage)?,
            Entry::Retrying { at: until, .. } => {
                self.attempt.as_mut().ok_or(Illegal::NoRequest)?.wait = ModelWait::Backoff { until: *until };
            }
            Entry::SetAside(aside) => {
                self.summaries += u32::from(aside.kind != AsideKind::Parser);
                (self.aside, self.attempt) = (Some(aside.clone()), None);
            }
            Entry::Compacted { text } => self.compact(text)?,
            Entry::Told { text } => self.say(Message::user(text)),
            Entry::Corrected { text } => {
                self.corrections += 1;
                self.say(Message::user(text));
            }
            Entry::Staged(stage) => {
                match (self.stage, *stage) {
                    (Stage::Critique, Stage::Work) => self.rejected.extend(self.draft.clone()),
                    (Stage::Plan, Stage::Work) => self.answer = None,
                    _ => {}
                }
                self.stage = *stage;
            }
            Entry::Drafted => self.draft = self.last_reply().map(|reply| reply.text.as_str().into()),
            Entry::Continued => {
                self.continuations += 1;
                (self.aside, self.stage, self.corrections) = (None, Stage::Work, 0);
            }
            Entry::Expanded { call } => {
                let call = self.shift(*call, Phase::Expanded, is_unsettled)?;
                (call.round, call.tries) = (call.round + 1, 0);
            }
            Entry::Opened { call, tool, arguments } => self.open_part(*call, tool, arguments)?,
            Entry::Asked { call, tool, arguments, expires_at } => {
                self.ask(*call, tool, arguments, *expires_at)?
            }
            Entry::Decided { call, status, by, reason, arguments } => {
                let id = self.shift(*call, Phase::Open, |phase| *phase == Phase::Asked)?.approval;
                let approval = id.and_then(|id| self.approvals.get_mut(&id)).ok_or(Illegal::Phase(*call))?;
                let approval = Arc::make_mut(approval);
                approval.status = *status;
                approval.decided_by = by.clone();
                approval.reason = reason.clone();
                approval.approved_arguments = arguments.clone();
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
            Entry::Relayed { call, approvals, waiting: now_waiting } => {
                match self.calls.get_mut(call).map(|call| &mut call.phase) {
                    Some(Phase::Delegated { waiting, .. }) => *waiting = *now_waiting,
                    _ => return Err(Illegal::Phase(*call)),
                }
                self.approvals.extend(approvals.iter().map(|approval| (approval.id, approval.clone())));
            }
            Entry::Ended { call, outcome } => self.end(*call, outcome)?,
            Entry::Finished(ending) => {
                self.finished = Some((at, ending.clone()));
                for approval in self.approvals.values_mut().filter(|a| a.status == ApprovalStatus::Pending) {
                    Arc::make_mut(approval).status = ApprovalStatus::Cancelled;
                }
            }
        }
        Ok(())
    }

    fn start(&mut self, at: Timestamp, opening: &Opening) -> Result<(), Illegal> {
        if self.started_at.replace(at).is_some() {
            return Err(Illegal::Restarted);
        }
        let Opening { prefix, messages, blobs, stage, draft, rejected } = opening.clone();
        self.prefix = prefix;
        self.messages = messages;
        self.stage = stage;
        self.rejected = rejected;
        self.answer = draft.clone();
        self.draft = draft;
        Arc::make_mut(&mut self.blobs).extend(blobs);
        Ok(())
    }

    fn request(&mut self, at: Timestamp, native_schema: bool) -> Result<(), Illegal> {
        if self.outstanding_request().is_some() || !self.calls.is_empty() {
            return Err(Illegal::Busy);
        }
        if self.aside.is_none() {
            self.messages.extend(self.inbox.drain(..).map(|text| Arc::new(Message::user(&*text))));
        }
        let number = self.attempt.map_or(1, |failed| failed.number + 1);
        self.attempt = Some(Attempt { number, wait: ModelWait::Sent { at, native_schema } });
        self.requests += 1;
        Ok(())
    }

    fn reply(
        &mut self,
        at: Timestamp,
        assistant: &Assistant,
        stop: Stop,
        usage: Usage,
    ) -> Result<(), Illegal> {
        self.outstanding_request().ok_or(Illegal::NoRequest)?;
        self.attempt = None;
        *self.usage_by_model.entry(self.model().name.to_string()).or_default() += usage;
        let flaw = Flaw::of(assistant, stop);
        // Vendors refuse a blank message.
        if !is_blank(assistant) {
            self.say(Message::Assistant(assistant.clone()));
        }
        if self.aside.is_none() {
            (self.steps, self.last_step_at, self.summaries, self.flaw) = (self.steps + 1, at, 0, flaw);
            if stop == Stop::Stop && flaw.is_none() && self.expects_an_answer() {
                self.answer = Some(assistant.text.as_str().into());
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
    fn expects_an_answer(&self) -> bool {
        match self.stage {
            Stage::Work | Stage::Final => true,
            Stage::Plan => self.origin.definition.pattern == Pattern::Rewoo,
            Stage::Critique => false,
        }
    }

    fn say(&mut self, message: Message) {
        self.aside.as_mut().map_or(&mut self.messages, |aside| &mut aside.messages).push(Arc::new(message));
    }

    fn compact(&mut self, text: &str) -> Result<(), Illegal> {
        let Some(AsideKind::Summary { covers }) = self.aside.take().map(|aside| aside.kind) else {
            return Err(Illegal::NoSummary);
        };
        let kept: Vec<_> = self.messages.iter().skip(covers).map(Self::without_thinking).collect();
        // In a thread the task's own message may be among the kept, and its attachments must not double.
        let mut media = self.origin.media.clone();
        media.retain(|medium| kept.iter().all(|message| !message.media().contains(medium)));
        let summary = Arc::new(Message::User { text: text.into(), media });
        self.messages = std::iter::once(summary).chain(kept).collect();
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

    fn ask(
        &mut self,
        call: CallId,
        tool: &str,
        arguments: &Value,
        expires_at: Timestamp,
    ) -> Result<(), Illegal> {
        let id = ApprovalId { run: self.run.id, number: self.approvals.len() as u32 + 1 };
        self.shift(call, Phase::Asked, |phase| *phase == Phase::Open)?.approval = Some(id);
        let approval = Approval {
            id,
            run: self.run.id,
            root_run: self.root(),
            agent: self.origin.definition.name.clone(),
            tool: tool.into(),
            arguments: arguments.clone(),
            approved_arguments: None,
            status: ApprovalStatus::Pending,
            expires_at,
            decided_by: None,
            reason: None,
        };
        self.approvals.insert(id, Arc::new(approval));
        Ok(())
    }

    fn end(&mut self, call: CallId, outcome: &Arc<Outcome>) -> Result<(), Illegal> {
        self.shift(call, Phase::Ended(outcome.clone()), |p| !matches!(p, Phase::Asked | Phase::Ended(_)))?;
        for name in outcome.stored.iter().chain(outcome.media.iter().map(|media| &media.data)) {
            Arc::make_mut(&mut self.blobs).insert(name.clone());
        }
        match &outcome.spent {
            Some(Spent::Model(model, usage)) => {
                *self.usage_by_model.entry(model.to_string()).or_default() += *usage;
            }
            Some(Spent::Tree(usage)) => self.delegated_usage += *usage,
            None => {}
        }
        if let Some(used) =
            outcome.used.as_ref().filter(|used| !outcome.is_error && !self.used.contains(used))
        {
            Arc::make_mut(&mut self.used).insert(used.clone());
        }
        if self.calls.values().all(|call| call.outcome().is_some()) {
            let results: Vec<_> = self.results().collect();
            self.messages.extend(results);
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
            _ => is_blank(assistant).then_some(Self::Empty),
        }
    }
}
