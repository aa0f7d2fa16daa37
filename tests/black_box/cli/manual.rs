//! The commands of the README, the tutorial and the guides, run as they are written.
//!
//! Every `sh` block is run, but for those marked `sh needs-account` and the lines that build or install
//! oa. The lines of a `text` block must be in the output of the block before it, with `…` for what varies.

use std::path::PathBuf;

use super::*;

const BUILDING: [&str; 4] = ["cargo ", "git ", ".ci/", "cli/release"];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Returns how many blocks it ran.
async fn follow_page(page: &str) -> usize {
    let home = TempDir::new().unwrap();
    std::os::unix::fs::symlink(repository().join("docs"), home.path().join("docs")).unwrap();
    let programs = program();
    let programs = programs.parent().unwrap().display();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    let (mut servers, mut output, mut ran) = (Vec::new(), None, 0);
    for block in read(&repository(), page).split("```").skip(1).step_by(2) {
        let block = block.replace("cargo run -- ", "oa ");
        let (language, body) = block.split_once('\n').unwrap();
        let lines =
            Vec::from_iter(body.lines().filter(|line| !BUILDING.iter().any(|it| line.starts_with(it))));
        match (language, output.take()) {
            ("sh", _) => {
                let (before, after) = split_at_dev(&lines);
                let mut printed = shell(before, home.path(), &path).await;
                if let Some(after) = after {
                    let dev = Command::new(["dev"])
                        .env("HOME", home.path())
                        .env("OA_LISTEN", "127.0.0.1:0")
                        .spawn();
                    dev.says("listening on").await;
                    servers.push(dev);
                    printed += &shell(after, home.path(), &path).await;
                }
                output = Some(printed).filter(|_| after.is_none());
                ran += usize::from(!lines.is_empty());
            }
            ("text", Some(printed)) => {
                body.lines()
                    .flat_map(|line| line.split('…'))
                    .for_each(|part| assert_contains(&printed, part.trim()));
            }
            _ => {}
        }
    }
    ran
}

/// A reader leaves `oa dev` running in another terminal.
fn split_at_dev<'a>(lines: &'a [&'a str]) -> (&'a [&'a str], Option<&'a [&'a str]>) {
    match lines.iter().position(|line| line.split(['#', '&']).next().unwrap().trim() == "oa dev") {
        Some(at) => (&lines[..at], Some(&lines[at + 1..])),
        None => (lines, None),
    }
}

async fn shell(lines: &[&str], home: &Path, path: &str) -> String {
    let script = lines.join("\n");
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(home).stdin(std::process::Stdio::null());
    let output = shell.env_clear().env("HOME", home).env("PATH", path).output().await.unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{script}\n{printed}");
    printed
}

#[tokio::test]
async fn the_tutorial_works_as_written() {
    assert!(follow_page("docs/tutorial.md").await >= 8);
}

#[tokio::test]
async fn the_guide_to_testing_works_as_written() {
    assert!(follow_page("docs/testing.md").await >= 9);
}

#[tokio::test]
async fn the_guide_to_a_support_chat_works_as_written() {
    assert!(follow_page("docs/guides/support-chat.md").await >= 3);
}

#[tokio::test]
async fn the_guide_to_a_document_pipeline_works_as_written() {
    assert!(follow_page("docs/guides/document-pipeline.md").await >= 3);
}

#[tokio::test]
async fn the_guide_to_a_scheduled_agent_works_as_written() {
    assert!(follow_page("docs/guides/scheduled-agent.md").await >= 3);
}

#[tokio::test]
async fn the_readme_works_as_written() {
    assert!(follow_page("README.md").await >= 2);
}
