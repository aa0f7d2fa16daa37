//! The teams that a simulation runs in. They have the same agents, and each its own account with the vendor.

use oa_domain::agent::{Agent, AgentRequest, Bindings, Definition};
use oa_domain::auth::{Auth, AuthKind};
use oa_domain::provider::{Model, Provider};
use oa_domain::team::{Quota, Settings, Team};
use oa_domain::tool::{Endpoint, Tool, ToolServer};
use oa_domain::{Bound, Nonce, ResourceId, TeamId, Timestamp};
use oa_ports::{BlobKey, Blobs};
use oa_store::{Expect, Named, Resource, Store, Write};
use serde_json::{Value, json};

use super::world::World;

pub const TEAMS: [TeamId; 2] = [TeamId(1), TeamId(2)];
/// The one that a test with no use for two runs in.
pub const TEAM: TeamId = TEAMS[0];
/// Of any reply, in dollars. Only its five tokens of output are priced.
pub const REPLY_COST: f64 = 0.05;
/// In tokens. One long result fills it.
const WINDOW: u32 = 10_000;
pub const TOOLS_ORIGIN: &str = "http://tools.invalid";
const NAMES: [&str; 4] = ["tools", "vendor", "boss", "helper"];

/// `look` is read-only, `pay` needs approval, and no agent has `secret`.
pub fn granted(agent: &str) -> [&'static str; 3] {
    if agent == "boss" { ["act", "look", "pay"] } else { ["help", "look", "pay"] }
}

pub fn team(id: TeamId, settings: Settings) -> Team {
    Team { id, name: format!("team{}", id.0).parse().unwrap(), created_at: Timestamp(0), settings }
}

pub fn random_settings(world: &World) -> Settings {
    let admin_limits = Quota {
        max_live_runs: world.pick(&[None, None, Some(1), Some(2)]),
        monthly_budget_usd: world.pick(&[None, None, None, Some(0.12), Some(0.5)]),
    };
    Settings { admin_limits, retention_days: world.pick(&[1, 3_650, 3_650]).into(), ..Settings::default() }
}

pub fn plain_agent() -> Value {
    agent("boss")
}

pub fn random_agents(world: &World) -> Vec<Value> {
    let random = |(name, other): (&str, &str)| {
        let mut agent = agent(name);
        agent["pattern"] = world.pick(&["react", "plan", "rewoo", "reflection", "code"]).into();
        // The least lets several calls share what is left of a budget.
        agent["model"] = json!({"name": "vendor/m", "max_tokens": world.pick(&[5, 5, 8_192])});
        agent["max_steps"] = world.pick(&[2, 8, 8, 8]).into();
        agent["tree_token_budget"] = world.pick(&[100, 400, 400, 400]).into();
        agent["steer_continuations"] = world.roll(2).into();
        agent["wait_seconds"] = world.pick(&[120, 604_800]).into();
        for grant in ["ask_user", "sleep", "client_tools"] {
            agent[grant] = true.into();
        }
        agent["memory"] = if world.has_users() { "user" } else { "none" }.into();
        agent["ask"] = if world.one_in(4) { json!(["delegate", "sleep"]) } else { json!([]) };
        (agent["delegation"], agent["delegates"]) = ("listed".into(), json!([other]));
        if world.one_in(3) {
            agent["output_schema"] = json!({"type": "object", "required": ["answer"]});
            agent["parser"] = world.one_in(2).into();
        }
        agent
    };
    [("boss", "helper"), ("helper", "boss")].map(random).into()
}

fn agent(name: &str) -> Value {
    let grant = json!({"name": "tools", "allow": granted(name), "ask": ["pay"]});
    json!({"name": name, "model": "vendor/m", "instructions": format!("You are {name}."), "mcp_servers": [grant]})
}

pub async fn install(store: &Store, blobs: &dyn Blobs, team: &Team, agents: Vec<Value>, auth: AuthKind) {
    let mut write = Write::new();
    write.put(oa_store::teams::key(team.id), team, Expect::Absent).unwrap();
    let tools = ["act", "help", "look", "pay", "secret"].map(|name| Tool {
        name: name.into(),
        description: String::new(),
        input_schema: json!({"type": "object", "required": ["token"]}),
        repeatable: name == "look",
        set_aside: None,
    });
    let list = BlobKey::resource(team.id, bound("tools").id).join("list");
    blobs.put(&list, json!(tools).to_string().into()).await.unwrap();
    let url = TOOLS_ORIGIN.parse().unwrap();
    let server = ToolServer {
        api: None,
        auth: Auth { kind: auth, ..Auth::default() },
        instructions: String::new(),
        plain: Default::default(),
        endpoint: Endpoint::Http { url, token: None, headers: [].into() },
        shared: false,
        protocol: String::new(),
        tools_sha256: "list".into(),
        tool_count: tools.len(),
        discovered_at: Timestamp(0),
    };
    put(&mut write, team.id, "tools", server);
    let model = serde_json::from_value(json!({"id": "m", "context_window": WINDOW, "prices": {"input": 0, "output": REPLY_COST / 5.0 * 1e6}})).unwrap();
    let provider = Provider {
        kind: "openai-compatible".parse().unwrap(),
        plugin: None,
        settings: [("baseUrl".into(), format!("http://vendor.invalid/{}", team.id.0).into())].into(),
        secrets: [].into(),
        secrets_reach: [].into(),
        timeouts: Default::default(),
        models: vec![Model::new(model, Nonce(0))],
        supplied: false,
    };
    put(&mut write, team.id, "vendor", provider);
    for agent in agents {
        let definition = Definition::from(serde_json::from_value::<AgentRequest>(agent).unwrap());
        let delegates = definition.delegates.iter().map(|name| bound(name.as_str())).collect();
        let bindings = Bindings { servers: vec![bound("tools")], skills: Vec::new(), delegates };
        let name = definition.name.to_string();
        let agent = Agent {
            definition,
            bindings,
            version: 1,
            generation: 0,
            changed_by: "operator".into(),
            changed_at: Timestamp(0),
        };
        put(&mut write, team.id, &name, agent);
    }
    store.commit(&write).await.unwrap();
}

pub async fn revoke_tools(store: &Store) {
    let mut boss = store.find::<Agent>(TEAM, &bound("boss").name).await.unwrap().unwrap();
    boss.value.body.definition.mcp_servers[0].allow = Some(Vec::new());
    store.commit(Write::new().put(boss.key, &boss.value, Expect::Present).unwrap()).await.unwrap();
}

fn bound(name: &str) -> Bound {
    let number = NAMES.iter().position(|known| *known == name).unwrap() + 1;
    Bound { id: ResourceId(number as u128), name: name.parse().unwrap() }
}

fn put<T: Resource>(write: &mut Write, team: TeamId, name: &str, body: T) {
    let Bound { id, name } = bound(name);
    let key = T::key(team, &name);
    write
        .put(
            key,
            &Named { id, name, created_at: Timestamp(0), updated_at: Timestamp(0), body },
            Expect::Absent,
        )
        .unwrap();
}
