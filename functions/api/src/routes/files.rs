//! Uploads, which expire unless a skill or a run names them, and the files that runs make.

use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use oa_domain::files::Extent;
use oa_domain::limits::{ATTACHMENT_BYTES, FILE_BYTES};
use oa_domain::model::BlobRef;
use oa_domain::skill::SkillFile;
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::user::UserId;
use oa_domain::{AccountId, RunId, RunRef, TeamId};
use oa_ports::{BlobKey, Link, Slice};

use crate::prelude::*;
use crate::reply::{Download, Served};

const UPLOAD_LIFETIME: Duration = Duration::from_secs(15 * 60);
const DOWNLOAD_LIFETIME: Duration = Duration::from_secs(5 * 60);

pub fn routes() -> Vec<Route> {
    let one = "/teams/{team}/files/{sha256}";
    vec![
        Route::put(one, Needs(Permission::RunWrite), upload)
            .named("upload_file", "Upload a file under its SHA-256, for a skill or a run to name")
            .limit(FILE_BYTES)
            .for_users(),
        Route::get(one, Member, download).named("get_file", "Download a file that was uploaded").for_users(),
        Route::post("/teams/{team}/files", Needs(Permission::RunWrite), begin_upload)
            .named("begin_upload", "Get a URL to upload a file of more than 4 MiB to")
            .example(json!({"sha256": sha256_hex("example"), "size": 12_000_000}))
            .for_users(),
        Route::get("/teams/{team}/runs/{id}/files/{*path}", Member, output)
            .named("get_run_file", "Download one of the files that a run lists")
            .for_users(),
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UploadRequest {
    #[schemars(pattern("^[0-9a-fA-F]{64}$"))]
    sha256: String,
    /// In bytes, up to 32 MiB.
    size: u32,
}

#[derive(Serialize, JsonSchema)]
struct Upload {
    /// PUT the file's bytes here, with no token.
    url: String,
    expires_at: Timestamp,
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
    api.ports.blobs.put(&api.upload_folder(&caller, uploader.user).await?.join(&sha256), content).await?;
    Ok(Created(SkillFile { sha256, bytes }))
}

async fn begin_upload(
    State(api): State<Api>,
    caller: Caller,
    headers: HeaderMap,
    Query(uploader): Query<Uploader>,
    Json(UploadRequest { sha256, size }): Json<UploadRequest>,
) -> Result<Created<Upload>> {
    let sha256 = digest(&sha256).ok_or_else(|| Problem::invalid("sha256: must be 64 hexadecimal digits"))?;
    Problem::check_size("the file", size as usize, ATTACHMENT_BYTES)?;
    let key = api.upload_folder(&caller, uploader.user).await?.join(sha256).unchecked();
    let link = api.ports.transfers.link_to_write(&key, Some(size.into()), UPLOAD_LIFETIME).await?;
    Ok(Created(Upload {
        url: api.absolute(link, &headers),
        expires_at: api.ports.clock.now() + UPLOAD_LIFETIME,
    }))
}

async fn download(
    State(api): State<Api>,
    caller: Caller,
    headers: HeaderMap,
    Path(named): Path<String>,
    Query(uploader): Query<Uploader>,
    Query(attached): Query<Attached>,
) -> Result<Served> {
    let missing = || Problem::not_found("file", clip(&named, 80));
    let (team, sha256) = (caller.team.id, digest(&named).ok_or_else(missing)?);
    let (key, slice) = if let Some(id) = attached.run {
        let run = api.run(&caller, id).await?;
        let origin = api.runs.origin(run).await?;
        let attached = origin.attachments.iter().find(|it| it.sha256 == sha256).ok_or_else(missing)?;
        if let Some(extent) = &attached.passed_on {
            return Ok(api.serve_file(run, extent, &headers).await?.ok_or_else(missing)?);
        }
        let key = BlobKey::of(run, &BlobRef::own(sha256));
        (key.clone(), api.ports.blobs.get_range(&key, 0..FILE_BYTES as u64).await?)
    } else {
        let account = match caller.acting_for(uploader.user)? {
            Some(user) => Some(api.store.user(team, &user).await?.ok_or_else(missing)?.value.account),
            None => None,
        };
        let key = BlobKey::uploads_of(team, account).join(&sha256);
        (key.clone(), api.runs.upload(&key, &sha256, FILE_BYTES).await?)
    };
    match slice.ok_or_else(missing)? {
        Slice { bytes, total } if total == bytes.len() as u64 => Ok(Served::Here(Download(bytes))),
        _ => api.redirect_to(&key, &headers).await,
    }
}

async fn output(
    State(api): State<Api>,
    caller: Caller,
    headers: HeaderMap,
    Path(id): Path<RunId>,
    Path(path): Path<String, 1>,
) -> Result<Served> {
    let (run, missing) = (api.run(&caller, id).await?, || Problem::not_found("file", clip(&path, 200)));
    let state = api.runs.require(run).await?;
    let extent = state.files.outputs().find(|(name, _)| *name == path).and_then(|(_, node)| node.extent());
    Ok(api.serve_file(run, extent.ok_or_else(missing)?, &headers).await?.ok_or_else(missing)?)
}

fn digest(text: &str) -> Option<String> {
    hex::decode_to_slice(text, &mut [0; 32]).is_ok().then(|| text.to_ascii_lowercase())
}

impl Api {
    /// For a skill or an API, whose files pass through this function whole.
    pub(super) async fn uploaded(
        &self,
        team: TeamId,
        user: Option<AccountId>,
        sha256: &str,
    ) -> Result<Option<Bytes>> {
        let Some(sha256) = digest(sha256) else { return Ok(None) };
        let Some(slice) =
            self.runs.upload(&BlobKey::uploads_of(team, user).join(&sha256), &sha256, FILE_BYTES).await?
        else {
            return Ok(None);
        };
        Problem::check_size(&format!("the file {sha256}"), slice.total as usize, FILE_BYTES)?;
        Ok(Some(slice.bytes))
    }

    /// An end user's upload counts against their hourly limit.
    pub(crate) async fn upload_folder(&self, caller: &Caller, named: Option<UserId>) -> Result<BlobKey> {
        let team = caller.team.id;
        let account = match (caller.acting_for(named)?, caller.viewer.user()) {
            (_, Some(own)) => {
                self.in_turn(team, || async { Ok(self.runs.count_upload(team, own.account).await?) }).await?;
                Some(own.account)
            }
            (Some(named), None) => Some(self.store.enrol(team, &named).await?.account),
            (None, None) => None,
        };
        Ok(BlobKey::uploads_of(team, account))
    }

    /// A link gives a whole blob, so a large file that shares one is first copied out of it.
    async fn serve_file(&self, run: RunRef, extent: &Extent, headers: &HeaderMap) -> Result<Option<Served>> {
        if extent.size <= FILE_BYTES as u64 {
            return Ok(self.runs.file(run, extent).await?.map(|bytes| Served::Here(Download(bytes))));
        }
        let mut key = BlobKey::of(run, &extent.blob);
        let Some(first) = self.ports.blobs.get_range(&key, 0..1).await? else { return Ok(None) };
        if first.total != extent.size {
            let alone = key.beside(extent.offset);
            if self.ports.blobs.get_range(&alone, 0..1).await?.is_none() {
                self.ports.transfers.copy_range(&key, extent.range(), &alone).await?;
            }
            key = alone;
        }
        self.redirect_to(&key, headers).await.map(Some)
    }

    async fn redirect_to(&self, key: &BlobKey, headers: &HeaderMap) -> Result<Served> {
        Ok(Served::At(
            self.absolute(self.ports.transfers.link_to_read(key, DOWNLOAD_LIFETIME).await?, headers),
        ))
    }

    /// A local host's links lead to itself, by whichever address its caller has reached it.
    fn absolute(&self, Link(link): Link, headers: &HeaderMap) -> String {
        let host =
            headers.get(HOST).and_then(|host| host.to_str().ok()?.parse::<http::uri::Authority>().ok());
        let is_direct = !["forwarded", "x-forwarded-for"].iter().any(|name| headers.contains_key(*name));
        match host.filter(|host| is_direct && host.as_str() != self.home.0.authority()) {
            _ if !link.starts_with('/') => link,
            Some(host) => format!("http://{host}{link}"),
            None => self.home.at(&link),
        }
    }
}
