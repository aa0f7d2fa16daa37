//! `rmcp`'s requests, through the guarded client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use oa_domain::limits;
use oa_net::{NetError, Request};
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};

/// Well within the lease of a refresh.
pub const PATIENCE: Duration = Duration::from_secs(15);

pub struct Http {
    net: oa_net::Client,
    /// A request may have arrived, and its answer did not.
    pub lost_an_answer: AtomicBool,
}

impl Http {
    pub fn new(net: &oa_net::Client) -> Arc<Self> {
        Arc::new(Self { net: net.clone(), lost_an_answer: false.into() })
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
            Ok(sent.inspect_err(|error| {
                _ = self.lost_an_answer.fetch_or(error.may_have_arrived(), Ordering::Relaxed)
            })?)
        })
    }
}
