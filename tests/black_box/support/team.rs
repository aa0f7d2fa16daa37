//! The steps that most tests take in a team.

use oa_domain::tool::sha256_hex;
use serde_json::{Value, json};

use super::{Answer, Api, Mcp, Model, eventually, text};

/// The model of [`super::Oa::team_with`], and of an agent that names none.
pub const MODEL: &str = "test/scripted";

/// Acts as the operator. Whatever takes a run takes the JSON that the API gave for it.
#[derive(Clone)]
pub struct Team {
    api: Api,
    pub name: String,
}

impl Team {
    pub(super) fn new(api: Api, name: String) -> Self {
        Self { api, name }
    }

    /// The same team as a new member sees it.
    pub async fn member(&self, name: &str, role: &str) -> Self {
        let member = self.post("members", json!({"name": name, "role": role})).await.expect(201);
        self.bearing(text(&member["token"]))
    }

    /// The same team as one of its end users sees it, with a token for these agents.
    pub async fn end_user(&self, id: &str, agents: &[&str]) -> Self {
        let minted = self.post(&format!("users/{id}/tokens"), json!({"agents": agents})).await.expect(201);
        self.bearing(text(&minted["token"]))
    }

    pub fn bearing(&self, token: &str) -> Self {
        Self::new(self.with_token(token), self.name.clone())
    }

    pub async fn add_provider(&self, name: &str, model: &Model) -> Value {
        let settings = json!({"baseUrl": model.url, "apiKey": "scripted-key"});
        let provider = json!({"name": name, "kind": "openai-compatible", "settings": settings});
        self.post("providers", provider).await.expect(201)
    }

    pub async fn add_server(&self, name: &str, mcp: &Mcp) -> Value {
        self.post("mcp-servers", json!({"name": name, "url": mcp.url})).await.expect(201)
    }

    pub async fn add_agent(&self, mut agent: Value) -> Value {
        agent.as_object_mut().unwrap().entry("model").or_insert(MODEL.into());
        self.post("agents", agent).await.expect(201)
    }

    /// Gives the file's SHA-256.
    pub async fn upload(&self, bytes: impl AsRef<[u8]>) -> String {
        let sha256 = sha256_hex(&bytes);
        let put = self.request("PUT", &format!("files/{sha256}")).body(bytes.as_ref().to_vec());
        let answer = Answer::of(put).await;
        assert!(answer.status < 300, "{answer:?}");
        sha256
    }

    /// `files` are paths and contents, `SKILL.md` among them.
    pub async fn add_skill(&self, files: &[(&str, impl AsRef<[u8]>)]) -> Value {
        let mut skill = json!({"files": {}});
        for (path, content) in files {
            skill["files"][path] = self.upload(content).await.into();
        }
        self.post("skills", skill).await.expect(201)
    }

    pub async fn start(&self, agent: &str, input: &str) -> Value {
        self.post("runs", json!({"agent": agent, "input": input})).await.expect(202)
    }

    /// Starts a run and gives it when it has ended or needs a person.
    pub async fn run(&self, agent: &str, input: &str) -> Value {
        self.settled(&self.start(agent, input).await).await
    }

    pub async fn settled(&self, run: &Value) -> Value {
        self.reaching(run, &["succeeded", "failed", "cancelled", "waiting"]).await
    }

    /// The run's one pending wait of this kind, once it has it.
    pub async fn waiting_for(&self, run: &Value, kind: &str) -> Value {
        eventually(&format!("the run waits for a {kind}"), async || {
            let run = self.settled(run).await;
            assert_eq!(run["status"], "waiting", "{run}");
            run["pending_waits"].as_array().unwrap().iter().find(|wait| wait["kind"] == kind).cloned()
        })
        .await
    }

    pub async fn resolve(&self, wait: &Value, body: Value) -> Answer {
        self.post(&format!("waits/{}", text(&wait["id"])), body).await
    }

    pub async fn finished(&self, run: &Value) -> Value {
        self.reaching(run, &["succeeded", "failed", "cancelled"]).await
    }

    async fn reaching(&self, run: &Value, statuses: &[&str]) -> Value {
        // A long poll would sit through a sleep.
        let path =
            format!("runs/{}?wait={}", text(&run["id"]), if statuses.contains(&"waiting") { 1 } else { 10 });
        eventually(&format!("{path} is one of {statuses:?}"), async || {
            Some(self.get(&path).await.expect(200)).filter(|run| statuses.contains(&text(&run["status"])))
        })
        .await
    }

    /// The run's events so far.
    pub async fn events(&self, run: &Value) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        loop {
            let page = self.get(&format!("runs/{}/events?after={}", text(&run["id"]), events.len())).await;
            match page.expect(200)["items"].as_array().unwrap().as_slice() {
                [] => return events,
                more => events.extend_from_slice(more),
            }
        }
    }

    pub async fn events_of(&self, run: &Value, kind: &str) -> Vec<Value> {
        self.events(run).await.into_iter().filter(|event| event["type"] == kind).collect()
    }
}

impl std::ops::Deref for Team {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
