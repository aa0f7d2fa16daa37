//! The HTTP API.

mod access;
mod agents;
mod console;
mod etags;
mod events;
mod grants;
mod limits;
mod mcp;
mod problems;
mod providers;
mod references;
mod servers;
mod settings;
mod skills;

use crate::support::*;

fn skill_file(name: &str) -> [(&'static str, String); 1] {
    [("SKILL.md", format!("---\nname: {name}\ndescription: Does things.\n---\nSteps.\n"))]
}

/// An agent on [`MODEL`] with these other fields.
fn agent(name: &str, mut fields: Value) -> Value {
    fields["name"] = name.into();
    fields["model"] = MODEL.into();
    fields
}
