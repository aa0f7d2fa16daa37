//! The `decide` tool.

use oa_domain::decision::{DecideRequest, Question};
use oa_domain::limits;
use oa_journal::Spent;
use oa_ports::provider::{self, Terms};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::prelude::*;

/// Asks a decision model questions about a state, and returns its answers with probabilities.
#[derive(Deserialize, JsonSchema)]
pub struct Decide {
    /// What the questions are about.
    #[schemars(schema_with = "state")]
    state: Value,
    #[schemars(schema_with = "questions")]
    questions: Vec<Question>,
}

impl Tool for Decide {
    const NAME: &'static str = "decide";
    const REACH: Reach = Reach::Model;

    fn is_granted(agent: &Definition, _: &Grants) -> bool {
        agent.decide
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let (team, request) = (&context.access.team, DecideRequest { state: self.state, questions: self.questions });
        let Some(model) = team.settings.decision_model.clone() else {
            return Ok(ToolOutput::error("The team has no decision model. An admin can set decision_model.").into());
        };
        if let Err(problem) = request.check() {
            return Ok(ToolOutput::error(problem.detail).into());
        }
        let origin = &context.state.origin;
        let (agent, needs_price) = (Some(origin.definition.name.clone()), origin.needs_prices());
        let terms = Terms { agent, needs_price, is_for_a_trial: context.state.is_a_trial(), patience: limits::TOOL_CALL };
        let call = provider::Decide { team: team.id, model, request, terms };
        Ok(match context.toolbox.ports.invoker.call(call).await? {
            Ok(decision) => {
                let output = ToolOutput::text(json!({"answers": decision.answers}).to_string());
                Done { spent: Some(Spent::Decision(decision.usage)), ..output.into() }
            }
            Err(failure) => ToolOutput::error(format!("The decision model failed ({}): {failure}", failure.kind)).into(),
        })
    }
}

fn state(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"type": "string"}, {"type": "object"}, {"type": "array", "items": {}}]})
}

/// One flat object for all three types, because vendors refuse or weaken unions.
fn questions(_: &mut SchemaGenerator) -> Schema {
    let text = |description| json!({"type": "string", "description": description});
    let option = json!({
        "type": "object",
        "properties": {"key": {"type": "string"}, "description": {"type": "string"}},
        "required": ["key"],
    });
    let question = json!({
        "type": "object",
        "properties": {
            "type": {"type": "string", "enum": ["noul", "choose", "score"],
                "description": "noul: how likely a statement is true. choose: which option. score: which level."},
            "instructions": text("The question."),
            "trueMeans": text("Only for noul."),
            "falseMeans": text("Only for noul."),
            "options": {"type": "array", "items": option, "description": "Only for choose."},
            "levels": {"type": "array", "items": {"type": "string"}, "description": "Only for score, lowest first."},
        },
        "required": ["type", "instructions"],
    });
    json_schema!({"type": "array", "items": question})
}
