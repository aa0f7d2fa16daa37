//! The `bash` tool.

use super::prelude::*;

/// Runs a bash command, with the usual text tools, jq and python3 (with pypdf, openpyxl and yaml). There is no
/// network, and nothing can be installed. Each command starts in /work, whose files last; nothing else does.
/// Attachments are in /work/inputs, skills in /skills/NAME, and each long result in /results/ID. Write whatever
/// you are to hand over in /work/outputs. Commands run one at a time, in order, for up to 120 s each.
#[derive(Deserialize, JsonSchema)]
pub struct Bash {
    command: String,
}

impl Tool for Bash {
    const NAME: &'static str = "bash";
    const REACH: Reach = Reach::Inside;
    const IS_A_COMMAND: bool = true;

    fn is_granted(agent: &Definition, _: &Grants) -> bool {
        agent.workspace
    }

    /// Its changes exist only once they are in the journal, with its result.
    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Idempotent)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        crate::workspace::run(context, self.command).await
    }

    async fn would_give(&self, recorded: &Outcome, context: &Context<'_>) -> Result<bool, StoreError> {
        Ok(recorded.basis == Some(crate::workspace::basis(context).await?))
    }
}
