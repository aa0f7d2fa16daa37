//! One team on a real store, where every request pauses before and after it takes effect.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::agent::{Agent, Grant};
use oa_domain::graph::Found;
use oa_domain::model::{Failure, FailureKind};
use oa_domain::skill::Skill;
use oa_domain::team::{Settings, Team};
use oa_domain::tool::{Endpoint, Tool, ToolServer, sha256_hex};
use oa_domain::usage::Usage;
use oa_domain::{Bound, Name, RunId, TeamId, Timestamp};
use oa_embedded::dynamo::{Database, Request, Response, Transport};
use oa_embedded::{ManualClock, MemoryBlobs, Rig};
use oa_graph::Graph;
use oa_ports::provider::{Embeddings, ProviderCall};
use oa_ports::{BlobKey, Blobs, Function, PortError, message};
use oa_search::{Scope, Search, Sources};
use oa_store::outbox::{self, Change, Handled};
use oa_store::runs::{self, Row};
use oa_store::{Expect, Named, Resource, Write, teams};
use parking_lot::Mutex;
use serde_json::json;

use crate::{Drain, Report};

pub const TEAM: TeamId = TeamId(7);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const BUDGET: Duration = Duration::from_secs(50);

/// What was asked of the store, the blobs and the vendor, and how the vendor behaves.
#[derive(Default)]
pub struct Outside {
    pub reads: Vec<String>,
    pub blobs_read: usize,
    pub embedded: Vec<String>,
    pub failure: Option<FailureKind>,
    pub largest_batch: Option<usize>,
    /// Given for every text.
    pub vector: Option<Vec<f32>>,
    pub a_text_takes: Duration,
}

struct Paused<T>(T, Arc<Mutex<Outside>>);

async fn pause() {
    let mut paused = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut paused, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

async fn between_pauses<T>(effect: impl Future<Output = T>) -> T {
    pause().await;
    let outcome = effect.await;
    pause().await;
    outcome
}

#[async_trait]
impl Transport for Paused<Database> {
    async fn send(&self, request: Request) -> Option<Response> {
        if !request.is_write() {
            self.1.lock().reads.push(String::from_utf8_lossy(&request.body).into());
        }
        between_pauses(self.0.send(request)).await
    }
}

#[async_trait]
impl Blobs for Paused<Arc<MemoryBlobs>> {
    async fn put(&self, key: &BlobKey, value: Bytes) -> Result<(), PortError> {
        between_pauses(self.0.put(key, value)).await
    }

    async fn get(&self, key: &BlobKey) -> Result<Option<Bytes>, PortError> {
        self.1.lock().blobs_read += 1;
        between_pauses(self.0.get(key)).await
    }

    async fn copy(&self, from: &BlobKey, to: &BlobKey) -> Result<bool, PortError> {
        self.0.copy(from, to).await
    }

    async fn delete(&self, key: &BlobKey) -> Result<(), PortError> {
        between_pauses(self.0.delete(key)).await
    }

    async fn delete_under(&self, folder: &BlobKey) -> Result<(), PortError> {
        between_pauses(self.0.delete_under(folder)).await
    }
}

/// Rejects any text with `poison` in it, gives zeros for one with `gibberish`, and fails on one with
/// `crash` or after 20 s. A vector depends on the model and on the text.
fn vendor(outside: &mut Outside, clock: &ManualClock, payload: &[u8]) -> Result<Embeddings, Failure> {
    let Ok(ProviderCall::Embed(call)) = message::decode(payload) else {
        panic!("only embeddings are served")
    };
    let refused = call.inputs.iter().any(|text| text.contains("poison"))
        || outside.largest_batch.is_some_and(|largest| call.inputs.len() > largest);
    let (takes, patience) = (outside.a_text_takes * call.inputs.len() as u32, Duration::from_secs(20));
    clock.advance(takes.min(patience));
    let fails = takes > patience || call.inputs.iter().any(|text| text.contains("crash"));
    let failure = outside.failure.or(fails.then_some(FailureKind::Unavailable));
    if let Some(kind) = failure.or(refused.then_some(FailureKind::RequestRejected)) {
        return Err(kind.because("not today"));
    }
    let vector = |text: &String| match &outside.vector {
        Some(vector) => vector.clone(),
        None if text.contains("gibberish") => vec![0.0; 8],
        None => sha256_hex(format!("{} {text}", call.model)).bytes().take(8).map(f32::from).collect(),
    };
    outside.embedded.extend(call.inputs.iter().cloned());
    Ok(Embeddings { vectors: call.inputs.iter().map(vector).collect() })
}

pub struct World {
    pub rig: Rig,
    pub outside: Arc<Mutex<Outside>>,
    pub drain: Drain,
    /// Stays warm for as long as the world lasts.
    pub search: Search,
}

pub fn name(name: &str) -> Name {
    name.parse().unwrap()
}

impl World {
    pub async fn new(model: Option<&str>) -> Self {
        let outside = Arc::new(Mutex::new(Outside::default()));
        let mut rig = Rig::over(Arc::new(Paused(Database::in_memory().unwrap(), outside.clone())));
        rig.ports.blobs = Arc::new(Paused(rig.blobs.clone(), outside.clone()));
        let (served, clock) = (outside.clone(), rig.clock.clone());
        rig.invoker.serve(Function::Provider, move |payload| {
            std::future::ready(message::encode(&vendor(&mut served.lock(), &clock, &payload)))
        });
        rig.store.create_team(&Self::team(model), Write::new()).await.unwrap();
        let (store, ports) = (&rig.store, &rig.ports);
        let (drain, search) =
            (Drain::new(store.clone(), ports.clone()), Search::new(store.clone(), ports.clone()));
        Self { rig, outside, drain, search }
    }

    pub fn team(model: Option<&str>) -> Team {
        let embedding_model = model.map(|id| format!("vendor/{id}").parse().unwrap());
        let settings = Settings { embedding_model, retention_days: Some(10), ..Settings::default() };
        Team { id: TEAM, name: name("team"), created_at: Timestamp(0), settings }
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources { store: &self.rig.store, ports: &self.rig.ports, team: TEAM }
    }

    pub async fn use_model(&self, model: Option<&str>) {
        let mut write = Write::new();
        write.put(teams::key(TEAM), &Self::team(model), Expect::Anything).unwrap();
        self.rig.store.commit(&write).await.unwrap();
    }

    pub async fn commit(&self, mut write: Write, change: Change) {
        self.rig.store.note_change(&mut write, TEAM, &change).unwrap();
        self.rig.store.commit(&write).await.unwrap();
    }

    pub async fn bound<T: Resource>(&self, called: &str) -> Option<Bound> {
        self.rig.store.find::<T>(TEAM, &name(called)).await.unwrap().map(|item| item.value.bound())
    }

    /// A replacement keeps its id, as through the API.
    async fn named<T: Resource>(&self, called: &str, body: T) -> Named<T> {
        let id =
            self.bound::<T>(called).await.map_or_else(|| self.rig.ports.ids.fresh().into(), |bound| bound.id);
        Named { id, name: name(called), created_at: Timestamp(0), updated_at: Timestamp(0), body }
    }

    async fn put<T: Resource>(&self, named: Named<T>, change: fn(Name) -> Change) {
        let mut write = Write::new();
        write.put(T::key(TEAM, &named.name), &named, Expect::Anything).unwrap();
        self.commit(write, change(named.name)).await;
    }

    pub async fn delete<T: Resource>(&self, called: &str, change: fn(Name) -> Change) {
        let mut write = Write::new();
        write.delete(T::key(TEAM, &name(called)), Expect::Anything);
        self.commit(write, change(name(called))).await;
    }

    /// It holds the server and the skill that have its name, if there are any.
    pub async fn put_agent(&self, called: &str, description: &str) {
        let mut agent = Agent::hub("vendor/chat".parse().unwrap());
        agent.definition.description = description.into();
        agent.definition.mcp_servers.push(Grant { name: name(called), allow: None, ask: Vec::new() });
        agent.bindings.servers.extend(self.bound::<ToolServer>(called).await);
        agent.bindings.skills.extend(self.bound::<Skill>(called).await);
        self.put(self.named(called, agent).await, Change::Agent).await;
    }

    pub async fn put_skill(&self, called: &str, description: &str) {
        let skill = Skill { description: description.into(), files: Default::default() };
        self.put(self.named(called, skill).await, Change::Skill).await;
    }

    /// It has a tool for each word of `tools`.
    pub async fn put_server(&self, called: &str, tools: &str) {
        let tool = |name: &str| Tool {
            name: name.into(),
            description: format!("Does {name}"),
            input_schema: json!({}),
            repeatable: false,
            set_aside: None,
        };
        let list = serde_json::to_vec(&tools.split(' ').map(tool).collect::<Vec<_>>()).unwrap();
        let server = ToolServer {
            api: None,
            auth: Default::default(),
            instructions: String::new(),
            plain: Default::default(),
            endpoint: Endpoint::Command { command: Vec::new(), env: Default::default() },
            shared: false,
            protocol: String::new(),
            tools_sha256: sha256_hex(&list),
            tool_count: 0,
            discovered_at: Timestamp(0),
        };
        let server = self.named(called, server).await;
        let folder = BlobKey::resource(TEAM, server.id);
        self.rig.blobs.delete_under(&folder).await.unwrap();
        self.rig.blobs.put(&folder.join(sha256_hex(&list)), list.into()).await.unwrap();
        self.put(server, Change::Server).await;
    }

    /// A run of the agent succeeds, using what it holds: the tools named by the task's words.
    pub async fn handle(&self, agent: &str, task: &str) {
        let Some(bound) = self.bound::<Agent>(agent).await else { return };
        let (run, at) = (RunId(self.rig.ports.ids.fresh()), self.rig.ports.clock.now());
        let server = self.bound::<ToolServer>(agent).await;
        let handled = Handled {
            run,
            at,
            agent: bound,
            task: task.into(),
            tools: task.split(' ').filter_map(|tool| Some((server.clone()?, tool.into()))).collect(),
            skills: Vec::from_iter(self.bound::<Skill>(agent).await),
            delegates: Vec::new(),
        };
        let usage = Usage::default();
        let listed = json!({
            "id": run, "root": run, "agent": agent, "agent_version": 1, "depth": 0, "status": "succeeded",
            "input": task, "steps": 1, "usage": usage, "tree_usage": usage, "unread_messages": [], "late_results": [],
            "files": [], "warnings": [], "metadata": {}, "pending_waits": [], "pending_approvals": [], "started_by": "test", "created_at": at,
        });
        let row = Row {
            account: None,
            run: serde_json::from_value(listed).unwrap(),
            has_children: false,
            turn: None,
            claims: Vec::new(),
            handled: Some(handled.clone()),
        };
        let mut write = Write::new();
        write.put(runs::list(TEAM).key(run), &row, Expect::Absent).unwrap();
        self.commit(write, Change::Handled(handled)).await;
    }

    pub async fn drained(&self) -> Report {
        let report = self.drain.run(BUDGET).await.unwrap();
        assert_eq!((report.teams_failed, self.undrained().await), (0, 0));
        report
    }

    pub async fn undrained(&self) -> usize {
        self.rig.store.keys(outbox::partition(TEAM).query()).await.unwrap().len()
    }

    pub async fn stored(&self) -> Graph {
        let mut graph = Graph::default();
        for (index, stored) in
            self.sources().head().await.unwrap().into_iter().flat_map(|head| head.value.shards)
        {
            graph.shards[index] = self.sources().shard(index, &stored).await.unwrap().unwrap().0.into();
        }
        graph
    }

    pub async fn find(&self, text: &str) -> Found {
        self.search.find(TEAM, text, &Scope::Kind(None), 10).await.unwrap()
    }

    pub async fn names(&self, text: &str) -> Vec<String> {
        self.find(text).await.hits.into_iter().map(|hit| hit.name).collect()
    }

    pub fn take_embedded(&self) -> Vec<String> {
        let mut texts = std::mem::take(&mut self.outside.lock().embedded);
        texts.sort();
        texts
    }

    pub fn graph_blobs(&self) -> Vec<BlobKey> {
        self.rig.blobs.keys().into_iter().filter(|key| key.as_str().contains("/graph/")).collect()
    }
}
