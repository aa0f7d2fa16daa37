//! Runs for end users, `oa users`, `oa memories` and `oa audit`.

use super::*;

/// Has all that a path, a query or a shell could mistake.
const USER: &str = "crm|a/b#d%2F&e+f'é";

async fn team(oa: &Oa) -> (Team, Model) {
    let model = Model::scripted(|turn| Reply::text(turn.said_by("user").join(" "))).await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "a"})).await;
    (team, model)
}

#[tokio::test]
async fn a_user_has_runs_threads_and_a_token_until_they_are_erased() {
    let oa = Oa::start().await;
    let (team, _model) = team(&oa).await;
    let command = |line: &str| cli(&oa, &team, &line.replace("USER", USER));
    let start = "runs start TEAM a one --thread t --user USER --metadata plan=a=b --follow -o json";
    let run = command(start).run().await.json();
    assert_eq!([&run["user"], &run["metadata"]], [&json!(USER), &json!({"plan": "a=b"})]);
    assert_eq!(command("chat TEAM a --thread t").stdin("other\n").run().await.ok().stdout, "other\n");
    let chat = command("chat TEAM a --thread t --user USER").stdin("two\n").run().await.ok();
    assert_eq!(chat.stdout, "one two\n");
    assert_contains(chat.stderr, r"--user='crm|a/b#d%2F&e+f'\''é'");
    for (list, lines) in [("runs list TEAM --user USER", 2), ("threads list TEAM --user USER", 1)] {
        let table = command(list).run().await.ok().stdout;
        assert_eq!((table.matches(USER).count(), table.lines().count()), (lines, lines + 1), "{table}");
    }

    let token = command("users token TEAM USER --agent a --ttl 600").run().await.ok().stdout;
    let as_user = || command("chat TEAM a --thread t").env("OA_TOKEN", token.trim()).stdin("three\n");
    assert_eq!(as_user().run().await.ok().stdout, "one two three\n");
    assert_eq!(command("users get TEAM USER -o json").run().await.json()["id"], USER);

    command("users delete TEAM USER").run().await.ok();
    command("users get TEAM USER").run().await.failed("not_found");
    as_user().run().await.failed("unauthenticated");
    assert_eq!(each(&team.list("runs").await, "input"), ["other"]);
    let audit = command("audit TEAM --user USER").run().await.ok().stdout;
    assert!(audit.lines().count() == 2 && audit.contains("erase") && !audit.contains(USER), "{audit}");
}

#[tokio::test]
async fn a_credential_reaches_its_server_and_is_never_an_argument() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let model = Model::scripted(|turn| match turn.results().len() {
        0 => Reply::call("ask_user", json!({"question": "Now?"})),
        1 => Reply::call("s__echo", json!({"text": "hi"})),
        _ => Reply::text("done"),
    });
    let model = model.await;
    let (team, origin) = (oa.team_with(&model).await, url::Url::parse(&mcp.url).unwrap().origin());
    let command = |line: &str| cli(&oa, &team, &line.replace("ORIGIN", &origin.ascii_serialization()));
    command(&format!("mcp-servers create TEAM s --url {} --auth caller", mcp.url)).run().await.ok();
    team.add_agent(json!({"name": "a", "ask_user": true, "mcp_servers": [{"name": "s"}]})).await;
    let last_token = || {
        let call = mcp.hits().into_iter().rfind(|hit| hit.json()["method"] == "tools/call");
        call.unwrap().header("authorization").to_owned()
    };

    command("chat TEAM a --credential-env ORIGIN=KEY")
        .env("KEY", "first")
        .stdin("go\nyes\n")
        .run()
        .await
        .ok();
    assert_eq!(last_token(), "Bearer first");
    for (flags, sent) in [("", "Bearer second"), ("--credential ORIGIN", "Bearer third")] {
        let run =
            command("runs start TEAM a go --credential ORIGIN -o json").stdin("second\n").run().await.json();
        let wait = team.waiting_for(&run, "question").await;
        let answer = format!("waits answer TEAM {} yes {flags}", text(&wait["id"]));
        command(&answer).stdin("third").run().await.ok();
        team.finished(&run).await;
        assert_eq!(last_token(), sent);
    }

    for (line, fault) in [
        ("runs start TEAM a go --credential ORIGIN=hunter2", "only the origin"),
        ("runs start TEAM a go --credential hunter2", "with no path"),
        ("runs start TEAM a go --credential-env ORIGIN=hunter2", "is not set"),
        ("chat TEAM a --credential ORIGIN", "--credential-env"),
        ("runs retry TEAM --status failed --credential ORIGIN", "--user"),
    ] {
        assert!(!command(line).run().await.failed(fault).stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn notes_are_added_searched_and_deleted() {
    let oa = Oa::start().await;
    let (team, _model) = team(&oa).await;
    let command = |line: &str| cli(&oa, &team, &line.replace("USER", USER));
    let add =
        async |note: &str| command("memories add TEAM - --user USER").stdin(note).run().await.ok().stdout;
    let bicycle = add("Rides a bicycle\u{1b}[2J\n").await;
    add("Drinks tea").await;
    command("memories add TEAM Closed --agent a").run().await.ok();
    command("memories add TEAM Nobody's").run().await.failed("--user");
    command("memories list TEAM --search tea").run().await.failed("--user");

    let found = command("memories list TEAM --user USER --search bicycles").run().await.ok().stdout;
    assert_contains(found.lines().nth(1).unwrap(), "Rides a bicycle\\u001b[2J");
    command(&format!("memories delete TEAM {bicycle}")).run().await.ok();
    let left = command("memories list TEAM -o json").run().await.json();
    assert_eq!(each(left.as_array().unwrap(), "text"), ["Closed", "Drinks tea"]);
}

#[tokio::test]
async fn a_run_is_erased_and_the_audit_says_so() {
    let oa = Oa::start().await;
    let (team, _model) = team(&oa).await;
    let run = team.run("a", "go").await;
    cli(&oa, &team, &format!("runs delete TEAM {}", text(&run["id"]))).run().await.ok();
    assert_eq!(team.list("runs").await, [] as [Value; 0]);
    let audit = cli(&oa, &team, "audit TEAM --kind run --since 2020-01-01 -o json").run().await.json();
    assert_eq!(each(audit.as_array().unwrap(), "name"), [run["id"].clone()]);
}

#[tokio::test]
async fn end_users_and_a_triggers_user_are_set_by_flags_and_by_files() {
    let oa = Oa::start().await;
    let (team, _model) = team(&oa).await;
    for change in
        ["origins=[https://shop.example] end_users.return_url=https://shop.example", "runs_per_hour=5"]
    {
        cli(&oa, &team, &format!("settings set TEAM end_users.{change}")).run().await.ok();
    }
    cli(&oa, &team, "settings set TEAM end_users.return_url=").run().await.ok();
    cli(&oa, &team, "triggers create TEAM t --agent a --input go --user {{event.who}}").run().await.ok();
    let files = folder(&[
        ("team.yaml", "end_users: {runs_per_hour: 5, origins: ['https://shop.example']}"),
        ("triggers/t.yaml", "name: t\nagent: a\ninput: go\nuser: '{{event.who}}'"),
        ("agents/a.yaml", "name: a\nmodel: test/scripted"),
    ]);
    let apply = || cli(&oa, &team, "apply TEAM -f .").dir(&files).run();
    assert_contains(apply().await.ok().stdout, "is up to date");
    write(files.path(), "team.yaml", "end_users: {issuer: 'https://id.example'}");
    apply().await.failed("give all of");
    write(files.path(), "team.yaml", "end_users: null");
    apply().await.ok();
    assert_eq!(team.get("settings").await.expect(200)["end_users"], Value::Null);
}
