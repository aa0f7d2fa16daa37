use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use oa_domain::Purpose;
use oa_domain::trigger::{Attempt, EventType, Notification};
use oa_firing::signature;
use oa_ports::message::{Notice, NoticeKind};
use oa_ports::{Handler, QueueName};

use super::*;
use crate::notify::{ATTEMPTS, wants};

/// Posts a notice to a receiver that answers with `statuses` and then the last for ever, and handles
/// messages until none is left. Gives the bodies that came with a good signature, and the last attempt.
async fn notify(world: &World, kind: NoticeKind, statuses: &'static [u16]) -> (Vec<Value>, Option<Attempt>) {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let (log, clock) = (heard.clone(), world.rig.ports.clock.clone());
    let receiver = axum::Router::new().fallback(move |headers: HeaderMap, body: Bytes| async move {
        assert_eq!(
            signature::verify(&"shared".into(), &headers, &body, clock.now()),
            Ok(signature::Sender::Standard { id: "n1".into() })
        );
        let mut log = log.lock().unwrap();
        log.push(serde_json::from_slice(&body).unwrap());
        StatusCode::from_u16(statuses[log.len().min(statuses.len()) - 1]).unwrap()
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(axum::serve(listener, receiver).into_future());

    let Rig { ports, queue, clock, store, .. } = &world.rig;
    let secret = ports.keys.seal(TEAM, Purpose::Notification, &"shared".into()).await.unwrap();
    world.add("n", Notification { url, secret, events: vec![EventType::RunFinished] }).await;
    let notice =
        Notice { id: "n1".into(), kind, at: ports.clock.now(), team: TEAM, data: json!({"a": 1}), leg: None };
    ports.queue.post(&notice).await.unwrap();
    while let Some(delivery) = queue.pop(QueueName::Notices) {
        world.triggers.handle(delivery).await.unwrap();
        queue.next_due(QueueName::Notices).into_iter().for_each(|due| clock.set(due));
    }
    let last = store.get(&triggers::attempts(TEAM).key(RESOURCE)).await.unwrap().map(|item| item.value);
    (heard.lock().unwrap().clone(), last)
}

#[tokio::test]
async fn a_notice_is_sent_unchanged_until_it_is_taken_and_goes_on_the_bus_once() {
    let world = World::new().await;
    let (heard, last) = notify(&world, NoticeKind::RunFinished, &[500, 302, 404, 204]).await;
    let body = json!({
        "id": "n1", "type": "oa.run.finished", "at": "2027-01-01T00:00:00.000Z", "team": "ops", "data": {"a": 1},
    });
    assert_eq!(heard, vec![body; 4]);
    assert!(last.unwrap().delivered);
    assert_eq!(world.rig.bus.take().len(), 1);
}

#[tokio::test]
async fn a_receiver_that_stays_down_is_given_up_on_visibly_after_a_day() {
    let world = World::new().await;
    let (heard, last) = notify(&world, NoticeKind::RunFinished, &[503]).await;
    let last = last.unwrap();
    assert_eq!(heard.len(), ATTEMPTS as usize);
    assert_eq!(last.at.since(world.team.created_at).as_secs() / 3600, 24);
    assert!(!last.delivered && last.detail.contains("gave up on n1"), "{last:?}");
}

#[tokio::test]
async fn a_receiver_that_is_gone_is_not_tried_again() {
    assert_eq!(notify(&World::new().await, NoticeKind::RunFinished, &[410]).await.0.len(), 1);
}

#[tokio::test]
async fn a_url_hears_only_of_its_events_and_the_bus_of_all() {
    let world = World::new().await;
    assert_eq!(notify(&world, NoticeKind::ProviderAlert, &[200]).await, (vec![], None));
    assert_eq!(world.rig.bus.take().len(), 1);
}

#[tokio::test]
async fn a_url_that_takes_both_events_hears_of_an_approval_once() {
    let World { rig: Rig { ports, .. }, team, .. } = World::new().await;
    let secret = ports.keys.seal(TEAM, Purpose::Notification, &"shared".into()).await.unwrap();
    let hears = |events: &[EventType], kind: &str| {
        let url = "http://127.0.0.1".parse().unwrap();
        let (kind, data) = (NoticeKind::WaitStarted, json!({"kind": kind}));
        let notice = Notice { id: "n1".into(), kind, at: team.created_at, team: TEAM, data, leg: None };
        wants(&Notification { url, secret: secret.clone(), events: events.into() }, &notice)
    };
    assert!(!hears(&EventType::ALL, "approval"));
    assert!(hears(&EventType::ALL, "question"));
    assert!(hears(&[EventType::WaitStarted], "approval"));
}
