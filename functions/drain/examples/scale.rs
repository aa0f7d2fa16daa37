//! Times search and the drain on one team of the largest size, stored on disk as `oa dev` stores it.
//!
//! `cargo run --release -p oa-drain --example scale -- [AGENTS] [TASKS] [DIMENSIONS]`
//!
//! Descriptions and tasks are made-up words with a natural spread of frequencies. Vectors are random
//! and cost no time, so the figures leave out the vendor. Searches run in new processes, for a start
//! that is really cold and a peak of memory that is their own.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use oa_domain::agent::{Agent, Grant};
use oa_domain::team::{Settings, Team};
use oa_domain::tool::{Endpoint, Tool, ToolServer, sha256_hex};
use oa_domain::{Bound, ResourceId, RunId, TeamId, Timestamp};
use oa_drain::Drain;
use oa_embedded::dynamo::{Database, TABLE};
use oa_embedded::{FolderBlobs, Rig};
use oa_ports::provider::{Embeddings, ProviderCall};
use oa_ports::{BlobKey, Function, Ports, SystemClock, SystemIds, message};
use oa_search::{Scope, Search};
use oa_store::outbox::{Change, Handled};
use oa_store::{Expect, Named, Resource, Store, Write};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TEAM: TeamId = TeamId(1);
const TOOLS: usize = 2_000;
const VOCABULARY: f64 = 20_000.0;
const COLD_STARTS: usize = 5;
const WARM_SEARCHES: usize = 200;
const UNHURRIED: Duration = Duration::from_secs(3_600);
/// Set, to the data folder, for a process that only searches.
const SEARCH_IN: &str = "OA_SCALE_SEARCH_IN";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let given: Vec<String> = std::env::args().skip(1).collect();
    let number = |at: usize, default| given.get(at).map_or(Ok(default), |text| text.parse::<usize>());
    let (agents, tasks, dimensions) = (number(0, 10_000)?.max(1), number(1, 20_000)?, number(2, 384)?);
    if let Some(data) = std::env::var_os(SEARCH_IN) {
        let (store, ports) = open(Path::new(&data), dimensions)?;
        return time_searches(Search::new(store, ports)).await;
    }

    let data = tempfile::tempdir()?;
    let (store, ports) = open(data.path(), dimensions)?;
    let mut random = StdRng::seed_from_u64(1);
    println!("{agents} agents, {TOOLS} tools, {tasks} tasks, {dimensions} dimensions");
    create_team(&store, &ports, dimensions > 0, &mut random).await?;
    for batch in Vec::from_iter(0..agents).chunks(50) {
        put_agents(&store, batch, &mut random).await?;
    }
    for batch in Vec::from_iter(0..tasks).chunks(100) {
        let mut write = Write::new();
        for run in batch {
            let (run, at, task) = (RunId(*run as u128), ports.clock.now(), prose(&mut random, 25));
            let agent = bound("agent", random.random_range(0..agents))?;
            let handled = Handled { run, at, agent, task, tools: vec![], skills: vec![], delegates: vec![] };
            store.note_change(&mut write, TEAM, &Change::Handled(handled))?;
        }
        store.commit(&write).await?;
    }

    let drain = Drain::new(store.clone(), ports);
    time_drain("first drain", &drain).await?;
    drain.run(UNHURRIED).await?;
    put_agents(&store, &[0], &mut random).await?;
    time_drain("drain of one change", &drain).await?;
    for _ in 0..COLD_STARTS {
        let status =
            Command::new(std::env::current_exe()?).args(&given).env(SEARCH_IN, data.path()).status()?;
        if !status.success() {
            return Err("a search failed".into());
        }
    }
    Ok(())
}

fn open(data: &Path, dimensions: usize) -> Result<(Store, Ports)> {
    let rig = Rig::over(Arc::new(Database::open(&data.join("store.db"))?));
    rig.invoker.serve(Function::Provider, move |payload| async move {
        let inputs = match message::decode(&payload) {
            Ok(ProviderCall::Embed(call)) => call.inputs,
            _ => Vec::new(),
        };
        let vector = |text: &String| {
            let mut random =
                StdRng::seed_from_u64(text.bytes().fold(0, |seed, b| seed.rotate_left(5) ^ u64::from(b)));
            (0..dimensions).map(|_| f32::from(random.random::<i8>())).collect()
        };
        let made = Embeddings { vectors: inputs.iter().map(vector).collect() };
        message::encode(&Ok::<_, ()>(made))
    });
    let blobs = Arc::new(FolderBlobs::open(&data.join("blobs"))?);
    let ports = Ports { blobs, clock: Arc::new(SystemClock), ids: Arc::new(SystemIds), ..rig.ports };
    Ok((Store::new(rig.client, TABLE, ports.clock.clone(), ports.ids.clone()), ports))
}

/// The word of rank `n` comes about `n` times less often than the commonest.
fn prose(random: &mut StdRng, words: usize) -> String {
    let word = |_| format!("word{}", VOCABULARY.powf(random.random()) as u32);
    (0..words).map(word).collect::<Vec<_>>().join(" ")
}

fn bound(kind: &str, number: usize) -> Result<Bound> {
    let id = ResourceId(((kind.len() as u128) << 64) + number as u128);
    Ok(Bound { id, name: format!("{kind}-{number}").parse()? })
}

fn put<T: Resource>(write: &mut Write, Bound { id, name }: Bound, body: T) -> Result<()> {
    let named = Named { id, name, created_at: Timestamp(0), updated_at: Timestamp(0), body };
    write.put(T::key(TEAM, &named.name), &named, Expect::Anything)?;
    Ok(())
}

async fn create_team(store: &Store, ports: &Ports, embeds: bool, random: &mut StdRng) -> Result<()> {
    let tool = |number| Tool {
        name: format!("tool_{number}"),
        description: prose(random, 20),
        input_schema: true.into(),
        repeatable: false,
        set_aside: None,
    };
    let tools = serde_json::to_vec(&(0..TOOLS).map(tool).collect::<Vec<_>>())?;
    let (server, tools_sha256) = (bound("server", 0)?, sha256_hex(&tools));
    ports.blobs.put(&BlobKey::resource(TEAM, server.id).join(&tools_sha256), tools.into()).await?;
    let endpoint = Endpoint::Command { command: Vec::new(), env: Default::default() };
    let body = ToolServer {
        api: None,
        auth: Default::default(),
        instructions: String::new(),
        plain: Default::default(),
        shared: false,
        endpoint,
        protocol: String::new(),
        tools_sha256,
        tool_count: TOOLS,
        discovered_at: Timestamp(0),
    };
    let mut write = Write::new();
    store.note_change(&mut write, TEAM, &Change::Server(server.name.clone()))?;
    put(&mut write, server, body)?;

    let settings =
        Settings { embedding_model: embeds.then_some("random/vectors".parse()?), ..Settings::default() };
    let team = Team { id: TEAM, name: "large".parse()?, created_at: Timestamp(0), settings };
    Ok(store.create_team(&team, write).await?)
}

/// Each has a description of 30 words and three tools.
async fn put_agents(store: &Store, numbers: &[usize], random: &mut StdRng) -> Result<()> {
    let (mut write, server) = (Write::new(), bound("server", 0)?);
    for number in numbers {
        let (mut agent, bound) = (Agent::hub("none/none".parse()?), bound("agent", *number)?);
        let allow = Some((0..3).map(|_| format!("tool_{}", random.random_range(0..TOOLS))).collect());
        agent.definition.description = prose(random, 30);
        agent.definition.mcp_servers.push(Grant { name: server.name.clone(), allow, ask: Vec::new() });
        agent.bindings.servers.push(server.clone());
        store.note_change(&mut write, TEAM, &Change::Agent(bound.name.clone()))?;
        put(&mut write, bound, agent)?;
    }
    store.commit(&write).await?;
    Ok(())
}

async fn time_drain(label: &str, drain: &Drain) -> Result<()> {
    let start = Instant::now();
    let report = drain.run(UNHURRIED).await?;
    println!("{label}: {:.0?}, {report:?}", start.elapsed());
    Ok(())
}

/// No query repeats, so each is embedded.
async fn time_searches(search: Search) -> Result<()> {
    let (mut random, mut times) = (StdRng::seed_from_u64(2), Vec::new());
    for _ in 0..=WARM_SEARCHES {
        let (query, start) = (prose(&mut random, 15), Instant::now());
        let found = search.find(TEAM, &query, &Scope::AgentsBut(ResourceId::HUB), 10).await?;
        times.push(start.elapsed());
        if found.hits.is_empty() || found.warning.is_some() {
            return Err(format!("a search went wrong: {found:?}").into());
        }
    }
    let cold = times.remove(0);
    times.sort();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    let (median, slow) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    println!(
        "search: cold {cold:.0?}; warm {median:.1?} at the median, {slow:.1?} at p99; peak memory {peak}"
    );
    Ok(())
}
