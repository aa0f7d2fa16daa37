//! Files that go to a child, and come back.

use super::*;

fn delegate(task: &[&str], files: Value) -> Value {
    json!(["delegate", {"agent": "child", "task": commands(task), "files": files}])
}

#[tokio::test]
async fn a_child_gets_only_the_files_named_and_none_of_its_own_replaces_another() {
    let oa = Oa::start().await;
    let desk = Desk::with_workspace(&oa).await;
    desk.team.add_agent(json!({"name": "child", "workspace": true})).await;
    desk.team.add_agent(json!({"name": "parent", "workspace": true, "delegation": "team"})).await;
    let report =
        ["find inputs -type f | sort > outputs/r.txt; cat $(find inputs -name \"*.txt\") >> outputs/r.txt"];
    let turns = json!([
        [
            bash("mkdir d; echo 1 > d/a.txt; echo 2 > b.txt; echo private > c; cp inputs/i.pdf d"),
            delegate(&report, json!(["/work/d"])),
            delegate(&report, json!(["b.txt"]))
        ],
        [delegate(&report, json!(["b.text"]))],
    ]);
    let run = desk
        .run(json!({"agent": "parent", "input": turns.to_string()}), &[("i.pdf", &samples::pdf("Total"))])
        .await;
    assert_contains(&desk.last_results(1)[0], "did you mean `b.txt`?");
    assert!(desk.model.requests().iter().any(|turn| turn.input().contains("find inputs")
        && turn.input().contains("a.txt (2 bytes)")
        && turn.input().contains("Total")));
    let mut reports =
        vec![download(&desk.team, &run, "r.txt").await, download(&desk.team, &run, "r-2.txt").await];
    reports.sort();
    assert_eq!(reports, [&b"inputs/b.txt\n2\n"[..], b"inputs/d/a.txt\ninputs/d/i.pdf\n1\n"]);
}

#[tokio::test]
async fn hub_passes_attachments_on_and_lists_what_came_back() {
    let oa = Oa::start().await;
    let desk = Desk::with_workspace(&oa).await;
    desk.team.add_agent(json!({"name": "child", "workspace": true})).await;
    desk.team.patch("settings", json!({"default_model": MODEL})).await.expect(200);
    let input = json!([[delegate(&["cat inputs/* > outputs/all"], Value::Null)]]).to_string();
    let run =
        desk.run(json!({"agent": "hub", "input": input}), &[("a.bin", b"\0\x01"), ("b.txt", b"b\r\n")]).await;
    assert_eq!(download(&desk.team, &run, "all").await, b"\0\x01b\n");
    assert_eq!(run["warnings"], json!([]));
}
