//! The `remember` tool.

use oa_domain::NoteId;
use oa_domain::memory::Note;
use oa_domain::tool::sha256_hex;
use oa_journal::{CallId, State};
use oa_search::NewNote;
use oa_store::{Expect, Write, users};
use oa_store::erasures::{self, Erased};
use oa_store::notes::Owner;
use oa_store::runs::{self, Row};

use super::prelude::*;



/// Keeps a note for later conversations. Write one fact, so that it makes sense alone.
#[derive(Deserialize, JsonSchema)]
pub struct Remember {
    text: String,
    /// The id of a note that this one corrects.
    #[schemars(with = "Option<String>")]
    replaces: Option<NoteId>,
}

impl Tool for Remember {
    const NAME: &'static str = "remember";

    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        grants.notes.is_some_and(|notes| notes.may_write())
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Idempotent)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let Context { toolbox, state, access, call } = context;
        let Some(owner) = access.notes_owner(state) else { return Ok(ToolOutput::error("This run has no memory.").into()) };
        let (team, origin, root) = (state.run.team, &state.origin, runs::list(state.run.team).key(state.root()));
        let row = toolbox.store.get::<Row>(&root).await?.ok_or(StoreError::Refused)?.value;
        let source = row.run.thread_id.map_or(Erased::Run(row.run.id), Erased::Thread);
        let mut conditions = Write::new();
        conditions.check(root, Expect::Present).check(erasures::key(team, source), Expect::Absent);
        if let Owner::User(account) = owner {
            conditions.check(users::account_key(team, account), Expect::Present);
        }
        let id = id_of(state, *call);
        let note = Note {
            id,
            text: self.text.trim().into(),
            user: origin.user.as_ref().map(|user| user.id.clone()),
            agent: Some(origin.definition.name.clone()),
            run: Some(state.run.id),
            at: toolbox.ports.clock.now(),
        };
        let new = NewNote { note, source: Some(source), replaces: self.replaces, conditions };
        Ok(match toolbox.memories.remember(team, owner, new).await? {
            Ok(()) => ToolOutput::text(format!("Remembered as {id}.")).into(),
            Err(problem) => ToolOutput::error(format!("Nothing was remembered: {problem}.")).into(),
        })
    }
}

/// The same whenever the call is made. Like any id it starts with 56 bits of microseconds, here its turn's.
fn id_of(state: &State, call: CallId) -> NoteId {
    let digest = sha256_hex(format!("{}/{call}", state.run.id));
    let unique = u128::from_str_radix(&digest[..13], 16).unwrap_or_default();
    let micros = u128::from(state.last_step_at.0.unsigned_abs()) * 1_000;
    NoteId(micros << 72 | u128::from(call.position) << 64 | u128::from(call.part) << 52 | unique)
}
