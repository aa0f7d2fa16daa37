//! Reading what a trial needs of its original.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use oa_domain::run::ErrorCode;
use oa_domain::{RunRef, Timestamp, limits};
use oa_engine::{Decision, Facts, Fork, Inheritance, Input, Setup};
use oa_journal::{Entry, Illegal, Record, State, Trial};
use oa_ports::{Cache, Retry};
use oa_replay::{Job, Recording};
use oa_tools::Access;

use crate::Worker;

/// Apart from real runs', which a backtest would otherwise push out.
pub struct Caches {
    pub access: Cache<RunRef, Option<Arc<Access>>>,
    recordings: Cache<RunRef, Option<Arc<Recording>>>,
}

impl Default for Caches {
    fn default() -> Self {
        Self {
            access: Cache::new(32, limits::CACHE_AGE),
            recordings: Cache::new(32, Duration::from_secs(60)),
        }
    }
}

impl Worker {
    pub(crate) async fn decide_trial(
        &self,
        state: &State,
        trial: &Trial,
        access: &Access,
        inputs: &[Input],
        facts: Facts,
    ) -> Result<Decision<Job>, Retry> {
        let (original, now) = (self.original(state, trial).await?, facts.now);
        if original.is_none() && trial.of.is_some() {
            let error = ErrorCode::Unavailable.because("the run that it replays has been deleted");
            return Ok(Decision { entries: vec![state.failure(error)], ..Decision::default() });
        }
        let decide = |facts: &Facts| oa_replay::decide(state, trial, original.as_ref(), inputs, facts);
        let mut decision = self.with_facts(state, access, facts, decide).await?;
        if let (Some(original), Some(Entry::Finished(_))) = (&original, decision.entries.last()) {
            let compared = self.compare(state, &decision.entries, now, original).await?;
            decision.entries.extend(compared);
        }
        Ok(decision)
    }

    /// The original's conversation, notes and choice of tools. A case has none.
    pub(crate) async fn past_of_a_trial(
        &self,
        trial: &Trial,
        state: &State,
        access: &Access,
    ) -> Result<Setup, Retry> {
        let original = self.original(state, trial).await?;
        let Some((original, opening)) = original.as_ref().and_then(|it| Some((it, it.opening.as_ref()?)))
        else {
            return Ok(Setup::default());
        };
        let had_results = opening.history.is_some() || !opening.results.is_empty() || trial.step > 1;
        let inheritance = Inheritance {
            span: opening.history.as_ref().map(|history| history.span),
            since: opening.since,
            fill: opening.fill,
            has_results: had_results && opening.prefix.tools.iter().any(|tool| tool.name == "read_result"),
            ..Inheritance::default()
        };
        // From the very start it reads its attachments itself, as its own definition has it.
        let is_under_way = trial.step > 1 || !opening.adds_task || !opening.messages.is_empty();
        let before =
            is_under_way.then(|| original.before_step(trial.step)).transpose().map_err(unreadable)?;
        Ok(Setup {
            notes: access
                .grants
                .notes
                .map(|_| oa_engine::notes_in(&opening.prefix.system))
                .unwrap_or_default(),
            selection: opening.selection.clone(),
            files_since: opening.files_since,
            fork: before.map(|before| Fork { opening: before.fork(), origin: before.origin }),
            inheritance,
            ..Setup::default()
        })
    }

    async fn original(&self, state: &State, trial: &Trial) -> Result<Option<Arc<Recording>>, Retry> {
        let Some(run) = trial.of.map(|id| state.run.sibling(id)) else { return Ok(None) };
        let read = async {
            let recording = self.runs.records(run).await?.map(|records| Recording::new(run, records));
            Ok(recording.transpose().map_err(unreadable)?.map(Arc::new))
        };
        self.trials.recordings.get_or_load(run, self.ports.clock.now(), read).await
    }

    /// `last` are the entries that end the trial, which are yet to be written.
    async fn compare(
        &self,
        state: &State,
        last: &[Entry],
        at: Timestamp,
        original: &Recording,
    ) -> Result<Option<Entry>, Retry> {
        let Some(mut records) = self.runs.records(state.run).await? else { return Ok(None) };
        records.truncate(state.records as usize);
        records.push(Record { at, entries: last.to_vec() });
        let (trial, mut children) =
            (Recording::new(state.run, records).map_err(unreadable)?, BTreeMap::new());
        for child in &state.children {
            let comparison =
                self.runs.load(state.run.sibling(*child)).await?.and_then(|it| it.replay.comparison.clone());
            children.extend(comparison.map(|it| (*child, Arc::unwrap_or_clone(it))));
        }
        let spent = self.runs.view(&original.state).await?.tree_usage;
        Ok(Some(Entry::Compared(Arc::new(oa_replay::compare(original, spent, &trial, &children)))))
    }
}

fn unreadable(fault: Illegal) -> Retry {
    Retry::Failed(format!("a journal cannot be replayed: {fault}"))
}
