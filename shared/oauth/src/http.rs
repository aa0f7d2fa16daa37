//! `rmcp`'s requests, through the guarded client.

use std::sync::Arc;
use std::time::Duration;

use oa_domain::limits;
use oa_net::{NetError, Request};
use parking_lot::Mutex;
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};
use serde_json::Value;

/// Well within the lease of a refresh.
pub const PATIENCE: Duration = Duration::from_secs(15);

/// In seconds. A token that claims more is used until its server refuses it.
const LONGEST_LIFE: f64 = 1e9;

pub struct Http {
    net: oa_net::Client,
    /// Of the latest request.
    ending: Mutex<Ending>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// It did not arrive, or the server could not deal with it just then.
    TryLater,
    /// It may have arrived, and its answer did not.
    Lost,
    Answered,
}

impl Http {
    pub fn new(net: &oa_net::Client) -> Arc<Self> {
        Arc::new(Self { net: net.clone(), ending: Mutex::new(Ending::TryLater) })
    }

    pub fn ending(&self) -> Ending {
        *self.ending.lock()
    }

    async fn send(&self, request: ::http::Request<Vec<u8>>) -> Result<::http::Response<Vec<u8>>, NetError> {
        let (parts, body) = request.into_parts();
        let url = parts
            .uri
            .to_string()
            .parse()
            .map_err(|_| NetError::Invalid("an OAuth endpoint is not a URL".into()))?;
        let request = Request::new(parts.method, url)
            .headers(parts.headers)
            .without_redirects()
            .timeout(PATIENCE)
            .limit(limits::MIB);
        let reply = self.net.send(if body.is_empty() { request } else { request.body(body) }).await?;
        let mut response = ::http::Response::new(Vec::new());
        *response.status_mut() = reply.status();
        *response.headers_mut() = reply.headers().clone();
        *response.body_mut() = reply.bytes().await?.into();
        Ok(response)
    }
}

impl OAuthHttpClient for Http {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let sent = self.send(request.request).await;
            *self.ending.lock() = match sent.as_ref().map(|reply| reply.status().as_u16()) {
                Err(error) if error.may_have_arrived() => Ending::Lost,
                Ok(504) => Ending::Lost,
                Err(_) | Ok(408 | 429 | 500..) => Ending::TryLater,
                Ok(_) => Ending::Answered,
            };
            Ok(sent?.map(|body| standard_token(&body).unwrap_or(body)))
        })
    }
}

/// A token's reply as RFC 6749 has it. Refusing one for its spelling would lose a refresh token that was spent on it.
fn standard_token(body: &[u8]) -> Option<Vec<u8>> {
    let mut reply =
        serde_json::from_slice::<Value>(body).ok().filter(|reply| reply["access_token"].is_string())?;
    let seconds = reply["expires_in"].as_f64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
    reply["expires_in"] =
        seconds.filter(|seconds| (1.0..=LONGEST_LIFE).contains(seconds)).map(|seconds| seconds as u64).into();
    if let Some(scopes) = reply["scope"].as_array() {
        reply["scope"] = Vec::from_iter(scopes.iter().filter_map(Value::as_str)).join(" ").into();
    }
    if !reply["token_type"].is_string() {
        reply["token_type"] = "Bearer".into();
    }
    Some(reply.to_string().into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_read_however_its_life_and_scopes_are_spelt() {
        for (life, read) in [
            (json!("3599"), json!(3599)),
            (json!(59.5), json!(59)),
            (json!(-1), json!(null)),
            (json!(u64::MAX), json!(null)),
        ] {
            let written = json!({"access_token": "t", "expires_in": life, "scope": ["a", "b"]});
            let standard: Value =
                serde_json::from_slice(&standard_token(written.to_string().as_bytes()).unwrap()).unwrap();
            assert_eq!(
                standard,
                json!({"access_token": "t", "expires_in": read, "scope": "a b", "token_type": "Bearer"})
            );
        }
    }
}
