//! How a request reaches a vendor.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use oa_domain::limits::{MIB, MODEL_CALL};
use oa_domain::model::{Failure, FailureKind};
use oa_net::{NetError, Payload};

/// A stream wraps each token in a few hundred bytes, and the longest replies have 128,000 tokens.
const STREAM_BYTES: usize = 64 * MIB;

pub type Body = BoxStream<'static, Result<Bytes, Failure>>;

#[async_trait]
pub trait Transport: Send + Sync {
    /// Sends the request once. Any status is a response. The transport bounds its time and size.
    async fn send(&self, request: http::Request<Payload>) -> Result<http::Response<Body>, Failure>;
}

#[async_trait]
impl Transport for oa_net::Client {
    async fn send(&self, request: http::Request<Payload>) -> Result<http::Response<Body>, Failure> {
        let (head, body) = request.into_parts();
        let url = head.uri.to_string().parse().map_err(|error: url::ParseError| {
            Failure::of_setup(format!("`baseUrl` cannot be used: {error}"))
        })?;
        let request = oa_net::Request::new(head.method, url).headers(head.headers).payload(body);
        let reply =
            Self::send(self, request.timeout(MODEL_CALL).limit(STREAM_BYTES)).await.map_err(failure)?;
        let (status, headers) = (reply.status(), reply.headers().clone());
        let mut response = http::Response::new(reply.stream().map_err(failure).boxed());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

fn failure(error: NetError) -> Failure {
    let was_accepted = error.may_have_arrived() && !matches!(error, NetError::Redirect(_));
    let failure = match error {
        _ if error.is_transient() => FailureKind::Unavailable.because(error.to_string()),
        NetError::TooLarge { .. } => FailureKind::RequestRejected.because(error.to_string()),
        _ => Failure::of_setup(error.to_string()),
    };
    Failure { was_accepted, ..failure }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;
    use tokio::time::{Instant, pause};

    use super::*;

    #[tokio::test]
    async fn a_vendor_that_never_answers_is_given_fourteen_minutes() {
        let vendor = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let request = http::Request::post(format!("http://{}", vendor.local_addr().unwrap()));
        let client = oa_net::Client::new(oa_net::Guard::new(["127.0.0.1/32".parse().unwrap()]));
        let began = Instant::now();
        let (reply, _held_open) = tokio::join!(
            Transport::send(&client, request.body(Payload::Whole(Bytes::new())).unwrap()),
            async {
                let (socket, _) = vendor.accept().await.unwrap();
                socket.readable().await.unwrap();
                // From here the clock skips to the next timer.
                pause();
                socket
            }
        );
        assert_eq!(reply.err().unwrap().kind, FailureKind::Unavailable);
        assert_eq!(began.elapsed().as_secs() / 60, 14);
    }
}
