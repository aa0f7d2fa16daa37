//! Skills, made from files that were uploaded.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use oa_document::skill::{FrontMatter, read_front_matter, warnings};
use oa_domain::TeamId;
use oa_domain::limits::{SKILL_BYTES, SKILL_FILES};
use oa_domain::resource::SkillRequest;
use oa_domain::skill::{ENTRY_FILE, Skill, SkillFile, check_path};
use oa_domain::text::clip;
use oa_ports::BlobKey;
use oa_store::outbox::Change;

use crate::crud::{self, Shown, Viewer};
use crate::prelude::*;
use crate::reply::Download;
use crate::resource::tidy;

const FILES_AT_ONCE: usize = 8;

pub fn routes() -> Vec<Route> {
    let (all, one, editor) =
        ("/teams/{team}/skills", "/teams/{team}/skills/{name}", Needs(Permission::SkillWrite));
    let folder =
        json!({"files": {ENTRY_FILE: "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}});
    let [list, get] = crud::reads::<Skill>();
    vec![
        Route::post(all, editor, create)
            .named("create_skill", "Create a skill from uploaded files")
            .example(folder.clone()),
        list,
        get,
        Route::put(one, editor, replace)
            .named("replace_skill", "Replace a skill; files that it already has need no upload")
            .example(folder),
        Route::delete(one, editor, delete).named("delete_skill", "Delete a skill that no agent is granted"),
        Route::get("/teams/{team}/skills/{name}/files/{sha256}", Member, file)
            .named("get_skill_file", "Download one of a skill's files"),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Skill")]
pub struct SkillView {
    name: Name,
    description: String,
    files: BTreeMap<String, SkillFile>,
    created_at: Timestamp,
    updated_at: Timestamp,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[async_trait]
impl Shown for Skill {
    type View = SkillView;

    async fn viewer(_: &Api, _: TeamId) -> Result<Viewer<Self>> {
        Ok(Box::new(view))
    }
}

fn view(Named { name, created_at, updated_at, body, .. }: Named<Skill>) -> SkillView {
    let warnings = warnings(&body.description);
    SkillView { name, description: body.description, files: body.files, created_at, updated_at, warnings }
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<SkillRequest>,
) -> Result<Made<SkillView>> {
    let (team, id) = (caller.team.id, api.ports.ids.fresh().into());
    let folder =
        Folder { api: &api, team, home: BlobKey::resource(team, id), old: None, files: &request.files };
    let (name, description) = folder.identity(&request).await?;
    api.check_free::<Skill>(team, &name).await?;
    let created = async {
        let skill = Named {
            id,
            ..api.named(None, name.clone(), Skill { description, files: folder.adopt().await? })
        };
        let mut write = Write::new();
        api.store.note_change(&mut write, team, &Change::Skill(name))?;
        api.insert(&caller, &skill, write).await.map(|revision| Tagged::new(view(skill), revision).made())
    };
    let created = created.await;
    if matches!(created, Err(ApiError::Refused(_))) {
        tidy(api.ports.blobs.delete_under(&BlobKey::resource(team, id)).await);
    }
    created
}

/// The old files stay until the skill is deleted, since a run may be reading them.
async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<SkillRequest>,
) -> Result<Tagged<SkillView>> {
    same_name(&name, request.name.as_ref().unwrap_or(&name))?;
    let team = caller.team.id;
    let attempt = || async {
        let old = api.load_matching::<Skill>(team, &name, &if_match).await?;
        let folder = Folder {
            api: &api,
            team,
            home: BlobKey::resource(team, old.value.id),
            old: Some(&old.value),
            files: &request.files,
        };
        let body =
            Skill { description: folder.front_matter().await?.description, files: folder.adopt().await? };
        if body == old.value.body {
            return Ok(Tagged::new(view(old.value), old.revision));
        }
        let (skill, mut write) = (api.named(Some(&old.value), old.value.name.clone(), body), Write::new());
        write.put(old.key, &skill, Expect::Revision(old.revision))?;
        api.store.note_change(&mut write, team, &Change::Skill(name.clone()))?;
        api.audit(&mut write, &caller, Some(&old.value), Some(&skill))?;
        Ok(Tagged::new(view(skill), api.store.commit(&write).await?))
    };
    api.retrying(attempt).await
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    api.delete_grantable::<Skill>(&caller, Skill::KIND, &name, &if_match, &Change::Skill(name.clone()))
        .await?;
    Ok(NoContent)
}

async fn file(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Path(sha256): Path<String, 1>,
) -> Result<Download> {
    let skill = api.load::<Skill>(caller.team.id, &name).await?.value;
    let file = held(&skill, &sha256).ok_or_else(|| Problem::not_found("file", clip(&sha256, 80)))?;
    api.blob_of(caller.team.id, &skill, &file.sha256).await.map(Download)
}

fn held<'a>(skill: &'a Named<Skill>, sha256: &str) -> Option<&'a SkillFile> {
    skill.body.files.values().find(|file| file.sha256.eq_ignore_ascii_case(sha256))
}

/// A skill for an overlay, whose files expire.
pub(super) async fn unsaved(api: &Api, team: TeamId, request: &SkillRequest) -> Result<(Name, Skill)> {
    let folder = Folder { api, team, home: BlobKey::overlay_files(team), old: None, files: &request.files };
    let (name, description) = folder.identity(request).await?;
    Ok((name, Skill { description, files: folder.adopt().await? }))
}

/// The files that a request names, which are to be kept in `home`.
struct Folder<'a> {
    api: &'a Api,
    team: TeamId,
    home: BlobKey,
    old: Option<&'a Named<Skill>>,
    files: &'a BTreeMap<String, String>,
}

impl Folder<'_> {
    /// Its name and description.
    async fn identity(&self, request: &SkillRequest) -> Result<(Name, String)> {
        let FrontMatter { name, description } = self.front_matter().await?;
        let unnamed = || {
            Problem::invalid(format!("name: {ENTRY_FILE} has none of letters, digits, `-` and `_`; give one"))
        };
        Ok((request.name.clone().or(name).ok_or_else(unnamed)?, description))
    }

    /// Checks all that can be checked without copying a file.
    async fn front_matter(&self) -> Result<FrontMatter> {
        if self.files.len() > SKILL_FILES {
            let count = self.files.len();
            return Err(
                Problem::invalid(format!("the skill has {count} files; the limit is {SKILL_FILES}")).into()
            );
        }
        self.files.keys().try_for_each(|path| check_path(path))?;
        let missing = || {
            Problem::invalid(format!(
                "files: a skill needs {ENTRY_FILE}, in capitals, at the top of its folder"
            ))
        };
        let sha256 = self.files.get(ENTRY_FILE).ok_or_else(missing)?;
        let entry = match self.old.and_then(|old| Some((old, held(old, sha256)?))) {
            Some((old, file)) => self.api.blob_of(self.team, old, &file.sha256).await?,
            None => self.upload(ENTRY_FILE, sha256).await?,
        };
        Ok(read_front_matter(&entry)
            .map_err(|problem| Problem::invalid(format!("{ENTRY_FILE}: {problem}")))?)
    }

    /// Copies the uploads into the skill's own folder.
    async fn adopt(&self) -> Result<BTreeMap<String, SkillFile>> {
        let copies: Vec<_> = self.files.iter().map(|(path, sha256)| self.adopt_file(path, sha256)).collect();
        let mut copies = stream::iter(copies).buffered(FILES_AT_ONCE);
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        while let Some((path, file)) = copies.next().await.transpose()? {
            bytes += file.bytes;
            Problem::check_size(&format!("the skill, as far as {path},"), bytes, SKILL_BYTES)?;
            files.insert(path, file);
        }
        Ok(files)
    }

    async fn adopt_file(&self, path: &str, sha256: &str) -> Result<(String, SkillFile)> {
        if let Some(file) = self.old.and_then(|old| held(old, sha256)) {
            return Ok((path.into(), file.clone()));
        }
        let content = self.upload(path, sha256).await?;
        let file = SkillFile { sha256: sha256.to_ascii_lowercase(), bytes: content.len() };
        self.api.ports.blobs.put(&self.home.join(&file.sha256), content).await?;
        Ok((path.into(), file))
    }

    async fn upload(&self, path: &str, sha256: &str) -> Result<Bytes> {
        let missing =
            || Problem::invalid(format!("files: upload {path} to files/{} first", clip(sha256, 64)));
        Ok(self.api.uploaded(self.team, None, sha256).await?.ok_or_else(missing)?)
    }
}
