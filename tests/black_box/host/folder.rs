//! The data folder of `oa dev`.

use std::path::Path;

use crate::support::*;

fn dev(data: &Path, listen: &str) -> Command {
    Command::new(["dev", "--listen", listen, "--data", data.to_str().unwrap()])
}

#[tokio::test]
async fn a_second_oa_dev_is_refused_the_folder_and_the_address() {
    let oa = Oa::dev().await;
    let team = oa.team().await;
    dev(&oa.data(), "127.0.0.1:0").run().await.failed("another `oa dev` is using");
    let elsewhere = tempfile::tempdir().unwrap();
    dev(elsewhere.path(), oa.server().trim_start_matches("http://")).run().await.failed("--listen");
    team.get("agents").await.expect(200);
}

#[tokio::test]
async fn a_folder_that_has_lost_its_key_is_not_given_a_new_one() {
    let mut oa = Oa::dev().await;
    oa.kill().await;
    let key = oa.data().join("key");
    std::fs::remove_file(&key).unwrap();
    dev(&oa.data(), "127.0.0.1:0").run().await.failed("missing or damaged");
    assert!(!key.exists());
}

#[tokio::test]
async fn a_damaged_database_is_named_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let (database, content) = (folder.path().join("store.db"), "not a database, ".repeat(100));
    std::fs::write(folder.path().join("key"), "00".repeat(32)).unwrap();
    std::fs::write(&database, &content).unwrap();
    dev(folder.path(), "127.0.0.1:0").run().await.failed("store.db");
    assert_eq!(std::fs::read_to_string(database).unwrap(), content);
}

#[tokio::test]
async fn a_vendors_variables_give_each_team_a_provider_whose_key_is_not_on_disk() {
    let model = Model::replying([Reply::text("done")]).await;
    let env = [("OLLAMA_HOST", model.url.as_str()), ("ANTHROPIC_API_KEY", "a-key-from-the-environment")];
    let oa = Oa::dev_with(&[], &env).await;
    let team = oa.team().await;
    assert_eq!(each(&team.list("providers").await, "name"), ["anthropic", "ollama"]);
    team.add_agent(json!({"name": "a", "model": "ollama/llama"})).await;
    assert_eq!(team.run("a", "go").await["output"], "done");

    let files = walkdir::WalkDir::new(oa.data()).into_iter().flatten().filter(|f| f.file_type().is_file());
    for file in files {
        let content = std::fs::read(file.path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains(env[1].1), "{}", file.path().display());
    }
}

#[tokio::test]
#[ignore = "it fills a disk, so tests/full-disk gives it a small one"]
async fn a_full_disk_is_named_and_loses_nothing() {
    let disk = std::env::var("OA_TEST_SMALL_DISK").expect("run this with tests/full-disk");
    let (mut oa, gate) = (Oa::dev().await, Gate::new());
    assert!(oa.data().starts_with(&disk));
    let mcp = Mcp::builder().echo().start().await;
    let call = Reply::call("tools__echo", json!({"text": "hi"})).after(&gate);
    let model = Model::replying([call, Reply::text("done")]).await;
    let team = oa.team_with(&model).await;
    team.add_server("tools", &mcp).await;
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "tools"}]})).await;
    let run = team.start("a", "go").await;
    gate.reached(1).await;

    let mut filler = tempfile::NamedTempFile::new_in(&disk).unwrap();
    let full = std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
    assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    gate.open();
    team.post("agents", json!({"name": "b", "model": MODEL})).await.expect(503);
    // For longer than a failing message usually lives.
    until("the step has failed six times", || oa.log().contains(r#""receive_count":6"#)).await;
    assert_contains(oa.log(), "disk is full");
    assert_eq!(mcp.calls(), []);

    drop(filler);
    assert_eq!(team.finished(&run).await["output"], "done");
    oa.restart().await;
    assert_eq!(each(&team.list("agents").await, "name"), ["a"]);
    assert_eq!((team.events_of(&run, "finished").await.len(), mcp.calls().len()), (1, 1));
}
