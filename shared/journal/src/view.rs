//! A run as callers see it.

use oa_domain::run::{Run, RunError};

use crate::{Ending, Predecessor, State, Wait};

impl State {
    pub fn output(&self) -> Option<&str> {
        match self.ending()? {
            Ending::Succeeded { output, .. } => Some(output),
            Ending::Failed { output, .. } => output.as_deref(),
            Ending::Cancelled { .. } => None,
        }
    }

    pub fn error(&self) -> Option<&RunError> {
        match self.ending()? {
            Ending::Failed { error, .. } => Some(error),
            _ => None,
        }
    }

    pub fn view(&self) -> Run {
        let origin = &self.origin;
        let pending_waits: Vec<_> = self.waits.pending().map(Wait::view).collect();
        Run {
            id: self.run.id,
            agent: origin.definition.name.clone(),
            agent_version: origin.agent_version,
            thread: origin.thread.clone(),
            thread_id: self.place.map(|place| place.thread),
            user: origin.user.as_ref().map(|user| user.id.clone()),
            metadata: origin.metadata.clone(),
            parent: origin.parent(),
            root: self.root(),
            depth: origin.depth(),
            status: self.status(),
            input: origin.input.clone(),
            output: self.output().map(Into::into),
            output_json: match self.ending() {
                Some(Ending::Succeeded { output, fits_schema: true }) => serde_json::from_str(output).ok(),
                _ => None,
            },
            files: self.files.listing(),
            error: self.error().cloned(),
            cancelled_by: match self.ending() {
                Some(Ending::Cancelled { by }) => Some(by.clone()),
                _ => None,
            },
            steps: self.steps,
            usage: self.usage(),
            tree_usage: self.tree_usage(),
            unread_messages: self.conversation.inbox.iter().map(ToString::to_string).collect(),
            pending_approvals: pending_waits.iter().filter_map(|wait| wait.clone().into_approval()).collect(),
            pending_waits,
            trigger: origin.trigger.clone(),
            retry_of: match origin.follows {
                Some(Predecessor::Retry(failed)) => Some(failed),
                _ => None,
            },
            retried_by: None,
            is_trial: self.is_a_trial(),
            trial_of: origin.trial.as_ref().and_then(|trial| trial.of),
            comparison: self.replay.comparison.as_deref().cloned().map(Box::new),
            late_results: self.late_results.clone(),
            warnings: self.warnings.to_vec(),
            started_by: origin.started_by.clone(),
            created_at: self.created_at,
            started_at: self.started_at,
            finished_at: self.finished.as_ref().map(|(at, _)| *at),
            abridged: false,
        }
    }
}
