//! Keeps one script where it stopped, so that a thousand calls in a row do not take a thousand replays.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};

use oa_ports::sandbox::{PastCall, RunScript, ScriptOutcome};

use crate::limits;

#[derive(Default)]
pub struct Kept(Option<Stopped>);

/// A script on a thread of its own, which ends when this is dropped.
struct Stopped {
    id: String,
    /// How many batches of results it has had, and their size.
    batches: usize,
    bytes: usize,
    results: Sender<Vec<PastCall>>,
    outcomes: Receiver<ScriptOutcome>,
}

impl Kept {
    /// Blocks for as long as the script computes.
    pub fn run(&mut self, mut script: RunScript) -> io::Result<ScriptOutcome> {
        let bytes: usize = script.history.iter().flatten().map(PastCall::size).sum();
        let stopped = match (self.0.take(), script.skipped) {
            (_, 0) => start(script, bytes)?,
            (Some(kept), batches)
                if kept.id == script.id && kept.batches == batches && script.history.len() == 1 =>
            {
                // A script that is too large to replay must not get further for having been kept.
                let bytes = kept.bytes + bytes;
                if bytes > PastCall::HISTORY_BYTES || kept.results.send(script.history.remove(0)).is_err() {
                    return Ok(ScriptOutcome::Forgotten);
                }
                Stopped { batches: batches + 1, bytes, ..kept }
            }
            _ => return Ok(ScriptOutcome::Forgotten),
        };
        let outcome = stopped.outcomes.recv().map_err(io::Error::other)?;
        self.0 = matches!(outcome, ScriptOutcome::Awaits { .. }).then_some(stopped);
        Ok(outcome)
    }
}

fn start(script: RunScript, bytes: usize) -> io::Result<Stopped> {
    let ((results, next_results), (report, outcomes)) = (channel(), channel());
    let stopped = Stopped { id: script.id.clone(), batches: script.history.len(), bytes, results, outcomes };
    std::thread::Builder::new().stack_size(limits::THREAD_STACK).spawn(move || {
        let outcome = super::run(&script, &mut |calls| {
            report.send(ScriptOutcome::Awaits { calls: calls.to_vec() }).ok()?;
            next_results.recv().ok()
        });
        // Nobody is listening if it was dropped.
        let _ = report.send(outcome);
    })?;
    Ok(stopped)
}
