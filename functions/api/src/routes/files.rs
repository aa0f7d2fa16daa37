//! Uploads, which expire unless a skill or a run names them.

use bytes::Bytes;
use oa_domain::TeamId;
use oa_domain::limits::FILE_BYTES;
use oa_domain::skill::SkillFile;
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_ports::BlobKey;

use crate::prelude::*;
use crate::reply::Download;

pub fn routes() -> Vec<Route> {
    let one = "/teams/{team}/files/{sha256}";
    vec![
        Route::put(one, Needs(Permission::RunWrite), upload)
            .named("upload_file", "Upload a file under its SHA-256, for a skill or a run to name")
            .limit(FILE_BYTES),
        Route::get(one, Member, download).named("get_file", "Download a file that was uploaded"),
    ]
}

async fn upload(
    State(api): State<Api>,
    caller: Caller,
    Path(named): Path<String>,
    Raw(content): Raw,
) -> Result<Created<SkillFile>> {
    let (sha256, bytes) = (sha256_hex(&content), content.len());
    if !named.eq_ignore_ascii_case(&sha256) {
        return Err(Problem::invalid(format!(
            "the body's SHA-256 is {sha256}, which is not the one in the path"
        ))
        .into());
    }
    api.ports.blobs.put(&BlobKey::uploads(caller.team.id).join(&sha256), content).await?;
    Ok(Created(SkillFile { sha256, bytes }))
}

async fn download(State(api): State<Api>, caller: Caller, Path(sha256): Path<String>) -> Result<Download> {
    let content = api.uploaded(caller.team.id, &sha256).await?;
    Ok(Download(content.ok_or_else(|| Problem::not_found("file", clip(&sha256, 80)))?))
}

impl Api {
    pub(super) async fn uploaded(&self, team: TeamId, sha256: &str) -> Result<Option<Bytes>> {
        if hex::decode_to_slice(sha256, &mut [0; 32]).is_err() {
            return Ok(None);
        }
        Ok(self.ports.blobs.get(&BlobKey::uploads(team).join(sha256.to_ascii_lowercase())).await?)
    }
}
