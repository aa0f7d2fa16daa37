//! The `load_skill` tool.

use oa_domain::skill::{ENTRY_FILE, split_front_matter};
use oa_domain::text::{clip, nearest};
use oa_domain::Bound;
use oa_journal::Used;

use super::prelude::*;

/// Reads a skill's instructions, or one of its files.
#[derive(Deserialize, JsonSchema)]
pub struct LoadSkill {
    /// The skill.
    name: String,
    /// A file in it. Leave out for its instructions.
    path: Option<String>,
}

impl Tool for LoadSkill {
    const NAME: &'static str = "load_skill";
    const REACH: Reach = Reach::Inside;

    fn is_granted(_: &Definition, grants: &Grants) -> bool {
        !grants.skills.is_empty()
    }

    fn effect(self, scene: &Scene<'_>) -> Result<Effect, String> {
        self.skill(scene.grants).map(|_| Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let skill = match self.skill(&context.access.grants) {
            Ok(skill) => skill,
            Err(refusal) => return Ok(ToolOutput::error(refusal).into()),
        };
        let path = self.path.as_deref().filter(|path| !path.is_empty());
        let output = read(context, skill, path).await?;
        Ok(Done { used: Some(Used::Skill(skill.clone())), ..output.into() })
    }
}

impl LoadSkill {
    fn skill<'a>(&self, grants: &'a Grants) -> Result<&'a Bound, String> {
        grants.skills.iter().find(|skill| skill.name.is(&self.name)).ok_or_else(|| {
            let names: Vec<_> = grants.skills.iter().map(|skill| skill.name.as_str()).collect();
            format!("You have no skill `{}`. You have: {}.", clip(&self.name, 80), names.join(", "))
        })
    }
}

async fn read(context: &Context<'_>, bound: &Bound, path: Option<&str>) -> Result<ToolOutput, StoreError> {
    let toolbox = context.toolbox;
        let Some((skill, folder)) = context.access.skill(&toolbox.store, bound).await? else {
            return Ok(ToolOutput::error(format!("The skill `{}` has been deleted.", bound.name)));
        };
        let (files, wanted) =
            (&skill.files, path.map_or(ENTRY_FILE, |path| path.trim_start_matches("./")));
        let Some(file) = files.get(wanted) else {
            let near = nearest(wanted, files.keys().map(String::as_str)).unwrap_or(ENTRY_FILE);
            let wanted = clip(wanted, 200);
            return Ok(ToolOutput::error(format!(
                "The skill has no file `{wanted}`. The nearest is `{near}`."
            )));
        };
        let Some(bytes) = toolbox.ports.blobs.get(&folder.join(&file.sha256)).await?
        else {
            return Ok(ToolOutput::error("The skill was being replaced. Load it again."));
        };
        let Ok(text) = str::from_utf8(&bytes) else {
            return Ok(ToolOutput::error(format!(
                "`{wanted}` is {} bytes that are not UTF-8 text.",
                file.bytes
            )));
        };
        if path.is_some() {
            return Ok(ToolOutput::text(text.trim_start_matches('\u{feff}')));
        }
        let body = split_front_matter(text).map_or(text, |(_, body)| body).replace("\r\n", "\n");
        let others: String =
            files.keys().filter(|path| *path != ENTRY_FILE).map(|path| format!("\n- {path}")).collect();
        Ok(ToolOutput::text(match others.is_empty() {
            true => body,
        false if context.state.origin.definition.workspace => {
            format!("{}\n\nIts other files are in /skills/{}, where bash runs its scripts:{others}", body.trim_end(), bound.name)
        }
            false => format!(
                "{}\n\nIts other files, which load_skill reads but does not run:{others}",
                body.trim_end()
            ),
        }))
}
