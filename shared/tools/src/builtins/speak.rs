//! The `speak` tool.

use oa_domain::files::{Node, OUTPUTS};
use oa_domain::limits::{SPOKEN_CHARACTERS, TOOL_CALL};
use oa_engine::Arrival;
use oa_journal::Spent;
use oa_ports::provider::{self, Spoken, Terms};

use super::prelude::*;

/// Reads a text aloud. The recording is handed over with your answer, as a file.
#[derive(Deserialize, JsonSchema)]
pub struct Speak {
    /// Up to 4096 characters.
    text: String,
    /// Leave out unless you have been told which voice to use.
    voice: Option<String>,
}

impl Tool for Speak {
    const NAME: &'static str = "speak";

    fn is_granted(agent: &Definition, _: &Grants) -> bool {
        agent.speak
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        if self.text.trim().is_empty() || self.text.chars().count() > SPOKEN_CHARACTERS {
            return Err(format!("The text must have 1 to {SPOKEN_CHARACTERS} characters. Speak a longer one in parts."));
        }
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let Context { toolbox, state, access, .. } = context;
        let Some(model) = access.team.settings.speech_model.clone() else {
            return Ok(ToolOutput::error("The team has no speech model. An admin can set speech_model.").into());
        };
        let (agent, needs_price) = (Some(state.origin.definition.name.clone()), state.origin.needs_prices());
        let terms = Terms { agent, needs_price, is_for_a_trial: context.state.is_a_trial(), patience: TOOL_CALL };
        let call = provider::Speak { team: access.team.id, model, text: self.text, voice: self.voice, terms };
        let Spoken { audio, usage } = match toolbox.ports.invoker.call(call).await? {
            Ok(spoken) => spoken,
            Err(failure) => {
                return Ok(ToolOutput::error(format!("The speech model failed ({}): {failure}", failure.kind)).into());
            }
        };
        let path = format!("{OUTPUTS}/speech{}", oa_media::extension(&audio.content_type));
        let node = Node::file(toolbox.results.store(state.run, audio.bytes).await?, toolbox.ports.clock.now());
        let arrival = Arrival { path, node: Node { content_type: Some(audio.content_type), ..node }, original: None };
        Ok(Done { spent: Some(Spent::Speech(usage)), arrivals: vec![arrival], ..ToolOutput::text("Recorded.").into() })
    }
}
