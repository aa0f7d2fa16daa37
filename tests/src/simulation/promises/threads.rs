//! What must be true of the thread that one user's people share, or those who have no user.

use oa_domain::event::EventKind;
use oa_domain::model::Message;
use oa_domain::run::{ErrorCode, Status};

use super::{Ended, Log};

pub fn check(log: &Log, all: &[Ended]) {
    let turn = |ended: &Ended| ended.state.place.and_then(|place| place.turn);
    let mut runs = Vec::from_iter(all.iter().filter(|ended| turn(ended).is_some()));
    runs.sort_by_key(|ended| turn(ended));
    assert!(runs.iter().map(|ended| turn(ended).unwrap()).eq(0..runs.len() as u64));
    for (index, later) in runs.iter().enumerate() {
        let Some(first_request) = log.model_requests.get(&later.run.id).and_then(|all| all.get(&1)) else {
            continue;
        };
        let arrival = |ended: &Ended| log.arrivals.iter().find(|(.., run)| *run == ended.run.id);
        for earlier in &runs[..index] {
            assert!(
                earlier.run.finished_at <= later.run.started_at,
                "two runs of the thread were live at once"
            );
            if let Some(((sent, ..), (_, answered, _))) = arrival(earlier).zip(arrival(later)) {
                assert!(sent < answered, "{} went ahead of a run that came before it", earlier.run.id);
            }
        }
        let retention = log.settings[&later.state.run.team].retention();
        let is_forgotten = runs[0].run.finished_at.map(|at| at + retention) < later.run.started_at;
        if is_forgotten || runs[..=index].iter().any(|ended| may_have_dropped_messages(ended)) {
            continue;
        }
        for earlier in runs[..index].iter().filter(|earlier| earlier.run.retry_of.is_none()) {
            assert!(
                first_request.messages.iter().any(|it| **it == Message::user(&earlier.run.input)),
                "a task was lost"
            );
        }
        for earlier in runs[..index].iter().filter(|earlier| earlier.run.status == Status::Succeeded) {
            let is_its_answer = |message: &Message| matches!(message, Message::Assistant(it) if Some(&it.text) == earlier.run.output.as_ref());
            let was_parsed = earlier.state.origin.definition.parser;
            assert!(
                first_request.messages.iter().any(|it| is_its_answer(it)) || was_parsed,
                "an answer was lost"
            );
        }
    }
}

fn may_have_dropped_messages(Ended { run, state, events }: &Ended) -> bool {
    let was_refused = run
        .error
        .as_ref()
        .is_some_and(|it| matches!(it.code, ErrorCode::RequestRejected | ErrorCode::ContextOverflow));
    was_refused
        || state.summaries > 0
        || events.iter().any(|event| matches!(event.kind, EventKind::Compacted { .. }))
}
