//! Getting an API's OpenAPI document, and storing its operations.

use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use oa_domain::resource::ApiRequest;
use oa_domain::text::clip;
use oa_domain::tool::{ApiSource, Document, Endpoint, ToolServer};
use oa_domain::{ResourceId, TeamId, web_url};
use oa_net::Request;
use oa_openapi::{DOCUMENT_BYTES, Imported};
use oa_ports::BlobKey;
use secrecy::ExposeSecret;
use url::Url;

use super::endpoint::{self, Wanted};
use super::{Listed, auth, unreadable};
use crate::prelude::*;

/// Leaves time to import it within what a request may take.
const PATIENCE: Duration = Duration::from_secs(15);
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub async fn define(
    api: &Api,
    caller: &Caller,
    id: ResourceId,
    given: &Value,
    request: &ApiRequest,
    old: Option<&ToolServer>,
) -> Result<Listed> {
    let (team, base_url) = (caller.team.id, request.base_url.clone());
    let document = keep(api, team, id, given).await?;
    let reach = async |url: Url| {
        let ApiRequest { token, headers, plain, .. } = request.clone();
        let wanted = Wanted {
            url: Some(url.into()),
            command: None,
            token,
            headers,
            env: Patch::Keep,
            plain: plain.clone(),
        };
        let endpoint = endpoint::of(&wanted, api, caller, old).await?;
        let auth = auth::of(request.auth(), api, team, &endpoint, old).await?;
        Ok::<_, ApiError>(ToolServer { auth, plain, ..ToolServer::at(endpoint) })
    };
    let known = match &base_url {
        Some(url) => Some(reach(web_url("base_url", url)?).await?),
        None => None,
    };
    let imported = match (import(api, team, id, &document, known.as_ref()).await, old) {
        // A secret can be changed while the document is out of reach.
        (
            Err(ApiError::Refused(problem)),
            Some(
                old @ ToolServer {
                    endpoint: Endpoint::Http { url, .. },
                    api: Some(ApiSource::OpenApi { document: same, base_url: base, .. }),
                    ..
                },
            ),
        ) if (same, base) == (&document, &base_url) => {
            let ToolServer { endpoint, auth, plain, .. } = reach(url.clone()).await?;
            return Ok(Listed {
                body: ToolServer { endpoint, auth, plain, ..old.clone() },
                warnings: vec![format!("saved, with the tools that it had: {problem}")],
            });
        }
        (imported, _) => imported?,
    };
    let server = match known {
        Some(server) => server,
        None => reach(named_url(&imported, &document)?).await?,
    };
    store(api, team, id, server, document, base_url, imported).await
}

pub async fn discover(api: &Api, team: TeamId, id: ResourceId, old: &ToolServer) -> Result<Listed> {
    let Some(ApiSource::OpenApi { document, base_url, .. }) = old.api.clone() else {
        return Ok(Listed { body: old.clone(), warnings: Vec::new() });
    };
    let imported = import(api, team, id, &document, Some(old).filter(|_| base_url.is_some())).await?;
    // Or whoever serves the document could have the API's secrets sent anywhere.
    if base_url.is_none() && Some(&named_url(&imported, &document)?) != old.endpoint.url() {
        return Err(Problem::invalid("the document now names another server; replace the API, with `base_url` or with its secrets again").into());
    }
    store(api, team, id, old.clone(), document, base_url, imported).await
}

/// Copies an upload into the API's own folder, where it does not expire.
async fn keep(api: &Api, team: TeamId, id: ResourceId, given: &Value) -> Result<Document> {
    let bytes = match (given, given["sha256"].as_str()) {
        (Value::String(url), _) => return Ok(Document::Url(web_url("openapi", url).map(|_| url.clone())?)),
        (_, Some(sha256)) => match api.uploaded(team, None, sha256).await? {
            Some(bytes) => bytes,
            None => stored(api, team, id, &sha256.to_ascii_lowercase()).await?,
        },
        (Value::Object(_), None) => given.to_string().into(),
        _ => {
            return Err(
                Problem::invalid("openapi: give a URL, `{sha256}` of an upload, or the document").into()
            );
        }
    };
    Ok(Document::Stored { sha256: api.keep_with(team, id, bytes).await? })
}

async fn stored(api: &Api, team: TeamId, id: ResourceId, sha256: &str) -> Result<Bytes> {
    let missing =
        || Problem::invalid(format!("openapi: upload the document to files/{} first", clip(sha256, 64)));
    if sha256.len() != 64 {
        return Err(missing().into());
    }
    Ok(api.ports.blobs.get(&BlobKey::resource(team, id).join(sha256)).await?.ok_or_else(missing)?)
}

/// `server` is the API, when it is known where that is before its document has been read.
async fn import(
    api: &Api,
    team: TeamId,
    id: ResourceId,
    document: &Document,
    server: Option<&ToolServer>,
) -> Result<Imported> {
    let bytes = match document {
        Document::Stored { sha256 } => stored(api, team, id, sha256).await?,
        Document::Url(url) => fetch(api, team, web_url("openapi", url)?, server).await?,
    };
    // A large one takes long enough that other requests would notice.
    let imported = tokio::task::spawn_blocking(move || oa_openapi::import(&unzipped(bytes)?)).await;
    let imported =
        imported.map_err(|_| ProblemCode::Internal.because("the document could not be imported"))?;
    Ok(imported.map_err(|Problem { code, detail }| {
        // The request itself is well formed.
        let code = if code == ProblemCode::Malformed { ProblemCode::Invalid } else { code };
        code.because(format!("openapi: {detail}"))
    })?)
}

fn unzipped(bytes: Bytes) -> Result<Bytes, Problem> {
    if !bytes.starts_with(GZIP_MAGIC) {
        return Ok(bytes);
    }
    let mut whole = Vec::new();
    let read = MultiGzDecoder::new(&bytes[..]).take(DOCUMENT_BYTES as u64 + 1).read_to_end(&mut whole);
    read.map_err(|error| Problem::invalid(format!("it is gzipped, and cannot be unpacked: {error}")))?;
    Problem::check_size("just the start of the document", whole.len(), DOCUMENT_BYTES).map(|()| whole.into())
}

/// The API's secrets go with the request only if the document is at the API's own origin.
async fn fetch(api: &Api, team: TeamId, url: Url, server: Option<&ToolServer>) -> Result<Bytes> {
    let own = server.filter(|server| server.endpoint.url().is_some_and(|base| base.origin() == url.origin()));
    let mut request = Request::get(url).timeout(PATIENCE).limit(DOCUMENT_BYTES);
    if let Some(server) = own
        && let Endpoint::Http { token, headers, .. } =
            api.ports.keys.open_endpoint(team, &server.endpoint).await?
    {
        request = headers
            .iter()
            .fold(request, |request, (name, value)| request.header(name, value.expose_secret()));
        request = token.iter().fold(request, |request, token| request.bearer(token.expose_secret()));
    }
    let failed = |error: oa_net::NetError| {
        let code = if error.is_transient() { ProblemCode::Upstream } else { ProblemCode::Invalid };
        code.because(format!("openapi: the document could not be fetched: {error}"))
    };
    let reply = api.nearby.send(request).await.map_err(failed)?;
    if !reply.status().is_success() {
        return Err(ProblemCode::Upstream
            .because(format!("openapi: its URL answered HTTP {}", reply.status()))
            .into());
    }
    Ok(reply.bytes().await.map_err(failed)?)
}

/// A document that names no server is, by the standard, served from the root of its own.
fn named_url(imported: &Imported, document: &Document) -> Result<Url, Problem> {
    let at = if let Document::Url(url) = document { url.parse::<Url>().ok() } else { None };
    let named = Url::options().base_url(at.as_ref()).parse(imported.base_url.as_deref().unwrap_or("/"));
    let usable = named.ok().and_then(|url| web_url("", url.as_str()).ok());
    usable.ok_or_else(|| {
        Problem::invalid("base_url: the document names no server's whole http or https URL, so give one")
    })
}

async fn store(
    api: &Api,
    team: TeamId,
    id: ResourceId,
    server: ToolServer,
    document: Document,
    base_url: Option<String>,
    imported: Imported,
) -> Result<Listed> {
    let Imported { description, tools, operations, .. } = imported;
    if let Some(Err(error)) = server.endpoint.url().map(|url| api.nearby.check(url)) {
        return Err(Problem::invalid(format!("base_url: {error}")).into());
    }
    let operations_sha256 =
        api.keep_with(team, id, serde_json::to_vec(&operations).map_err(unreadable)?.into()).await?;
    let server = ToolServer {
        api: Some(ApiSource::OpenApi { document, base_url, description, operations_sha256 }),
        ..server
    };
    let warnings = match tools.len() - operations.len() {
        0 => Vec::new(),
        count => vec![format!(
            "{count} of its {} operations are set aside; its list of tools says why",
            tools.len()
        )],
    };
    Ok(Listed { body: api.with_tools(team, id, server, &tools).await?, warnings })
}
