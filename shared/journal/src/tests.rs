//! The fold's rules, and what is sent when.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::agent::Agent;
use oa_domain::model::{Assistant, Message, Stop, Thinking, ToolCall};
use oa_domain::run::{ErrorCode, Status};
use oa_domain::{Nonce, ResourceId, RunId, RunRef, TeamId, ThreadId, Timestamp};

use super::*;

const RUN: RunRef = RunRef { team: TeamId(1), id: RunId(2) };
const THREAD: ThreadId = ThreadId(3);
const CALL: CallId = CallId { turn: 1, position: 1, part: 0 };
const AT: Timestamp = Timestamp(1_000);

fn created(input: &str, place: Option<Entry>) -> State {
    let origin =
        Origin::new(ResourceId(4), Agent::hub("p/m".parse().unwrap()), input.into(), "me".parse().unwrap());
    let entries = [Entry::Created(Arc::new(origin))].into_iter().chain(place).collect();
    State::begin(RUN, &Record { at: AT, entries }).unwrap()
}

fn after(state: &State, entries: impl IntoIterator<Item = Entry>) -> Result<State, Illegal> {
    let mut state = state.clone();
    state.replay(&Record { at: AT, entries: entries.into_iter().collect() }).map(|()| state)
}

fn started(history: Option<History>) -> [Entry; 2] {
    let opening = Opening { adds_task: true, history, ..Opening::default() };
    [Entry::Started(Box::new(opening)), Entry::Requested { native_schema: false }]
}

fn replied(assistant: Assistant) -> Entry {
    Entry::Replied {
        assistant,
        stop: Stop::Stop,
        usage: Default::default(),
        context_window: None,
        receipt: None,
        faults: Vec::new(),
        is_recorded: false,
    }
}

fn with_an_open_call() -> State {
    let call = ToolCall { id: "a".into(), name: "tool".into(), arguments: "{}".into() };
    let reply = replied(Assistant { tool_calls: vec![call], ..Assistant::default() });
    after(&created("go", None), started(None).into_iter().chain([reply])).unwrap()
}

fn intended(repeatable: bool) -> Entry {
    Entry::Intended { call: CALL, holder: Nonce(1), repeatable }
}

fn sleeping() -> Entry {
    Entry::Waiting { call: CALL, subject: Subject::Sleep, expires_at: AT + Duration::from_secs(60) }
}

fn woken() -> Entry {
    Entry::Resolved { call: CALL, resolution: Resolution::Woken, by: None, idempotency: None }
}

#[test]
fn a_call_goes_through_its_phases_in_no_other_order() {
    let suspension = Arc::new(Suspension {
        sign_in: None,
        questions: Vec::new(),
        pause_ms: 0,
        is_task: false,
        state: String::new(),
    });
    let suspended = || Entry::Suspended { call: CALL, suspension: suspension.clone() };
    let ended = || Entry::ended(CALL, Outcome::text(""));
    for (entries, is_legal) in [
        (vec![intended(true), intended(true), ended()], true),
        (vec![intended(false), intended(false)], false),
        (vec![intended(false), suspended(), sleeping(), woken(), intended(false)], true),
        (vec![suspended()], false),
        (vec![intended(false), sleeping()], false),
        (vec![sleeping(), intended(true)], false),
        (vec![sleeping(), ended()], false),
        (vec![sleeping(), woken(), woken()], false),
        (vec![ended(), ended()], false),
    ] {
        let expected = if is_legal { None } else { Some(Illegal::Phase(CALL)) };
        assert_eq!(after(&with_an_open_call(), entries.clone()).err(), expected, "{entries:?}");
    }
}

#[test]
fn a_queued_run_is_idle_and_starts_only_with_its_one_turn() {
    let (held, admitted) = (
        created("go", Some(Entry::Queued { thread: Some(THREAD) })),
        Entry::Admitted { thread: THREAD, turn: 5 },
    );
    assert_eq!((held.status(), held.is_idle(), held.next_due()), (Status::Queued, true, None));
    assert_eq!(after(&held, started(None)).err(), Some(Illegal::Turn));
    let begun = after(&held, [admitted.clone()]).unwrap();
    assert_eq!(begun.to_send(Some(&held), Occasion::Write), [Owed::Advance { records: 2 }]);
    assert_eq!(after(&begun, [admitted]).err(), Some(Illegal::Turn));
}

#[test]
fn a_wait_sets_the_wake_up_and_the_end_of_its_run_cancels_it() {
    let open = with_an_open_call();
    let (waiting, at) = (after(&open, [sleeping()]).unwrap(), AT + Duration::from_secs(60));
    assert_eq!((waiting.status(), waiting.next_due()), (Status::Waiting, Some(at)));
    assert_eq!(
        waiting.to_send(Some(&open), Occasion::Write),
        [Owed::Wake { at }, Owed::AdmitNext { status: Status::Waiting }]
    );
    let cancelled = after(&waiting, [Entry::finished(Ending::Cancelled { by: String::new() })]).unwrap();
    assert_eq!((cancelled.waits.pending().count(), cancelled.next_due()), (0, None));
}

#[test]
fn a_restart_repeats_only_a_model_call_from_before_it() {
    let (new, call) = (created("go", None), [Owed::Model { request: 1 }]);
    let asking = after(&new, started(None)).unwrap();
    let (earlier, later) =
        (Occasion::Restart { at: Timestamp(999) }, Occasion::Restart { at: Timestamp(1_001) });
    assert_eq!(asking.to_send(Some(&asking), later), call);
    assert_eq!(asking.to_send(Some(&asking), earlier), []);
    assert_eq!(asking.to_send(Some(&new), earlier), call);
}

#[test]
fn each_message_is_sent_again_only_when_it_may_have_been_lost() {
    use Occasion::{Redelivery, Sweep, Wake, Write};
    const RESTART: Occasion = Occasion::Restart { at: AT };
    let after_a_crash = [Redelivery, RESTART];
    for (owed, occasions) in [
        (Owed::Model { request: 1 }, &after_a_crash[..]),
        (Owed::StartChild(RUN.id), &after_a_crash),
        (Owed::Deadline { at: AT }, &[Redelivery]),
        (Owed::Wake { at: AT }, &[Wake, Sweep, Redelivery, RESTART]),
        (Owed::Advance { records: 1 }, &[Sweep, Redelivery, RESTART]),
        (Owed::CancelChild(RUN.id), &[Sweep, Redelivery, RESTART]),
        (Owed::AdmitNext { status: Status::Cancelled }, &[Sweep, Redelivery, RESTART]),
        (Owed::FinishNotice, &[Sweep, Redelivery, RESTART]),
    ] {
        let all = [Write, Wake, Sweep, Redelivery, RESTART].into_iter();
        assert_eq!(
            Vec::from_iter(all.filter(|occasion| owed.is_sent(*occasion, false))),
            occasions,
            "{owed:?}"
        );
        assert_eq!(owed.is_sent(Write, true), !matches!(owed, Owed::Deadline { .. }));
    }
}

fn history(to: u64, cutoff: Timestamp) -> History {
    let basis = History::basis(&Prefix::default(), &created("", None).origin.definition.model);
    History { span: Span { thread: THREAD, from: 0, to, cutoff }, basis }
}

/// The turn of a run that is given `input`, and that answers with it in capitals unless it fails.
fn turn(number: u64, input: &str, failure: Option<ErrorCode>) -> Turn {
    let state = after(&created(input, None), started((number > 0).then(|| history(number, AT)))).unwrap();
    let thinking = Some(Thinking { text: String::new(), replay: String::new(), origin: String::new() });
    let (text, tool_calls) = (input.to_uppercase(), Vec::new());
    let ending = match failure {
        Some(code) => vec![state.failure(code.because(""))],
        None => vec![
            replied(Assistant { text: text.clone(), tool_calls, thinking }),
            Entry::finished(Ending::Succeeded { output: text, fits_schema: false }),
        ],
    };
    after(&state, ending).unwrap().turn(number)
}

/// Each message's text up to its first space, with a `*` for reasoning.
fn outline(history: &History, turns: &[Turn]) -> String {
    let word = |message: &Arc<Message>| match &**message {
        Message::Assistant(reply) => {
            format!("{}{}", reply.text, if reply.thinking.is_some() { "*" } else { "" })
        }
        Message::User { text, .. } | Message::Tool { text, .. } => text.split(' ').next().unwrap().into(),
    };
    Vec::from_iter(Past::of(history, turns).messages.iter().map(word)).join(" ")
}

#[test]
fn reasoning_is_passed_on_only_under_the_prompt_that_it_was_signed_over() {
    let turns =
        [turn(0, "a", None), Turn { basis: "another".into(), ..turn(1, "b", None) }, turn(2, "c", None)];
    assert_eq!(outline(&history(3, AT), &turns), "a A* b B c C*");
}

#[test]
fn only_a_refusal_takes_back_what_went_unanswered() {
    for (code, shown) in [(ErrorCode::Unavailable, "a A* b c"), (ErrorCode::ContentFilter, "a A* (A (A")] {
        let turns =
            [turn(0, "a", None), turn(1, "b", Some(ErrorCode::KeyRejected)), turn(2, "c", Some(code))];
        assert_eq!(outline(&history(3, AT), &turns), shown);
    }
}

#[test]
fn a_summary_past_retention_gives_way_to_what_its_own_run_said() {
    let summarised = [Turn {
        messages: vec![Arc::new(Message::user("summary"))],
        since: Timestamp(5),
        ..turn(0, "a", None)
    }];
    assert_eq!(outline(&history(1, Timestamp(5)), &summarised), "summary");
    assert_eq!(outline(&history(1, Timestamp(6)), &summarised), "a A");
}
