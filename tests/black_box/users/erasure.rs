//! Deleting a run, a thread, a user or a team, judged by what is left on the disk.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use oa_embedded::Rig;
use oa_embedded::dynamo::Database;
use oa_store::erasures::{self, Erased};
use oa_store::runs::{self, Row};
use oa_store::{Expect, Write};

use super::disk::{Disk, forgotten};
use super::*;

pub const HOOK_KEY: &str = "shared with the sender";
/// Begins all that the user who is erased wrote, and their id.
const GONE: &str = "zq7Xk41vWp9Ju";
/// The same for a user who stays.
const KEPT: &str = "hB3nR8yTc52Lm";
const PLACES: [&str; 12] = [
    "id", "input", "steer", "answer", "thread", "metadata", "note", "upload", "result", "task", "streamed",
    "long",
];
const LATER: Duration = Duration::from_secs(10 * 60);

/// Sends a signed event to the trigger `t`.
pub async fn deliver(team: &Team, id: &str, event: &Value) -> Answer {
    let seconds = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().to_string();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(HOOK_KEY.as_bytes()).unwrap();
    let signature = mac.chain_update(format!("{id}.{seconds}.{event}")).finalize().into_bytes().to_vec();
    let request = team.with_token("").request("POST", "triggers/t/webhook").json(event);
    let request = request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
    Answer::of(request.header("webhook-id", id).header("webhook-timestamp", seconds)).await
}

struct Desk {
    team: Team,
    model: Model,
    mcp: Mcp,
    /// Holds the tool `slow`, and the end of the model's reply to `stream`.
    gate: Gate,
}

impl Desk {
    async fn on(oa: &Oa) -> Self {
        let gate = Gate::new();
        let (for_model, for_server) = (gate.clone(), gate.clone());
        let model = Model::scripted(move |turn| match turn.input().strip_prefix("stream ") {
            Some(mark) => Reply::text(format!("{mark}-streamed {mark}-streamed")).pausing(&for_model),
            None => obey(turn),
        });
        let result = |given: &Value| {
            let padding = "x".repeat(given["padding"].as_u64().unwrap_or(0) as usize);
            McpReply::text(format!("{}-result {padding}", text(&given["mark"])))
        };
        let mcp =
            Mcp::builder().tool("find", result).tool("slow", move |given| result(given).after(&for_server));
        let (model, mcp) = (model.await, mcp.start().await);
        let team = oa.team_with(&model).await;
        team.add_server("s", &mcp).await;
        let grants =
            json!({"mcp_servers": [{"name": "s"}], "ask_user": true, "delegation": "team", "memory": "user"});
        team.add_agent(with(json!({"name": "a"}), grants)).await;
        Self { team, model, mcp, gate }
    }

    /// Has the user `{mark}-id` put `{mark}-PLACE` in each of [`PLACES`]. Gives their view of the team.
    async fn write_everywhere(&self, mark: &str) -> Team {
        let at = |place: &str| format!("{mark}-{place}");
        let user = self.team.end_user(&at("id"), &["a"]).await;
        let attachments = json!([{"sha256": user.upload(at("upload")).await, "content_type": "image/png"}]);
        user.upload(at("upload, never attached")).await;
        let thread = json!({"thread": at("thread"), "metadata": {"about": at("metadata")}});
        output(&user, &at("input"), with(thread.clone(), json!({"attachments": attachments}))).await;
        // One that is packed, and one that is too large for an item.
        for repeats in [200, 6_000] {
            output(&user, &at("long ").repeat(repeats), json!({})).await;
        }
        let calls = json!([
            ["remember", {"text": at("note")}],
            ["s__find", {"mark": mark}],
            ["s__find", {"mark": mark, "padding": 100_000}],
            ["delegate", {"agent": "a", "task": at("task")}],
            ["ask_user", {"question": "First?"}],
            ["ask_user", {"question": "Second?"}],
        ]);
        let run = begin(&user, &calls.to_string(), thread).await;
        let waits = eventually("both questions are asked", async || {
            user.settled(&run).await["pending_waits"].as_array().filter(|waits| waits.len() == 2).cloned()
        })
        .await;
        user.post(&run_path(&run, "/messages"), json!({"text": at("steer")})).await.expect(200);
        for wait in &waits {
            user.resolve(wait, json!({"answer": at("answer")})).await.expect(200);
        }
        assert_eq!(user.finished(&run).await["status"], "succeeded");

        let run = begin(&user, &format!("stream {mark}"), json!({"stream": true})).await;
        eventually("the text is streamed", async || {
            let page = user.get(&run_path(&run, "/events?request=0")).await.expect(200);
            page.to_string().contains(&at("streamed")).then_some(())
        })
        .await;
        self.gate.open();
        user.finished(&run).await;
        user
    }
}

#[track_caller]
fn assert_everywhere(disk: &Disk, mark: &str) {
    for place in PLACES {
        disk.assert_has(&format!("{mark}-{place}"));
    }
}

#[tokio::test]
async fn nothing_that_an_erased_user_wrote_is_left_in_the_data_folder() {
    let oa = Oa::dev().await;
    let desk = Desk::on(&oa).await;
    let (gone, kept) = (desk.write_everywhere(GONE).await, desk.write_everywhere(KEPT).await);
    let (team, runs) = (&desk.team, desk.team.list(&format!("runs?user={GONE}-id")).await);
    assert_everywhere(&Disk::read(&oa.data()).await, GONE);

    team.delete(&format!("users/{GONE}-id")).await.expect(204);
    gone.get("runs").await.expect(401);
    for run in &runs {
        team.get(&run_path(run, "")).await.expect(404);
    }
    for path in ["runs", "threads", "memories", "waits", "audit", "usage"] {
        assert_lacks(json!(team.list(path).await), GONE);
    }
    forgotten(&oa.data(), GONE).await;
    assert_everywhere(&Disk::read(&oa.data()).await, KEPT);
    output(&kept, "again", json!({"thread": format!("{KEPT}-thread")})).await;
    assert_contains(desk.model.last().body.to_string(), &format!("{KEPT}-answer"));
}

#[tokio::test]
async fn what_was_under_way_when_its_user_was_erased_leaves_nothing_behind() {
    let oa = Clocked::start().await;
    let desk = Desk::on(&oa).await;
    let (team, user) = (&desk.team, desk.team.end_user(&format!("{GONE}-id"), &["a"]).await);
    let queue = json!({"thread": GONE, "on_busy": "queue"});
    user.waiting_for(&begin(&user, &asking(GONE), queue.clone()).await, "question").await;
    begin(&user, GONE, queue).await;
    begin(&user, &format!("stream {GONE}"), json!({"stream": true})).await;
    let slow = calling("s__slow", json!({"mark": GONE, "padding": 100_000}));
    begin(&user, &delegating("a", &slow), json!({})).await;
    desk.gate.reached(2).await;
    Disk::read(&oa.data()).await.assert_has(GONE);

    team.delete(&format!("users/{GONE}-id")).await.expect(204);
    let asked = desk.model.requests().len();
    assert!(team.list("runs").await.is_empty() && team.list("waits").await.is_empty());
    desk.gate.open();
    output(team, "someone else", json!({})).await;
    let oa = oa.restart_after(LATER).await;
    forgotten(&oa.data(), GONE).await;
    assert_eq!((desk.model.requests().len(), desk.mcp.calls().len()), (asked + 1, 1));
}

#[tokio::test]
async fn nothing_of_a_deleted_team_is_left_in_the_data_folder() {
    let oa = Clocked::start().await;
    let (desk, other) = (Desk::on(&oa).await, Desk::on(&oa).await);
    desk.write_everywhere(GONE).await;
    desk.team.add_agent(json!({"name": GONE, "instructions": GONE})).await;
    output(&desk.team, GONE, json!({"thread": GONE})).await;
    other.write_everywhere(KEPT).await;
    assert_everywhere(&Disk::read(&oa.data()).await, GONE);

    oa.delete(&format!("/teams/{}", desk.team.name)).await.expect(204);
    let oa = oa.restart_after(LATER * 6).await;
    forgotten(&oa.data(), GONE).await;
    assert_everywhere(&Disk::read(&oa.data()).await, KEPT);
}

#[tokio::test]
async fn a_user_who_comes_back_starts_afresh() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let (team, old) = (&desk.team, desk.team.end_user("one", &["a"]).await);
    let start = async |user: &Team, input: &str| {
        let request = user.request("POST", "runs").header("idempotency-key", "1");
        let run = Answer::of(request.json(&json!({"agent": "a", "input": input, "thread": "t"}))).await;
        user.finished(&run.expect(202)).await
    };
    start(&old, &calling("remember", json!({"text": GONE}))).await;
    let file = old.upload(GONE).await;
    for id in ["one", "one", "nobody"] {
        team.delete(&format!("users/{id}")).await.expect(204);
    }
    team.get("users/one").await.expect(404);

    let new = team.end_user("one", &["a"]).await;
    assert_eq!(start(&new, "hello").await["output"], "heard hello");
    assert_lacks(&desk.model.last().body, GONE);
    new.get(&format!("files/{file}")).await.expect(404);
    old.get("runs").await.expect(401);
    assert_eq!(new.list("runs").await.len(), 1);
}

#[tokio::test]
async fn a_deleted_run_takes_its_children_retries_notes_and_attachments() {
    let model = Model::scripted(|turn| match turn.hit.index {
        3 => Reply::error(401, "invalid_api_key", "no"),
        _ => obey(turn),
    });
    let (oa, model) = (Oa::dev().await, model.await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "delegation": "team", "memory": "user"})).await;
    let user = team.end_user("one", &["a"]).await;
    let attachments = json!([{"sha256": user.upload(png(GONE)).await}]);
    let input = delegating("a", &calling("remember", json!({"text": GONE})));
    let run = team.finished(&begin(&user, &input, json!({"attachments": attachments})).await).await;
    let retry = team.finished(&team.post(&run_path(&run, "/retry"), json!({})).await.expect(202)).await;
    let child = team.list(&run_path(&run, "/children")).await.remove(0);
    team.post("memories", json!({"user": "one", "text": KEPT})).await.expect(201);
    assert_eq!((text(&retry["user"]), team.list("memories").await.len()), ("one", 2));

    team.delete(&run_path(&child, "")).await.expect(409);
    team.delete(&run_path(&run, "")).await.expect(204);
    for gone in [&run, &retry, &child] {
        team.get(&run_path(gone, "")).await.expect(404);
    }
    assert_eq!(each(&team.list("memories").await, "text"), [KEPT]);
    forgotten(&oa.data(), GONE).await;
}

#[tokio::test]
async fn a_user_deletes_their_own_thread_with_the_notes_that_it_wrote() {
    let oa = Oa::dev().await;
    let desk = Desk::on(&oa).await;
    let (team, user) = (&desk.team, desk.team.end_user("one", &["a"]).await);
    output(&user, &calling("remember", json!({"text": KEPT})), json!({"thread": "other"})).await;
    output(&user, &calling("remember", json!({"text": GONE})), json!({"thread": GONE})).await;
    let live = begin(&user, &asking(GONE), json!({"thread": GONE})).await;
    user.waiting_for(&live, "question").await;
    team.delete(&run_path(&live, "")).await.expect(409);

    user.delete(&thread_path(&live, "")).await.expect(204);
    assert_eq!(each(&user.list("threads").await, "name"), ["other"]);
    assert_eq!(each(&team.list("memories").await, "text"), [KEPT]);
    assert_eq!((user.list("runs").await.len(), team.list("waits").await.len()), (1, 0));
    forgotten(&oa.data(), GONE).await;
}

#[tokio::test]
async fn a_delivery_that_comes_again_after_its_run_was_erased_starts_nothing() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa).await;
    let team = &desk.team;
    let trigger = json!({"name": "t", "agent": "a", "input": "{{event.text}}", "user": "{{event.from}}"});
    team.post("triggers", with(trigger, json!({"webhook_secret": HOOK_KEY}))).await.expect(201);
    let event = json!({"from": GONE, "text": GONE});
    for id in ["by-run", "by-user"] {
        let run = team.finished(&json!({"id": deliver(team, id, &event).await.expect(202)["run"]})).await;
        let path = if id == "by-run" { run_path(&run, "") } else { format!("users/{GONE}") };
        team.delete(&path).await.expect(204);
        deliver(team, id, &event).await.expect(204);
    }
    assert_eq!((team.list("runs").await.len(), desk.model.requests().len()), (0, 2));
    team.get(&format!("users/{GONE}")).await.expect(404);
    assert_lacks(json!(team.list("triggers/t/deliveries").await), GONE);
    deliver(team, "new", &event).await.expect(202);
}

#[tokio::test]
async fn a_run_stops_acting_for_its_user_before_an_interrupted_erasure_reaches_it() {
    let (mut oa, mcp, gate) = (Oa::dev().await, Mcp::builder().echo().start().await, Gate::default());
    let model =
        Model::replying([Reply::call("s__echo", json!({"text": "pay"})).after(&gate), Reply::text("paid")])
            .await;
    let team = oa.team_with(&model).await;
    grant_server(&team, &mcp, json!({})).await;
    let run = begin(&team, "go", json!({"user": "one"})).await;
    until("the model is asked", || !model.requests().is_empty()).await;
    oa.kill().await;

    // All that a crash straight after an erasure's first write leaves of it.
    let rig = Rig::over(Arc::new(Database::open(&oa.data().join("store.db")).unwrap()));
    let team_id = rig.store.teams().await.unwrap()[0].id;
    let erased =
        Erased::User(rig.store.user(team_id, &"one".parse().unwrap()).await.unwrap().unwrap().value.account);
    rig.store
        .commit(Write::new().put(erasures::key(team_id, erased), &erased, Expect::Anything).unwrap())
        .await
        .unwrap();
    gate.open();
    oa.restart().await;

    let row = runs::list(team_id).key(text(&run["id"]));
    eventually("the run ends", async || {
        rig.store.get::<Row>(&row).await.unwrap().unwrap().value.run.finished_at
    })
    .await;
    assert_eq!(tool_calls(&mcp).len(), 0);
}

#[tokio::test]
async fn an_erased_user_leaves_no_file_of_a_workspace() {
    let (oa, model) = (Oa::dev().await, Model::scripted(obey).await);
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a", "workspace": true})).await;
    let user = team.end_user("one", &["a"]).await;
    for command in
        [format!("echo {GONE} > outputs/{GONE}; touch f{{1..40}}"), "cp outputs/* copy; rm f*".into()]
    {
        output(&user, &calling("bash", json!({"command": command})), json!({"thread": "t"})).await;
    }
    assert_contains(
        output(&user, &calling("bash", json!({"command": "cat copy"})), json!({"thread": "t"})).await,
        GONE,
    );
    team.delete("users/one").await.expect(204);
    forgotten(&oa.data(), GONE).await;
}
