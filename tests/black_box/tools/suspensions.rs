//! Calls that a server leaves unfinished: to ask a person, or to work on as a task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;

use super::*;

/// A server with the tool `book`. `script` gives the result for a method and its parameters.
async fn server(script: impl Fn(&str, &Value) -> Option<Value> + Send + Sync + 'static) -> Mcp {
    let answer = move |hit: &Hit| {
        let request = hit.json();
        let result = script(request["method"].as_str()?, &request["params"])?;
        Some(Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response())
    };
    Mcp::builder().tool("book", |_| McpReply::text("booked")).intercept(answer).start().await
}

fn form(message: &str) -> Value {
    let schema =
        json!({"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]});
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": message, "requestedSchema": schema}})
}

fn task(status: &str, fields: Value) -> Value {
    let at = "2027-03-01T12:00:00Z";
    let mut task = json!({"taskId": "t1", "status": status, "createdAt": at, "lastUpdatedAt": at, "ttlMs": null, "pollIntervalMs": 10});
    task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    task
}

fn requests(mcp: &Mcp, method: &str) -> Vec<Value> {
    mcp.hits()
        .iter()
        .map(Hit::json)
        .filter(|request| request["method"] == method)
        .map(|mut it| it["params"].take())
        .collect()
}

const BOOK: &str = r#"[["s__book", {"flight": 7}]]"#;

#[tokio::test]
async fn a_server_asks_a_person_and_the_same_call_goes_on_after_a_crash() {
    let mcp = server(|method, params| {
        let asking = json!({"resultType": "input_required", "requestState": "é opaque", "inputRequests": {"out": form("Out?"), "back": form("Back?")}});
        (method == "tools/call" && params["inputResponses"].is_null()).then_some(asking)
    });
    let mcp = mcp.await;
    let mut bench = Bench::with_server(&mcp).await;
    let team = bench.team.clone();
    let run = team.start("a", BOOK).await;
    let out = team.waiting_for(&run, "question").await;
    assert_eq!([&out["question"], &out["schema"]["required"][0]], ["Out?", "seats"]);
    team.resolve(&out, json!({"answer": {"seats": "two"}})).await.refused(422, "seats");
    team.resolve(&out, json!({"answer": {"seats": 2}})).await.expect(200);
    let back = team.waiting_for(&run, "question").await;
    bench.oa.restart_if_local().await;
    team.resolve(&back, json!({"decline": true})).await.expect(200);
    team.finished(&run).await;

    let [first, second] = &requests(&mcp, "tools/call")[..] else { panic!("it was not called twice") };
    assert_contains(first["_meta"].to_string(), "elicitation");
    let responses =
        json!({"out": {"action": "accept", "content": {"seats": 2}}, "back": {"action": "decline"}});
    assert_eq!((&second["inputResponses"], &second["requestState"]), (&responses, &json!("é opaque")));
    assert_eq!(
        (&second["arguments"], bench.model.last().results()),
        (&first["arguments"], vec!["booked".into()])
    );
}

#[tokio::test]
async fn a_server_that_asks_for_what_oa_does_not_offer_ends_the_call() {
    let sampling = json!({"resultType": "input_required", "inputRequests": {"a": {"method": "roots/list"}}});
    let mcp = server(move |method, _| (method == "tools/call").then(|| sampling.clone())).await;
    assert_contains(
        Bench::with_server(&mcp).await.call("s__book", json!({})).await,
        "something other than a form",
    );
}

#[tokio::test]
async fn a_task_outlasts_the_limit_of_a_call_and_can_ask_on_its_way() {
    let (has_asked, is_done) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
    let finishes = is_done.clone();
    let mcp = server(move |method, _| match method {
        "tools/call" => Some(task("working", json!({"resultType": "task"}))),
        "tasks/update" => {
            (!has_asked.swap(true, Ordering::Relaxed)).then(|| json!({"resultType": "complete"}))
        }
        "tasks/get" if finishes.load(Ordering::Relaxed) => {
            Some(task("completed", json!({"result": {"content": [{"type": "text", "text": "deployed"}]}})))
        }
        // It goes on listing the question after its answer.
        "tasks/get" => Some(task("input_required", json!({"inputRequests": {"size": form("How many?")}}))),
        _ => None,
    });
    let (mcp, oa) = (mcp.await, Clocked::start().await);
    let model = Model::replying([Reply::call("s__book", json!({})), Reply::text("done")]).await;
    let team = oa.team_with(&model).await;
    team.add_server("s", &mcp).await;
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "s"}]})).await;
    let run = team.start("a", "go").await;
    let question = eventually("it asks", async || team.list("waits?kind=question").await.pop()).await;
    team.resolve(&question, json!({"answer": {"seats": 3}})).await.expect(200);
    until("it looks again", || requests(&mcp, "tasks/get").len() > 2).await;

    let _oa = oa.restart_after(Duration::from_secs(20 * 60)).await;
    is_done.store(true, Ordering::Relaxed);
    eventually("it ends", async || {
        for timer in team.list("waits?kind=timer").await {
            let _ = team.resolve(&timer, json!({})).await;
        }
        model.last().results().pop()
    })
    .await;
    assert_eq!(
        (&team.finished(&run).await["output"], model.last().results()),
        (&json!("done"), vec!["deployed".into()])
    );
    assert_eq!(
        (
            asked(&mcp, "tools/call"),
            requests(&mcp, "tasks/update")[0]["inputResponses"]["size"]["content"].clone()
        ),
        (1, json!({"seats": 3}))
    );
}

#[tokio::test]
async fn an_older_servers_elicitation_is_declined_at_once() {
    let eliciting = |hit: &Hit| {
        let request = hit.json();
        if request["method"] != "tools/call" {
            return (request["id"] == "asked").then(|| axum::http::StatusCode::ACCEPTED.into_response());
        }
        let mut elicitation = form("How many?");
        (elicitation["jsonrpc"], elicitation["id"]) = ("2.0".into(), "asked".into());
        // The stream stays open, as it does while a server waits for its answer.
        let events = futures::stream::iter([Ok::<_, std::io::Error>(format!("data: {elicitation}\n\n"))]);
        let body =
            axum::body::Body::from_stream(futures::StreamExt::chain(events, futures::stream::pending()));
        Some(([("content-type", "text/event-stream")], body).into_response())
    };
    let mcp =
        Mcp::builder().handshake().tool("book", |_| McpReply::text("")).intercept(eliciting).start().await;
    let mut bench = Bench::with_server(&mcp).await;
    // So that the run has a connection of its own, as it does on AWS.
    bench.oa.restart_if_local().await;
    let run = bench.team.start("a", BOOK).await;
    let answer = eventually("it is answered", async || {
        mcp.hits().iter().map(Hit::json).find(|it| it["id"] == "asked")
    })
    .await;
    assert_eq!((&answer["result"]["action"], bench.team.list("waits").await), (&json!("decline"), vec![]));
    bench.team.post(&format!("runs/{}/cancel", text(&run["id"])), json!({})).await.expect(200);
}
