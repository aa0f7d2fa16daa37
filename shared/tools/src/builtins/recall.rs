//! The `recall` tool.

use oa_domain::memory::Note;

use super::find_tools::listed;
use super::prelude::*;



const HITS: usize = 10;

/// Searches your notes from earlier conversations.
#[derive(Deserialize, JsonSchema)]
pub struct Recall {
    /// What you want to know, in a sentence.
    query: String,
}

impl Tool for Recall {
    const NAME: &'static str = "recall";

    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        grants.notes.is_some()
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let Context { toolbox, state, access, .. } = context;
        let Some(owner) = access.notes_owner(state) else { return Ok(ToolOutput::error("This run has no memory.").into()) };
        let found = toolbox.memories.recall(state.run.team, owner, &self.query, HITS).await?;
        Ok(listed(found.notes.iter().map(Note::for_a_model).collect(), found.warning).into())
    }
}
