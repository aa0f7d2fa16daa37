//! MCP servers, skills and the web.

mod calls;
mod commands;
mod discovery;
mod secrets;
mod sessions;
mod skills;
mod suspensions;
mod web;

use crate::support::*;

/// A team whose agent `a` makes the calls that its input lists, all in one turn.
struct Bench {
    oa: Oa,
    model: Model,
    team: Team,
}

impl Bench {
    async fn on(oa: Oa) -> Self {
        let model = Model::scripted(|turn| {
            match turn.messages().last().unwrap()["content"]
                .as_str()
                .map(serde_json::from_str::<Vec<(String, Value)>>)
            {
                Some(Ok(calls)) if turn.messages().last().unwrap()["role"] == "user" => calls
                    .into_iter()
                    .fold(Reply::default(), |reply, (tool, arguments)| reply.and_call(&tool, arguments)),
                _ => Reply::text("done"),
            }
        });
        let model = model.await;
        Self { team: oa.team_with(&model).await, oa, model }
    }

    /// With all the tools of `mcp`, as the server `s`.
    async fn with_server(mcp: &Mcp) -> Self {
        let bench = Self::on(Oa::start().await).await;
        bench.grant(json!({"name": "s", "url": mcp.url})).await;
        bench
    }

    async fn grant(&self, server: Value) {
        self.team.post("mcp-servers", server).await.expect(201);
        self.team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "s"}]})).await;
    }

    /// What the model is told of each call in `[[tool, arguments], ...]`.
    async fn calls(&self, calls: Value) -> Vec<String> {
        let run = self.team.run("a", &calls.to_string()).await;
        assert_eq!(run["status"], "succeeded", "{run}");
        self.model.last().results()
    }

    /// What the model is told of one call, in a run of this thread.
    async fn call_in(&self, thread: &str, tool: &str) -> String {
        let start = json!({"agent": "a", "input": json!([[tool, {}]]).to_string(), "thread": thread});
        let run = self.team.finished(&self.team.post("runs", start).await.expect(202)).await;
        text(&self.team.events_of(&run, "tool_result").await[0]["output"]).into()
    }

    async fn call(&self, tool: &str, arguments: Value) -> String {
        self.calls(json!([[tool, arguments]])).await.remove(0)
    }
}

/// Each generation of the protocol, answering in JSON and in events.
fn dialects() -> [McpBuilder; 4] {
    let plain = Mcp::builder;
    [plain(), plain().event_stream(), plain().handshake(), plain().handshake().event_stream()]
}

fn asked(mcp: &Mcp, method: &str) -> usize {
    mcp.hits().iter().filter(|hit| hit.json()["method"] == method).count()
}
