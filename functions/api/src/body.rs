//! Reading a request's body, within limits on its size, on its time, and on all bodies together.

use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use futures::StreamExt;
use http::header::CONTENT_LENGTH;
use oa_domain::limits::{KIB, MIB};
use oa_domain::{Problem, ProblemCode};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::Api;
use crate::error::{ApiError, Result};

/// A client that is cut off while it sends sees a broken pipe instead of the reason, so a refused
/// body is read this far and thrown away.
const DRAINED_BYTES: usize = 16 * MIB;
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// For each [`SMALL_BYTES`] of a body that holds a share while there is no room for another of its kind.
const STRETCH_IN_A_CROWD: Duration = Duration::from_secs(2);
const LONGEST_BODY: Duration = Duration::from_secs(120);
/// Up to this a body waits for no other, so large ones that stall hold up no ordinary request.
const SMALL_BYTES: usize = 64 * KIB;
const BYTES_AT_ONCE: usize = 48 * MIB;

#[derive(Debug, Clone, Copy)]
pub struct BodyLimit {
    /// The most that is read into memory.
    pub bytes: usize,
    /// What a refusal names, and that thing's published limit.
    pub what: &'static str,
    pub published: usize,
    /// Anybody may send it.
    pub is_public: bool,
}

impl BodyLimit {
    pub fn of(bytes: usize) -> Self {
        Self { bytes, what: "the request's body", published: bytes, is_public: false }
    }
}

impl Default for BodyLimit {
    fn default() -> Self {
        Self::of(MIB)
    }
}

/// The bytes of the large bodies that are being read. Strangers cannot use up the members'.
#[derive(Default)]
pub struct Allowances {
    public: Allowance,
    members: Allowance,
}

/// The latest comer is served first, or a crowd of stalled bodies would keep a good one past its sender's patience.
struct Allowance {
    free: Semaphore,
    freed: Notify,
}

struct Share<'a> {
    bytes: Option<SemaphorePermit<'a>>,
    freed: &'a Notify,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { free: Semaphore::new(BYTES_AT_ONCE), freed: Notify::new() }
    }
}

impl Allowance {
    async fn share(&self, bytes: usize) -> Share<'_> {
        loop {
            if let Ok(bytes) = self.free.try_acquire_many(bytes.min(BYTES_AT_ONCE) as u32) {
                self.freed.notify_last();
                return Share { bytes: Some(bytes), freed: &self.freed };
            }
            self.freed.notified().await;
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        // Given back before anybody wakes to look.
        self.bytes = None;
        self.freed.notify_last();
    }
}

/// The body as it was sent.
pub struct Raw(pub Bytes);

impl FromRequest<Api> for Raw {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> Result<Self> {
        let limit = request.extensions().get::<BodyLimit>().copied().unwrap_or_default();
        let allowance = if limit.is_public { &api.bodies.public } else { &api.bodies.members };
        let declared =
            request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let read = timeout(LONGEST_BODY, read(request.into_body(), limit, declared, allowance)).await;
        Ok(Self(read.map_err(|_| timed_out(&format!("took more than {} s", LONGEST_BODY.as_secs())))??))
    }
}

async fn read(
    body: Body,
    limit: BodyLimit,
    declared: Option<usize>,
    allowance: &Allowance,
) -> Result<Bytes, Problem> {
    let most = limit.bytes.min(declared.unwrap_or(usize::MAX));
    let (mut chunks, mut body, mut sent, mut share) = (body.into_data_stream(), Vec::new(), 0, None);
    let mut stretch_began = Instant::now();
    while sent <= DRAINED_BYTES {
        let is_crowded = share.is_some() && allowance.free.available_permits() < limit.bytes;
        let patience = if is_crowded {
            STRETCH_IN_A_CROWD.saturating_sub(stretch_began.elapsed())
        } else {
            LONGEST_SILENCE
        };
        let Some(chunk) = next(&mut chunks, patience).await? else { break };
        let stretch = sent / SMALL_BYTES;
        sent += chunk.len();
        // All at once: bodies that each held a part would wait for each other.
        if sent > SMALL_BYTES && share.is_none() {
            share = Some(allowance.share(most).await);
            body.reserve_exact(most.saturating_sub(body.len()));
        }
        if sent / SMALL_BYTES > stretch {
            stretch_began = Instant::now();
        }
        if sent <= limit.bytes {
            body.extend_from_slice(&chunk);
        }
    }
    if sent > limit.bytes {
        let what =
            if sent > DRAINED_BYTES { &format!("just the start of {}", limit.what) } else { limit.what };
        Problem::check_size(what, sent, limit.published.min(limit.bytes))?;
    }
    Ok(body.into())
}

pub async fn drain(body: Body) {
    let (mut chunks, mut read) = (body.into_data_stream(), 0);
    let all = async {
        while read <= DRAINED_BYTES
            && let Ok(Some(chunk)) = next(&mut chunks, LONGEST_SILENCE).await
        {
            read += chunk.len();
        }
    };
    let _ = timeout(LONGEST_SILENCE, all).await;
}

async fn next(chunks: &mut BodyDataStream, patience: Duration) -> Result<Option<Bytes>, Problem> {
    let chunk = timeout(patience, chunks.next()).await.map_err(|_| timed_out("stalled"))?;
    chunk.transpose().map_err(|_| ProblemCode::Malformed.because("the request's body was cut short"))
}

fn timed_out(how: &str) -> Problem {
    ProblemCode::RequestTimeout.because(format!("the request's body {how}; send it again"))
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{FutureExt, stream};

    use super::*;

    fn stalling(bytes: usize) -> Body {
        Body::from_stream(stream::iter([Ok::<_, Infallible>(vec![0; bytes])]).chain(stream::pending()))
    }

    #[tokio::test(start_paused = true)]
    async fn stalled_bodies_hold_a_bounded_share_and_no_small_body_until_they_time_out() {
        let (allowance, limit) = (Allowance::default(), BodyLimit::of(BYTES_AT_ONCE / 2));
        let mut stalled =
            futures::future::join_all([MIB; 2].map(|bytes| read(stalling(bytes), limit, None, &allowance)))
                .boxed();
        assert!((&mut stalled).now_or_never().is_none());
        assert_eq!(read("small".into(), limit, None, &allowance).now_or_never(), Some(Ok("small".into())));
        let mut large = read(vec![0; MIB].into(), limit, None, &allowance).boxed();
        assert!((&mut large).now_or_never().is_none());
        assert!(
            stalled.await.iter().all(|read| read.as_ref().unwrap_err().code == ProblemCode::RequestTimeout)
        );
        assert_eq!(large.await.unwrap().len(), MIB);
    }

    #[tokio::test(start_paused = true)]
    async fn a_good_body_does_not_wait_behind_those_that_have_stalled() {
        let (allowance, limit) = (&*Box::leak(Box::default()), BodyLimit::of(BYTES_AT_ONCE / 2));
        let send = |body| tokio::spawn(read(body, limit, None, allowance));
        let stalled = [SMALL_BYTES + 1; 40].map(|bytes| send(stalling(bytes)));
        assert_eq!(send(vec![0; MIB].into()).await.unwrap().unwrap().len(), MIB);
        assert!(stalled.iter().filter(|it| it.is_finished()).count() <= 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_trickle_does_not_keep_the_last_share() {
        let drip = stream::repeat(()).then(|()| tokio::time::sleep(Duration::from_secs(1))).take(100);
        let chunks = stream::iter([SMALL_BYTES + 1]).chain(drip.map(|()| 1));
        let body = Body::from_stream(chunks.map(|bytes| Ok::<_, Infallible>(vec![0; bytes])));
        let read = read(body, BodyLimit::of(BYTES_AT_ONCE), None, &Allowance::default()).await;
        assert_eq!(read.unwrap_err().code, ProblemCode::RequestTimeout);
    }
}
