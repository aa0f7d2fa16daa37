//! The `forget` tool.

use oa_domain::NoteId;

use super::prelude::*;



/// Deletes one of your notes.
#[derive(Deserialize, JsonSchema)]
pub struct Forget {
    /// The note's id.
    #[schemars(with = "String")]
    id: NoteId,
}

impl Tool for Forget {
    const NAME: &'static str = "forget";

    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        grants.notes.is_some_and(|notes| notes.may_write())
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Idempotent)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let Context { toolbox, state, access, .. } = context;
        let Some(owner) = access.notes_owner(state) else { return Ok(ToolOutput::error("This run has no memory.").into()) };
        Ok(match toolbox.store.delete_note(state.run.team, owner, self.id).await? {
            true => ToolOutput::text("Forgotten.").into(),
            false => ToolOutput::error("You have no note of that id, or no longer.").into(),
        })
    }
}
