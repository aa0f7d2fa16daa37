//! A request, and what a redirect makes of it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{
    ACCEPT, ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, HOST, TRANSFER_ENCODING, USER_AGENT,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use oa_domain::limits::TOOL_RESULT_BYTES;
use oa_domain::text::clip;
use url::Url;

use crate::{NetError, Payload};

/// A host that may be fetched, written as [`Url::host_str`] gives it. No port means any.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostRule {
    pub host: String,
    pub port: Option<u16>,
}

impl HostRule {
    pub fn matches(&self, url: &Url) -> bool {
        url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(&self.host))
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Follow {
    Anywhere,
    WithinOrigin,
    Never,
}

/// Unless told otherwise it has 30 seconds and a reply of 8 MiB. It has no `Debug`: it holds secrets.
#[derive(Clone)]
pub struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Payload>,
    pub(crate) timeout: Duration,
    pub(crate) limit: usize,
    pub(crate) hosts: Option<Arc<[HostRule]>>,
    pub(crate) follow: Follow,
    /// The first mistake in building it, which sending reports.
    pub(crate) fault: Option<NetError>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            timeout: Duration::from_secs(30),
            limit: TOOL_RESULT_BYTES,
            hosts: None,
            follow: Follow::Anywhere,
            fault: None,
        }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn post(url: Url) -> Self {
        Self::new(Method::POST, url)
    }

    /// Sets a header, replacing any of that name. Every value is treated as a secret.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let name = name.as_ref();
        match (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_ref().trim().as_bytes())) {
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                self.headers.insert(name, value);
            }
            (Err(_), _) => self.fail(format!("{:?} is not a valid header name", clip(name, 80))),
            (_, Err(_)) => self.fail(format!("the value of header `{name}` holds a control character")),
        }
        self
    }

    pub fn headers(mut self, headers: HeaderMap) -> Self {
        self.headers.extend(headers);
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {}", token.trim()))
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        self.payload(Payload::Whole(body.into()))
    }

    pub fn payload(self, body: Payload) -> Self {
        Self { body: Some(body), ..self }
    }

    pub fn json(mut self, value: &impl serde::Serialize) -> Self {
        match serde_json::to_vec(value) {
            Ok(json) => self.body = Some(Payload::Whole(json.into())),
            Err(error) => self.fail(format!("the body cannot be written as JSON: {error}")),
        }
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self
    }

    /// For the whole exchange: redirects, and the reply to its last byte.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The most bytes of reply to read, counted after decompression.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Refuses every other host, at each redirect too. The guard still applies.
    pub fn only_hosts(self, hosts: impl Into<Arc<[HostRule]>>) -> Self {
        Self { hosts: Some(hosts.into()), ..self }
    }

    /// Gives a redirect back as the reply.
    pub fn without_redirects(self) -> Self {
        Self { follow: Follow::Never, ..self }
    }

    /// Gives back as the reply a redirect to another origin, and one that a write may have come before.
    pub fn within_its_origin(self) -> Self {
        Self { follow: Follow::WithinOrigin, ..self }
    }

    pub(crate) fn follows(&self, status: StatusCode, to: &Url) -> bool {
        match self.follow {
            Follow::Anywhere => true,
            Follow::WithinOrigin => {
                to.origin() == self.url.origin()
                    && (self.method.is_safe() || matches!(status.as_u16(), 307 | 308))
            }
            Follow::Never => false,
        }
    }

    fn fail(&mut self, cause: String) {
        self.fault.get_or_insert(NetError::Invalid(cause));
    }

    /// The URL alone says where a request goes, and the body alone how long it is.
    pub(crate) fn wire(&self) -> reqwest::Request {
        let mut wire = reqwest::Request::new(self.method.clone(), self.url.clone());
        *wire.headers_mut() = self.headers.clone();
        for framing in [HOST, CONTENT_LENGTH, TRANSFER_ENCODING] {
            wire.headers_mut().remove(framing);
        }
        wire.headers_mut()
            .entry(http::header::ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static(crate::decoding::ACCEPTED));
        // Some gateways refuse a write that gives no length.
        if self.body.is_none() && matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            wire.headers_mut().insert(CONTENT_LENGTH, 0.into());
        }
        *wire.body_mut() = match &self.body {
            None => None,
            Some(Payload::Whole(bytes)) => Some(bytes.clone().into()),
            // Some gateways refuse a chunked body.
            Some(Payload::Streamed { length, open }) => {
                wire.headers_mut().insert(CONTENT_LENGTH, (*length).into());
                Some(reqwest::Body::wrap_stream(open()))
            }
        };
        wire
    }

    /// Any header or body may hold a secret, so another origin gets neither.
    pub(crate) fn redirected(mut self, status: StatusCode, to: Url) -> Result<Self, NetError> {
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(CONTENT_TYPE);
        }
        if to.origin() != self.url.origin() {
            if self.body.is_some() {
                let (from, to) = (self.url.origin().ascii_serialization(), to.origin().ascii_serialization());
                return Err(NetError::Redirect(format!(
                    "{from} redirects to {to}, and a request's body is never sent on to another origin; \
                     use the new URL if you trust it"
                )));
            }
            let harmless = [ACCEPT, ACCEPT_LANGUAGE, USER_AGENT].into_iter();
            self.headers =
                harmless.filter_map(|name| self.headers.remove(&name).map(|v| (name, v))).collect();
        }
        Ok(Self { url: to, ..self })
    }
}
