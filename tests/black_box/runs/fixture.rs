//! Data folders that earlier versions wrote, which every later one must open and finish.

use std::path::{Path, PathBuf};

use oa_domain::Timestamp;

use super::*;

/// A model with no server, whose address would be stale by now. It stalls while the folder is written.
const PLUGIN: &str = r#"
globalThis.manifest = {
  modelProvider: {kindId: "kept", displayName: "Kept"},
  settings: [{key: "stallUntil", title: "Stall until", type: "number"}, {key: "key", title: "Key", type: "secret"}],
};
modelProvider.complete = ({messages}, tools) => {
  const said = messages.filter((message) => message.role === "user").map((message) => message.content);
  const last = messages.at(-1), stalling = Date.now() < host.settings.get("stallUntil");
  const reply = (text, name, args) => ({
    schemaVersion: 1, usage: {inputTokens: 10, outputTokens: 5, cachedTokens: 0},
    assistant: {text, toolCalls: name ? [{id: "c", name, argumentsJson: JSON.stringify(args)}] : []},
    stopReason: name ? "tool_calls" : "stop",
  });
  if (host.settings.getSecret("key") !== "not-a-real-key") return tools.fail("keyRejected", "wrong key");
  if (last.role === "tool") return reply(last.content.slice(0, 40));
  switch (said[0]) {
    case "thinking": while (stalling) {} break;
    case "backing off": if (stalling) return tools.fail("rateLimited", "later"); break;
    case "failed": if (stalling) return tools.fail("noCredit", "none"); break;
    case "calling": return reply("", "tools__slow", {});
    case "waiting": case "cancelled": return reply("", "tools__echo", {text: "approved"});
    case "delegating": return reply("", "delegate", {agent: "a", task: "waiting"});
    case "scripting": return reply("", "run_code", {code: "return await tools.tools__echo({text: 'approved'})"});
  }
  return reply(said.map((text) => text.slice(0, 20)).join(", "));
};
"#;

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

#[tokio::test]
async fn a_folder_in_format_1_opens_whole_and_its_runs_finish() {
    let (mut oa, mcp) = (Oa::dev().await, server(&Gate::new()).await);
    oa.kill().await;
    std::fs::remove_dir_all(oa.data()).unwrap();
    copy_folder(&fixtures().join("format-1"), &oa.data());
    let opened = Timestamp(0) + std::time::UNIX_EPOCH.elapsed().unwrap();
    oa.restart().await;
    let team = oa.existing_team("kept");
    team.put("mcp-servers/tools", json!({"name": "tools", "url": mcp.url})).await.expect(200);

    let (burst, runs): (Vec<_>, Vec<_>) =
        team.list("runs?root=true").await.into_iter().partition(|run| run["input"] == "queued");
    let mut were_queued = 0;
    for run in &burst {
        let run = team.finished(run).await;
        assert_eq!(run["output"], "queued");
        were_queued += usize::from(text(&run["started_at"]).parse::<Timestamp>().unwrap() >= opened);
    }
    assert_ne!(were_queued, 0, "the folder has no run that had not begun");
    let run = |input: &str| runs.iter().find(|run| text(&run["input"]).starts_with(input)).unwrap();
    assert_eq!((runs.len(), &run("cancelled")["status"]), (9, &json!("cancelled")));
    assert_eq!(text(&team.finished(run("succeeded")).await["input"]).len(), 140_009);
    assert_eq!(team.finished(run("thinking")).await["output"], "thinking, steered");
    assert_eq!(team.finished(run("backing off")).await["output"], "backing off");
    assert_eq!(team.finished(run("calling")).await["output"], "Error: The outcome of this call is unkno");
    // The worker may remember the server's old address for a moment, so it is started afresh.
    oa.restart().await;
    for approval in team.list("approvals").await {
        let _ = team.post(&format!("approvals/{}", text(&approval["id"])), json!({"approve": true})).await;
    }
    // A week after the folder was written, its approvals can only expire.
    let asked = team.events_of(run("waiting"), "approval_requested").await.remove(0);
    let expires_at: Timestamp = text(&asked["approval"]["expires_at"]).parse().unwrap();
    let in_time = Timestamp(0) + std::time::UNIX_EPOCH.elapsed().unwrap() < expires_at;
    for input in ["waiting", "delegating", "scripting"] {
        let output = team.finished(run(input)).await["output"].take();
        assert_contains(text(&output), if in_time { "approved" } else { "This call was not made" });
    }
    assert_eq!(
        Vec::from_iter(mcp.calls().into_iter().map(|(tool, _)| tool)),
        vec!["echo"; 3 * usize::from(in_time)]
    );

    let retried = team.post(&path(run("failed"), "/retry"), json!({})).await.expect(202);
    assert_eq!(team.finished(&retried).await["output"], "failed");
    let next =
        team.post("runs", json!({"agent": "a", "input": "next", "thread": "succeeded"})).await.expect(202);
    assert_eq!(team.finished(&next).await["output"], "succeeded..........., next");
    assert_eq!(team.list("graph/search?q=scripts").await[0]["name"], "coder");
}

/// Its model stalls for a minute, so the new folder can be tried only after that.
#[tokio::test]
#[ignore = "writes tests/fixtures/new; run it once for each new format, and never replace an old folder"]
async fn write_a_folder_with_runs_in_every_state() {
    let (mut oa, gate) = (Oa::dev().await, Gate::new());
    let mcp = server(&gate).await;
    oa.post("/teams", json!({"name": "kept"})).await.expect(201);
    let team = oa.existing_team("kept");
    team.patch("settings", json!({"retention_days": 3650})).await.expect(200);
    team.post("plugins", json!({"source": PLUGIN})).await.expect(201);
    let stall_until = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 + 60_000;
    let settings = json!({"stallUntil": stall_until, "key": "not-a-real-key"});
    team.post("providers", json!({"name": "test", "kind": "kept", "settings": settings})).await.expect(201);
    team.add_server("tools", &mcp).await;
    let grant = json!([{"name": "tools", "ask": ["echo"]}]);
    team.add_agent(json!({"name": "a", "delegation": "team", "mcp_servers": grant})).await;
    team.add_agent(
        json!({"name": "coder", "description": "Writes scripts", "pattern": "code", "mcp_servers": grant}),
    )
    .await;

    let long =
        json!({"agent": "a", "input": format!("succeeded{}", ".".repeat(140_000)), "thread": "succeeded"});
    assert_eq!(team.finished(&team.post("runs", long).await.expect(202)).await["status"], "succeeded");
    assert_eq!(team.run("a", "failed").await["status"], "failed");
    for (agent, input) in [("a", "waiting"), ("a", "delegating"), ("coder", "scripting")] {
        assert_eq!(team.run(agent, input).await["status"], "waiting");
    }
    team.post(&path(&team.run("a", "cancelled").await, "/cancel"), json!({})).await.expect(200);
    team.start("a", "calling").await;
    gate.reached(1).await;
    let (thinking, backing_off) = (team.start("a", "thinking").await, team.start("a", "backing off").await);
    eventually("it starts", async || team.events_of(&thinking, "started").await.pop()).await;
    team.post(&path(&thinking, "/messages"), json!({"text": "steered"})).await.expect(200);
    eventually("it backs off", async || team.events_of(&backing_off, "retrying").await.pop()).await;
    // A run is queued only for a moment, so the kill comes amid a burst of starts.
    let burst =
        (0..16).map(|_| team.request("POST", "runs").json(&json!({"agent": "a", "input": "queued"})).send());
    let (_first, _unanswered) = futures::future::select_ok(burst).await.unwrap();
    oa.kill().await;
    copy_folder(&oa.data(), &fixtures().join("new"));
}
