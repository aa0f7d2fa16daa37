//! The graph.

mod command;
mod reach;
mod search;

use crate::support::*;

/// An `oa dev` whose drain runs every so many seconds, or never for 0.
async fn draining_every(seconds: &str) -> Oa {
    Oa::dev_with(&["--drain-every", seconds], &[]).await
}

async fn add_agents(team: &Team, agents: &[(&str, &str)]) {
    for (name, description) in agents {
        team.add_agent(json!({"name": name, "description": description})).await;
    }
}

/// A server whose tools answer with their own names.
async fn serving(tools: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Mcp {
    let mut server = Mcp::builder();
    for (name, description) in tools {
        let (name, description) = (name.to_string(), description.to_string());
        let tool = json!({"name": name, "description": description, "inputSchema": {"type": "object"}});
        server = server.defined(tool, move |_| McpReply::text(format!("did {name}")));
    }
    server.start().await
}

async fn search(team: &Team, query: &str) -> Value {
    team.get(&format!("graph/search?q={query}")).await.expect(200)
}

async fn names(team: &Team, query: &str) -> Vec<Value> {
    each(search(team, query).await["items"].as_array().unwrap(), "name")
}

async fn drained(team: &Team) {
    eventually("the drain has nothing left to do", async || {
        let graph = team.get("graph?limit=1").await.expect(200);
        (graph["undrained"] == 0 && graph["unembedded"] == 0).then_some(())
    })
    .await;
}
