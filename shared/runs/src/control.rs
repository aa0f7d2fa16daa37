//! What people do to a live run.

use oa_domain::run::{Run, Status};
use oa_domain::{Idempotency, Problem, ProblemCode, RunRef, limits};
use oa_journal::{Ending, Entry, State};

use crate::{Runs, RunsError};

impl Runs {
    /// Once this returns, `text` has answered the run's question, or a step reads it, or the run ends with
    /// it listed as unread.
    pub async fn steer(
        &self,
        run: RunRef,
        text: String,
        by: String,
        idempotency: Option<Idempotency>,
    ) -> Result<Run, RunsError> {
        if text.trim().is_empty() {
            return Err(Problem::invalid("`text` is empty").into());
        }
        Problem::check_size("the message", text.len(), limits::INPUT_BYTES)?;
        if self.waits().answer_by_message(run, &text, &by, idempotency.as_ref()).await? {
            return self.get(run).await;
        }
        let steered = self.append(run, |state| {
            if let Some(repeat) = &idempotency
                && let Some(first) = state.message_with_key_of(repeat)
            {
                repeat.check_repeats(first)?;
                return Ok(None);
            }
            refuse_finished(state)?;
            if state.is_a_trial() {
                return Err(crate::start::conflict(
                    "a trial takes no message; fork again with `message`".into(),
                ));
            }
            let unread: usize = state.conversation.inbox.iter().map(|text| text.len()).sum();
            Problem::check_size(
                "the text that the run has yet to read",
                unread + text.len(),
                limits::INPUT_BYTES,
            )?;
            if state.conversation.inbox.len() >= limits::UNREAD_MESSAGES {
                let detail = format!("a run holds at most {} unread messages", limits::UNREAD_MESSAGES);
                return Err(Problem::invalid(detail).into());
            }
            Ok(Some(Entry::Steered { text: text.clone(), by: by.clone(), idempotency: idempotency.clone() }))
        });
        Ok(self.view(&*steered.await?).await?)
    }

    /// Cancelling twice is not an error.
    pub async fn cancel(&self, run: RunRef, by: String) -> Result<Run, RunsError> {
        let cancelled = self.append(run, |state| {
            if state.status() == Status::Cancelled {
                return Ok(None);
            }
            refuse_finished(state)?;
            Ok(Some(Entry::finished(Ending::Cancelled { by: by.clone() })))
        });
        Ok(self.view(&*cancelled.await?).await?)
    }
}

fn refuse_finished(state: &State) -> Result<(), Problem> {
    if !state.is_finished() {
        return Ok(());
    }
    let detail = format!("run {} has ended with status {}", state.run.id, state.status());
    Err(ProblemCode::RunFinished.because(detail))
}
