//! Calls that a server leaves unfinished: to ask for input, or to work on as a task.

use oa_domain::limits::MIB;
use oa_domain::tool::ToolOutput;
use oa_journal::{Question, Resumption, Suspension};
use oa_source::{Progress, ToolError};
use rmcp::model::InputResponses;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::output;

const DEFAULT_PAUSE_MS: u64 = 1_000;
/// What a server leaves with a call is journalled.
const REQUEST_BYTES: usize = MIB;
const QUESTIONS: usize = 32;

/// How far a call has got.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Leg {
    /// The server's own, which it gets back exactly.
    pub request_state: Option<String>,
    pub task: Option<String>,
    /// The server's names for the questions that are out.
    asked: Vec<String>,
    /// A task may list these for a while after their answers have reached it.
    answered: Vec<String>,
}

impl Leg {
    /// With the answers to its questions, if it had any.
    pub fn resume(resumption: Option<Resumption>) -> Result<(Self, Option<InputResponses>), ToolError> {
        let Some(Resumption { state, answers }) = resumption else { return Ok((Self::default(), None)) };
        let leg: Self = serde_json::from_str(&state)
            .map_err(|_| ToolError::OutcomeUnknown("what was kept of it cannot be read".into()))?;
        let response = |answer: Option<Value>| match answer {
            Some(content) => json!({"action": "accept", "content": content}),
            None => json!({"action": "decline"}),
        };
        let responses: InputResponses =
            leg.asked.iter().cloned().zip(answers.into_iter().map(response)).collect();
        Ok((leg, Some(responses).filter(|responses| !responses.is_empty())))
    }

    pub fn note_answers_arrived(&mut self) {
        self.answered.append(&mut self.asked);
    }

    /// Reads the result of `tools/call`.
    pub fn after_call(result: &Value) -> Progress {
        match result["resultType"].as_str() {
            Some("input_required") => {
                let request_state = result["requestState"].as_str().map(Into::into);
                Self { request_state, ..Self::default() }.suspend(result, 0)
            }
            Some("task") => match result["taskId"].as_str() {
                Some(task) => {
                    Self { task: Some(task.into()), ..Self::default() }.suspend(result, DEFAULT_PAUSE_MS)
                }
                None => failed("the server began a task and gave no id for it"),
            },
            _ => Progress::Done(output::read(result)),
        }
    }

    /// Reads the result of `tasks/get`.
    pub fn after_look(self, task: &Value) -> Progress {
        let said = task["statusMessage"].as_str().map(|text| format!(": {text}")).unwrap_or_default();
        match task["status"].as_str() {
            Some("completed") if task["result"].is_object() => Progress::Done(output::read(&task["result"])),
            Some("failed") => match serde_json::from_value(task["error"].clone()) {
                Ok(error) => Progress::Done(output::of_error(&error)),
                Err(_) => failed(format!("the task failed{said}")),
            },
            Some("cancelled") => failed(format!("the task was cancelled on its server{said}")),
            Some("working" | "input_required") => self.suspend(task, DEFAULT_PAUSE_MS),
            _ => failed("the server's report on the task cannot be read, so its outcome is unknown"),
        }
    }

    /// For a task whose server could not be reached this time.
    pub fn look_again(self) -> Progress {
        self.suspend(&Value::Null, DEFAULT_PAUSE_MS)
    }

    fn suspend(mut self, result: &Value, default_pause_ms: u64) -> Progress {
        let requests = result["inputRequests"].as_object().into_iter().flatten();
        let (asked, requests): (Vec<_>, Vec<_>) =
            requests.filter(|(key, _)| !self.answered.contains(key)).unzip();
        if result.to_string().len() > REQUEST_BYTES || asked.len() > QUESTIONS {
            return failed(format!(
                "the tool did not finish: it asks more than the limit of {QUESTIONS} questions or 1 MiB"
            ));
        }
        let Some(questions) = requests.into_iter().map(question).collect() else {
            return failed("the tool did not finish: it needs something other than a form from a person");
        };
        self.asked = asked.into_iter().cloned().collect();
        Progress::Suspended(Suspension {
            questions,
            pause_ms: result["pollIntervalMs"].as_u64().unwrap_or(default_pause_ms),
            is_task: self.task.is_some(),
            state: json!(self).to_string(),
            sign_in: None,
        })
    }
}

fn question(request: &Value) -> Option<Question> {
    let params = Some(&request["params"]).filter(|_| request["method"] == "elicitation/create")?;
    let schema = Some(params["requestedSchema"].clone()).filter(Value::is_object)?;
    Some(Question { text: params["message"].as_str()?.into(), choices: Vec::new(), schema: Some(schema) })
}

fn failed(why: impl ToString) -> Progress {
    Progress::Done(ToolOutput::error(why))
}
