//! The `call_tool` tool.

use serde_json::{Map, Value};

use super::prelude::*;

/// Calls a tool that find_tools found.
#[derive(Deserialize, JsonSchema)]
pub struct CallTool {
    /// The tool's name.
    name: String,
    #[schemars(required)]
    arguments: Option<Map<String, Value>>,
}

impl Tool for CallTool {
    const NAME: &'static str = "call_tool";
    const OFFER: Offer = Offer::WhenSearching;

    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        !grants.tools.is_empty()
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Forwards { tool: self.name, arguments: self.arguments.unwrap_or_default().into() })
    }
}
