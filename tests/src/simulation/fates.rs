//! A tally of what the seeds reached, so that a workload which has gone tame is noticed.

use std::collections::BTreeMap;
use std::fmt;

use oa_domain::event::EventKind;
use oa_journal::Ending;

use super::promises::{Ended, is_unknown_outcome};
use super::world::World;

#[derive(Default)]
pub struct Fates(BTreeMap<String, u64>);

impl Fates {
    pub fn count(&mut self, world: &World, all: &[Ended]) {
        let mut note = |fate: String| *self.0.entry(fate).or_default() += 1;
        world.log().faults.iter().for_each(|fault| note(format!("fault: {fault}")));
        world.log().calls.iter().for_each(|_| note("tool calls".into()));
        (0..world.log().deleted).for_each(|_| note("deleted by retention".into()));
        (0..world.log().notes_read).for_each(|_| note("started with notes".into()));
        for (_, resumption) in &world.log().resumptions {
            note(format!("resumed for {}", resumption.state.split(' ').next().unwrap()));
        }
        for Ended { run, state, events } in all {
            note("runs".into());
            note(format!("{} {}", state.origin.definition.pattern, run.status));
            state.conversation.history.as_ref().inspect(|_| note("went on with a thread".into()));
            if matches!(state.ending(), Some(Ending::Cancelled { by }) if by == "starter") {
                note("interrupted".into());
            }
            if run.thread.is_some()
                && all.iter().any(|it| {
                    it.run.thread.is_some() && it.run.id < run.id && it.run.finished_at > Some(run.created_at)
                })
            {
                note("queued".into());
            }
            if run.thread.is_none() && run.parent.is_none() && run.started_at > Some(run.created_at) {
                note("began late".into());
            }
            run.late_results.iter().for_each(|_| note("late result".into()));
            run.user
                .as_ref()
                .filter(|_| state.conversation.history.is_some())
                .inspect(|_| note("went on with a user's thread".into()));
            run.user.as_ref().and(run.parent).inspect(|_| note("a user's child".into()));
            run.retry_of.inspect(|_| note("retried".into()));
            run.parent.inspect(|_| note(format!("child {}", run.status)));
            for event in events {
                match &event.kind {
                    EventKind::WaitEnded { wait } => note(format!("{} {}", wait.kind, wait.status)),
                    EventKind::Retrying { attempt: 6, .. } => note("long outage".into()),
                    EventKind::Compacted { .. } => note("compacted".into()),
                    EventKind::Message { .. } => note("steered".into()),
                    EventKind::ToolResult { tool, is_error: false, .. } if tool == "remember" => {
                        note("remembered".into())
                    }
                    _ if is_unknown_outcome(event) => note("unknown".into()),
                    _ => {}
                }
            }
        }
    }

    pub fn assert_varied(&self) {
        let patterns =
            ["react", "plan", "rewoo", "reflection", "code"].map(|pattern| format!("{pattern} succeeded"));
        let others = [
            "child succeeded",
            "child cancelled",
            "approval approved",
            "approval denied",
            "approval expired",
            "question answered",
            "question declined",
            "question expired",
            "client_tool answered",
            "client_tool expired",
            "timer elapsed",
            "timer woken",
            "resumed for input",
            "resumed for task",
            "went on with a thread",
            "queued",
            "interrupted",
            "budget woken",
            "budget elapsed",
            "began late",
            "long outage",
            "late result",
            "deleted by retention",
        ];
        let rarer = [
            "retried",
            "remembered",
            "started with notes",
            "a user's child",
            "went on with a user's thread",
            "compacted",
            "steered",
            "unknown",
            "fault: crash",
            "fault: write happened and failed",
        ];
        for fate in patterns.iter().map(String::as_str).chain(others).chain(rarer) {
            assert!(self.0.contains_key(fate), "no seed reached `{fate}`");
        }
    }
}

impl fmt::Display for Fates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(fate, count)| write!(f, "\n{count:>9} {fate}"))
    }
}
