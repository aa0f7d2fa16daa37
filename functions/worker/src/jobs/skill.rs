//! The `load_skill` tool.

use oa_domain::skill::{ENTRY_FILE, Skill, split_front_matter};
use oa_domain::text::{clip, nearest};
use oa_domain::tool::ToolOutput;
use oa_domain::{Bound, TeamId};
use oa_ports::BlobKey;
use oa_store::StoreError;

use crate::Worker;

impl Worker {
    pub(super) async fn load_skill(
        &self,
        team: TeamId,
        bound: &Bound,
        path: Option<&str>,
    ) -> Result<ToolOutput, StoreError> {
        let Some(skill) = self.store.find_bound::<Skill>(team, bound).await? else {
            return Ok(ToolOutput::error(format!("The skill `{}` has been deleted.", bound.name)));
        };
        let (files, wanted) =
            (&skill.body.files, path.map_or(ENTRY_FILE, |path| path.trim_start_matches("./")));
        let Some(file) = files.get(wanted) else {
            let near = nearest(wanted, files.keys().map(String::as_str)).unwrap_or(ENTRY_FILE);
            let wanted = clip(wanted, 200);
            return Ok(ToolOutput::error(format!(
                "The skill has no file `{wanted}`. The nearest is `{near}`."
            )));
        };
        let Some(bytes) = self.ports.blobs.get(&BlobKey::resource(team, bound.id).join(&file.sha256)).await?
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
            false => format!(
                "{}\n\nIts other files, which load_skill reads but does not run:{others}",
                body.trim_end()
            ),
        }))
    }
}
