//! What commands see, and what is kept of their work.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_thread_keeps_its_files_and_no_other_sees_them() {
    let oa = Oa::start().await;
    let desk = Desk::with_workspace(&oa).await;
    let first = "mkdir -p notes/empty; echo one > notes/a; echo gone > b; ln -s notes/a link; chmod 700 notes/a; echo x > /tmp/t";
    desk.sh("t", &[first, "echo two >> notes/a; rm b; mv notes kept; ln -sf kept/a link"]).await;
    let listed =
        desk.sh("t", &["find /work /tmp | sort | tr '\\n' ' '", "cat link; stat -c %a kept/a"]).await;
    assert_eq!(
        listed[0],
        "/tmp /work /work/inputs /work/kept /work/kept/a /work/kept/empty /work/link /work/outputs "
    );
    assert_eq!(listed[1], "one\ntwo\n700\n");
    assert_eq!(desk.sh("other", &["ls"]).await, ["inputs\noutputs\n"]);
}

#[tokio::test]
async fn a_run_lists_what_it_made_or_changed_in_outputs_and_gives_it_to_its_user_alone() {
    let oa = Oa::start().await;
    let desk = Desk::with_workspace(&oa).await;
    let made = "mkdir outputs/sub; echo a,b > 'outputs/sub/März 1.csv'; echo 1 > outputs/old.txt; echo 1 > outputs/x; : > outputs/empty; echo 1 > draft";
    let first =
        desk.run(json!({"input": commands(&[made, "rm outputs/x"]), "thread": "t", "user": "u"}), &[]).await;
    assert_eq!(first["files"][2], json!({"path": "sub/März 1.csv", "size": 4, "content_type": "text/csv"}));
    assert_eq!(paths(&first), ["empty", "old.txt", "sub/März 1.csv"]);
    let second = desk
        .run(json!({"input": commands(&["echo 2 >> outputs/old.txt"]), "thread": "t", "user": "u"}), &[])
        .await;
    assert_eq!(paths(&second), ["old.txt"]);

    let (own, other) = (desk.team.end_user("u", &["a"]).await, desk.team.end_user("v", &["a"]).await);
    assert_eq!(own.finished(&first).await["files"], first["files"]);
    for (run, path, content) in [
        (&first, "old.txt", "1\n"),
        (&second, "old.txt", "1\n2\n"),
        (&first, "sub/März 1.csv", "a,b\n"),
        (&first, "empty", ""),
    ] {
        assert_eq!(download(&own, run, path).await, content.as_bytes());
    }
    for (who, path) in [(&other, "old.txt"), (&own, "..%2Fdraft"), (&own, "x")] {
        who.get(&format!("runs/{}/files/{path}", text(&first["id"]))).await.expect(404);
    }
}

#[tokio::test]
async fn commands_go_in_call_order_even_behind_an_approval() {
    let oa = Oa::start().await;
    let ask = json!([{"tool": "bash", "when": {"command": ["echo 2 >> log"]}}]);
    let desk = Desk::on(&oa, json!({"workspace": true, "ask": ask})).await;
    let turn = ["sleep 0.2; echo 1 >> log", "echo 2 >> log", "echo 3 >> log; exit 3", "cat log"].map(bash);
    let run = desk.start(json!({"input": json!([turn]).to_string()}), &[]).await;
    let approval = desk.team.waiting_for(&run, "approval").await;
    assert_eq!(each(&desk.team.events_of(&run, "tool_result").await, "call"), ["1.1"]);
    desk.team.resolve(&approval, json!({"approve": true})).await.expect(200);
    desk.team.finished(&run).await;
    assert_eq!(desk.last_results(2), ["Error: [exit status 3]", "1\n2\n3\n"]);
}

#[tokio::test]
async fn python_runs_a_skills_script_on_attachments_and_a_stored_result() {
    let (oa, model) = (Oa::start().await, obedient().await);
    let team = oa.team_with(&model).await;
    let script = "#!/usr/bin/env python3\nimport sys, yaml, pypdf, openpyxl, helper\nbook = openpyxl.Workbook()\n\
        book.active.append([pypdf.PdfReader(sys.argv[1]).pages[0].extract_text(), yaml.safe_load(open(sys.argv[2]))['n'] * helper.TWO])\n\
        book.save('outputs/a.xlsx')\nprint([cell.value for cell in openpyxl.load_workbook('outputs/a.xlsx').active[1]])";
    let entry = "---\nname: sheets\ndescription: d\n---\nRun it.";
    team.add_skill(&[("SKILL.md", entry), ("scripts/make.py", script), ("scripts/helper.py", "TWO = 2")])
        .await;
    team.add_agent(json!({"name": "a", "workspace": true, "skills": ["sheets"]})).await;
    let desk = Desk { model, team };
    let lines = [
        "/skills/sheets/scripts/make.py inputs/a.pdf inputs/b.yaml",
        "seq 20000",
        "wc -l < /results/$(ls /results)",
        "echo 1 > /skills/sheets/x",
    ];
    let run = desk
        .run(
            json!({"input": commands(&lines)}),
            &[("a.pdf", &samples::pdf("Total")), ("b.yaml", &samples::in_utf16("n: 21\n"))],
        )
        .await;
    let results = desk.last_results(4);
    assert_eq!([results[0].trim(), results[2].trim()], ["['Total', 42]", "20000"]);
    assert_contains(&results[3], "Read-only");
    assert!(download(&desk.team, &run, "a.xlsx").await.starts_with(b"PK"));
}

#[tokio::test]
async fn a_command_has_no_network_and_none_of_the_hosts_files_or_variables() {
    let (oa, site) = (
        Oa::dev_with(&["--allow-net", "127.0.0.0/8"], &[("HOSTS_OWN", "leak")]).await,
        Site::start(|_| "leak").await,
    );
    let desk = Desk::with_workspace(&oa).await;
    let (url, file) = (&site.url, oa.data().join("key").display().to_string());
    let tries = [
        format!("curl {url}"),
        format!("python3 -c \"import urllib.request as r; r.urlopen('{url}')\""),
        format!("cat {file}"),
        "printenv HOSTS_OWN".into(),
    ];
    for result in desk.sh("t", &tries.each_ref().map(String::as_str)).await {
        assert!(result.starts_with("Error: [exit status") && !result.contains("leak"), "{result}");
    }
    assert!(site.hits().is_empty());
}

#[tokio::test]
async fn a_command_stores_only_what_it_touches() {
    let oa = Oa::dev().await;
    let desk = Desk::with_workspace(&oa).await;
    desk.sh(
        "t",
        &[
            "python3 -c \"import os\nfor n in range(200): open(f'f{n}', 'wb').write(os.urandom(20_000))\"",
            "mkdir copy; cp f* copy",
        ],
    )
    .await;
    let before = stored(&oa.data());
    assert!((4_000_000..4_200_000).contains(&before), "{before}");
    let sums = desk.sh("t", &["cat f* | md5sum; mv f1 moved; echo new > g", "cat copy/f* | md5sum"]).await;
    assert_eq!(sums[0], sums[1]);
    assert!(stored(&oa.data()) - before < 10_000);
}

#[tokio::test]
async fn a_command_that_a_crash_cuts_short_takes_effect_once() {
    let mut oa = Oa::dev().await;
    let desk = Desk::with_workspace(&oa).await;
    let run = desk
        .start(json!({"input": commands(&["echo a >> log; sleep 2; echo b >> log", "cat log"])}), &[])
        .await;
    eventually("the command is under way", async || desk.team.events_of(&run, "tool_call").await.pop()).await;
    oa.restart().await;
    desk.team.finished(&run).await;
    assert_eq!(desk.last_results(1), ["a\nb\n"]);
}

#[tokio::test]
async fn a_retry_has_the_files_of_the_run_that_failed() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa, json!({"workspace": true, "max_steps": 1})).await;
    let input = commands(&["cat inputs/a.txt inputs/a.txt > outputs/b.txt"]);
    let failed = desk.team.finished(&desk.start(json!({"input": input}), &[("a.txt", b"x")]).await).await;
    assert_eq!(failed["error"]["code"], "max_steps");
    let retry = desk.team.post(&format!("runs/{}/retry", text(&failed["id"])), json!({})).await.expect(202);
    assert_eq!(download(&desk.team, &desk.team.finished(&retry).await, "b.txt").await, b"xx");
    assert_eq!(desk.model.last().input(), desk.model.requests()[0].input());
}

#[tokio::test]
async fn a_file_leaves_its_thread_with_the_run_that_wrote_it() {
    const DAYS: Duration = Duration::from_secs(50 * 24 * 60 * 60);
    let oa = Clocked::start().await;
    let desk = Desk::with_workspace(&oa).await;
    let old = desk
        .run(json!({"input": commands(&["echo 1 > old; echo 2 > kept; echo 3 > given"]), "thread": "t"}), &[])
        .await;
    let oa = oa.restart_after(DAYS).await;
    let middle = desk
        .run(
            json!({"input": commands(&["echo 2 >> kept; mv old moved; cp given outputs"]), "thread": "t"}),
            &[],
        )
        .await;
    let _oa = oa.restart_after(DAYS).await;
    eventually("the old run is deleted", async || {
        (desk.team.get(&format!("runs/{}", text(&old["id"]))).await.status == 404).then_some(())
    })
    .await;
    assert_eq!(desk.sh("t", &["ls; cat kept"]).await, ["inputs\nkept\noutputs\n2\n2\n"]);
    assert_eq!(download(&desk.team, &middle, "given").await, b"3\n");
}

#[tokio::test]
async fn a_long_thread_has_its_files_after_they_have_been_listed_whole() {
    let oa = Oa::dev().await;
    let desk = Desk::with_workspace(&oa).await;
    desk.sh("t", &["echo first > a; touch b{1..40}"]).await;
    for line in ["rm b*", "echo second > c", "rm c; echo third > d"] {
        desk.sh("t", &[line]).await;
    }
    assert_eq!(desk.sh("t", &["ls; cat a d"]).await, ["a\nd\ninputs\noutputs\nfirst\nthird\n"]);
}

#[tokio::test]
async fn the_tools_give_what_their_namesakes_would_or_say_that_they_cannot() {
    let oa = Oa::dev().await;
    let desk = Desk::with_workspace(&oa).await;
    let flushed = "import tempfile, zoneinfo\nwith tempfile.NamedTemporaryFile('w') as t: t.write('Asia/Tokyo'); t.flush(); print(zoneinfo.ZoneInfo(open(t.name).read()))";
    let cases = [
        (
            r#"echo '[{"p": 19.90}, {"p": 100.5}]' > p.json; jq -c --argjson n 99.5 'map(select(.p > $n)), .[0]' ./p.json"#,
            "[{\"p\":100.5}]\n{\"p\":19.90}\n",
        ),
        (r#"printf 'a\nb\n' | jq -Rr --arg x 1 '[., $x] | @csv'"#, "\"a\",\"1\"\n\"b\",\"1\"\n"),
        ("head -c 100000 /dev/urandom > a; cat a | tee b > /dev/null; cmp a b && wc -c < b", "100000\n"),
        ("mv -n a p.json 2> /dev/null; wc -c < p.json", "29\n"),
        ("zip a.zip a", "use python3 -m zipfile"),
        ("for n in {1..20000}; do :; done", "over the limit"),
        (&format!("python3 -c \"{flushed}\""), "Asia/Tokyo\n"),
    ];
    for (result, (_, wanted)) in desk.sh("t", &cases.map(|(command, _)| command)).await.iter().zip(cases) {
        assert_contains(result, wanted);
    }
}
