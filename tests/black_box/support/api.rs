//! A client for the HTTP API.

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::wait::PATIENCE;

/// A path that starts with `/` is from the root, and any other is under the team.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    /// Shared by all clones, because a restart changes the port.
    server: Arc<Mutex<String>>,
    team: String,
    /// Empty for none.
    pub token: String,
}

impl Api {
    pub(super) fn new(server: &str, token: &str) -> Self {
        let mut http = reqwest::Client::builder().no_proxy().timeout(PATIENCE);
        if !server.starts_with("https:") {
            http = http.tls_certs_only([]);
        }
        let server = Arc::new(Mutex::new(server.trim_end_matches('/').into()));
        Self { http: http.build().unwrap(), server, team: String::new(), token: token.into() }
    }

    pub(super) fn move_to(&self, server: String) {
        *self.server.lock() = server;
    }

    pub(super) fn under(&self, team: &str) -> Self {
        Self { team: team.into(), ..self.clone() }
    }

    pub fn server(&self) -> String {
        self.server.lock().clone()
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// For headers, raw bodies and streams. [`Answer::of`] sends it.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = match path {
            _ if path.starts_with('/') => format!("{}{path}", self.server()),
            _ => format!("{}/teams/{}/{path}", self.server(), self.team),
        };
        let request = self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), url);
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::of(self.request("GET", path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request("POST", path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request("PUT", path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request("PATCH", path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::of(self.request("DELETE", path)).await
    }

    /// The items of every page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Vec::new());
        loop {
            let page = Answer::of(self.request("GET", path).query(&cursor)).await.expect(200);
            items.extend_from_slice(page["items"].as_array().unwrap());
            match page["next_cursor"].as_str() {
                Some(next) => cursor = vec![("cursor", next.to_owned())],
                None => return items,
            }
        }
    }
}

#[derive(Debug)]
#[must_use = "check the status with `expect`"]
pub struct Answer {
    pub url: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null when the body is not JSON.
    pub body: Value,
}

impl Answer {
    pub async fn of(request: RequestBuilder) -> Self {
        let reply = request.send().await.unwrap();
        let (url, status, headers) =
            (reply.url().to_string(), reply.status().as_u16(), reply.headers().clone());
        let text = reply.text().await.unwrap();
        Self { url, status, headers, body: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    /// The body of a reply that must have this status.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}: {}", self.url, oa_domain::text::clip(&self.text, 2_000));
        self.body
    }

    /// Asserts a problem of this status whose detail holds `words`, and gives the problem.
    #[track_caller]
    pub fn refused(self, status: u16, words: &str) -> Value {
        let problem = self.expect(status);
        super::assert_contains(super::text(&problem["detail"]), words);
        problem
    }
}
