//! A run's events, as a list or as server-sent events.

use std::num::NonZeroUsize;
use std::time::Duration;

use axum::response::sse::{self, KeepAlive, Sse};
use futures::{StreamExt, stream};
use http::header::ACCEPT;
use oa_domain::RunId;
use oa_domain::event::{Delta, Event};
use oa_ports::Channel;
use oa_runs::{Events, Live, Position};

use super::runs::Patience;
use crate::following::Following;
use crate::front::LONGEST_WAIT;
use crate::openapi::Documented;
use crate::prelude::*;

const EVENT_STREAM: &str = "text/event-stream";
/// Tells a browser to come straight back, since on AWS every stream ends before its run.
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
    let (request, offset) = (since.request.unwrap_or(0), since.offset.unwrap_or(0));
    let position = Position { after, request, offset, ..Position::default() };
    let accept = headers.get(ACCEPT).and_then(|accept| accept.to_str().ok());
    if accept.is_some_and(|accept| accept.contains(EVENT_STREAM)) {
        let position = headers.get("last-event-id").map_or(Ok(position), |id| position_of(id.as_bytes()))?;
        let following = Following::new(api, caller, headers, run, position, Live::Everything);
        return stream(following, position, patience.or(LONGEST_WAIT)).await.map(Documented::new);
    }
    let live = if since.request.is_some() || since.offset.is_some() { Live::Answer } else { Live::Nothing };
    let mut follower = api.runs.reader().follow(run, caller.viewer, position, live);
    let mut page = follower.next(patience.or(Duration::ZERO)).await?;
    if let Some(limit) = since.limit.filter(|limit| limit.get() < page.events.len()) {
        page.events.truncate(limit.get());
        page = Events { events: page.events, ..Events::default() };
    }
    let Events { events, deltas, finished, .. } = page;
    let next_cursor = events.last().filter(|_| !finished).map(|last| last.seq().to_string());
    Ok(Documented::new(Json(EventList { items: events, next_cursor, deltas, finished })))
}

type Frame = Result<sse::Event, axum::Error>;

async fn stream(mut following: Following, mut position: Position, patience: Duration) -> Result<Response> {
    let (clock, longest) = (following.api.ports.clock.clone(), following.api.front.longest_stream());
    let ends_at = longest.map(|longest| clock.now() + longest);
    let first =
        following.next(if longest == Some(Duration::ZERO) { patience } else { Duration::ZERO }).await?;
    if first.finished && first.events.is_empty() {
        return Ok(NoContent.into_response());
    }
    let opening =
        [Ok(sse::Event::default().retry(RECONNECT))].into_iter().chain(frames(&mut position, &first));
    // A failure ends the stream, and the follower learns the reason when it reconnects.
    let rest = stream::unfold((!first.finished).then_some((following, position)), move |state| {
        let time_left = ends_at.map_or(LONGEST_WAIT, |end| end.since(clock.now()));
        async move {
            let (mut following, mut position) = state.filter(|_| !time_left.is_zero())?;
            let page = following.next(time_left.min(LONGEST_WAIT)).await.ok()?;
            let frames = frames(&mut position, &page);
            Some((stream::iter(frames), (!page.finished).then_some((following, position))))
        }
    });
    Ok(Sse::new(stream::iter(opening).chain(rest.flatten())).keep_alive(KeepAlive::default()).into_response())
}

fn frames(position: &mut Position, page: &Events) -> Vec<Frame> {
    let (mut frames, named) = (Vec::new(), |name: &str| sse::Event::default().event(name));
    for event in &page.events {
        let data = json!(event);
        position.after = event.seq();
        frames.push(
            named(data["type"].as_str().unwrap_or("message")).id(event.seq().to_string()).json_data(data),
        );
    }
    // An event's id is its `seq` alone, which would have live text sent again.
    let has_live_text = *position != Position { after: position.after, ..Position::default() };
    if has_live_text && !frames.is_empty() && !page.finished {
        frames.push(Ok(sse::Event::default().id(id_of(*position))));
    }
    for line in &page.progress {
        position.progress = line.at.0;
        frames.push(named("progress").id(id_of(*position)).json_data(line));
    }
    for (name, channel, deltas) in
        [("reasoning", Channel::Reasoning, &page.reasoning), ("delta", Channel::Answer, &page.deltas)]
    {
        for delta in deltas {
            position.pass(channel, delta);
            frames.push(named(name).id(id_of(*position)).json_data(delta));
        }
    }
    frames
}

fn id_of(Position { after, request, offset, reasoning, progress }: Position) -> String {
    match (reasoning, progress) {
        (0, 0) => format!("{after}.{request}.{offset}"),
        _ => format!("{after}.{request}.{offset}.{reasoning}.{progress}"),
    }
}

fn position_of(id: &[u8]) -> Result<Position, Problem> {
    let parse = || {
        let [after, request, offset, reasoning, progress] =
            match str::from_utf8(id).ok()?.split('.').collect::<Vec<_>>()[..] {
                [""] => ["0"; 5],
                [after] => [after, "0", "0", "0", "0"],
                [after, request, offset] => [after, request, offset, "0", "0"],
                ref all => all.try_into().ok()?,
            };
        Some(Position {
            after: after.parse().ok()?,
            request: request.parse().ok()?,
            offset: offset.parse().ok()?,
            reasoning: reasoning.parse().ok()?,
            progress: progress.parse().ok().filter(|_| !progress.starts_with('-'))?,
        })
    };
    parse().ok_or_else(|| Problem::invalid("Last-Event-ID is not an id that this stream gave"))
}

#[cfg(test)]
mod tests {
    use super::{Position, id_of, position_of};

    proptest::proptest! {
        #[test]
        fn an_id_resumes_where_it_was_given(after: u64, request: u32, offset: usize, reasoning in 0..2_usize, progress in 0..2_i64) {
            let position = Position { after, request, offset, reasoning, progress };
            assert_eq!(position_of(id_of(position).as_bytes()), Ok(position));
            assert_eq!(position_of(after.to_string().as_bytes()), Ok(Position { after, ..Position::default() }));
        }

        #[test]
        fn any_other_id_is_refused(id in "[0-9.]{0,6}[a é-][0-9.]{0,6}") {
            assert!(position_of(id.as_bytes()).is_err());
        }
    }
}
