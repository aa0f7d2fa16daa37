//! Uploads, which expire unless a skill or a run names them.

use bytes::Bytes;
use oa_domain::limits::FILE_BYTES;
use oa_domain::model::Media;
use oa_domain::skill::SkillFile;
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::user::UserId;
use oa_domain::{AccountId, RunId, TeamId};
use oa_ports::BlobKey;

use crate::prelude::*;
use crate::reply::Download;

pub fn routes() -> Vec<Route> {
    let one = "/teams/{team}/files/{sha256}";
    vec![
        Route::put(one, Needs(Permission::RunWrite), upload)
            .named("upload_file", "Upload a file under its SHA-256, for a skill or a run to name")
            .limit(FILE_BYTES)
            .for_users(),
        Route::get(one, Member, download).named("get_file", "Download a file that was uploaded").for_users(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Uploader {
    /// The end user whose file it is. It is erased with them.
    user: Option<UserId>,
}

#[derive(Deserialize, JsonSchema)]
struct Attached {
    /// Gives the copy that this run was started with, which lasts as long as the run.
    run: Option<RunId>,
}

impl Uploader {
    /// An end user has only their own.
    fn of(self, caller: &Caller) -> Result<Option<UserId>, Problem> {
        match (caller.viewer.user(), self.user) {
            (Some(_), Some(_)) => Err(ProblemCode::Forbidden
                .because("user: an end user's token says whose the file is; leave it out")),
            (own, named) => Ok(own.map(|own| own.id.clone()).or(named)),
        }
    }
}

async fn upload(
    State(api): State<Api>,
    caller: Caller,
    Path(named): Path<String>,
    Query(uploader): Query<Uploader>,
    Raw(content): Raw,
) -> Result<Created<SkillFile>> {
    let (sha256, bytes) = (sha256_hex(&content), content.len());
    if !named.eq_ignore_ascii_case(&sha256) {
        return Err(Problem::invalid(format!(
            "the body's SHA-256 is {sha256}, which is not the one in the path"
        ))
        .into());
    }
    let team = caller.team.id;
    let account = match (uploader.of(&caller)?, caller.viewer.user()) {
        (_, Some(own)) => {
            api.in_turn(team, || async { Ok(api.runs.count_upload(team, own.account).await?) }).await?;
            Some(own.account)
        }
        (Some(named), None) => Some(api.store.enrol(team, &named).await?.account),
        (None, None) => None,
    };
    api.ports.blobs.put(&BlobKey::uploads_of(team, account).join(&sha256), content).await?;
    Ok(Created(SkillFile { sha256, bytes }))
}

async fn download(
    State(api): State<Api>,
    caller: Caller,
    Path(sha256): Path<String>,
    Query(uploader): Query<Uploader>,
    Query(attached): Query<Attached>,
) -> Result<Download> {
    if let Some(id) = attached.run {
        let run = api.run(&caller, id).await?;
        let origin = api.runs.origin(run).await?;
        let blob =
            origin.media.iter().filter_map(Media::blob).find(|blob| blob.name.eq_ignore_ascii_case(&sha256));
        let name = &blob.ok_or_else(|| Problem::not_found("file", clip(&sha256, 80)))?.name;
        return Ok(Download(api.runs.blob(run, name).await?));
    }
    let team = caller.team.id;
    let content = match uploader.of(&caller)? {
        None => api.uploaded(team, None, &sha256).await?,
        Some(user) => match api.store.user(team, &user).await? {
            Some(entry) => api.uploaded(team, Some(entry.value.account), &sha256).await?,
            None => None,
        },
    };
    Ok(Download(content.ok_or_else(|| Problem::not_found("file", clip(&sha256, 80)))?))
}

impl Api {
    pub(super) async fn uploaded(
        &self,
        team: TeamId,
        user: Option<AccountId>,
        sha256: &str,
    ) -> Result<Option<Bytes>> {
        if hex::decode_to_slice(sha256, &mut [0; 32]).is_err() {
            return Ok(None);
        }
        Ok(self.ports.blobs.get(&BlobKey::uploads_of(team, user).join(sha256.to_ascii_lowercase())).await?)
    }
}
