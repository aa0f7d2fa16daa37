//! Writes a team as a folder that applies without a change.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::Existing;
use super::documents::{self, digest};
use super::plan::{align, defines, read_plain_settings};
use crate::client::Api;
use crate::error::{Error, Result};
use crate::folder::{self, Resource, SETTINGS_FILE, openapi};
use crate::kind::{Kind, KindExt, keys};
use crate::output::{self, elements, text};

/// What an export will write, by path. Nothing is written until all of it has been fetched.
#[derive(Default)]
pub struct Export {
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// What the folder defines and the team lacks. An export deletes nothing.
    pub stale: Vec<PathBuf>,
    /// The document of each API in the folder. One that is here twice is not rewritten for either.
    documents: Vec<PathBuf>,
}

impl Export {
    /// Files in `root` that already say the right thing are left alone, with their comments.
    pub async fn fetch(team: &Api, root: &Path) -> Result<Self> {
        let mut local = if root.exists() { folder::scan(root)? } else { Vec::new() };
        let manifests = team.at("provider-kinds").list().await?;
        let all = Existing::all(team).await?;
        documents::recognise(team, &mut local, &all).await?;
        let documents = local.iter().filter_map(Resource::document_file).map(|it| it.real_path.clone());
        let mut export = Self { documents: documents.collect(), ..Self::default() };
        for existing in all {
            let old = local.iter().position(|it| defines(it, &existing)).map(|at| local.remove(at));
            let has_models = !elements(&existing.reply["models"]).is_empty();
            let is_nothing = existing.definition == json!({}) || (existing.is_supplied() && !has_models);
            let is_current = |old: &Resource| says_all(old.clone(), &existing, &manifests);
            if !old.as_ref().map_or(is_nothing, is_current) {
                export.add(team, root, &existing, old).await?;
            }
        }
        export.stale.extend(local.into_iter().map(|resource| resource.path));
        Ok(export)
    }

    async fn add(&mut self, team: &Api, root: &Path, existing: &Existing, old: Option<Resource>) -> Result {
        let Existing { kind, name, definition, .. } = existing;
        let route = kind.route(team).at(name);
        let usual = match kind {
            Kind::Settings => SETTINGS_FILE.into(),
            Kind::Skill => format!("{}/{name}", kind.plural()),
            Kind::Plugin => format!("{}/{name}.ts", kind.plural()),
            _ => format!("{}/{name}.yaml", kind.plural()),
        };
        let path = match &old {
            Some(old) => old.path.clone(),
            None => inside(root, &usual)?,
        };
        if old.is_none() && path.exists() {
            let reason = format!("it defines something other than {} {name}; rename it", kind.noun());
            return Err(Error::Invalid(reason).about(path.display()));
        }
        if old.as_ref().is_some_and(|old| old.is_kept_by_hand) {
            let reason = format!(
                "{} {name} has changed, and an export would not keep this file's form; edit it, or move it away",
                kind.noun()
            );
            return Err(Error::Invalid(reason).about(path.display()));
        }
        match kind {
            Kind::Plugin => _ = self.files.insert(path, text(&route.get().await?["source"]).into_bytes()),
            Kind::Skill => {
                for (inner, sha256) in definition["files"].as_object().into_iter().flatten() {
                    let bytes = route.at("files").at(text(sha256)).download().await?;
                    self.files.insert(inside(&path, inner)?, bytes);
                }
                let had = old.iter().flat_map(|old| keys(&old.definition["files"]));
                self.stale
                    .extend(had.filter(|it| definition["files"].get(it).is_none()).map(|it| path.join(it)));
            }
            _ => {
                let mut body = definition.clone();
                if digest(definition).is_some() {
                    let written = self.add_document(team, &path, existing, old.as_ref()).await?;
                    if old.as_ref().is_some_and(|old| differs_only_in_document(old, &written, existing)) {
                        return Ok(());
                    }
                    body["openapi"] = written.into();
                }
                let mut variables = old.map(|old| old.variables).unwrap_or_default();
                for key in existing.secrets() {
                    let variable = variables.remove(&key).unwrap_or_else(|| variable_for(name, &key));
                    *kind.secret_slot(&mut body, &key)? = json!({"env": variable});
                }
                let is_json =
                    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
                let written = if is_json { format!("{body:#}\n") } else { output::yaml(&body)? };
                self.files.insert(path, written.into_bytes());
            }
        }
        Ok(())
    }

    /// Returns what the API's file, at `path`, is to call its document.
    async fn add_document(
        &mut self,
        team: &Api,
        path: &Path,
        api: &Existing,
        old: Option<&Resource>,
    ) -> Result<String> {
        let had = old.and_then(Resource::document_file);
        let is_current = old.is_some_and(|old| digest(&old.definition) == digest(&api.definition));
        if let Some(file) = had.filter(|_| is_current) {
            return Ok(file.written.clone());
        }
        let text = documents::download(team, api).await?;
        let users = |path: &PathBuf| self.documents.iter().filter(|it| *it == path).count();
        let (written, path) = match had.filter(|file| users(&file.real_path) == 1) {
            Some(file) => (file.written.clone(), file.path.clone()),
            None => {
                let extension = if text.trim_start().starts_with('{') { "json" } else { "yaml" };
                let written = format!("{}.openapi.{extension}", api.name);
                let path = inside(path.parent().unwrap_or(path), &written)?;
                if path.canonicalize().is_ok_and(|real| users(&real) > 0) {
                    let reason =
                        format!("another API uses it, and {} has changed; give each its own", api.name);
                    return Err(Error::Invalid(reason).about(path.display()));
                }
                (written, path)
            }
        };
        let bytes = if written.ends_with(".gz") { openapi::pack(&text)? } else { text.into_bytes() };
        self.files.insert(path, bytes);
        Ok(written)
    }

    pub fn write(&self) -> Result {
        for (path, bytes) in &self.files {
            path.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(path, bytes))
                .map_err(Error::io(path))?;
        }
        Ok(())
    }
}

fn says_all(mut file: Resource, existing: &Existing, manifests: &[Value]) -> bool {
    let is_readable = file.kind != Kind::Provider || read_plain_settings(&mut file, manifests).is_ok();
    let mut aligned = existing.clone();
    align(&mut file.definition, &mut aligned);
    is_readable
        && file.definition == aligned.definition
        && keys(&existing.definition).all(|key| file.definition.get(&key).is_some())
        && existing.secrets().all(|key| file.variables.keys().any(|it| it.eq_ignore_ascii_case(&key)))
}

fn differs_only_in_document(file: &Resource, written: &str, api: &Existing) -> bool {
    let mut updated = file.clone();
    updated.definition["openapi"] = api.definition["openapi"].clone();
    file.document_file().is_some_and(|it| it.written == written) && says_all(updated, api, &[])
}

/// Names come from the server, which does not get to choose where on this machine they lead.
fn inside(folder: &Path, relative: &str) -> Result<PathBuf> {
    if Path::new(relative).components().all(|part| matches!(part, Component::Normal(_))) {
        return Ok(folder.join(relative));
    }
    Err(Error::invalid(format!("the server named a file outside the folder: {relative}")))
}

/// `ANTHROPIC_API_KEY` for the `apiKey` of `anthropic`.
fn variable_for(name: &str, key: &str) -> String {
    let words = format!("{name}_{}", key.trim_start_matches("headers."));
    let mut variable = String::new();
    let mut after_lowercase = false;
    for c in key.strip_prefix("env.").unwrap_or(words.trim_start_matches('_')).chars() {
        if c.is_ascii_uppercase() && after_lowercase {
            variable.push('_');
        }
        after_lowercase = c.is_ascii_lowercase();
        variable.push(if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
    }
    if variable.starts_with(|c: char| c.is_ascii_digit()) { format!("OA_{variable}") } else { variable }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_gets_a_variable_that_a_shell_can_set() {
        assert_eq!(variable_for("anthropic", "apiKey"), "ANTHROPIC_API_KEY");
        assert_eq!(variable_for("1-crm", "headers.X-Key"), "OA_1_CRM_X_KEY");
        assert_eq!(variable_for("git", "env.GITHUB_TOKEN"), "GITHUB_TOKEN");
        assert_eq!(variable_for("", "search.api_key"), "SEARCH_API_KEY");
    }

    #[test]
    fn no_name_leads_out_of_the_folder() {
        for name in ["../x", "/etc/x", "a/../../x"] {
            assert!(inside(Path::new("team"), name).is_err(), "{name}");
        }
    }
}
