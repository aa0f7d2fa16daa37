//! The HTTP listener. It does for `oa dev` what API Gateway does on AWS: no client can hold it up.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use futures::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// For a request's head, from the end of the request before.
const LONGEST_IDLE: Duration = Duration::from_secs(30);
const BUFFER_BYTES: usize = 64 * 1024;
const PAUSE: Duration = Duration::from_millis(50);

/// Since when a connection has been waiting for its client. None while the client waits for oa.
type Idle = Arc<Mutex<Option<Instant>>>;

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Idle)>,
}

/// Serves at most `most` connections. To make room, it closes the one that has been idle longest.
pub(crate) async fn serve(listener: TcpListener, router: Router, most: usize, stopping: CancellationToken) {
    let mut connections = Connections::default();
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        // Each failure is one client's, or a want of files that passes.
        let Ok((socket, _)) = accepted else {
            sleep(PAUSE).await;
            continue;
        };
        connections.make_room(most).await;
        let idle = Idle::new(Some(Instant::now()).into());
        let task = connections.tasks.spawn(converse(socket, router.clone(), idle.clone(), stopping.clone()));
        connections.open.insert(task.id(), (task, idle));
    }
    drop(listener);
    while connections.tasks.join_next().await.is_some() {}
}

impl Connections {
    async fn make_room(&mut self, most: usize) {
        loop {
            let ended = match self.tasks.try_join_next_with_id() {
                Some(ended) => ended,
                None if self.open.len() < most => return,
                None => {
                    let idle = self.open.values().filter_map(|(task, idle)| Some(((*idle.lock())?, task)));
                    idle.min_by_key(|(since, _)| *since).inspect(|(_, task)| task.abort());
                    let Ok(Some(ended)) = timeout(PAUSE, self.tasks.join_next_with_id()).await else {
                        continue;
                    };
                    ended
                }
            };
            self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
    }
}

async fn converse(socket: TcpStream, router: Router, idle: Idle, stopping: CancellationToken) {
    // Otherwise each small event of a stream waits for the acknowledgement of the one before.
    let _ = socket.set_nodelay(true);
    let service = service_fn(move |request: Request<Incoming>| {
        let (router, idle) = (router.clone(), idle.clone());
        async move {
            let response = router.oneshot(request.map(|body| busy_once_read(body, idle.clone()))).await;
            *idle.lock() = Some(Instant::now());
            response
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(LONGEST_IDLE).max_buf_size(BUFFER_BYTES);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(socket), service));
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// Until its body has come, a request is still waiting for its client.
fn busy_once_read(body: Incoming, idle: Idle) -> Body {
    if body.is_end_stream() {
        *idle.lock() = None;
        return Body::empty();
    }
    *idle.lock() = Some(Instant::now());
    let end = stream::poll_fn(move |_| {
        *idle.lock() = None;
        Poll::Ready(None)
    });
    Body::from_stream(Body::new(body).into_data_stream().chain(end))
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::sync::Barrier;

    use super::*;

    async fn ask(address: std::net::SocketAddr, path: &str) -> TcpStream {
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket
            .write_all(format!("GET {path} HTTP/1.1\r\nconnection: close\r\n\r\n").as_bytes())
            .await
            .unwrap();
        socket
    }

    async fn all_of(mut socket: TcpStream) -> String {
        let mut text = String::new();
        socket.read_to_string(&mut text).await.unwrap();
        text
    }

    #[tokio::test]
    async fn idle_connections_make_way_and_one_that_is_being_answered_does_not() {
        let (listener, meeting) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Barrier::new(2)));
        let (address, held) = (listener.local_addr().unwrap(), meeting.clone());
        let slow = async move || {
            held.wait().await;
            held.wait().await;
            "slow"
        };
        let router = Router::new().route("/", get("quick")).route("/slow", get(slow));
        tokio::spawn(serve(listener, router, 3, CancellationToken::new()));
        let waiting = ask(address, "/slow").await;
        meeting.wait().await;
        let mut idle = Vec::new();
        for _ in 0..10 {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        assert!(all_of(ask(address, "/").await).await.ends_with("quick"));
        assert_eq!(all_of(idle.remove(0)).await, "");
        meeting.wait().await;
        assert!(all_of(waiting).await.ends_with("slow"));
    }
}
