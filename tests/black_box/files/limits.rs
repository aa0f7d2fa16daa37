//! Commands that would never end, or take all that there is.

use super::*;

const ZIP_BOMB: &str = "python3 -c \"import zipfile as z
with z.ZipFile('/tmp/z', 'w', z.ZIP_DEFLATED, compresslevel=1) as made: made.writestr('x', bytes(20_000_000))
for n in range(1000): z.ZipFile('/tmp/z').extractall(f'd{n}')\"";

async fn assert_stopped(commands: &[(&str, &str)]) {
    let oa = Oa::dev().await;
    let desk = Desk::with_workspace(&oa).await;
    desk.sh("t", &["echo before > a"]).await;
    for (command, cause) in commands {
        let results = desk.sh("t", &[&format!("echo after > a; touch b; {command}"), "ls; cat a"]).await;
        assert_contains(&results[0], "The command was stopped");
        assert_contains(&results[0], cause);
        assert_eq!(results[1], "a\ninputs\noutputs\nbefore\n", "{command}");
    }
    oa.assert_memory_stayed_bounded();
}

#[tokio::test]
async fn a_runaway_shell_is_stopped_and_leaves_the_files_as_they_were() {
    assert_stopped(&[
        ("while :; do :; done", "loop iterations"),
        (":(){ :|:& };:", "bash: "),
        ("f() { f; }; f", "depth"),
        ("yes", "output limit"),
        ("seq 200000 | wc -l", "line limit"),
        ("if then", "parse error"),
    ])
    .await;
}

#[tokio::test]
async fn endless_output_and_a_full_workspace_are_stopped() {
    assert_stopped(&[
        ("python3 -c \"while True: print('x' * 100_000)\" > big", "printed more"),
        ("python3 -c \"open('m', 'wb').write(bytes(10_000_000))\"; for n in {1..30}; do cp m m$n; done; rm m*", "limit of 256 MiB"),
        (ZIP_BOMB, "limit of 256 MiB"),
        ("touch f{1..5000} g{1..5001}", "limit of 10000 files"),
    ])
    .await;
}

#[tokio::test]
async fn python_that_wants_too_much_memory_gets_an_error() {
    let oa = Oa::dev().await;
    let desk = Desk::with_workspace(&oa).await;
    assert_contains(&desk.sh("t", &["python3 -c 'bytearray(900_000_000)'"]).await[0], "MemoryError");
}

#[tokio::test]
async fn an_endless_source_that_is_cut_short_passes_no_limit() {
    let oa = Oa::dev().await;
    let desk = Desk::with_workspace(&oa).await;
    let lines = ["yes | head -2", "seq 1000000 | head -1", "while :; do echo a; done | head -1"];
    assert_eq!(desk.sh("t", &lines).await, ["y\ny\n", "1\n", "a\n"]);
}
