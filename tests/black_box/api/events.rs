//! Following a run.

use futures::{Stream, StreamExt};
use sse_stream::{Sse, SseStream};

use super::*;

async fn open(team: &Team, run: &Value, last_id: &str) -> reqwest::Response {
    let request = team.request("GET", &format!("runs/{}/events", text(&run["id"])));
    request.header("accept", "text/event-stream").header("last-event-id", last_id).send().await.unwrap()
}

fn frames(response: reqwest::Response) -> impl Stream<Item = Sse> + Unpin {
    let frames = SseStream::from_bytes_stream(response.bytes_stream()).map(Result::unwrap);
    Box::pin(frames.filter(|frame| std::future::ready(frame.data.is_some())))
}

/// Reconnects as a browser does, until a frame is `wanted` or the server says that nothing is left.
async fn follow(team: &Team, run: &Value, last_id: &mut String, wanted: &str) -> Vec<(String, Value)> {
    let mut seen = Vec::new();
    loop {
        let response = open(team, run, last_id).await;
        if response.status() == 204 {
            return seen;
        }
        let mut frames = frames(response.error_for_status().unwrap());
        while let Some(Sse { event: Some(kind), data: Some(data), id: Some(id), .. }) = frames.next().await {
            *last_id = id;
            seen.push((kind.clone(), serde_json::from_str(&data).unwrap()));
            if kind == wanted {
                return seen;
            }
        }
    }
}

#[tokio::test]
async fn a_stream_cut_in_the_middle_of_the_text_resumes_with_nothing_lost_or_repeated() {
    let (gate, answer) = (Gate::new(), "Grüße aus der Ferne,\nund bis bald");
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text(answer).pausing(&gate)]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.post("runs", json!({"agent": "a", "input": "go", "stream": true})).await.expect(202);

    let mut last_id = String::new();
    let mut seen = follow(&team, &run, &mut last_id, "delta").await;
    let (_, delta) = seen.last().unwrap();
    let has = format!("request={}&offset={}", delta["request"], text(&delta["text"]).len());
    let path = format!("runs/{}/events?after=1", text(&run["id"]));
    assert_eq!(team.get(&format!("{path}&request=0")).await.expect(200)["deltas"][0], *delta);
    assert_ne!(team.get(&format!("{path}&{has}")).await.expect(200)["deltas"][0], *delta);
    gate.open();
    seen.extend(follow(&team, &run, &mut last_id, "").await);

    let (deltas, events): (Vec<_>, Vec<_>) = seen.into_iter().partition(|(kind, _)| kind == "delta");
    let written: String = deltas.iter().map(|(_, delta)| text(&delta["text"])).collect();
    assert!(!written.is_empty() && answer.starts_with(&written), "{written}");
    let (kinds, events): (Vec<_>, Vec<_>) = events.into_iter().unzip();
    assert_eq!(kinds, ["started", "model_reply", "finished"]);
    assert_eq!(events, team.list(&format!("runs/{}/events", text(&run["id"]))).await);
}

#[tokio::test]
async fn a_wait_that_runs_out_gives_the_run_as_it_is() {
    let gate = Gate::new();
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("done").after(&gate)]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let run = team.start("a", "go").await;
    let path = format!("runs/{}", text(&run["id"]));
    gate.reached(1).await;
    assert_eq!(team.get(&format!("{path}?wait=1")).await.expect(200)["status"], "running");
    let quiet = team.get(&format!("{path}/events?after=1&wait=1")).await.expect(200);
    assert_eq!(quiet, json!({"items": [], "next_cursor": null, "deltas": [], "finished": false}));
    assert_eq!(open(&team, &run, "x").await.status(), 422);
    gate.open();
    assert_eq!(team.get(&format!("{path}/events?after=1&wait=999")).await.expect(200)["items"][0]["seq"], 2);
}

#[tokio::test]
async fn a_stream_ends_once_its_token_has() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("never").after(&Gate::new())]).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    let (run, viewer) = (team.start("a", "go").await, team.member("viewer", "viewer").await);
    let stream = tokio::spawn(open(&viewer, &run, "").await.error_for_status().unwrap().text());
    team.delete("members/viewer").await.expect(204);
    let messages = format!("runs/{}/messages", text(&run["id"]));
    eventually("the stream ends", async || {
        team.post(&messages, json!({"text": "news"})).await.expect(200);
        stream.is_finished().then_some(())
    })
    .await;
    assert_eq!(open(&viewer, &run, "").await.status(), 401);
    team.post(&format!("runs/{}/cancel", text(&run["id"])), json!({})).await.expect(200);
}
