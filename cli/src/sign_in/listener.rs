//! A port on this machine for the browser to come back to.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use oa_ports::{Ids, SystemIds};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::error::{Error, Result};

const REQUEST_BYTES: u64 = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Listener {
    socket: TcpListener,
    origin: String,
    /// Cannot be guessed, so no other page in the browser can end the sign-in.
    path: String,
    /// A browser opens connections that it may never use, so none waits for another.
    visits: JoinSet<Option<String>>,
}

impl Listener {
    pub async fn start() -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let origin = format!("http://{}", socket.local_addr().map_err(failed)?);
        let path = format!("/signed-in/{:032x}", SystemIds.fresh());
        Ok(Self { socket, origin, path, visits: JoinSet::new() })
    }

    pub fn url(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    /// The address at which the browser arrives. Dropping the future loses nothing.
    pub async fn arrival(&mut self) -> Result<String> {
        loop {
            tokio::select! {
                accepted = self.socket.accept() => {
                    let visit = timeout(PATIENCE, serve(accepted.map_err(failed)?.0, self.path.clone()));
                    self.visits.spawn(async move { visit.await.ok().flatten() });
                }
                Some(visit) = self.visits.join_next() => {
                    if let Ok(Some(target)) = visit {
                        return Ok(format!("{}{target}", self.origin));
                    }
                }
            }
        }
    }
}

fn failed(cause: std::io::Error) -> Error {
    Error::io(Path::new("a port for the browser"))(cause)
}

/// Answers one request, and gives its target if that is `path` with a query.
async fn serve(mut stream: TcpStream, path: String) -> Option<String> {
    let (reader, mut writer) = stream.split();
    let mut lines = BufReader::new(reader.take(REQUEST_BYTES)).lines();
    let request = lines.next_line().await.ok()??;
    // Closing with headers unread would reset the connection.
    while lines.next_line().await.ok().flatten().is_some_and(|header| !header.is_empty()) {}
    let target = request.strip_prefix("GET ").and_then(|rest| rest.split(' ').next());
    let target = target.filter(|target| target.split_once('?').is_some_and(|(asked, _)| asked == path));
    let (status, page) = match target {
        Some(_) => ("200 OK", "You can close this tab. The result is in your terminal.\n"),
        None => ("404 Not Found", "There is nothing here.\n"),
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\
         cache-control: no-store\r\nconnection: close\r\n\r\n{page}",
        page.len()
    );
    // The code is good even if the browser has gone.
    _ = writer.write_all(reply.as_bytes()).await;
    target.map(str::to_owned)
}
