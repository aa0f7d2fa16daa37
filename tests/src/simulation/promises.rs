//! What must be true once everything has come to rest.

mod money;
mod threads;
pub mod users;
mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use oa_domain::RunRef;
use oa_domain::event::{Event, EventKind};
use oa_domain::model::{Message, Request};
use oa_domain::run::{Run, Status};
use oa_domain::tool::Scope;
use oa_domain::user::UserId;
use oa_journal::{Resolution, State, Subject};
use oa_ports::Clock;
use oa_runs::{Filter, Runs, Shown, Viewer};

use super::cast::{self, TEAMS};
use super::host::Host;
use super::users::{USERS, mark};
use super::world::Log;

#[derive(Clone)]
pub struct Ended {
    pub run: Run,
    pub state: Arc<State>,
    pub events: Vec<Event>,
}

pub async fn events(runs: &Runs, run: RunRef) -> Vec<Event> {
    let shown = runs
        .reader()
        .follow(run, Viewer::Member, Default::default(), oa_runs::Live::Nothing)
        .next(Duration::ZERO)
        .await
        .unwrap()
        .events;
    let whole = |shown| match shown {
        Shown::Whole(event) => event,
        Shown::ToItsUser(_) => panic!("a member sees events whole"),
    };
    shown.into_iter().map(whole).collect()
}

/// Every team's runs, less any that retention has begun to delete.
pub fn listed(host: &Host) -> Vec<Ended> {
    let (runs, mut all) = (host.runs(), Vec::new());
    host.block_on(async {
        for team in TEAMS {
            let scope = runs.reader().scope(team, Viewer::Member).await.unwrap();
            for listed in runs.reader().list(&scope, &Filter::default(), None, 1_000).await.unwrap().items {
                let run = RunRef { team, id: listed.id };
                let Some(state) = runs.load(run).await.unwrap() else { continue };
                let events = events(&runs, run).await;
                assert_eq!(listed.status, state.status());
                all.push(Ended { run: state.view(), state, events });
            }
        }
    });
    all
}

pub fn with_those_that_expired(host: &Host) -> Vec<Ended> {
    let mut all = listed(host);
    let deleted = host.archive.values().filter(|old| all.iter().all(|it| it.run.id != old.run.id));
    let erased = host.world.log().erased.clone();
    let was_erased =
        |it: &Ended| erased == Some(mark(it.state.run.team, it.run.user.as_ref().map(UserId::as_str)));
    let deleted = Vec::from_iter(deleted.filter(|it| !was_erased(it)).cloned());
    for Ended { run, state, .. } in &deleted {
        let retention = host.world.log().settings[&state.run.team].retention();
        assert!(run.finished_at.unwrap() + retention < host.world.now(), "{} was deleted early", run.id);
        host.world.log().deleted += 1;
    }
    all.extend(deleted);
    all
}

pub fn check(host: &Host) -> Vec<Ended> {
    let all = with_those_that_expired(host);
    for team in TEAMS {
        let booked = host.block_on(async {
            let scope = host.runs().reader().scope(team, Viewer::Member).await.unwrap();
            assert_eq!(host.runs().waits().list(&scope, None, None, 10).await.unwrap().items, []);
            assert_eq!(host.store.run_counts(team).await.unwrap(), Default::default());
            host.store.spend_since(team, "").await.unwrap()
        });
        let own = Vec::from_iter(all.iter().filter(|it| it.state.run.team == team).cloned());
        money::check(&host.world.log(), team, &own, &booked);
        for user in USERS {
            let theirs = own.iter().filter(|it| it.run.user.as_ref().map(UserId::as_str) == user);
            threads::check(&host.world.log(), &Vec::from_iter(theirs.cloned()));
        }
    }
    users::check(host, &all);
    let log = host.world.log();
    every_run_ends_once(&log, &all);
    no_call_is_made_twice(&log, &all);
    one_reply_is_used(&log, &all);
    nothing_acknowledged_is_lost(&log, &all);
    no_call_leaves_its_grants(&log, &all);
    waits::check(&log, &all);
    for ended in &all {
        each_request_extends_the_last(&log, ended);
        if ended.run.status == Status::Succeeded && ended.state.origin.definition.output_schema.is_some() {
            assert!(ended.run.output_json.as_ref().is_some_and(|json| json.get("answer").is_some()));
        }
    }
    all
}

fn every_run_ends_once(log: &Log, all: &[Ended]) {
    for started in &log.started {
        assert!(
            all.iter().any(|ended| ended.run.id == started.id),
            "{} was accepted and is gone",
            started.id
        );
    }
    let mut keys = BTreeSet::new();
    for Ended { run, state, events } in all {
        assert!(run.status.is_finished(), "{} is still {}", run.id, run.status);
        let last = events.iter().position(|event| matches!(event.kind, EventKind::Finished { .. }));
        assert_eq!(last, Some(events.len() - 1));
        assert!(events.iter().map(|event| event.seq).eq(1..=events.len() as u64));
        assert_eq!(log.notices.contains(&format!("{}_finished", run.id)), run.parent.is_none());
        assert!(
            state.origin.idempotency.iter().all(|key| keys.insert((state.origin.account(), &key.key_sha256))),
            "one key started two runs"
        );
        let children = all.iter().filter(|other| other.run.parent == Some(run.id)).map(|other| other.run.id);
        assert_eq!(BTreeSet::from_iter(children), BTreeSet::from_iter(state.children.iter().copied()));
    }
}

pub fn is_unknown_outcome(event: &Event) -> bool {
    let EventKind::ToolResult { output, .. } = &event.kind else { return false };
    output.starts_with("The outcome of this call is unknown")
}

pub fn no_call_is_made_twice(log: &Log, all: &[Ended]) {
    let mut made = BTreeSet::new();
    for (tool, token) in &log.calls {
        let may_repeat = tool == "look" && !log.faults.is_empty();
        assert!(made.insert(token) || may_repeat, "call {token} of {tool} was made twice");
    }
    let mut legs = BTreeSet::new();
    for (token, resumption) in log.resumptions.iter().filter(|(_, it)| it.state.starts_with("input")) {
        let may_repeat = log.calls.contains(&("look".into(), *token)) && !log.faults.is_empty();
        assert!(legs.insert(&resumption.state) || may_repeat, "call {token} went on twice from one state");
    }
    for event in all.iter().flat_map(|ended| &ended.events) {
        let EventKind::ToolResult { output, .. } = &event.kind else { continue };
        assert!(!is_unknown_outcome(event) || !log.faults.is_empty());
        if let Some(done) = output.strip_prefix("did ") {
            assert!(made.contains(&done.split(' ').next().unwrap().parse::<u64>().unwrap()));
        }
    }
}

fn one_reply_is_used(log: &Log, all: &[Ended]) {
    let mut journalled = BTreeMap::<_, u32>::new();
    for event in all.iter().flat_map(|ended| &ended.events) {
        if let EventKind::ToolCall { arguments, .. } = &event.kind {
            *journalled.entry(arguments["token"].as_u64()).or_default() += 1;
        }
    }
    for (_, token) in &log.calls {
        assert_eq!(
            journalled.get(&Some(*token)),
            Some(&1),
            "call {token} came from a reply that was not used"
        );
    }
}

fn nothing_acknowledged_is_lost(log: &Log, all: &[Ended]) {
    let find = |id| all.iter().find(|ended| ended.run.id == id).unwrap();
    for (id, text) in &log.messages {
        let Ended { run, state, .. } = find(*id);
        let times_in =
            |messages: &[Arc<Message>]| messages.iter().filter(|m| ***m == Message::user(text)).count();
        let requests = log.model_requests.get(id).into_iter().flat_map(BTreeMap::values);
        let sent = requests.map(|request| times_in(&request.messages)).max().unwrap_or(0);
        // A run that is stopped between writing a request and sending it leaves the message to its thread.
        let heard = state.conversation.heard.iter().filter(|heard| ***heard == **text).count();
        let in_a_summary = log.model_requests.get(id).into_iter().flat_map(BTreeMap::values).any(|request| {
            request
                .messages
                .first()
                .is_some_and(|first| format!("{first:?}").contains(&format!("added: {text}")))
        });
        let read =
            if run.status == Status::Succeeded { sent.max(in_a_summary.into()) } else { sent.max(heard) };
        let unread = run.unread_messages.iter().filter(|unread| *unread == text).count();
        let answer = Resolution::Answered(text.as_str().into());
        let own_waits =
            all.iter().flat_map(|it| it.state.waits.all().filter(|wait| wait.id.run == it.run.id));
        let answered = own_waits.filter(|wait| wait.resolution() == Some(&answer)).count();
        assert_eq!(
            read + unread + answered,
            1,
            "{text}: read {read}, unread {unread}, an answer {answered} times"
        );
    }
    for (id, status) in &log.decisions {
        assert_eq!(find(id.run).state.waits.get(*id).unwrap().status(), *status);
    }
    for id in &log.cancelled {
        assert_eq!(find(*id).run.status, Status::Cancelled);
    }
}

fn no_call_leaves_its_grants(log: &Log, all: &[Ended]) {
    let waits = Vec::from_iter(all.iter().flat_map(|ended| ended.state.waits.all()));
    for (tool, token) in &log.calls {
        assert!(cast::granted(&log.tokens[token]).contains(&tool.as_str()), "{tool} was not granted");
        let approved = waits.iter().any(|wait| {
            matches!(&wait.subject, Subject::Approval { arguments, .. } if arguments["token"] == *token)
                && matches!(wait.resolution(), Some(Resolution::Approved { .. }))
        });
        let is_its_call = |event: &Event| matches!(&event.kind, EventKind::ToolCall { arguments, .. } if arguments["token"] == *token);
        let caller = &all.iter().find(|ended| ended.events.iter().any(is_its_call)).unwrap().run;
        assert_eq!(log.scopes[token], caller.thread_id.map_or(Scope::Run(caller.id), Scope::Thread));
        assert!(tool != "pay" || approved, "call {token} was not approved");
    }
}

fn each_request_extends_the_last(log: &Log, Ended { run, state, events }: &Ended) {
    let requests = log.model_requests.get(&run.id).into_iter().flat_map(BTreeMap::values);
    let steps: Vec<_> = requests
        .inspect(|r| calls_have_results(r))
        .filter(|r| r.system == state.conversation.prefix.system)
        .collect();
    assert!(steps.iter().all(|request| request.tools == state.conversation.prefix.tools));
    let breaks = steps.windows(2).filter(|pair| !pair[1].messages.starts_with(&pair[0].messages)).count();
    let summaries = events.iter().filter(|event| matches!(event.kind, EventKind::Compacted { .. })).count();
    assert!(breaks <= summaries, "{} changed what it had sent", run.id);
}

fn calls_have_results(request: &Request) {
    let (mut awaited, mut ids) = (Vec::new(), BTreeSet::new());
    for message in &request.messages {
        match &**message {
            Message::Tool { call_id, .. } => assert_eq!(awaited.pop(), Some(call_id)),
            _ if !awaited.is_empty() => panic!("a call has no result"),
            Message::Assistant(turn) => awaited.extend(turn.tool_calls.iter().rev().map(|call| &call.id)),
            Message::User { .. } => {}
        }
        assert!(
            !matches!(&**message, Message::Tool { call_id, .. } if !ids.insert(call_id)),
            "an id is reused"
        );
    }
    assert!(
        awaited.is_empty() && !matches!(*request.messages[request.messages.len() - 1], Message::Assistant(_))
    );
}
