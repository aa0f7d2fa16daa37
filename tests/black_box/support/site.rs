//! A loopback HTTP server that a closure scripts. It stops when it is dropped.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

#[derive(Debug, Clone)]
pub struct Hit {
    /// How many came before it.
    pub index: usize,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Hit {
    /// Empty when there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Null when the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Site {
    /// Without a slash at the end.
    pub url: String,
    hits: Arc<Mutex<Vec<Hit>>>,
    _server: AbortOnDropHandle<()>,
}

impl Site {
    pub async fn start<R: IntoResponse + Send + 'static>(
        script: impl Fn(&Hit) -> R + Send + Sync + 'static,
    ) -> Self {
        Self::start_async(move |hit| std::future::ready(script(&hit))).await
    }

    pub async fn start_async<F>(script: impl Fn(Hit) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        let hits = Arc::new(Mutex::new(Vec::new()));
        let (log, script) = (hits.clone(), Arc::new(script));
        let handler = move |method, uri, headers, body| {
            let mut log = log.lock();
            let hit = Hit { index: log.len(), method, uri, headers, body };
            log.push(hit.clone());
            drop(log);
            let reply = script(hit);
            async { reply.await.into_response() }
        };
        let router = axum::Router::new().fallback(handler).layer(DefaultBodyLimit::disable());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, hits, _server: AbortOnDropHandle::new(server) }
    }

    pub fn hits(&self) -> Vec<Hit> {
        self.hits.lock().clone()
    }
}
