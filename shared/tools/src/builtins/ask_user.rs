//! The `ask_user` tool.

use oa_domain::limits::KIB;
use oa_journal::{Question, Subject};

use super::prelude::*;

const QUESTION_BYTES: usize = 64 * KIB;

/// Asks the person you are working for, and waits for their answer. It may take days, so ask only what you
/// cannot find out yourself.
#[derive(Deserialize, JsonSchema)]
pub struct AskUser {
    /// All that they need to answer: they may not see the rest of your work.
    question: String,
    /// Likely answers, for them to pick from.
    choices: Option<Vec<String>>,
}

impl Tool for AskUser {
    const NAME: &'static str = "ask_user";


    fn is_granted(agent: &Definition, _: &Grants) -> bool {
        agent.ask_user
    }

    fn effect(self, scene: &Scene<'_>) -> Result<Effect, String> {
        let choices = self.choices.unwrap_or_default();
        if self.question.trim().is_empty() {
            return Err("The question is empty.".into());
        }
        if self.question.len() + choices.iter().map(String::len).sum::<usize>() > QUESTION_BYTES {
            return Err("A question and its choices must come to less than 64 KiB.".into());
        }
        let subject = Subject::Question(Question { text: self.question, choices, schema: None });
        Ok(Effect::Waits { subject, expires_at: scene.now + scene.agent.patience() })
    }
}
