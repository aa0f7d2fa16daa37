//! Puts the engine to work on a trial, and answers from the recording whatever it asks of the world.

use std::sync::Arc;

use oa_domain::model::Unsent;
use oa_domain::replay::Verdict;
use oa_domain::run::{ErrorCode, RunError};
use oa_engine::{Decision, Facts, Halt, Input, Report};
use oa_journal::{Ending, Entry, Outcome, State, Trial};

use crate::recording::{Position, is_of_a_limit};
use crate::{Job, Recording};

pub(crate) type Step = Result<(), Halt>;

pub(crate) struct Director<'a> {
    pub trial: &'a Trial,
    pub recording: Option<&'a Recording>,
    pub facts: Facts,
    /// As it will be once `decision` is committed.
    pub state: State,
    pub decision: Decision<Job>,
}

/// As [`oa_engine::decide`]. No wait is left pending, and no request outstanding that the original also made.
pub fn decide(
    state: &State,
    trial: &Trial,
    recording: Option<&Arc<Recording>>,
    inputs: &[Input],
    facts: &Facts,
) -> Result<Decision<Job>, Halt> {
    let facts = Facts { calendar: recording.map(|it| it.clone() as _), ..facts.clone() };
    let recording = recording.map(|it| &**it);
    let mut director =
        Director { trial, recording, facts, state: state.clone(), decision: Decision::default() };
    let mut inputs = director.screen(inputs)?;
    while !director.state.is_finished() {
        director.facts.born = director.decision.children.len();
        director.facts.counts_spared = !(director.is_in_step() && director.has_the_same_limits());
        let decided = oa_engine::decide(&director.state, &inputs, &director.facts)?;
        let written = director.decision.entries.len();
        director.take(decided)?;
        director.answer_waits()?;
        inputs = Vec::from_iter(director.answer_request(written)?);
        if inputs.is_empty() && director.decision.entries.len() == written {
            break;
        }
    }
    if director.state.is_finished() {
        director.decision.tasks.clear();
    }
    Ok(director.decision)
}

impl Director<'_> {
    /// Nothing follows the end.
    pub fn push(&mut self, entry: Entry) -> Step {
        if !self.state.is_finished() {
            self.state.apply(self.facts.now, &entry).map_err(Halt::Illegal)?;
            self.decision.entries.push(entry);
        }
        Ok(())
    }

    pub fn fail(&mut self, error: RunError) -> Step {
        self.push(self.state.failure(error))
    }

    /// Every request so far has been the original's.
    fn is_in_step(&self) -> bool {
        self.recording.is_some() && !self.state.replay.has_asked_a_model && !self.trial.has_message
    }

    /// Then it meets them where the original did, which in a tree may have been a matter of chance.
    fn has_the_same_limits(&self) -> bool {
        let limits = |state: &State| {
            let trees = state.origin.ancestors.iter().copied().chain([state.as_ancestor()]);
            let trees = Vec::from_iter(trees.rev().map(|it| (it.tree_token_budget, it.max_cost_usd)));
            (state.origin.definition.token_budget, trees)
        };
        let (own, trees) = limits(&self.state);
        self.recording
            .map(|it| limits(&it.state))
            .is_some_and(|then| then.0 == own && then.1.starts_with(&trees))
    }

    /// What cut the original short, if the trial is to go the same way.
    fn interruption(&self) -> Option<Entry> {
        let ending = self.recording?.interruption().filter(|_| self.is_in_step())?;
        (!is_of_a_limit(ending) || self.has_the_same_limits()).then(|| Entry::finished(ending.clone()))
    }

    fn is_where_the_original_ended(&self) -> bool {
        self.recording.is_some_and(|it| Position::of(&it.state) == Position::of(&self.state))
    }

    fn screen(&mut self, inputs: &[Input]) -> Result<Vec<Input>, Halt> {
        let mut screened = inputs.to_vec();
        for input in &mut screened {
            match input {
                Input::Unsent { request, why: Unsent::Budget { .. } }
                    if self.state.outstanding_request() == Some(*request) =>
                {
                    self.fail(ErrorCode::NoCredit.because("the team has spent its monthly_budget_usd"))?
                }
                Input::Child { child, report: Some(report) } => self.screen_child(child, report)?,
                _ => {}
            }
        }
        Ok(screened)
    }

    fn screen_child(&mut self, child: &State, report: &mut Arc<Report>) -> Step {
        let Some((call, _)) = self.state.live_children().find(|(_, id)| *id == child.run.id) else {
            return Ok(());
        };
        let verdict = child.replay.comparison.as_ref().map(|it| it.verdict);
        let is_undecided = verdict == Some(Verdict::Inconclusive)
            || verdict.is_none() && child.origin.trial.as_ref().is_some_and(|it| it.of.is_some());
        if let Some(error) = child.error().filter(|error| error.code == ErrorCode::Diverged || is_undecided) {
            self.push(Entry::ended(call, report.outcome.clone()))?;
            return self.fail(
                error.code.because(format!("in `{}`, {}", child.origin.definition.name, error.message)),
            );
        }
        // Which of two children's files kept its name depended on which ended first.
        if let Some(recorded) = self.recorded_outcome(call).filter(|_| verdict == Some(Verdict::Same)) {
            *report = Arc::new(Outcome { spent: report.outcome.spent.clone(), ..recorded }.into());
        }
        Ok(())
    }

    /// Takes the engine's entries one by one, with what the original met between them.
    fn take(&mut self, Decision { entries, mut children, tasks }: Decision) -> Step {
        for entry in entries {
            match entry {
                Entry::Requested { .. } => {
                    self.deliver(false)?;
                    self.push(entry)?;
                    self.deliver(true)?;
                }
                Entry::Replied { .. } => {
                    self.push(entry)?;
                    if self.is_where_the_original_ended()
                        && self.recording.is_some_and(|it| it.ended_in_a_turn)
                    {
                        self.interruption().map_or(Ok(()), |ending| self.push(ending))?;
                    }
                }
                Entry::Delegated { call, child, .. } if !self.state.is_finished() => {
                    let Some(at) = children.iter().position(|(id, _)| *id == child) else { continue };
                    let (_, mut origin) = children.swap_remove(at);
                    let of = self.original_child(call)?;
                    origin.trial.iter_mut().for_each(|trial| trial.of = of);
                    self.decision.children.push((child, origin));
                    self.push(entry)?;
                }
                Entry::Finished(ending) => self.push(self.as_the_original_put_it(ending))?,
                entry => self.push(entry)?,
            }
        }
        tasks.into_iter().try_for_each(|(call, job)| self.assign(call, job))
    }

    /// A parent's model reads the words of a failure, and some of them depend on the vendor.
    fn as_the_original_put_it(&self, ending: Arc<Ending>) -> Entry {
        let original = self.recording.filter(|_| self.is_in_step() && self.is_where_the_original_ended());
        match (original.and_then(|it| it.state.ending()), &*ending) {
            (Some(then @ Ending::Failed { error: first, .. }), Ending::Failed { error, .. })
                if first.code == error.code =>
            {
                Entry::finished(then.clone())
            }
            (Some(_), Ending::Failed { error, .. })
                if matches!(error.code, ErrorCode::MaxSteps | ErrorCode::OutputSchema) =>
            {
                self.interruption().unwrap_or(Entry::Finished(ending))
            }
            _ => Entry::Finished(ending),
        }
    }

    /// The messages that the original had been sent before its request at this point, or `during` it.
    fn deliver(&mut self, during: bool) -> Step {
        let Some(recording) = self.recording else { return Ok(()) };
        let own = Position::of(&self.state);
        let position = recording.next_for(own, self.state.purpose()).map_or(own, |(position, _)| *position);
        let had = self.state.messages_received() - usize::from(self.trial.has_message);
        let unread =
            recording.messages.iter().filter(|message| !recording.was_read_before(message, self.trial.step));
        unread
            .skip(had)
            .take_while(|it| it.due <= (position, during))
            .try_for_each(|it| self.push(it.entry.clone()))
    }

    /// For a request among the entries since `written`. One that is left outstanding goes to the model.
    fn answer_request(&mut self, written: usize) -> Result<Option<Input>, Halt> {
        let is_new = self.decision.entries[written..].iter().any(|it| matches!(it, Entry::Requested { .. }));
        if !is_new || self.state.outstanding_request().is_none() {
            return Ok(None);
        }
        let position = Position::of(&self.state);
        let next = self.recording.and_then(|it| it.next_for(position, self.state.purpose()));
        let same = next.map(|(_, exchange)| exchange).filter(|exchange| exchange.is_asked_by(&self.state));
        match (same.and_then(|it| it.answer.clone()), self.interruption()) {
            (Some(Entry::Replied { assistant, stop, usage, context_window, faults, .. }), _) => {
                let replied = Entry::Replied {
                    assistant,
                    stop,
                    usage,
                    context_window,
                    faults,
                    receipt: None,
                    is_recorded: true,
                };
                return Ok(Some(Input::Recorded(replied)));
            }
            (Some(refused), _) if self.is_in_step() => self.push(refused)?,
            (_, Some(ending)) if self.is_where_the_original_ended() && (same.is_some() || next.is_none()) => {
                self.push(ending)?
            }
            _ => self.stop_at_its_cap()?,
        }
        Ok(None)
    }

    fn stop_at_its_cap(&mut self) -> Step {
        let Some(most) = self.trial.max_cost_usd else { return Ok(()) };
        let (state, mut spent) = (&self.state, self.state.usage());
        if state.origin.parent().is_some() || !state.children.is_empty() {
            let others = self.facts.seats()?.iter().filter(|seat| seat.lineage.last() != Some(&state.run.id));
            spent += others.map(|seat| seat.usage).sum();
        }
        if spent.cost_usd.unwrap_or_default() < most {
            return Ok(());
        }
        self.fail(ErrorCode::NoCredit.because(format!(
            "the trial needs a model call, and has spent ${:.4} of the ${most:.4} that it may",
            spent.cost_usd.unwrap_or_default()
        )))
    }
}
