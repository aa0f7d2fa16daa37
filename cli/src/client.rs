//! The HTTP API, as the commands use it. Replies stay JSON values, so unknown fields pass through.

use std::time::Duration;

use oa_domain::Name;
use oa_domain::limits::FILE_BYTES;
use oa_domain::tool::sha256_hex;
use oa_domain::user::UserId;
use reqwest::header::{CONTENT_TYPE, ETAG, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::{Value, json};
use url::{Host, Url};

use crate::error::{Error, Result};
use crate::output::{elements, text};

/// Longer than the server holds any request.
const SILENCE: Duration = Duration::from_secs(120);

/// A route. [`Api::at`] gives the routes beneath it.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    url: Url,
    token: Option<SecretString>,
    /// Sent to this route alone.
    headers: Vec<(&'static str, String)>,
}

impl Api {
    pub fn new(server: Url, token: Option<SecretString>) -> Result<Self> {
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("oa/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(SILENCE);
        if is_local(&server) {
            http = http.no_proxy();
        }
        if server.scheme() == "http" {
            // Loading the system's certificates takes longer than a local request does.
            http = http.tls_certs_only([]);
        }
        Ok(Self {
            http: http.build().map_err(|error| Error::invalid(root_cause(&error)))?,
            url: server,
            token,
            headers: Vec::new(),
        })
    }

    /// Adds one segment to the path, percent-encoded.
    pub fn at(&self, segment: impl ToString) -> Self {
        let mut route = Self { headers: Vec::new(), ..self.clone() };
        if let Ok(mut path) = route.url.path_segments_mut() {
            path.pop_if_empty().push(&segment.to_string());
        }
        route
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn team(&self, team: &Name) -> Self {
        self.at("teams").at(team)
    }

    pub fn with(self, key: &str, value: impl ToString) -> Self {
        self.with_some(key, Some(value))
    }

    pub fn with_some(mut self, key: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.url.query_pairs_mut().append_pair(key, &value.to_string());
        }
        self
    }

    /// Makes a write fail if the resource has changed since it had this tag.
    pub fn if_match(mut self, etag: Option<&str>) -> Self {
        self.headers.extend(etag.map(|etag| ("if-match", etag.into())));
        self
    }

    pub fn idempotency_key(mut self, key: Option<String>) -> Self {
        self.headers.extend(key.map(|key| ("idempotency-key", key)));
        self
    }

    /// The reply, and its `ETag`.
    pub async fn get_tagged(&self) -> Result<(Value, Option<String>)> {
        let response = self.answer(self.request(Method::GET)).await?;
        let etag = response.headers().get(ETAG).and_then(|etag| etag.to_str().ok()).map(str::to_owned);
        Ok((self.read(response).await?, etag))
    }

    pub async fn get(&self) -> Result<Value> {
        self.json(self.request(Method::GET)).await
    }

    pub async fn post(&self, body: &impl Serialize) -> Result<Value> {
        self.json(self.request(Method::POST).json(body)).await
    }

    pub async fn put(&self, body: &impl Serialize) -> Result<Value> {
        self.json(self.request(Method::PUT).json(body)).await
    }

    pub async fn patch(&self, body: &impl Serialize) -> Result<Value> {
        self.json(self.request(Method::PATCH).json(body)).await
    }

    pub async fn delete(&self) -> Result<Value> {
        self.json(self.request(Method::DELETE)).await
    }

    /// Every item of a list.
    pub async fn list(&self) -> Result<Vec<Value>> {
        self.list_up_to(usize::MAX).await
    }

    /// This team where replies are streamed, which on AWS is another address.
    pub async fn streaming(&self) -> Self {
        let mut server = self.clone();
        let team = self.url.path_segments().and_then(Iterator::last).unwrap_or_default();
        if let Ok(mut path) = server.url.path_segments_mut() {
            path.pop().pop();
        }
        let about = server.at("whoami").get().await.unwrap_or_default();
        let named =
            about["stream_url"].as_str().and_then(|url| url.parse().ok()).filter(oa_domain::is_protected);
        named.and_then(|url| Self::new(url, self.token.clone()).ok()).unwrap_or(server).at("teams").at(team)
    }

    /// None when there will be no more.
    pub async fn event_stream(&self, last_id: Option<&str>) -> Result<Option<Response>> {
        let request = self.request(Method::GET).header("accept", "text/event-stream");
        let response = self
            .answer(last_id.iter().fold(request, |request, id| request.header("last-event-id", *id)))
            .await?;
        let is_a_stream = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        match response.status() {
            StatusCode::NO_CONTENT => Ok(None),
            _ if is_a_stream => Ok(Some(response)),
            _ => Err(Error::invalid(self.not_oa())),
        }
    }

    /// Of the run at this route, so far.
    pub async fn events(&self, mut after: u64) -> Result<Vec<Value>> {
        let mut events = Vec::new();
        loop {
            let page = self.at("events").with("after", after).get().await?;
            let items = page["items"].as_array().cloned().unwrap_or_default();
            let Some(last) = items.last().and_then(|event| event["seq"].as_u64()) else { return Ok(events) };
            events.extend(items);
            after = last;
        }
    }

    pub async fn list_up_to(&self, most: usize) -> Result<Vec<Value>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.clone().with_some("cursor", cursor).get().await?;
            items.extend_from_slice(elements(&page["items"]));
            cursor = page["next_cursor"].as_str().map(str::to_owned);
            if cursor.is_none() || items.len() >= most {
                items.truncate(most);
                return Ok(items);
            }
        }
    }

    /// Stores a file in the team that this route is, and returns its digest.
    pub async fn upload(&self, bytes: Vec<u8>) -> Result<String> {
        self.upload_for(None, bytes).await
    }

    /// A user's upload is theirs alone, and is erased with them.
    pub async fn upload_for(&self, user: Option<&UserId>, bytes: Vec<u8>) -> Result<String> {
        let sha256 = sha256_hex(&bytes);
        let files = self.at("files");
        let request = if bytes.len() <= FILE_BYTES {
            files.at(&sha256).with_some("user", user).request(Method::PUT)
        } else {
            let upload =
                files.with_some("user", user).post(&json!({"sha256": sha256, "size": bytes.len()})).await?;
            self.signed(&text(&upload["url"]))?.request(Method::PUT)
        };
        self.answer(request.header("content-type", "application/octet-stream").body(bytes)).await?;
        Ok(sha256)
    }

    pub async fn download(&self) -> Result<Vec<u8>> {
        let mut response =
            self.request(Method::GET).send().await.map_err(|error| self.unreachable(&error))?;
        let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
        if let Some(location) = location.filter(|_| response.status() == StatusCode::TEMPORARY_REDIRECT) {
            let signed = self.signed(location)?;
            response =
                signed.request(Method::GET).send().await.map_err(|error| signed.unreachable(&error))?;
        }
        Ok(self.accepted(response).await?.bytes().await.map_err(|error| self.unreachable(&error))?.into())
    }

    /// Its address may be another's, who must not be sent the token.
    fn signed(&self, url: &str) -> Result<Self> {
        Self::new(self.url.join(url).map_err(|_| Error::invalid(self.not_oa()))?, None)
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let request = self.http.request(method, self.url.clone());
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        self.token.iter().fold(request, |request, token| request.bearer_auth(token.expose_secret()))
    }

    async fn json(&self, request: RequestBuilder) -> Result<Value> {
        self.read(self.answer(request).await?).await
    }

    async fn read(&self, response: Response) -> Result<Value> {
        let body = response.bytes().await.map_err(|error| self.unreachable(&error))?;
        if body.is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_slice(&body).map_err(|_| Error::invalid(self.not_oa()))
    }

    async fn answer(&self, request: RequestBuilder) -> Result<Response> {
        self.accepted(request.send().await.map_err(|error| self.unreachable(&error))?).await
    }

    async fn accepted(&self, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Value = response.json().await.unwrap_or_default();
        let (code, detail) = match (problem["code"].as_str(), problem["detail"].as_str()) {
            (Some(code @ "unauthenticated"), Some(detail)) => {
                (code.into(), format!("{detail}; run `oa login`, or set OA_TOKEN"))
            }
            (Some(code), Some(detail)) => (code.into(), detail.into()),
            // A gateway in front of the server answers in its own words.
            _ if problem["message"].is_string() => (format!("HTTP {status}"), text(&problem["message"])),
            _ => (format!("HTTP {status}"), self.not_oa()),
        };
        Err(Error::Refused { status: status.as_u16(), code, detail })
    }

    fn not_oa(&self) -> String {
        format!("the reply from {} is not oa's; check the server's address with `oa doctor`", self.url)
    }

    fn unreachable(&self, error: &reqwest::Error) -> Error {
        if error.is_builder() {
            return Error::invalid("the token or a header has characters that HTTP cannot carry");
        }
        Error::Unreachable { server: self.url.origin().ascii_serialization(), cause: root_cause(error) }
    }
}

pub fn is_local(server: &Url) -> bool {
    match server.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Turns "there is no such thing" into `None`.
pub fn if_found(reply: Result<Value>) -> Result<Option<Value>> {
    match reply {
        Err(Error::Refused { code, .. }) if code == "not_found" => Ok(None),
        reply => reply.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_stays_one_segment_under_any_base_path() {
        for base in ["http://127.0.0.1:1/stage", "http://127.0.0.1:1/stage/"] {
            let route =
                Api::new(base.parse().unwrap(), None).unwrap().at("models").at("org/a b?#%").with("q", "&");
            assert_eq!(route.url.as_str(), "http://127.0.0.1:1/stage/models/org%2Fa%20b%3F%23%25?q=%26");
        }
    }
}
