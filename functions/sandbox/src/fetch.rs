//! `host.fetch`, a plugin's only way out.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::Method;
use oa_net::{Client, HostRule, NetError, Request};
use oa_plugin::split_host;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use url::Url;

use crate::limits::{FETCHES, FETCHES_AT_ONCE};

#[derive(Deserialize)]
pub struct Fetch {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize)]
pub struct Fetched {
    status: u16,
    /// By lower-case name. The values of a repeated header are joined with commas.
    headers: BTreeMap<String, String>,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Text(String),
    Base64(String),
}

/// Serves the fetches of one handler call.
pub struct Fetcher<'a> {
    net: &'a Client,
    hosts: Arc<[HostRule]>,
    timeout: Duration,
    made: Cell<usize>,
    was_accepted: Cell<bool>,
    slots: Semaphore,
}

impl<'a> Fetcher<'a> {
    pub fn new(net: &'a Client, egress: &[String], timeout: Duration) -> Self {
        let hosts = egress.iter().filter_map(|entry| split_host(entry));
        let hosts = hosts.map(|(host, port)| HostRule { host, port }).collect();
        Self {
            net,
            hosts,
            timeout,
            made: Cell::new(0),
            was_accepted: Cell::new(false),
            slots: Semaphore::new(FETCHES_AT_ONCE),
        }
    }

    /// Whether the vendor may bill for the last fetch. An earlier one is mostly for a token.
    pub fn was_accepted(&self) -> bool {
        self.was_accepted.get()
    }

    /// An error is the message of what the plugin's `await` throws.
    pub async fn fetch(&self, fetch: Fetch) -> Result<Fetched, String> {
        if self.made.replace(self.made.get() + 1) >= FETCHES {
            return Err(format!("host.fetch: one call may fetch at most {FETCHES} times"));
        }
        let _slot = self.slots.acquire().await;
        self.send(fetch).await.map_err(|error| match error {
            NetError::HostNotListed(host) => format!("host.fetch: {host} is not in the manifest's `egress`"),
            NetError::Timeout(host) => format!(
                "host.fetch: {host} did not answer within {:?}, the provider's `timeouts.fetch`",
                self.timeout
            ),
            error => format!("host.fetch: {error}"),
        })
    }

    async fn send(&self, Fetch { method, url, headers, body }: Fetch) -> Result<Fetched, NetError> {
        let url =
            Url::parse(&url).map_err(|error| NetError::Invalid(format!("`url` is invalid: {error}")))?;
        let method = Method::from_bytes(method.to_ascii_uppercase().as_bytes())
            .ok()
            .filter(|method| method != Method::CONNECT)
            .ok_or_else(|| NetError::Invalid("`method` must be one such as GET or POST".into()))?;
        let mut request = Request::new(method, url).only_hosts(self.hosts.clone()).timeout(self.timeout);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        let body = match body {
            Body::Text(text) => text.into_bytes(),
            Body::Base64(base64) => {
                BASE64_STANDARD.decode(base64).map_err(|error| NetError::Invalid(error.to_string()))?
            }
        };
        if !body.is_empty() {
            request = request.body(body);
        }

        self.was_accepted.set(true);
        let response = self.net.send(request).await;
        self.was_accepted.set(match &response {
            Ok(response) => response.status().is_success(),
            Err(error) => error.may_have_arrived(),
        });
        let response = response?;
        let all = response.headers();
        let joined = |name| {
            let values = all.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            values.collect::<Vec<_>>().join(", ")
        };
        let headers = all.keys().map(|name| (name.to_string(), joined(name))).collect();
        let (status, body) = (response.status().as_u16(), String::from_utf8(response.bytes().await?.into()));
        Ok(Fetched {
            status,
            headers,
            body: body
                .map_or_else(|bytes| Body::Base64(BASE64_STANDARD.encode(bytes.as_bytes())), Body::Text),
        })
    }
}
