//! Documents, workspaces and speech.

mod delegation;
mod documents;
mod limits;
mod samples;
mod speech;
mod transfers;
mod workspace;

use crate::support::*;

/// Takes the turns that its input lists on its first line, each `[[tool, arguments], ...]`, and then says "done".
async fn obedient() -> Model {
    Model::scripted(|turn| {
        let messages = turn.messages();
        let plan = |text: &str| serde_json::from_str::<Vec<Vec<(String, Value)>>>(text.lines().next()?).ok();
        let said = turn.said_by("user");
        let users = messages.iter().enumerate().filter(|(_, message)| message["role"] == "user").zip(&said);
        let Some((at, turns)) = users.filter_map(|((at, _), text)| Some((at, plan(text)?))).last() else {
            return Reply::text("done");
        };
        let taken = messages[at..].iter().filter(|message| message["role"] == "assistant").count();
        let Some(calls) = turns.get(taken) else { return Reply::text("done") };
        calls
            .iter()
            .fold(Reply::default(), |reply, (tool, arguments)| reply.and_call(tool, arguments.clone()))
    })
    .await
}

fn bash(command: &str) -> Value {
    json!(["bash", {"command": command}])
}

/// One command a turn.
fn commands(commands: &[&str]) -> String {
    Value::from_iter(commands.iter().map(|command| json!([bash(command)]))).to_string()
}

/// A team whose agent `a` is [`obedient`].
struct Desk {
    model: Model,
    team: Team,
}

impl Desk {
    async fn on(oa: &Oa, mut agent: Value) -> Self {
        let model = obedient().await;
        let team = oa.team_with(&model).await;
        agent["name"] = "a".into();
        team.add_agent(agent).await;
        Self { model, team }
    }

    async fn with_workspace(oa: &Oa) -> Self {
        Self::on(oa, json!({"workspace": true})).await
    }

    async fn start(&self, mut request: Value, files: &[(&str, &[u8])]) -> Value {
        request.as_object_mut().unwrap().entry("agent").or_insert("a".into());
        request["attachments"] = attachments(&self.team, files).await;
        self.team.post("runs", request).await.expect(202)
    }

    async fn run(&self, request: Value, files: &[(&str, &[u8])]) -> Value {
        let run = self.team.finished(&self.start(request, files).await).await;
        assert_eq!(run["status"], "succeeded", "{run}");
        run
    }

    /// What the model is told of each.
    async fn sh(&self, thread: &str, lines: &[&str]) -> Vec<String> {
        self.run(json!({"input": commands(lines), "thread": thread}), &[]).await;
        self.last_results(lines.len())
    }

    fn last_results(&self, count: usize) -> Vec<String> {
        let mut results = self.model.last().results();
        results.split_off(results.len() - count)
    }
}

async fn attachments(team: &Team, files: &[(&str, &[u8])]) -> Value {
    let mut attached = Vec::new();
    for (name, bytes) in files {
        attached.push(json!({"sha256": team.upload(bytes).await, "name": name}));
    }
    attached.into()
}

async fn download(team: &Team, run: &Value, path: &str) -> Vec<u8> {
    let reply = team.request("GET", &format!("runs/{}/files/{path}", text(&run["id"]))).send().await.unwrap();
    assert_eq!(reply.status(), 200, "{path}");
    reply.bytes().await.unwrap().into()
}

fn paths(run: &Value) -> Vec<Value> {
    each(run["files"].as_array().unwrap(), "path")
}

/// The bytes of the blobs in a data folder.
fn stored(data: &std::path::Path) -> u64 {
    let files = walkdir::WalkDir::new(data.join("blobs")).into_iter().flatten();
    files.filter(|it| it.file_type().is_file()).map(|file| file.metadata().map_or(0, |it| it.len())).sum()
}
