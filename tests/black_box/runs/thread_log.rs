//! What a thread keeps, shows and forgets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// `broken` in base64.
const BROKEN: &str = "YnJva2Vu";

fn thread(run: &Value, rest: &str) -> String {
    format!("threads/{}{rest}", text(&run["thread_id"]))
}

/// Refuses every request that holds `poison`, until it is cured.
async fn allergic(poison: &'static str) -> (Model, Arc<AtomicBool>) {
    let cured = Arc::new(AtomicBool::new(false));
    let is_cured = cured.clone();
    let model = Model::scripted(move |turn| {
        match turn.body.to_string().contains(poison) && !is_cured.load(Ordering::Relaxed) {
            true => Reply::error(400, "invalid_request_error", "cannot take that"),
            false => Reply::text("ok"),
        }
    });
    (model.await, cured)
}

#[tokio::test]
async fn threads_are_listed_by_last_use_and_their_messages_in_order() {
    let model = Model::scripted(|turn| match turn.said_by("user").pop().unwrap().as_str() {
        "ask" if turn.results().is_empty() => Reply::call("ask_user", json!({"question": "Sure?"})),
        last => Reply::text(format!("re {last}")),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = plain_team(&oa, &model, json!({"ask_user": true})).await;
    let first = with_image(&team, "look", "pixels").await;
    team.finished(&start_in(&team, "other", "hello").await.expect(202)).await;
    let live = team.settled(&start_in(&team, "t", "ask").await.expect(202)).await;
    assert_eq!(each(&team.list("threads?limit=1").await, "name"), ["t", "other"]);
    for filter in ["name=t", "agent=a&name=t"] {
        assert_eq!(each(&team.list(&format!("threads?{filter}")).await, "id"), [first["thread_id"].clone()]);
    }
    assert_eq!(
        each(&team.list(&thread(&first, "/messages")).await, "text"),
        ["look", "re look", "ask", "Sure?"]
    );
    team.post(&path(&live, "/messages"), json!({"text": "yes"})).await.expect(200);
    team.finished(&live).await;
    let messages = team.list(&thread(&first, "/messages?limit=4")).await;
    assert_eq!(each(&messages, "text"), ["look", "re look", "ask", "Sure?", "yes", "re ask"]);
    assert_eq!([&messages[0]["files"][0]["content_type"], &messages[4]["role"]], ["image/png", "user"]);
    assert_eq!(messages[5]["run"], live["id"]);
    oa.team().await.get(&thread(&first, "/messages")).await.expect(404);
}

#[tokio::test]
async fn a_deleted_thread_takes_its_runs_and_its_live_run_makes_no_further_call() {
    let (oa, mcp, gate) = (Oa::start().await, echo_server().await, Gate::new());
    let held = gate.clone();
    let model = Model::scripted(move |turn| match turn.said_by("user").join(" ") {
        heard if heard.ends_with("two") => echo("too late").after(&held),
        heard => Reply::text(heard),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    let first = say(&team, "one").await;
    let live = start_in(&team, "t", "two").await.expect(202);
    team.post("runs", json!({"agent": "a", "input": "queued", "thread": "t", "on_busy": "queue"}))
        .await
        .expect(202);
    gate.reached(1).await;
    team.member("editor", "editor").await.delete(&thread(&first, "")).await.refused(403, "admin");
    team.delete(&thread(&first, "")).await.expect(204);
    gate.open();
    for gone in [thread(&first, ""), path(&first, ""), path(&live, ""), path(&live, "/events")] {
        team.get(&gone).await.expect(404);
    }
    let anew = say(&team, "anew").await;
    assert!(anew["output"] == "anew" && anew["thread_id"] != first["thread_id"]);
    assert_eq!((team.list("runs").await.len(), mcp.calls()), (1, vec![]));
}

#[tokio::test]
async fn a_message_and_a_file_are_not_stored_again_for_each_later_run() {
    let (mut oa, model) = (Oa::dev().await, Model::replying([Reply::text("ok")]).await);
    let team = plain_team(&oa, &model, json!({})).await;
    with_image(&team, &"first ".repeat(40_000), "pixels").await;
    let blobs = |oa: &Oa| {
        walkdir::WalkDir::new(oa.data())
            .into_iter()
            .flatten()
            .filter(|it| it.path().to_string_lossy().contains("/runs/"))
            .count()
    };
    let after_the_first = blobs(&oa);
    team.put("agents/a", json!({"name": "a", "model": MODEL, "max_steps": 2})).await.expect(200);
    for _ in 0..3 {
        oa.restart().await;
        say(&team, "more").await;
    }
    assert_eq!((blobs(&oa), model.last().input().len()), (after_the_first, 240_000));
    assert_contains(model.last().body.to_string(), "cGl4ZWxz");
}

#[tokio::test]
async fn a_later_run_reads_an_earlier_runs_stored_result() {
    let (oa, result) = (Oa::start().await, McpReply::text(format!("{}the end", "x".repeat(40_000))));
    let mcp = Mcp::builder().tool("big", move |_| result.clone()).start().await;
    let model = Model::scripted(|turn| match (turn.step(), turn.results()) {
        (0, _) => Reply::call("tools__big", json!({})),
        (2, results) => Reply::default().and_raw_call(
            "",
            "read_result",
            results[0].split_once("read_result with ").unwrap().1.trim_end_matches(".]"),
        ),
        _ => Reply::text("ok"),
    });
    let model = model.await;
    let team = team_of(&oa, &model, &mcp, json!({})).await;
    say(&team, "fetch").await;
    say(&team, "read on").await;
    assert_contains(&model.last().results()[1], "the end");
}

#[tokio::test]
async fn a_refused_image_leaves_a_note_and_a_retry_sends_it_again() {
    let (oa, (model, cured)) = (Oa::start().await, allergic(BROKEN).await);
    let team = plain_team(&oa, &model, json!({})).await;
    with_image(&team, "good", "pixels").await;
    let failed = with_image(&team, "order 1042", "broken").await;
    assert_failed(&failed, "request_rejected", "cannot take that");
    assert_eq!(say(&team, "next").await["output"], "ok");
    assert_contains(&model.last().said_by("user")[1], "order 1042\n(image/png left out");
    assert_contains(model.last().body.to_string(), "cGl4ZWxz");

    cured.store(true, Ordering::Relaxed);
    let retry = team.post(&path(&failed, "/retry"), json!({})).await.expect(202);
    assert_eq!(team.finished(&retry).await["status"], "succeeded");
    assert_eq!(model.last().said_by("user")[2..], ["next", "order 1042"]);
    assert_eq!(model.last().body.to_string().matches(BROKEN).count(), 1);
}

#[tokio::test]
async fn refused_text_leaves_a_note_and_a_prompt_retry_takes_the_failed_runs_place() {
    let (oa, (model, cured)) = (Oa::start().await, allergic("forbidden").await);
    let team = plain_team(&oa, &model, json!({})).await;
    say(&team, "one").await;
    say(&team, "forbidden").await;
    assert_eq!(say(&team, "two").await["output"], "ok");
    let failed = say(&team, "forbidden again").await;
    cured.store(true, Ordering::Relaxed);
    team.finished(&team.post(&path(&failed, "/retry"), json!({})).await.expect(202)).await;
    say(&team, "three").await;
    let heard = model.last().said_by("user");
    assert_contains(&heard[1], "left out");
    assert_eq!([&heard[..1], &heard[2..]].concat(), ["one", "two", "forbidden again", "three"]);
}

#[tokio::test]
async fn what_passes_retention_leaves_a_thread_in_use_with_the_summary_that_covers_it() {
    let model = Model::scripted(|turn| match is_a_summary(turn) {
        true => Reply::text(format!(
            "They said {}.",
            if turn.input().contains("ancient") { "ancient" } else { "less" }
        )),
        false => Reply::text("ok"),
    });
    let (oa, model) = (Clocked::start().await, model.await);
    let team = plain_team(&oa, &model, json!({})).await;
    let ancient = say(&team, &"ancient ".repeat(25_000)).await;
    let oa = oa.restart_after(DAY * 50).await;
    say(&team, "middle").await;
    assert_contains(model.last().input(), "They said ancient.");
    let oa = oa.restart_after(DAY * 50).await;
    let recent = say(&team, "recent").await;
    assert_eq!(model.last().said_by("user"), ["middle", "recent"]);

    let oa = oa.restart_after(Duration::ZERO).await;
    eventually("the old run is deleted", async || {
        (team.get(&path(&ancient, "")).await.status == 404).then_some(())
    })
    .await;
    assert_eq!(
        each(&team.list(&thread(&recent, "/messages")).await, "text"),
        ["middle", "ok", "recent", "ok"]
    );
    let _oa = oa.restart_after(DAY * 91).await;
    eventually("the thread is deleted", async || team.list("threads").await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn an_image_that_the_model_has_taken_is_left_out_only_after_a_second_refusal() {
    let (oa, (model, _)) = (Oa::start().await, allergic("forbidden").await);
    let team = plain_team(&oa, &model, json!({})).await;
    with_image(&team, "good", "pixels").await;
    for (refusals, is_kept) in [(1, true), (2, false)] {
        for _ in 0..refusals {
            assert_failed(&say(&team, "forbidden").await, "request_rejected", "cannot take that");
        }
        assert_eq!(say(&team, "next").await["output"], "ok");
        assert_eq!(model.last().body.to_string().contains("cGl4ZWxz"), is_kept);
    }
}

#[tokio::test]
async fn a_retry_of_a_retry_sends_the_input_once() {
    let (oa, (model, cured)) = (Oa::start().await, allergic("forbidden").await);
    let team = plain_team(&oa, &model, json!({})).await;
    say(&team, "one").await;
    let mut run = say(&team, "forbidden").await;
    for is_cured in [false, true] {
        cured.store(is_cured, Ordering::Relaxed);
        run = team.finished(&team.post(&path(&run, "/retry"), json!({})).await.expect(202)).await;
        assert_eq!(model.last().said_by("user"), ["one", "forbidden"]);
    }
    assert_eq!(say(&team, "two").await["output"], "ok");
    assert_eq!(model.last().said_by("user"), ["one", "forbidden", "two"]);
}

#[tokio::test]
async fn a_refusal_of_the_model_or_an_option_takes_no_message_out_of_the_thread() {
    let model = Model::scripted(|turn| match turn.said_by("user").pop().unwrap().as_str() {
        "one" => Reply::error(404, "not_found_error", "no such model"),
        "two" => {
            Reply::raw(400, json!({"error": {"message": "Only 1 is supported.", "param": "temperature"}}))
        }
        "three" => Reply::error(400, "invalid_request_error", "tools.0.input_schema: it is too deep"),
        _ => Reply::text("ok"),
    });
    let (oa, model) = (Oa::start().await, model.await);
    let team = plain_team(&oa, &model, json!({})).await;
    for input in ["one", "two", "three"] {
        assert_failed(&say(&team, input).await, "request_rejected", "");
    }
    say(&team, "four").await;
    assert_eq!(model.last().said_by("user").join("\n\n"), "one\n\ntwo\n\nthree\n\nfour");
}
