//! What a caller may change of an agent for one run: how its model samples, and the shape of its answer.

use oa_domain::Problem;
use oa_domain::agent::Definition;
use oa_domain::limits::DEFINITION_BYTES;
use oa_schema::Schema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    /// It can only lower the agent's own, and an end user's only the default.
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    /// Beside the agent's own.
    pub stop: Vec<String>,
    pub output: Option<OutputFormat>,
    /// Whether an end user asked for them. That still limits them when a member retries or forks the run.
    pub is_a_users: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputFormat {
    AnyObject,
    Schema(Value),
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        *self == Self { is_a_users: self.is_a_users, ..Self::default() }
    }

    pub fn apply(&self, agent: &mut Definition) -> Result<(), Problem> {
        self.check()?;
        let (params, is_a_users) = (&mut agent.model.params, self.is_a_users);
        let asked = self.max_tokens.filter(|most| !is_a_users || *most <= params.max_tokens());
        params.max_tokens = params.max_tokens.into_iter().chain(asked).min();
        params.temperature = self.temperature.or(params.temperature);
        params.top_p = self.top_p.or(params.top_p);
        for stop in &self.stop {
            let all = params.stop.get_or_insert_default();
            all.extend((!all.contains(stop)).then(|| stop.clone()));
        }
        match (&self.output, &agent.output_schema) {
            (None, _) | (Some(OutputFormat::AnyObject), Some(_)) => {}
            (Some(OutputFormat::AnyObject), None) => agent.output_schema = Some(json!({"type": "object"})),
            // A schema's descriptions go in the system prompt.
            (Some(OutputFormat::Schema(_)), None) if is_a_users && !agent.client_tools => {
                return Err(Problem::invalid(
                    "json_schema: an end user can give one only to an agent with `client_tools: true`",
                ));
            }
            (Some(OutputFormat::Schema(schema)), None) => agent.output_schema = Some(schema.clone()),
            (Some(OutputFormat::Schema(schema)), Some(own)) if schema == own => {}
            (Some(OutputFormat::Schema(_)), Some(_)) => {
                return Err(Problem::invalid(format!(
                    "json_schema: the agent `{}` answers in a schema of its own; ask for `json_object`, or for no format",
                    agent.name
                )));
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Problem> {
        let is_beyond = |value: Option<f64>, most: f64| value.is_some_and(|it| !(0.0..=most).contains(&it));
        let faults = [
            (self.max_tokens == Some(0), "max_tokens: must be at least 1"),
            (is_beyond(self.temperature, 2.0), "temperature: must be from 0 to 2"),
            (is_beyond(self.top_p, 1.0), "top_p: must be from 0 to 1"),
            (
                self.stop.len() > 4 || self.stop.iter().any(|it| !(1..=256).contains(&it.len())),
                "stop: give at most 4 texts, of 1 to 256 bytes",
            ),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_faulty, _)| *is_faulty) {
            return Err(Problem::invalid(fault));
        }
        let Some(OutputFormat::Schema(schema)) = &self.output else { return Ok(()) };
        Problem::check_size("the json_schema", schema.to_string().len(), DEFINITION_BYTES)?;
        Schema::compile(schema).map(drop).map_err(|bad| Problem::invalid(format!("json_schema: {bad}")))
    }
}
