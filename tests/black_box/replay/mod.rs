//! Requests as they were sent, trials, backtests and cases.

mod backtests;
mod cases;
mod forks;
mod requests;

use std::path::Path;

use tempfile::TempDir;

use crate::support::*;

/// Takes the turns that its input lists on its first line, each `[[tool, arguments], ...]`, and then gives its last
/// result. Instructions of `say WORDS` change its answer, and of `swap A B` its calls.
fn act(turn: &Turn) -> Reply {
    let (instructions, messages) = (turn.instructions(), turn.messages());
    let order: Vec<_> = instructions.lines().next().unwrap_or_default().split(' ').collect();
    let plan = |text: &str| {
        let line = text.lines().next()?;
        let line = if let ["swap", from, to] = order[..] { line.replace(from, to) } else { line.into() };
        serde_json::from_str::<Vec<Vec<(String, Value)>>>(&line).ok()
    };
    let said = turn.said_by("user");
    let users = messages.iter().enumerate().filter(|(_, message)| message["role"] == "user").zip(&said);
    let (at, turns) = users.filter_map(|((at, _), text)| Some((at, plan(text)?))).last().unwrap_or_default();
    let taken = messages[at..].iter().filter(|message| message["role"] == "assistant").count();
    let reply = match (turns.get(taken), &order[..]) {
        (Some(calls), _) => {
            calls.iter().fold(Reply::default(), |reply, (tool, given)| reply.and_call(tool, given.clone()))
        }
        (None, ["say", words @ ..]) => Reply::text(words.join(" ")),
        (None, _) => Reply::text(turn.results().pop().unwrap_or("done".into())),
    };
    reply.tokens(1_000, 0)
}

/// A team whose every model call costs a cent, with the server `s`.
struct Shop {
    model: Model,
    mcp: Mcp,
    team: Team,
}

impl Shop {
    async fn on(oa: &Oa) -> Self {
        let picture = json!({"content": [{"type": "image", "mimeType": "image/png", "data": base64(png(vec![7; 300_000]))}]});
        let mcp = Mcp::builder().echo().tool("look", move |_| McpReply::result(picture.clone()));
        let mcp = mcp.tool("refund", |_| McpReply::text("refunded")).start().await;
        let model = Model::scripted(act).await;
        let team = oa.team_with(&model).await;
        team.post("providers/test/models", json!({"id": "scripted", "prices": {"input": 10, "output": 0}}))
            .await
            .expect(201);
        team.add_server("s", &mcp).await;
        Self { model, mcp, team }
    }

    async fn run(&self, agent: &str, turns: Value) -> Value {
        self.team.run(agent, &turns.to_string()).await
    }

    async fn fork(&self, run: &Value, request: Value) -> Value {
        self.team.finished(&self.team.post(&path(run, "/fork"), request).await.expect(202)).await
    }

    /// How many requests the model has had, and how many calls the server.
    fn seen(&self) -> (usize, usize) {
        (self.model.requests().len(), self.mcp.calls().len())
    }
}

fn base64(bytes: Vec<u8>) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
}

fn agent(name: &str, mut fields: Value) -> Value {
    let object = fields.as_object_mut().unwrap();
    object.extend([("name".into(), name.into()), ("model".into(), MODEL.into())]);
    object.entry("mcp_servers").or_insert(json!([{"name": "s"}]));
    fields
}

fn echo(words: &str) -> Value {
    json!(["s__echo", {"text": words}])
}

fn write(folder: &Path, path: &str, content: impl ToString) {
    let path = folder.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content.to_string()).unwrap();
}

fn folder_of(agents: &[Value]) -> TempDir {
    let folder = TempDir::new().unwrap();
    agents
        .iter()
        .for_each(|agent| write(folder.path(), &format!("agents/{}.json", text(&agent["name"])), agent));
    folder
}
