//! The `delegate` tool.

use oa_domain::Name;
use oa_engine::Delegates;

use super::prelude::*;

/// Hands a task to another agent and returns its answer. Several in one turn work at the same time.
#[derive(Deserialize, JsonSchema)]
pub struct Delegate {
    /// The agent's name.
    #[schemars(with = "String")]
    agent: Name,
    /// All it needs: it sees nothing else.
    task: String,
    /// The paths of files or folders in /work to give it. The files that it makes come back.
    files: Option<Vec<String>>,
}

impl Tool for Delegate {
    const NAME: &'static str = "delegate";


    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        grants.delegates != Delegates::None
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Delegates { agent: self.agent, task: self.task, files: self.files.filter(|paths| !paths.is_empty()) })
    }
}
