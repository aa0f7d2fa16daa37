//! One run in memory. Its agent has the server `s`, with the tools `read` and `write`.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::agent::{Agent, AgentRequest, Bindings};
use oa_domain::model::{Assistant, Failure, Reply, Stop, Tokens, ToolCall};
use oa_domain::tool::Tool;
use oa_domain::{Bound, Nonce, ResourceId, RunId, RunRef, TeamId, Timestamp};
use oa_journal::{Entry, Origin, Phase, Record, Resolution, State};
use serde_json::{Value, json};

use crate::{Facts, Grants, Input, Job, Returned, Setup, decide};

pub struct Driver {
    pub state: State,
    pub now: Timestamp,
    /// Every call that a worker has been given.
    pub jobs: Vec<Job>,
    grants: Arc<Grants>,
}

impl Driver {
    /// With these fields in its agent, and its first request out.
    pub fn start(fields: Value) -> Self {
        let mut request = json!({"name": "a", "model": "p/m", "mcp_servers": [{"name": "s"}]});
        request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let server = Bound { id: ResourceId(1), name: "s".parse().unwrap() };
        let agent = Agent {
            definition: serde_json::from_value::<AgentRequest>(request).unwrap().into(),
            bindings: Bindings { servers: vec![server.clone()], ..Bindings::default() },
            ..Agent::hub("p/m".parse().unwrap())
        };
        let tool = |name: &str| {
            let (description, input_schema) = (String::new(), json!({"type": "object"}));
            Arc::new(Tool {
                name: name.into(),
                description,
                input_schema,
                repeatable: name == "read",
                set_aside: None,
            })
        };
        let origin = Origin::new(ResourceId(2), agent.clone(), "the task".into(), "me".parse().unwrap());
        let grants = Arc::new(Grants::new(
            &origin,
            &agent.definition,
            &agent.bindings,
            &[(server, ["read", "write"].map(tool).into())],
            &[],
        ));
        let (run, now) = (RunRef { team: TeamId(1), id: RunId(1) }, Timestamp(0));
        let state =
            State::begin(run, &Record { at: now, entries: vec![Entry::Created(origin.into())] }).unwrap();
        let mut driver = Self { state, now, jobs: Vec::new(), grants };
        driver.step(&[]);
        driver
    }

    pub fn step(&mut self, inputs: &[Input]) {
        let facts = Facts::new(self.now, Nonce(self.state.records.into()), self.grants.clone());
        let decision =
            decide(&self.state, inputs, &Facts { setup: Some(Setup::default()), ..facts }).unwrap();
        self.jobs.extend(decision.tasks.into_iter().map(|(_, job)| job));
        if !decision.entries.is_empty() {
            self.state.replay(&Record { at: self.now, entries: decision.entries }).unwrap();
        }
    }

    /// As the API does.
    pub fn commit(&mut self, entry: Entry) {
        self.state.replay(&Record { at: self.now, entries: vec![entry] }).unwrap();
        self.step(&[]);
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
        self.step(&[]);
    }

    pub fn model_gives(&mut self, outcome: Result<Assistant, Failure>) {
        let reply = |assistant| Reply {
            warnings: Vec::new(),
            max_tokens: None,
            assistant,
            stop: Stop::Stop,
            tokens: Tokens::default(),
            cost_usd: None,
            context_window: None,
        };
        self.step(&[Input::Model {
            request: self.state.outstanding_request().unwrap(),
            outcome: outcome.map(reply).map(Box::new),
            receipt: None,
        }]);
    }

    pub fn model_says(&mut self, text: &str) {
        self.model_gives(Ok(Assistant { text: text.into(), ..Assistant::default() }));
    }

    pub fn model_calls(&mut self, tool: &str) {
        let call = ToolCall { id: String::new(), name: tool.into(), arguments: "{}".into() };
        self.model_gives(Ok(Assistant { tool_calls: vec![call], ..Assistant::default() }));
    }

    /// For the one call that is under way.
    pub fn tool_returns(&mut self, result: Returned) {
        let (call, Phase::Intended(intent)) = self.only_call() else { panic!("no call is under way") };
        self.step(&[Input::Returned { call, holder: intent.holder, result }]);
    }

    pub fn resolve(&mut self, resolution: Resolution) {
        self.commit(Entry::Resolved { call: self.only_call().0, resolution, by: None, idempotency: None });
    }

    pub fn last_result(&self) -> String {
        let is_a_result = |message: &&Arc<_>| matches!(***message, oa_domain::model::Message::Tool { .. });
        format!("{:?}", self.state.conversation.messages.iter().rfind(is_a_result))
    }

    fn only_call(&self) -> (oa_journal::CallId, Phase) {
        self.state.calls.first_key_value().map(|(id, call)| (*id, call.phase.clone())).unwrap()
    }
}
