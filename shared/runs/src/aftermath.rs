//! What a run's journal takes in outside its steps, even after its end: bills, late results and booking.

use oa_domain::limits::KIB;
use oa_domain::text::clip;
use oa_domain::usage::Bill;
use oa_domain::{Nonce, ProblemCode, RunRef};
use oa_journal::{CallId, Entry, Outcome, Phase, Record, State};
use oa_store::runs::{self, Live};

use crate::{Change, RACES, Runs, RunsError, contended};

const LATE_RESULT_BYTES: usize = 8 * KIB;

#[derive(Clone, Copy)]
pub struct Aftermath<'a> {
    pub(crate) runs: &'a Runs,
}

impl Aftermath<'_> {
    /// For an attempt that gave the run no reply to use. The team pays even if the run has been deleted.
    pub async fn bill(self, run: RunRef, bill: &Bill) -> Result<(), RunsError> {
        let exists = self.append(run, |state| (!state.spend.has(bill)).then(|| Entry::Billed(bill.clone())));
        if !exists.await? && !bill.is_booked {
            self.runs.books().charge(run.team, &bill.charge).await?;
        }
        Ok(())
    }

    /// Nothing happens unless the run ended with this call under way.
    pub async fn late_result(
        self,
        run: RunRef,
        call: CallId,
        holder: Nonce,
        outcome: &Outcome,
    ) -> Result<(), RunsError> {
        let late = |state: &State| {
            let phase = &state.calls.get(&call)?.phase;
            let was_under_way = matches!(phase, Phase::Intended(intent) if intent.holder == holder);
            (state.is_finished() && was_under_way && !state.has_late_result(call)).then(|| Entry::Late {
                call,
                output: clip(&outcome.text, LATE_RESULT_BYTES).into(),
                is_error: outcome.is_error,
            })
        };
        self.append(run, late).await.map(drop)
    }

    /// Puts a working run's spend in the team's books, if no write has lately.
    pub async fn book(self, run: RunRef) -> Result<(), RunsError> {
        // Most runs have ended by now, and this is less to read than their journals.
        if self.runs.store.get::<Live>(&runs::live_key(run)).await?.is_none() {
            return Ok(());
        }
        for _ in 0..RACES {
            let at = self.runs.ports.clock.now();
            let Some(state) = self.runs.load(run).await?.filter(|state| state.is_booking_due(at)) else {
                return Ok(());
            };
            let nothing_else = Change { record: Record { at, entries: Vec::new() }, children: Vec::new() };
            if self.runs.commit(&state, nothing_else).await?.is_some() {
                return Ok(());
            }
        }
        Err(contended())
    }

    /// False when there is no such run.
    async fn append(self, run: RunRef, entry: impl Fn(&State) -> Option<Entry>) -> Result<bool, RunsError> {
        match self.runs.append(run, |state| Ok(entry(state))).await {
            Err(RunsError::Refused(problem)) if problem.code == ProblemCode::NotFound => Ok(false),
            appended => appended.map(|_| true),
        }
    }
}
