//! What a black-box test of one `oa dev` cannot set up: AWS as the host, and races between instances.

use std::collections::BTreeSet;
use std::pin::Pin;

use async_trait::async_trait;
use axum::body::{Body, to_bytes};
use oa_domain::TeamId;
use oa_domain::tool::sha256_hex;
use oa_embedded::Rig;
use oa_embedded::dynamo::{Database, Request, Response, Transport};
use oa_ports::PortError;
use oa_store::{Expect, Partition, Write};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde_json::json;
use tower::ServiceExt;

use super::*;

/// Lets something else happen between a request's reads and its transaction.
struct Interrupted {
    database: Database,
    /// The partition of every item that a request named.
    partitions: Mutex<BTreeSet<String>>,
    meanwhile: Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>,
}

#[async_trait]
impl Transport for Interrupted {
    async fn send(&self, request: Request) -> Option<Response> {
        let meanwhile = self.meanwhile.lock().take_if(|_| request.is_write());
        if let Some(meanwhile) = meanwhile {
            meanwhile.await;
        }
        let body = String::from_utf8_lossy(&request.body).into_owned();
        let named = body.split(r#""pk":{"S":""#).skip(1).filter_map(|rest| rest.split('"').next());
        self.partitions.lock().extend(named.map(str::to_owned));
        self.database.send(request).await
    }
}

struct Rotating(Mutex<&'static str>);

#[async_trait]
impl OperatorToken for Rotating {
    async fn accepted(&self) -> Result<Vec<SecretString>, PortError> {
        Ok(vec![(*self.0.lock()).into()])
    }
}

/// Has the team `t`, with the skill `s`. Each request meets a fresh instance, as it can on AWS.
#[derive(Clone)]
struct Stack {
    rig: Arc<Rig>,
    transport: Arc<Interrupted>,
    operator: Arc<Rotating>,
}

impl Stack {
    async fn new() -> Self {
        let transport = Arc::new(Interrupted {
            database: Database::in_memory().unwrap(),
            partitions: Mutex::default(),
            meanwhile: Mutex::default(),
        });
        let operator = Arc::new(Rotating(Mutex::new("first")));
        let stack = Self { rig: Arc::new(Rig::over(transport.clone())), transport, operator };
        let skill = "---\nname: s\ndescription: d\n---\n";
        stack.expect(201, "POST /teams", json!({"name": "t"})).await;
        stack.expect(201, &format!("PUT /teams/t/files/{}", sha256_hex(skill)), skill).await;
        stack.expect(201, "POST /teams/t/skills", json!({"files": {"SKILL.md": sha256_hex(skill)}})).await;
        stack
    }

    fn api(&self, supplied: Vec<SuppliedProvider>) -> Api {
        let net = oa_net::Client::new(oa_net::Guard::new([]));
        let (store, ports, operator) =
            (self.rig.store.clone(), self.rig.ports.clone(), self.operator.clone());
        let tools = Arc::new(oa_mcp::Client::new(net.clone()));
        Api::new(Config {
            store,
            ports,
            operator,
            tools,
            nearby: net.clone(),
            net,
            public_url: "https://oa.example".parse().unwrap(),
            tool_functions: Default::default(),
            front: Front::Buffered { stream_url: None },
            supplied,
        })
    }

    /// Sends `line` with the first operator token, and gives the reply's text.
    async fn expect(&self, status: u16, line: &str, body: impl ToString) -> String {
        let (method, path) = line.split_once(' ').unwrap();
        let request =
            http::Request::builder().method(method).uri(path).header("authorization", "Bearer first");
        let request =
            request.header("accept", "text/event-stream").body(Body::from(body.to_string())).unwrap();
        let (reply, body) = self.api(Vec::new()).router().oneshot(request).await.unwrap().into_parts();
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        assert_eq!(reply.status, status, "{line}: {text}");
        text
    }

    fn meanwhile(&self, status: u16, line: &'static str, body: Value) {
        let stack = self.clone();
        *self.transport.meanwhile.lock() =
            Some(Box::pin(async move { drop(stack.expect(status, line, body).await) }));
    }

    async fn team(&self) -> TeamId {
        self.rig.store.teams().await.unwrap()[0].id
    }
}

fn agent(name: &str) -> Value {
    json!({"name": name, "model": "p/m", "skills": ["s"]})
}

#[tokio::test]
async fn a_grant_that_loses_a_race_with_a_delete_is_refused() {
    let stack = Stack::new().await;
    stack.meanwhile(204, "DELETE /teams/t/skills/s", json!({}));
    assert!(stack.expect(422, "POST /teams/t/agents", agent("a")).await.contains("no skill `s`"));
    stack.expect(404, "GET /teams/t/agents/a", "").await;
}

#[tokio::test]
async fn a_delete_that_loses_a_race_with_a_grant_is_refused() {
    let stack = Stack::new().await;
    stack.meanwhile(201, "POST /teams/t/agents", agent("a"));
    assert!(stack.expect(409, "DELETE /teams/t/skills/s", "").await.contains("granted to `a`"));
}

#[tokio::test]
async fn an_agent_listed_while_it_is_being_deleted_is_unlisted_too() {
    let stack = Stack::new().await;
    stack.expect(201, "POST /teams/t/agents", agent("goes")).await;
    let holder = json!({"name": "a", "model": "p/m", "delegation": "listed", "delegates": ["goes"]});
    stack.meanwhile(201, "POST /teams/t/agents", holder);
    stack.expect(204, "DELETE /teams/t/agents/goes", "").await;
    assert!(stack.expect(200, "GET /teams/t/agents/a", "").await.contains(r#""delegates":[]"#));
}

#[tokio::test]
async fn of_a_delete_and_a_trigger_or_setting_that_race_one_is_refused() {
    let trigger = json!({"name": "nightly", "agent": "a", "input": "go"});
    let setting = json!({"default_model": "p/m"});
    for (delete, name, named, body) in [
        ("DELETE /teams/t/agents/a", "POST /teams/t/triggers", 201, trigger),
        ("DELETE /teams/t/providers/p", "PATCH /teams/t/settings", 200, setting),
    ] {
        for delete_is_first in [true, false] {
            let stack = Stack::new().await;
            stack.expect(201, "POST /teams/t/providers", json!({"name": "p", "kind": "gemini"})).await;
            stack.expect(201, "POST /teams/t/agents", agent("a")).await;
            if delete_is_first {
                stack.meanwhile(204, delete, json!({}));
                stack.expect(422, name, &body).await;
            } else {
                stack.meanwhile(named, name, body.clone());
                assert!(stack.expect(409, delete, "").await.contains("is needed by"));
            }
        }
    }
}

#[tokio::test]
async fn a_team_holds_ten_thousand_agents_even_when_two_race_for_the_last_place() {
    let (stack, mut write) = (Stack::new().await, Write::new());
    let tally = Partition::of_team("LEDGER", stack.team().await).key("ledger");
    stack
        .rig
        .store
        .commit(write.put(tally, &oa_store::agents::Tally { agents: 9_999 }, Expect::Anything).unwrap())
        .await
        .unwrap();
    stack.meanwhile(201, "POST /teams/t/agents", agent("a"));
    assert!(stack.expect(422, "POST /teams/t/agents", agent("b")).await.contains("limit of 10000 agents"));
    stack.expect(204, "DELETE /teams/t/agents/a", "").await;
    stack.expect(201, "POST /teams/t/agents", agent("b")).await;
}

#[tokio::test]
async fn on_aws_a_command_is_refused_with_what_to_do_instead() {
    let server = json!({"name": "s", "command": ["true"]});
    assert!(
        Stack::new().await.expect(422, "POST /teams/t/mcp-servers", server).await.contains("give its `url`")
    );
}

#[tokio::test]
async fn on_aws_a_stream_of_a_live_run_ends_so_that_it_can_be_sent() {
    let stack = Stack::new().await;
    stack.expect(201, "POST /teams/t/providers", json!({"name": "p", "kind": "gemini"})).await;
    stack.expect(201, "POST /teams/t/agents", agent("a")).await;
    let run = stack.expect(202, "POST /teams/t/runs", json!({"agent": "a", "input": "go"})).await;
    let run =
        format!("/teams/t/runs/{}", serde_json::from_str::<Value>(&run).unwrap()["id"].as_str().unwrap());
    stack.expect(200, &format!("POST {run}/messages"), json!({"text": "hello"})).await;
    assert!(stack.expect(200, &format!("GET {run}/events"), "").await.contains("event: message\n"));
    assert_eq!(stack.expect(200, &format!("GET {run}/events?after=9"), "").await, "retry: 50\n\n");
}

#[tokio::test]
async fn the_operators_old_token_ends_when_it_is_rotated() {
    let stack = Stack::new().await;
    *stack.operator.0.lock() = "second";
    stack.expect(401, "GET /teams", "").await;
}

#[tokio::test]
async fn a_supplied_key_reaches_existing_teams_and_leaves_when_it_is_withdrawn() {
    let stack = Stack::new().await;
    let (name, settings) = ("gemini".parse::<Name>().unwrap(), [("apiKey".into(), "k".into())].into());
    stack
        .api(vec![SuppliedProvider { kind: name.clone(), name, settings }])
        .supply_providers()
        .await
        .unwrap();
    assert!(
        stack.expect(200, "GET /teams/t/providers/gemini", "").await.contains(r#""secrets_set":["apiKey"]"#)
    );
    stack.api(Vec::new()).supply_providers().await.unwrap();
    assert!(stack.expect(200, "GET /teams/t/providers/gemini", "").await.contains(r#""secrets_set":[]"#));
}

#[tokio::test]
async fn a_purge_leaves_no_item_of_a_deleted_team() {
    let stack = Stack::new().await;
    let (team, store) = (stack.team().await, &stack.rig.store);
    stack.expect(201, "POST /teams/t/members", json!({"name": "m", "role": "admin"})).await;
    stack.expect(200, "POST /teams/t/members/m/rotate", "").await;
    stack.expect(201, "POST /teams/t/providers", json!({"name": "p", "kind": "gemini"})).await;
    stack.expect(201, "POST /teams/t/agents", agent("a")).await;
    stack.expect(204, "DELETE /teams/t", "").await;
    assert_eq!(store.deleted_teams().await.unwrap()[0].id, team);
    store.purge_team(team).await.unwrap();
    store.forget_team(team).await.unwrap();
    let partitions = stack.transport.partitions.lock().clone();
    assert!(partitions.len() > 10, "{partitions:?}");
    for name in partitions {
        let (kind, rest) = name.split_once('#').unwrap();
        let partition = match rest.strip_prefix('#') {
            Some(part) => Partition::global(kind).within(part),
            None if rest.is_empty() => Partition::global(kind),
            None => Partition::of_team(kind, rest.parse().unwrap()),
        };
        assert_eq!(store.keys(partition.query()).await.unwrap(), [], "{name}");
    }
}
