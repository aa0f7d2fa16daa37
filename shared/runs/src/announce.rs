//! Telling the outside world that a wait has started.
//!
//! The notices are stored with the record that starts the wait, and deleted once they are sent. So a
//! crash loses none, and a restart repeats none that was out.

use std::time::Duration;

use futures::future::try_join_all;
use oa_journal::{State, Subject};
use oa_ports::message::{Notice, NoticeKind};
use oa_store::runs::{self, Due};
use oa_store::{Expect, Key, StoreError, Write};
use serde_json::json;

use crate::Runs;

/// How long its writer has to send them before the sweep does.
const GRACE: Duration = Duration::from_secs(30);

/// The item for the waits that `after` has started and `before` had not.
pub(crate) fn item(before: &State, after: &State) -> Option<(Key, Due)> {
    if before.waits.count() == after.waits.count() || after.is_a_trial() {
        return None;
    }
    let (run, mut notices) = (after.run, Vec::new());
    let started =
        after.waits.all().filter(|wait| wait.id.run == run.id && before.waits.get(wait.id).is_none());
    for wait in started.filter(|wait| wait.subject != Subject::Task) {
        let mut announce = |id, kind, data| {
            notices.push(Notice { id, kind, at: wait.started_at, team: run.team, data, leg: None })
        };
        if let Subject::Approval { tool, .. } = &wait.subject {
            let data = json!({
                "approval": wait.id, "run": run.id, "root_run": wait.root, "agent": wait.agent, "tool": tool,
                "status": "pending", "expires_at": wait.expires_at,
            });
            announce(format!("{}_requested", wait.id), NoticeKind::ApprovalRequested, data);
        }
        let data = json!({
            "wait": wait.id, "kind": wait.subject.kind(), "run": run.id, "root_run": wait.root, "agent": wait.agent,
            "status": "pending", "expires_at": wait.expires_at,
        });
        announce(format!("{}_started", wait.id), NoticeKind::WaitStarted, data);
    }
    let at = after.updated_at + GRACE;
    (!notices.is_empty()).then(|| (runs::notices_key(run, after.records, at), Due::Notices { notices, at }))
}

pub(crate) async fn send(runs: &Runs, key: Key, notices: &[Notice]) -> Result<(), StoreError> {
    try_join_all(notices.iter().map(|notice| runs.ports.queue.post(notice))).await?;
    runs.store.commit(Write::new().delete(key, Expect::Anything)).await.map(drop)
}
