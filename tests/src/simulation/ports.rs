//! A store, a queue, blobs and a tool server that fail in the ways that real ones do.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::tool::{Scope, Session, ToolOutput};
use oa_embedded::MemoryBlobs;
use oa_embedded::dynamo::{Database, Request, Response, Transport};
use oa_journal::{Question, Suspension};
use oa_mcp::{Discovery, Servers};
use oa_ports::message::{self, ModelCall, Notice};
use oa_ports::sandbox::SandboxCall;
use oa_ports::{
    BlobKey, Blobs, Clock, Delivery, Envelope, Function, Ids, Invoker, PortError, Queue, QueueName,
};
use oa_sandbox::Kept;
use oa_source::{Progress, Server, ToolCall, ToolError, ToolReply, ToolSource};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::model::Temper;
use super::users;
use super::world::{Leg, World};

pub struct Unreliable {
    pub world: Arc<World>,
    pub database: Database,
    pub blobs: MemoryBlobs,
    pub script: Mutex<Kept>,
}

impl Unreliable {
    /// The effect may fail before it happens, or happen and then be reported as failed.
    async fn risk<T>(&self, effect: impl Future<Output = Result<T, PortError>>) -> Result<T, PortError> {
        let failure = PortError { operation: "a simulated request", cause: "a fault".into() };
        self.world.pause().await;
        if self.world.fault("request failed", 120) {
            return Err(failure);
        }
        let result = effect.await;
        self.world.pause().await;
        if self.world.fault("reply lost", 80) { Err(failure) } else { result }
    }
}

#[async_trait]
impl Transport for Unreliable {
    async fn send(&self, mut request: Request) -> Option<Response> {
        let world = &self.world;
        match request.operation.as_str() {
            _ if !request.is_write() => world.log().requests.reads += 1,
            "TransactWriteItems" => world.log().requests.transactions += 1,
            _ => world.log().requests.writes += 1,
        }
        if request.is_write() && world.log().erased.is_some() {
            let body = std::str::from_utf8(&request.body).unwrap();
            let keys = body.split(r#""pk":{"S":""#).skip(1).filter_map(|rest| rest.split('"').next());
            world.log().partitions.extend(keys.map(Into::into));
        }
        if world.fault("throttled", 200) {
            return Some(Response::error(400, "ThrottlingException"));
        }
        if request.is_write() && world.fault("transaction conflict", 100) {
            return Some(Response::error(400, "TransactionConflictException"));
        }
        if request.operation == "Query" && world.fault("short page", 60) {
            let mut query: Value = serde_json::from_slice(&request.body).unwrap();
            query["Limit"] = 1.into();
            request.body = query.to_string().into();
        }
        let is_write = request.is_write();
        let response = self.risk(async { Ok(self.database.send(request).await) }).await.ok().flatten();
        // The store retries a lost reply itself. This is the failure that it gives up on.
        if is_write && world.fault("write happened and failed", 100) {
            return Some(Response::error(400, "AccessDeniedException"));
        }
        response
    }
}

#[async_trait]
impl Queue for Unreliable {
    async fn send(&self, Envelope { queue, body, delay, .. }: Envelope) -> Result<(), PortError> {
        let world = &self.world;
        let send = async {
            world.log().requests.sends += 1;
            if queue == QueueName::Notices {
                world.log().notices.insert(message::decode::<Notice>(&body).unwrap().id);
                return Ok(());
            }
            if queue == QueueName::Models {
                let ModelCall { run, request, body, .. } = message::decode(&body).unwrap();
                let earlier =
                    world.log().model_requests.entry(run.id).or_default().insert(request, body.clone());
                assert!(
                    earlier.is_none_or(|earlier| earlier == body),
                    "request {request} changed when resent"
                );
            }
            let delivery = Delivery { queue, body, receive_count: 1 };
            if world.fault("message repeated", 30) {
                let again = Delivery { receive_count: 1 + world.roll(2) as u32, ..delivery.clone() };
                world.enqueue(again, delay + Duration::from_secs(world.pick(&[0, 1, 40])));
            }
            let lateness = if world.fault("message delayed", 60) { world.roll(90) } else { 0 };
            world.enqueue(delivery, delay + Duration::from_secs(lateness));
            Ok(())
        };
        self.risk(send).await
    }
}

#[async_trait]
impl Blobs for Unreliable {
    async fn put(&self, key: &BlobKey, value: Bytes) -> Result<(), PortError> {
        self.risk(self.blobs.put(key, value)).await
    }

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, PortError> {
        self.risk(self.blobs.get(key)).await
    }

    async fn copy(&self, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError> {
        self.risk(self.blobs.copy(from, to)).await
    }

    async fn delete(&self, key: &BlobKey) -> Result<(), PortError> {
        self.risk(self.blobs.delete(key)).await
    }

    async fn delete_under(&self, folder: &BlobKey) -> Result<(), PortError> {
        self.risk(self.blobs.delete_under(folder)).await
    }
}

#[async_trait]
impl Invoker for Unreliable {
    async fn invoke(&self, _: Function, payload: Bytes) -> Result<Bytes, PortError> {
        let Ok(SandboxCall::RunScript(script)) = message::decode(&payload) else {
            panic!("only scripts are run")
        };
        self.risk(async { message::encode(&self.script.lock().run(script).unwrap()) }).await
    }
}

#[async_trait]
impl Servers for Unreliable {
    async fn discover(&self, _: &Server) -> Result<Discovery, ToolError> {
        panic!("a run never discovers");
    }

    fn close(&self, _: oa_domain::ResourceId) {
        panic!("a run never closes a server");
    }

    async fn release(&self, _: &Server, _: Scope, _: &Session) {
        panic!("no session is ever saved");
    }
}

#[async_trait]
impl ToolSource for Unreliable {
    async fn call(&self, call: ToolCall<'_>) -> ToolReply {
        let (world, token) = (&self.world, call.arguments["token"].as_u64().unwrap());
        let is_a_task = call.resumption.as_ref().is_some_and(|it| it.state.starts_with("task"));
        world.pause().await;
        let bearer = call.server.endpoint.secrets().next().map(|(_, it)| it.expose_secret().to_owned());
        let (user, content) =
            (call.user.map(ToString::to_string), format!("{} {:?}", call.arguments, call.resumption));
        // The server answers as whoever its token says.
        let mark = bearer.as_deref().map(users::mark_in).unwrap_or_default().to_owned();
        world.log().legs.push(Leg { run: call.run, user, bearer, content, scope: call.sessions.scope() });
        match call.resumption {
            Some(resumption) => world.log().resumptions.push((token, resumption)),
            None => world.log().calls.push((call.tool.into(), token)),
        }
        if world.one_in(20) {
            world.doom();
        }
        world.log().scopes.insert(token, call.sessions.scope());
        world.pause().await;
        let progress = match world.temper {
            Temper::Wayward { .. } => self.wayward(token, is_a_task, &mark).await,
            Temper::Steady { .. } => Progress::Done(ToolOutput::text(format!("did {token}"))),
        };
        ToolReply { progress: Ok(progress), state_was_lost: false }
    }
}

impl Unreliable {
    async fn wayward(&self, token: u64, is_a_task: bool, mark: &str) -> Progress {
        let world = &self.world;
        world.sleep(Duration::from_millis(world.pick(&[0, 0, 50, 3_000, 70_000]))).await;
        let form = Question {
            text: "form".into(),
            choices: Vec::new(),
            schema: Some(json!({"required": ["text"]})),
        };
        let (questions, is_task) = match world.roll(16) {
            0 => (vec![form; 1 + world.roll(2) as usize], is_a_task),
            1 => (Vec::new(), true),
            2..8 if is_a_task => (Vec::new(), true),
            _ => {
                let padding = "x".repeat(world.pick(&[0, 0, 0, 600, 600, 40_000]));
                return Progress::Done(ToolOutput::text(format!("did {token} {mark}{padding}")));
            }
        };
        let state = format!("{} {}", if is_task { "task" } else { "input" }, world.fresh());
        Progress::Suspended(Suspension {
            sign_in: None,
            questions,
            pause_ms: world.pick(&[1_000, 100_000]),
            is_task,
            state,
        })
    }
}
