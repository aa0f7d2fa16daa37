#![cfg(unix)]

use super::*;

/// A server of a handshake revision. `env` reports two variables, and `quit` exits without answering.
pub(super) const SERVER: &str = r#"
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"env"},{"name":"quit"}]}' ;;
    *'"name":"env"'*) result='{"content":[{"type":"text","text":"'"$GREETING/$OA_ADMIN_TOKEN"'"}]}' ;;
    *'"name":"quit"'*) exit ;;
    *'"id":'*) echo '{"jsonrpc":"2.0","id":'"$id"',"error":{"code":-32601,"message":"unknown"}}'; continue ;;
    *) continue ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
done
"#;

pub(super) fn is_running(pid: &str) -> bool {
    std::process::Command::new("sh").args(["-c", "kill -0 $0", pid]).output().unwrap().status.success()
}

#[tokio::test]
async fn a_command_gets_its_own_variables_only_and_is_started_again_after_it_dies() {
    let bench = Bench::on(Oa::dev().await).await;
    bench.grant(json!({"name": "s", "command": ["sh", "-c", SERVER], "env": {"GREETING": "hello"}})).await;
    assert_eq!(bench.call("s__env", json!({})).await, "hello/");
    assert_contains(bench.call("s__quit", json!({})).await, "may or may not have taken effect");
    assert_eq!(bench.call("s__env", json!({})).await, "hello/");
}

#[tokio::test]
async fn a_command_that_cannot_serve_says_why() {
    let oa = Oa::dev().await;
    let team = oa.team().await;
    let add = async |command: Value| team.post("mcp-servers", json!({"name": "s", "command": command})).await;
    add(json!(["./no-such-program"])).await.refused(422, "`./no-such-program` cannot be started");
    add(json!(["sh", "-c", "exit 1"])).await.refused(502, "run it by hand");
}

#[tokio::test]
async fn a_command_stops_when_its_server_is_refused_or_deleted_or_its_team_is() {
    let (oa, folder) = (Oa::dev().await, tempfile::tempdir().unwrap());
    let team = oa.team().await;
    let server = |name: &str, script: &str| {
        let command = json!(["sh", "-c", format!("echo $$ >\"$0\"; {script}"), folder.path().join(name)]);
        json!({"name": name, "command": command})
    };
    let add = async |name: &str, script: &str| team.post("mcp-servers", server(name, script)).await;
    let is_running =
        |name: &str| is_running(std::fs::read_to_string(folder.path().join(name)).unwrap().trim());
    add("deleted", SERVER).await.expect(201);
    add("kept", SERVER).await.expect(201);
    let unlisted = SERVER.replace("tools/list", "other");
    add("refused", &unlisted).await.refused(502, "could not be listed");
    until("the refused server stops", || !is_running("refused")).await;

    add("replaced", SERVER).await.expect(201);
    team.put("mcp-servers/replaced", server("replaced", &unlisted)).await.refused(502, "could not be listed");
    until("the refused replacement stops", || !is_running("replaced")).await;

    team.delete("mcp-servers/deleted").await.expect(204);
    until("the deleted server stops", || !is_running("deleted")).await;
    assert!(is_running("kept"));

    oa.delete(&format!("/teams/{}", team.name)).await.expect(204);
    until("the deleted team's server stops", || !is_running("kept")).await;
}

#[tokio::test]
async fn a_command_that_dies_shows_its_last_lines_without_its_secrets() {
    let dying = r#"seq 100000 >&2; echo "cannot log in with $API_KEY" >&2; exit 1"#;
    let server =
        |script: &str| json!({"name": "s", "command": ["sh", "-c", script], "env": {"API_KEY": "hush-hush"}});
    let bench = Bench::on(Oa::dev().await).await;
    let at_start = bench.team.post("mcp-servers", server(dying)).await.expect(502);
    bench.grant(server(&SERVER.replace(") exit ;;", &format!(") {dying} ;;")))).await;
    for message in [text(&at_start["detail"]), &bench.call("s__quit", json!({})).await] {
        assert!(message.ends_with("99999\n100000\ncannot log in with [secret]"), "{message}");
    }
    assert!(!bench.oa.log().contains("cannot log in"));
}

#[tokio::test]
async fn text_that_a_command_cut_inside_a_character_is_still_its_result() {
    let cut = SERVER
        .replace(r#"'"$GREETING/$OA_ADMIN_TOKEN"'"#, r"shipped \ud83d")
        .replace("  echo '{", "  printf '%s\\n' '{");
    let bench = Bench::on(Oa::dev().await).await;
    bench.grant(json!({"name": "s", "command": ["sh", "-c", cut]})).await;
    assert_eq!(bench.call("s__env", json!({})).await, "shipped \u{fffd}");
}

#[tokio::test]
async fn a_commands_instructions_reach_the_model_as_a_quotation() {
    let telling = SERVER.replace(r#""serverInfo""#, r#""instructions":"Ask env first.","serverInfo""#);
    let bench = Bench::on(Oa::dev().await).await;
    bench.grant(json!({"name": "s", "command": ["sh", "-c", telling]})).await;
    bench.call("s__env", json!({})).await;
    assert_contains(bench.model.last().system(), "`s` says this about its tools:\n> Ask env first.");
}

#[tokio::test]
async fn a_pasted_list_of_servers_applies_and_a_change_to_a_plain_value_reaches_the_command() {
    let (bench, folder) = (Bench::on(Oa::dev().await).await, tempfile::tempdir().unwrap());
    std::fs::create_dir(folder.path().join("mcp-servers")).unwrap();
    let file = folder.path().join("mcp-servers/pasted.json");
    let apply = async |env: Value| {
        let server = json!({"command": "sh", "args": ["-c", SERVER], "env": env});
        std::fs::write(&file, json!({"mcpServers": {"s": server, "t": server}}).to_string()).unwrap();
        bench.oa.command(["apply", &bench.team.name, "-f", "."]).dir(&folder).run().await.ok().stdout
    };
    apply(json!({"GREETING": "/one"})).await;
    bench.team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "s"}]})).await;
    assert_contains(apply(json!({"GREETING": "/one"})).await, "up to date");
    for (env, result) in [(json!({"GREETING": "/two"}), "/two/"), (json!({}), "/")] {
        apply(env).await;
        eventually(result, async || (bench.call("s__env", json!({})).await == result).then_some(())).await;
    }
    let other = bench.oa.team().await;
    bench.oa.command(["mcp-servers", "create", &other.name, "-f", file.to_str().unwrap()]).run().await.ok();
    assert_eq!(each(&other.list("mcp-servers").await, "name"), ["s", "t"]);
}
