use std::fs;

use tempfile::TempDir;

use super::*;

fn test_file(dir: &TempDir, source: &str, flags: &[&str]) -> Command {
    fs::write(dir.path().join("p.ts"), source).unwrap();
    Command::new(["plugins", "test", "p.ts"].iter().chain(flags)).dir(dir)
}

#[tokio::test]
async fn init_writes_a_plugin_that_passes_its_test_and_never_overwrites_one() {
    let dir = TempDir::new().unwrap();
    let init = || Command::new(["plugins", "init", "acme"]).dir(&dir).run();
    init().await.ok();
    assert_contains(
        fs::read_to_string(dir.path().join("oa-plugin.d.ts")).unwrap(),
        "interface CompletionRequest",
    );
    let tested = Command::new(["plugins", "test", "acme.ts", "--input", "ping"]).dir(&dir).run().await.ok();
    assert_contains(&tested.stdout, "kind acme");
    assert_contains(&tested.stdout, "complete \"ping\"");

    fs::write(dir.path().join("acme.ts"), "mine").unwrap();
    init().await.failed("exists");
    assert_eq!(fs::read_to_string(dir.path().join("acme.ts")).unwrap(), "mine");
}

#[tokio::test]
async fn test_calls_every_handler_and_fails_if_one_does() {
    let dir = TempDir::new().unwrap();
    let offline = include_str!("../../../docs/examples/support/plugins/offline.ts");
    let source = format!("{offline}modelProvider.embed = () => ({{vectors: []}})");
    let output = test_file(&dir, &source, &["-o", "json"]).run().await.failed("1 handler failed");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let results = report["results"].as_array().unwrap();
    assert_eq!(each(results, "ok"), [true, true, true, true, false]);
    assert_contains(text(&results[4]["detail"]), "0 vectors for 1");
    test_file(&dir, &source, &["--handler", "score"]).run().await.ok();
}

#[tokio::test]
async fn test_takes_settings_and_shows_what_was_printed_without_the_secret() {
    let (dir, vendor) = (TempDir::new().unwrap(), Site::start(|hit| hit.header("x-key").to_owned()).await);
    let manifest = "egress: [{setting: 'url'}], settings: [{key: 'url', title: 'URL', type: 'string'}, \
        {key: 'n', title: 'N', type: 'number'}, {key: 'apiKey', title: 'Key', type: 'secret', required: true}]";
    let source = plugin(
        manifest,
        "modelProvider.complete = async () => {
            const {body} = await host.fetch({url: host.settings.get('url'), headers: {'x-key': host.settings.getSecret('apiKey')}});
            console.log(body, host.settings.get('n') + 1, '\\x1b[2J');
            return say(body);
        }",
    );
    test_file(&dir, &source, &[]).run().await.failed("`apiKey` (Key) is required");
    test_file(&dir, &source, &["--check"]).run().await.ok();

    let url = format!("url={}", vendor.url);
    let flags = ["--set", &url, "--set", "n=2", "--secret-env", "apiKey=KEY", "--allow-net", "127.0.0.0/8"];
    let output = test_file(&dir, &source, &flags).env("KEY", "sk-hush").run().await.ok();
    assert_eq!(vendor.hits()[0].header("x-key"), "sk-hush");
    assert_contains(&output.stderr, "complete: [secret] 3");
    let shown = output.stdout + &output.stderr;
    assert!(!shown.contains("sk-hush") && !shown.contains('\x1b'), "{shown}");
}

#[tokio::test]
async fn test_names_the_file_and_line_of_what_publishing_would_refuse() {
    let dir = TempDir::new().unwrap();
    test_file(&dir, "\u{feff}// one\r\nconst a: = 1", &[]).run().await.failed("p.ts: line 2");
}
