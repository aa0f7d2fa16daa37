//! What must be true of waits.

use oa_domain::run::Status;
use oa_domain::wait::WaitStatus;
use oa_journal::Subject;
use oa_ports::Envelope;

use super::{Ended, Log};

pub fn check(log: &Log, all: &[Ended]) {
    for Ended { run, state, .. } in all {
        for wait in state.waits.all().filter(|wait| wait.id.run == run.id) {
            let is_announced = log.notices.contains(&format!("{}_started", wait.id));
            assert_eq!(is_announced, wait.subject != Subject::Task, "{}", wait.id);
            assert_eq!(log.notices.contains(&format!("{}_requested", wait.id)), wait.id.is_approval);
            let ended_at = wait.end.as_ref().unwrap().at;
            if matches!(wait.status(), WaitStatus::Expired | WaitStatus::Elapsed) {
                // A wait that no delayed message can reach is ended by the sweep.
                let needs_sweep = wait.expires_at.since(wait.started_at) > Envelope::MAX_DELAY;
                let jumps = log.unswept.iter().filter(|_| needs_sweep);
                let excused =
                    jumps.map(|(from, to)| ended_at.min(*to).since(wait.expires_at.max(*from))).sum();
                let late = ended_at.since(wait.expires_at).saturating_sub(excused).as_secs();
                assert!(ended_at >= wait.expires_at, "{} ended early", wait.id);
                assert!(late <= 60 || !log.faults.is_empty(), "{} ended {late} s late", wait.id);
            }
        }
    }
    for (id, text) in &log.answers {
        let Ended { run, state, events } = all.iter().find(|ended| ended.run.id == id.run).unwrap();
        let is_for_a_server =
            matches!(&state.waits.get(*id).unwrap().subject, Subject::Question(it) if it.schema.is_some());
        // A server hears nothing if another of its questions expires.
        let has_expiry = state.waits.all().any(|wait| wait.status() == WaitStatus::Expired);
        let reached = match is_for_a_server {
            true => format!("{:?}", log.resumptions).contains(text) || has_expiry || !log.faults.is_empty(),
            false => format!("{events:?}").contains(&format!("output: {text:?}")),
        };
        assert!(reached || run.status != Status::Succeeded, "{text} never reached what had asked for it");
    }
}
