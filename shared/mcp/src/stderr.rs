//! The end of what a command wrote to standard error, which says why it died. It reaches no log.

use std::collections::VecDeque;
use std::time::Duration;

use oa_domain::limits::KIB;
use oa_domain::tool::Endpoint;
use oa_source::secrets;
use secrecy::SecretString;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::watch;

/// Far more than is shown, so that a secret is still whole when it is blanked.
const KEPT_BYTES: usize = 64 * KIB;
const SHOWN_BYTES: usize = 700;
const SHOWN_LINES: usize = 10;
/// A process that the command started may hold the pipe open.
const LAST_WRITES: Duration = Duration::from_millis(500);

pub struct Stderr {
    tail: watch::Receiver<VecDeque<u8>>,
    endpoint: Endpoint<SecretString>,
}

impl Stderr {
    /// Reads until the pipe closes, since a command that nobody reads would block.
    pub fn follow(mut pipe: ChildStderr, endpoint: Endpoint<SecretString>) -> Self {
        let (writer, tail) = watch::channel(VecDeque::new());
        tokio::spawn(async move {
            let mut chunk = vec![0; 8 * KIB];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                writer.send_modify(|tail| {
                    tail.extend(&chunk[..length]);
                    tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
                });
            }
        });
        Self { tail, endpoint }
    }

    /// Words to end an error's message with, once the command has gone.
    pub async fn last_words(&self) -> String {
        let mut tail = self.tail.clone();
        _ = tokio::time::timeout(LAST_WRITES, async { while tail.changed().await.is_ok() {} }).await;
        let bytes = Vec::from(tail.borrow().clone());
        let text = secrets::scrub_failure(&self.endpoint, &String::from_utf8_lossy(&bytes));
        // The first line that was kept may start in the middle of a secret.
        let mut lines: Vec<_> = text.lines().skip(usize::from(bytes.len() == KEPT_BYTES)).collect();
        lines.retain(|line| !line.trim().is_empty());
        let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        match &last[last.ceil_char_boundary(last.len().saturating_sub(SHOWN_BYTES))..] {
            "" => ". It wrote nothing to standard error, so run it by hand to see why".into(),
            last => format!(". Its standard error ends with:\n{last}"),
        }
    }
}
