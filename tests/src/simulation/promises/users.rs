//! Nothing of one user's reaches another's run, by what the vendor and the tool server were sent.

use std::collections::BTreeMap;

use oa_domain::event::EventKind;
use oa_domain::user::UserId;
use oa_store::notes::{self, Owner, StoredNote};

use super::super::cast::TEAMS;
use super::super::host::Host;
use super::super::users::{BEARER, USERS, mark, mark_in, marks_in};
use super::{Ended, Log};

pub fn check(host: &Host, all: &[Ended]) {
    if host.world.has_users() {
        users_stay_apart(&host.world.log(), all);
        each_note_is_written_once(host, all);
    }
}

fn users_stay_apart(log: &Log, all: &[Ended]) {
    let mut sessions = BTreeMap::new();
    for Ended { run, state, events } in all {
        // Whose run it is comes from what the person typed, and not from oa's record of it.
        let own = mark_in(&all.iter().find(|it| it.run.id == run.root).unwrap().run.input);
        let is_own = |user: Option<&str>| mark(state.run.team, user) == own;
        let assert_own = |text: &str, place: &str| {
            let foreign = marks_in(text).find(|mark| *mark != own);
            assert_eq!(foreign, None, "{place} of {}, which is for {own}", run.id);
        };
        assert!(is_own(run.user.as_ref().map(UserId::as_str)), "{} is for {:?}, not {own}", run.id, run.user);
        for request in log.model_requests.get(&run.id).into_iter().flat_map(BTreeMap::values) {
            let request = serde_json::to_string(request).unwrap();
            assert_own(&request, "a model request");
            assert!(!request.contains(BEARER), "a token reached the model");
        }
        for leg in log.legs.iter().filter(|leg| leg.run.id == run.id) {
            assert_own(&leg.content, "a tool call");
            assert_eq!(leg.bearer.as_deref().map(mark_in), Some(own), "the token of {leg:?}");
            assert!(is_own(leg.user.as_deref()), "{leg:?} is not for {own}");
            let first = *sessions.entry(format!("{:?}", leg.scope)).or_insert(own);
            assert_eq!(first, own, "two users had one session");
        }
        assert_own(&serde_json::to_string(events).unwrap(), "an event");
    }
}

fn each_note_is_written_once(host: &Host, all: &[Ended]) {
    let mut kept = BTreeMap::new();
    for (team, user) in
        TEAMS.into_iter().flat_map(|team| USERS.into_iter().flatten().map(move |user| (team, user)))
    {
        let Some(entry) = host.block_on(host.store.user(team, &user.parse().unwrap())).unwrap() else {
            continue;
        };
        let query = notes::of(team, Owner::User(entry.value.account)).query();
        for item in host.block_on(host.store.all::<StoredNote>(query)).unwrap() {
            let text = item.value.note.text;
            assert!(marks_in(&text).all(|it| it == mark(team, Some(user))), "{user} has the note {text}");
            assert!(kept.insert(text.clone(), item.value.note.id).is_none(), "{text} was written twice");
        }
    }
    for Ended { events, .. } in all {
        let mut asked = BTreeMap::new();
        for event in events {
            match &event.kind {
                EventKind::ToolCall { call, tool, arguments } if tool == "remember" => {
                    asked.insert(call, arguments["text"].as_str().unwrap());
                }
                EventKind::ToolResult { call, is_error: false, .. } if asked.contains_key(call) => {
                    assert!(kept.contains_key(asked[call]), "the note {} was lost", asked[call]);
                }
                _ => {}
            }
        }
    }
}
