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
