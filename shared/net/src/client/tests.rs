use std::sync::Mutex;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;
use crate::HostRule;

/// A listener that answers each connection with the next reply, and keeps what it was sent.
struct Peer {
    url: Url,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Peer {
    async fn answering(replies: impl IntoIterator<Item = String>) -> Self {
        Self::at("127.0.0.1", replies).await
    }

    async fn at(address: &str, replies: impl IntoIterator<Item = String>) -> Self {
        let listener = TcpListener::bind((address, 0)).await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let heard = Arc::new(Mutex::new(Vec::new()));
        let (log, replies) = (heard.clone(), Vec::from_iter(replies));
        tokio::spawn(async move {
            for reply in replies {
                let (mut socket, _) = listener.accept().await.unwrap();
                let mut buffer = [0; 4096];
                let length = socket.read(&mut buffer).await.unwrap();
                log.lock().unwrap().push(String::from_utf8_lossy(&buffer[..length]).into());
                socket.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        Self { url, heard }
    }

    fn heard(&self) -> Vec<String> {
        self.heard.lock().unwrap().clone()
    }
}

fn ok(body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}")
}

fn redirect(status: u16, to: &str) -> String {
    format!("HTTP/1.1 {status} Elsewhere\r\nconnection: close\r\nlocation: {to}\r\n\r\n")
}

fn local() -> Client {
    Client::new(Guard::default().allowing_local())
}

async fn error(client: &Client, request: Request) -> NetError {
    async { client.send(request).await?.bytes().await }.await.unwrap_err()
}

#[tokio::test]
async fn a_refused_address_is_never_connected_to_however_it_is_written() {
    let peer = Peer::answering([ok("")]).await;
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let url = format!("http://{host}:{}/", peer.url.port().unwrap()).parse().unwrap();
        let error = error(&Client::new(Guard::default()), Request::get(url)).await;
        assert!(matches!(error, NetError::Blocked { .. }), "{host}: {error}");
    }
    assert!(peer.heard().is_empty());
}

#[tokio::test]
async fn a_header_follows_a_redirect_only_within_its_origin() {
    let other = Peer::answering([ok("there")]).await;
    let first = Peer::answering([redirect(302, "/moved"), redirect(302, other.url.as_str())]).await;
    let request = Request::get(first.url.clone()).header("x-key", "hunter2").header("accept", "text/plain");
    assert_eq!(local().send(request).await.unwrap().text().await.unwrap(), "there");
    assert!(first.heard()[1].contains("hunter2"));
    assert!(!other.heard()[0].contains("hunter2") && other.heard()[0].contains("text/plain"));
}

#[tokio::test]
async fn a_body_is_not_sent_on_to_another_origin() {
    let other = Peer::answering([ok("")]).await;
    let first = Peer::answering([redirect(307, other.url.as_str())]).await;
    assert!(matches!(error(&local(), Request::post(first.url).body("key")).await, NetError::Redirect(_)));
    assert!(other.heard().is_empty());
}

#[tokio::test]
async fn a_redirect_cannot_leave_the_listed_hosts() {
    let other = Peer::answering([ok("")]).await;
    let first = Peer::answering([redirect(302, other.url.as_str())]).await;
    let rules = vec![HostRule { host: "127.0.0.1".into(), port: first.url.port() }];
    let error = error(&local(), Request::get(first.url).only_hosts(rules)).await;
    assert_eq!(error, NetError::HostNotListed(other.url.authority().into()));
    assert!(other.heard().is_empty());
}

#[tokio::test]
async fn a_redirect_is_checked_like_the_first_url() {
    let other = Peer::answering([ok("")]).await;
    let first = Peer::answering([redirect(302, other.url.as_str().replace("//", "//me:pw@").as_str())]).await;
    assert!(matches!(error(&local(), Request::get(first.url)).await, NetError::Invalid(_)));
    assert!(other.heard().is_empty());
}

/// Only Linux has a second loopback address without being set up for it.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_redirect_cannot_lead_from_an_allowed_address_to_a_refused_one() {
    let refused = Peer::answering([ok("")]).await;
    let client = Client::new(Guard::new(["127.0.0.2/32".parse().unwrap()]));
    for to in [refused.url.to_string(), refused.url.as_str().replace("127.0.0.1", "localhost")] {
        let first = Peer::at("127.0.0.2", [redirect(302, &to)]).await;
        assert!(matches!(error(&client, Request::get(first.url.clone())).await, NetError::Blocked { .. }));
        assert_eq!((first.heard().len(), refused.heard().len()), (1, 0));
    }
}

#[test]
fn a_ca_bundle_without_a_certificate_is_refused() {
    assert!(local().with_ca_bundle(b"not PEM").is_err());
}

#[tokio::test]
async fn redirects_that_go_on_for_ever_are_stopped() {
    let peer = Peer::answering(vec![redirect(302, "/"); 20]).await;
    assert!(matches!(error(&local(), Request::get(peer.url.clone())).await, NetError::Redirect(_)));
    assert_eq!(peer.heard().len(), REDIRECTS + 1);
}

#[tokio::test]
async fn a_request_that_got_no_answer_is_not_sent_again() {
    let peer = Peer::answering([String::new(), ok("")]).await;
    assert!(error(&local(), Request::post(peer.url.clone())).await.may_have_arrived());
    assert_eq!(peer.heard().len(), 1);
}

#[tokio::test]
async fn a_reply_may_be_as_long_as_the_limit_and_no_longer() {
    let peer = Peer::answering([ok("12345"), ok("123456")]).await;
    let request = Request::get(peer.url).limit(5);
    assert_eq!(local().send(request.clone()).await.unwrap().text().await.unwrap(), "12345");
    assert_eq!(error(&local(), request).await, NetError::TooLarge { limit: 5 });
}

#[tokio::test]
async fn a_bad_header_is_named_but_not_quoted() {
    let peer = Peer::answering([ok("")]).await;
    let message = error(&local(), Request::get(peer.url).header("x-key", "hunter2\nx: y")).await.to_string();
    assert!(message.contains("x-key") && !message.contains("hunter2"), "{message}");
}
