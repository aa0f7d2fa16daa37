//! A run's events, as a list or as server-sent events.

use std::num::NonZeroUsize;
use std::time::Duration;

use axum::response::sse::{self, KeepAlive, Sse};
use futures::{StreamExt, stream};
use http::header::ACCEPT;
use oa_domain::event::{Delta, Event};
use oa_domain::limits::CACHE_AGE;
use oa_domain::{RunId, RunRef};
use oa_runs::{Events, Position};

use super::runs::{LONGEST_WAIT, Patience};
use crate::openapi::Documented;
use crate::prelude::*;

const EVENT_STREAM: &str = "text/event-stream";
/// Tells a browser to come straight back, since on AWS every stream ends with its first news.
const RECONNECT: Duration = Duration::from_millis(50);

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/teams/{team}/runs/{id}/events", Member, events)
            .for_users()
            .named("list_run_events", "List a run's events, or stream them with `Accept: text/event-stream`")
            .header("Last-Event-ID", "Resumes a stream after this id.")
            .responds(200, EVENT_STREAM, "The events.")
            .responds(204, "", "A stream was asked for, and the run has nothing more to say.")
            .answers(json!({
                "items": [{
                    "seq": 1, "at": "2026-12-01T09:00:00.000Z", "type": "started",
                    "agent": "triage", "agent_version": 3, "model": "anthropic/claude-sonnet-5-5",
                }],
                "next_cursor": "1", "deltas": [], "finished": false,
            })),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Since {
    /// The `seq` of the last event that the caller has.
    after: Option<u64>,
    /// The `next_cursor` of the page before, in place of `after`.
    cursor: Option<u64>,
    /// The most events in the page: 1,000 when left out, and never more.
    limit: Option<NonZeroUsize>,
    /// Asks for live text in a list: the `request` of the last delta that the caller has, or 0.
    request: Option<u32>,
    /// The bytes of that request's text that the caller has.
    offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct EventList {
    #[schemars(with = "Vec<Event>")]
    items: Vec<oa_runs::Shown>,
    /// The next `after`; null when this page is empty or the run's last.
    next_cursor: Option<String>,
    /// Text that the model has written since the last event.
    deltas: Vec<Delta>,
    /// Nothing will follow.
    finished: bool,
}

async fn events(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<RunId>,
    Query(since): Query<Since>,
    Query(patience): Query<Patience>,
    headers: HeaderMap,
) -> Result<Documented<Json<EventList>>> {
    let (run, after) = (api.run(&caller, id).await?, since.after.max(since.cursor).unwrap_or(0));
    let text = Position { request: since.request.unwrap_or(0), offset: since.offset.unwrap_or(0) };
    if headers
        .get(ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .is_some_and(|accept| accept.contains(EVENT_STREAM))
    {
        let seen =
            headers.get("last-event-id").map_or(Ok(Seen { after, text }), |id| Seen::parse(id.as_bytes()))?;
        let checked_at = api.ports.clock.now();
        return Follower { api, headers, caller, run, seen, checked_at }
            .stream(patience.or(LONGEST_WAIT))
            .await
            .map(Documented::new);
    }
    let live = (since.request.is_some() || since.offset.is_some()).then_some(text);
    let mut page = api.runs.reader().events(run, &caller.viewer, after, live, patience.or(0)).await?;
    if let Some(limit) = since.limit.filter(|limit| limit.get() < page.events.len()) {
        page.events.truncate(limit.get());
        page = Events { events: page.events, ..Events::default() };
    }
    let Events { events, deltas, finished } = page;
    let next_cursor = events.last().filter(|_| !finished).map(|last| last.seq().to_string());
    Ok(Documented::new(Json(EventList { items: events, next_cursor, deltas, finished })))
}

/// How far a follower has got. An event's id is `SEQ`, and a delta's `SEQ.REQUEST.OFFSET`.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Seen {
    after: u64,
    text: Position,
}

impl Seen {
    fn parse(id: &[u8]) -> Result<Self, Problem> {
        let parse = || {
            let (after, request, offset) = match str::from_utf8(id).ok()?.split('.').collect::<Vec<_>>()[..] {
                [""] => ("0", "0", "0"),
                [after] => (after, "0", "0"),
                [after, request, offset] => (after, request, offset),
                _ => return None,
            };
            let text = Position { request: request.parse().ok()?, offset: offset.parse().ok()? };
            Some(Self { after: after.parse().ok()?, text })
        };
        parse().ok_or_else(|| Problem::invalid("Last-Event-ID is not an id that this stream gave"))
    }

    fn frame(&mut self, page: &Events) -> Vec<Result<sse::Event, axum::Error>> {
        let mut frames = Vec::new();
        for event in &page.events {
            self.after = event.seq();
            let data = json!(event);
            let frame = sse::Event::default().event(data["type"].as_str().unwrap_or("message"));
            frames.push(frame.id(event.seq().to_string()).json_data(data));
        }
        for delta in &page.deltas {
            self.text = Position { request: delta.request, offset: delta.offset + delta.text.len() };
            let id = format!("{}.{}.{}", self.after, self.text.request, self.text.offset);
            frames.push(sse::Event::default().event("delta").id(id).json_data(delta));
        }
        frames
    }
}

struct Follower {
    api: Api,
    headers: HeaderMap,
    caller: Caller,
    run: RunRef,
    seen: Seen,
    checked_at: Timestamp,
}

impl Follower {
    async fn stream(mut self, patience: Duration) -> Result<Response> {
        let is_buffered = self.api.host == Host::Aws;
        let first = self.read(if is_buffered { patience } else { Duration::ZERO }).await?;
        if first.finished && first.events.is_empty() {
            return Ok(NoContent.into_response());
        }
        let opening = stream::iter(
            [Ok(sse::Event::default().retry(RECONNECT))].into_iter().chain(self.seen.frame(&first)),
        );
        if is_buffered || first.finished {
            return Ok(Sse::new(opening).into_response());
        }
        // A failure ends the stream, and the follower learns the reason when it reconnects.
        let rest = stream::unfold(Some(self), |follower| async {
            let mut follower = follower?;
            let page = follower.read(Patience::default().or(LONGEST_WAIT)).await.ok()?;
            Some((stream::iter(follower.seen.frame(&page)), Some(follower).filter(|_| !page.finished)))
        });
        Ok(Sse::new(opening.chain(rest.flatten())).keep_alive(KeepAlive::default()).into_response())
    }

    /// A stream can outlast its token, which is therefore checked again before news is passed on.
    async fn read(&mut self, patience: Duration) -> Result<Events> {
        let page = self
            .api
            .runs
            .reader()
            .events(self.run, &self.caller.viewer, self.seen.after, Some(self.seen.text), patience)
            .await?;
        let now = self.api.ports.clock.now();
        if now.since(self.checked_at) >= CACHE_AGE {
            self.api.identify(&self.headers, Some(self.caller.team.name.as_str())).await?;
            self.checked_at = now;
        }
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use super::{Position, Seen};

    proptest::proptest! {
        #[test]
        fn an_id_resumes_where_it_was_given(after in 0..u64::MAX, request in 0..u32::MAX, offset in 0..usize::MAX) {
            let seen = Seen::parse(format!("{after}.{request}.{offset}").as_bytes());
            assert_eq!(seen, Ok(Seen { after, text: Position { request, offset } }));
            assert_eq!(Seen::parse(after.to_string().as_bytes()), Ok(Seen { after, text: Position::default() }));
        }

        #[test]
        fn any_other_id_is_refused(id in "[0-9.]{0,6}[a é-][0-9.]{0,6}") {
            assert!(Seen::parse(id.as_bytes()).is_err());
        }
    }
}
