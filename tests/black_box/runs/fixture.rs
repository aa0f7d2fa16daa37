//! Data folders that earlier versions wrote, which every later one must open and finish.

mod writing;

use std::path::{Path, PathBuf};
use std::time::Duration;

use oa_domain::Timestamp;
use oa_domain::limits::DEFAULT_WAIT;
use tempfile::TempDir;

use super::*;

/// Each folder with runs in every state, and a time just after it was written.
const WITH_RUNS: [(&str, &str); 1] = [("format-1", "2026-12-26T04:54:00Z")];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures")
}

fn copy_folder(from: &Path, to: &Path) {
    for file in
        walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|f| f.file_type().is_file())
    {
        let copy = to.join(file.path().strip_prefix(from).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), copy).unwrap();
    }
}

async fn server(gate: &Gate) -> Mcp {
    let slow = McpReply::text("slow").after(gate);
    Mcp::builder().echo().tool("slow", move |_| slow.clone()).start().await
}

/// A copy of a fixture, on a clock of its own.
struct Opened(Clocked);

impl Opened {
    async fn at(fixture: &str, now: Timestamp) -> Self {
        let data = TempDir::new().unwrap();
        copy_folder(&fixtures().join(fixture), data.path());
        Self(Clocked::serve(data, now).await)
    }

    /// Gives the tools' server its new address, and starts afresh so that no worker remembers the old.
    async fn with_tools_at(self, mcp: &Mcp) -> Self {
        self.team().put("mcp-servers/tools", json!({"name": "tools", "url": mcp.url})).await.expect(200);
        Self(self.0.restart_after(Duration::ZERO).await)
    }

    fn team(&self) -> Team {
        self.0.existing_team("kept")
    }
}

#[tokio::test]
async fn live_runs_finish_and_make_the_calls_that_are_approved_in_time() {
    for (fixture, written) in WITH_RUNS {
        let made = finish_live_runs(fixture, written.parse().unwrap(), "approved").await;
        assert_eq!(made, ["echo"; 3], "{fixture}");
    }
}

#[tokio::test]
async fn live_runs_finish_without_the_calls_whose_approvals_have_expired() {
    for (fixture, written) in WITH_RUNS {
        let years_later = written.parse::<Timestamp>().unwrap() + DEFAULT_WAIT * 200;
        assert_eq!(
            finish_live_runs(fixture, years_later, "This call was not made").await,
            [""; 0],
            "{fixture}"
        );
    }
}

/// Gives the tools that were called. `asked_runs_say` is in the output of each run that was waiting.
async fn finish_live_runs(fixture: &str, now: Timestamp, asked_runs_say: &str) -> Vec<String> {
    let (opened, mcp) = (Opened::at(fixture, now).await, server(&Gate::new()).await);
    let team = opened.team();
    let (burst, runs): (Vec<_>, Vec<_>) =
        team.list("runs?root=true").await.into_iter().partition(|run| run["input"] == "queued");
    let mut were_queued = 0;
    for run in &burst {
        let run = team.finished(run).await;
        assert_eq!(run["output"], "queued");
        were_queued += usize::from(text(&run["started_at"]).parse::<Timestamp>().unwrap() >= now);
    }
    assert_ne!(were_queued, 0, "the folder has no run that had not begun");
    let run = |input: &str| runs.iter().find(|run| text(&run["input"]).starts_with(input)).unwrap();
    assert_eq!((runs.len(), &run("cancelled")["status"]), (9, &json!("cancelled")));
    assert_eq!(text(&team.finished(run("succeeded")).await["input"]).len(), 140_009);
    assert_eq!(team.finished(run("thinking")).await["output"], "thinking, steered");
    assert_eq!(team.finished(run("backing off")).await["output"], "backing off");
    assert_eq!(team.finished(run("calling")).await["output"], "Error: The outcome of this call is unkno");

    let opened = opened.with_tools_at(&mcp).await;
    let team = opened.team();
    for approval in team.list("approvals").await {
        let _ = team.post(&format!("approvals/{}", text(&approval["id"])), json!({"approve": true})).await;
    }
    for input in ["waiting", "delegating", "scripting"] {
        assert_contains(text(&team.finished(run(input)).await["output"]), asked_runs_say);
    }
    let retried = team.post(&path(run("failed"), "/retry"), json!({})).await.expect(202);
    assert_eq!(team.finished(&retried).await["output"], "failed");
    let next =
        team.post("runs", json!({"agent": "a", "input": "next", "thread": "succeeded"})).await.expect(202);
    assert_eq!(team.finished(&next).await["output"], "succeeded..........., next");
    let threads = team.list("threads?name=succeeded").await;
    let said = team.list(&format!("threads/{}/messages", text(&threads[0]["id"]))).await;
    assert_eq!(
        (each(&said, "role"), &said[2]["text"]),
        (["user", "assistant"].repeat(2).into_iter().map(Value::from).collect(), &json!("next"))
    );
    assert_eq!(team.list("graph/search?q=scripts").await[0]["name"], "coder");
    mcp.calls().into_iter().map(|(tool, _)| tool).collect()
}

#[tokio::test]
async fn its_runs_requests_can_be_read_and_its_runs_forked() {
    let (opened, _) = with_resources().await;
    let team = opened.team();
    let runs = team.list("runs?status=succeeded").await;
    assert!(!runs.is_empty());
    for run in runs {
        let request = team.get(&path(&run, "/requests/1")).await.expect(200);
        assert!(each(request["messages"].as_array().unwrap(), "text").contains(&run["input"]), "{request:#}");
        let trial = team.post(&path(&run, "/fork"), json!({"step": run["steps"]})).await.expect(202);
        let trial = team.finished(&trial).await;
        assert_eq!(
            [&trial["comparison"]["verdict"], &trial["output"]],
            [&json!("same"), &run["output"]],
            "{trial:#}"
        );
    }
}

/// What the release that wrote the folder answered, by path.
async fn with_resources() -> (Opened, Value) {
    let replies = std::fs::read(fixtures().join("format-1-resources/replies.json")).unwrap();
    let replies: Value = serde_json::from_slice(&replies).unwrap();
    let written: Timestamp = text(&replies["runs"]["items"][0]["finished_at"]).parse().unwrap();
    (Opened::at("format-1-resources", written + Duration::from_secs(60)).await, replies)
}

/// Replies may have gained fields.
#[track_caller]
fn assert_still_says(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (_, Value::Object(fields)) => {
            fields
                .iter()
                .for_each(|(key, then)| assert_still_says(&now[key], then, &format!("{place}/{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_still_says(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[tokio::test]
async fn every_kind_of_resource_reads_as_it_did() {
    let (opened, replies) = with_resources().await;
    for (path, then) in replies.as_object().unwrap() {
        assert_still_says(&opened.team().get(path).await.expect(200), then, path);
    }
}

#[tokio::test]
async fn a_key_that_was_used_in_format_1_still_gives_its_run_to_its_caller_alone() {
    let (opened, replies) = with_resources().await;
    let start = async |team: &Team| {
        let request = team.request("POST", "runs").header("idempotency-key", "42");
        Answer::of(request.json(&json!({"agent": "a", "input": "keyed"}))).await.expect(202)["id"].take()
    };
    let (team, runs) = (opened.team(), each(replies["runs"]["items"].as_array().unwrap(), "id"));
    assert!(runs.contains(&start(&team).await));
    assert!(!runs.contains(&start(&team.member("other", "runner").await).await));
}

#[tokio::test]
async fn a_rule_from_format_1_that_could_never_be_met_asks_and_can_be_exported() {
    let mcp = writing::refunds().await;
    let opened = with_resources().await.0.with_tools_at(&mcp).await;
    let run = opened.team().run("a", "refunding").await;
    assert_eq!((&run["pending_approvals"][0]["arguments"], mcp.calls()), (&json!({"amount": 5000}), vec![]));
    let export = Command::new(["export", "kept", "-f", "team"]).env("OA_TOKEN", &opened.0.token);
    export.env("OA_SERVER", opened.team().server()).run().await.ok();
}

#[tokio::test]
async fn a_trigger_whose_agent_was_deleted_in_format_1_does_not_start_a_namesake() {
    let (opened, _) = with_resources().await;
    opened.team().post("triggers/orphan/fire", json!({})).await.refused(422, "`reused` was deleted");
}

#[tokio::test]
async fn a_thread_from_format_1_is_listed_and_can_be_deleted_with_its_runs() {
    let (fixture, written) = WITH_RUNS[0];
    let opened = Opened::at(fixture, written.parse().unwrap()).await;
    let team = opened.team();
    let threads = team.list("threads").await;
    assert!(each(&threads, "name").contains(&json!("succeeded")), "{threads:?}");
    for thread in &threads {
        team.delete(&format!("threads/{}", text(&thread["id"]))).await.expect(204);
    }
    assert!(team.list("runs").await.iter().all(|run| run["thread"].is_null()));
}

#[tokio::test]
async fn each_message_of_a_thread_from_format_1_has_its_own_run_time_and_files() {
    let runs = std::fs::read(fixtures().join("format-1-thread/runs.json")).unwrap();
    let runs: Vec<Value> = serde_json::from_slice(&runs).unwrap();
    let written: Timestamp = text(&runs[2]["finished_at"]).parse().unwrap();
    let opened = Opened::at("format-1-thread", written + Duration::from_secs(60)).await;
    let team = opened.team();
    let next = say(&team, "four").await;
    let said = team.list(&format!("threads/{}/messages?limit=3", text(&next["thread_id"]))).await;
    assert_eq!(said.len(), 8);
    for (exchange, run) in said.chunks(2).zip(&runs) {
        assert_eq!(each(exchange, "text"), [run["input"].clone(), run["output"].clone()]);
        assert_eq!(each(exchange, "at"), [run["created_at"].clone(), run["finished_at"].clone()]);
        assert_eq!(each(exchange, "run"), [run["id"].clone(), run["id"].clone()]);
    }
    assert_eq!(said[2]["files"][0]["content_type"], "image/png");
    let heard = text(&say(&team, "five").await["output"]).to_owned();
    assert!(heard.starts_with("one, two") && heard.ends_with(", three, four, five"), "{heard}");
}
