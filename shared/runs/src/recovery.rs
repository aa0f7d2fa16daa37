//! Finding the runs that a crash or a bad message has left behind.

use futures::{StreamExt, TryStreamExt, stream};
use oa_domain::run::ErrorCode;
use oa_domain::{ProblemCode, RunRef};
use oa_journal::{Ending, Entry};
use oa_ports::message::{self, Cause, ModelCall, Step, Unreadable};
use oa_ports::{Delivery, QueueName};
use oa_store::runs::{self, Live};
use oa_store::{Expect, StoreError, Write};

use crate::{Runs, RunsError};

const SENDS_AT_ONCE: usize = 32;

impl Runs {
    /// For a local host that has just started, and so has lost its queues and every call under way.
    pub async fn recover(&self) -> Result<usize, RunsError> {
        self.wake_live(Cause::Restart { at: self.ports.clock.now() }, |_| true).await
    }

    /// Has the worker look at every live run that is due. Gives how many there were.
    pub async fn sweep(&self) -> Result<usize, RunsError> {
        let now = self.ports.clock.now();
        self.wake_live(Cause::Sweep, |live| live.due <= now).await
    }

    /// Fails the run of a message that could never be handled, if the run still depends on it.
    pub async fn dead_letter(&self, delivery: &Delivery) -> Result<(), RunsError> {
        let subject = match delivery.queue {
            QueueName::Steps => message::decode(&delivery.body).map(|Step { run, cause }| (run, cause)),
            QueueName::Models => message::decode(&delivery.body).map(|ModelCall { run, request, .. }| {
                let failure = oa_domain::model::FailureKind::Unavailable.because("");
                (run, Cause::Model { request, outcome: Err(failure) })
            }),
            QueueName::Notices => return Ok(()),
        };
        let (run, cause) = match subject {
            Ok(subject) => subject,
            Err(Unreadable::TooNew(format)) => {
                return Err(StoreError::TooNew { key: "a message".into(), format }.into());
            }
            Err(Unreadable::Malformed(_)) => return Ok(()),
        };
        let function = if delivery.queue == QueueName::Models { "provider" } else { "worker" };
        let failed = self.append(run, |state| {
            Ok(match &cause {
                _ if state.is_finished() => None,
                Cause::Model { request, .. } if state.outstanding_request() != Some(*request) => None,
                Cause::Cancel => Some(Entry::finished(Ending::Cancelled { by: "oa".into() })),
                _ => Some(Entry::failed(
                    ErrorCode::DeadLetter,
                    format!(
                        "the {function} failed every time it tried one of this run's steps; its log says why"
                    ),
                )),
            })
        });
        match failed.await {
            Err(RunsError::Refused(problem)) if problem.code == ProblemCode::NotFound => Ok(()),
            result => result.map(drop),
        }
    }

    /// Stops sweeping for a run whose journal or team is gone.
    pub async fn abandon(&self, run: RunRef) -> Result<(), StoreError> {
        self.store.commit(Write::new().delete(runs::live_key(run), Expect::Anything)).await.map(drop)
    }

    async fn wake_live(&self, cause: Cause, wanted: impl Fn(&Live) -> bool) -> Result<usize, RunsError> {
        let mut woken = 0;
        for shard in runs::live_shards() {
            let live = self.store.all::<Live>(shard.query()).await?;
            let steps: Vec<_> = live
                .iter()
                .filter(|item| wanted(&item.value))
                .map(|item| Step { run: item.value.run, cause: cause.clone() })
                .collect();
            woken += steps.len();
            let sends = stream::iter(steps).map(|step| async move { self.ports.queue.post(&step).await });
            sends.buffer_unordered(SENDS_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(woken)
    }
}
