//! `oa mcp-servers login`, and users' sign-ins in `oa chat` and `oa waits`.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr};
use tokio::time::timeout;
use url::Url;

use super::*;

const PATIENCE: Duration = Duration::from_secs(150);

/// An MCP server `s` that takes only the token of an authorization server at which everybody consents.
async fn protected(oa: &Oa, team: &Team, flags: &str) -> (Site, Mcp) {
    let issuer = Site::start(|hit| match hit.uri.path() {
        "/authorize" => {
            let query = hit.uri.query().unwrap().as_bytes();
            let asked: BTreeMap<_, _> = url::form_urlencoded::parse(query).into_owned().collect();
            let answer = [("code", "granted"), ("state", asked["state"].as_str())];
            Redirect::to(Url::parse_with_params(&asked["redirect_uri"], answer).unwrap().as_str())
                .into_response()
        }
        "/token" => Json(json!({"access_token": "issued", "token_type": "Bearer"})).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    });
    let mcp = Mcp::builder().echo().intercept(|hit| {
        let refusal = (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]);
        (hit.header("authorization") != "Bearer issued").then(|| refusal.into_response())
    });
    let (issuer, mcp) = (issuer.await, mcp.start().await);
    let oauth = format!("--client-id c --authorization-url {0}/authorize --token-url {0}/token", issuer.url);
    let create = format!("mcp-servers create TEAM s --url {} {oauth} {flags}", mcp.url);
    cli(oa, team, &create).env("KEY", "issued").run().await.ok();
    (issuer, mcp)
}

fn browser() -> reqwest::Client {
    let browser = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    browser.build().unwrap()
}

/// Consents, and gives the address to which oa's callback sends the browser.
async fn landing(link: &str) -> Url {
    let mut address = Url::parse(link).unwrap();
    for _ in 0..2 {
        let reply = browser().get(address.clone()).send().await.unwrap();
        address = address.join(reply.headers()["location"].to_str().unwrap()).unwrap();
    }
    address
}

/// A command that is typed to while it runs.
struct Dialogue {
    child: Child,
    stderr: Lines<BufReader<ChildStderr>>,
    _home: TempDir,
}

impl Dialogue {
    fn start(team: &Team, line: &str) -> Self {
        let (home, mut command) = (TempDir::new().unwrap(), tokio::process::Command::new(program()));
        command
            .args(line.replace("TEAM", &team.name).split_whitespace())
            .env_clear()
            .env("HOME", home.path());
        command.env("OA_SERVER", team.server()).env("OA_TOKEN", &team.token).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()).lines(), child, _home: home }
    }

    /// The next line of standard error that has `words`.
    async fn says(&mut self, words: &str) -> String {
        let mut said = String::new();
        while let Some(line) = timeout(PATIENCE, self.stderr.next_line()).await.unwrap().unwrap() {
            if line.contains(words) {
                return line;
            }
            said += &line;
        }
        panic!("it ended without saying {words:?}: {said}")
    }

    async fn link(&mut self) -> String {
        self.says("/authorize?").await.split_whitespace().last().unwrap().into()
    }

    async fn type_line(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    /// Closes its input, and gives the output of a command that must succeed.
    async fn end(self) -> String {
        let output = timeout(PATIENCE, self.child.wait_with_output()).await.unwrap().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

#[tokio::test]
async fn a_login_ends_when_the_browser_comes_back_and_lists_the_tools() {
    let oa = Oa::dev().await;
    let team = oa.team().await;
    let _peers = protected(&oa, &team, "--auth oauth").await;
    let mut login = Dialogue::start(&team, "mcp-servers login TEAM s");
    drop(login.child.stdin.take());
    let landing = landing(&login.link().await).await;

    let _idle = tokio::net::TcpStream::connect(landing.authority()).await.unwrap();
    let elsewhere = browser().get(landing.join("/?error=denied").unwrap()).send().await.unwrap();
    assert_eq!(elsewhere.status(), 404);
    assert_eq!(browser().get(landing).send().await.unwrap().status(), 200);
    let printed = login.end().await;
    assert!(
        printed.starts_with("signed in to s, which has 1 tool\n") && printed.contains("echo"),
        "{printed}"
    );
    assert_eq!(cli(&oa, &team, "mcp-servers logout TEAM s").run().await.ok().stdout, "signed out of s\n");
}

#[tokio::test]
async fn a_login_takes_a_pasted_address_after_a_wrong_code() {
    let oa = Oa::dev().await;
    let team = oa.team().await;
    let _peers = protected(&oa, &team, "--auth oauth").await;
    let mut login = Dialogue::start(&team, "mcp-servers login TEAM s");
    let landing = landing(&login.link().await).await;
    login.type_line("made-up").await;
    login.says("warning").await;
    login.type_line(landing).await;
    assert_contains(login.end().await, "signed in to s");
}

#[tokio::test]
async fn a_user_signs_in_from_a_chat_or_by_oa_waits_and_can_decline() {
    let oa = Oa::dev().await;
    let model = Model::scripted(|turn| match turn.results().pop() {
        None => Reply::call("s__echo", json!({"text": "called"})),
        Some(result) => Reply::text(result),
    });
    let model = model.await;
    let team = oa.team_with(&model).await;
    let (_issuer, mcp) = protected(&oa, &team, "--auth oauth_user --secret-env token=KEY").await;
    team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "s"}]})).await;
    cli(&oa, &team, "chat TEAM a --user u").stdin("go\n\n").run().await.ok();
    assert_eq!(mcp.calls().len(), 0);

    let mut chat = Dialogue::start(&team, "chat TEAM a --user u");
    chat.type_line("go").await;
    let address = landing(&chat.link().await).await;
    chat.type_line("made-up").await;
    chat.says("warning").await;
    chat.type_line(address).await;
    assert_eq!(chat.end().await, "called\n");

    cli(&oa, &team, "users sign-out TEAM u s").run().await.ok();
    let mut follower = Dialogue::start(&team, "runs start TEAM a go --user u --follow");
    let link = follower.link().await;
    let waits = cli(&oa, &team, "waits list TEAM --kind sign_in -o json").run().await.json();
    let sign_in = cli(&oa, &team, &format!("waits sign-in TEAM {}", text(&waits[0]["id"])));
    assert_contains(sign_in.stdin(landing(&link).await.as_str()).run().await.ok().stderr, "for the user u");
    assert_eq!(follower.end().await, "called\n");
}

#[tokio::test]
async fn the_public_url_is_where_the_browser_is_sent_back_to() {
    let oa = Oa::dev_with(&["--public-url", "https://oa.example"], &[]).await;
    let team = oa.team().await;
    let _peers = protected(&oa, &team, "--auth oauth").await;
    let link = Dialogue::start(&team, "mcp-servers login TEAM s").link().await;
    assert_contains(link, "redirect_uri=https%3A%2F%2Foa.example%2Foauth%2Fcallback");
}
