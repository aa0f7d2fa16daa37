//! A run's event stream, resumed wherever it ends or is cut.

use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use serde_json::Value;
use sse_stream::{Sse, SseStream};

use super::{Page, patiently};
use crate::client::Api;
use crate::error::Result;

const BETWEEN_STREAMS: Duration = Duration::from_millis(50);

struct Reader {
    route: Api,
    last_id: Option<String>,
    frames: Option<BoxStream<'static, Result<Sse, sse_stream::Error>>>,
}

/// One for each event or piece of live text.
pub(super) fn pages(route: Api) -> impl Stream<Item = Result<Page>> {
    stream::try_unfold(Some(Reader { route, last_id: None, frames: None }), |reader| async {
        let Some(mut reader) = reader else { return Ok(None) };
        let page = reader.next().await?;
        let reader = (!page.finished).then_some(reader);
        Ok(Some((page, reader)))
    })
}

impl Reader {
    async fn next(&mut self) -> Result<Page> {
        loop {
            let Some(frames) = &mut self.frames else {
                let Some(response) = patiently(|| self.route.event_stream(self.last_id.as_deref())).await?
                else {
                    return Ok(Page { finished: true, ..Page::default() });
                };
                self.frames = Some(SseStream::from_bytes_stream(response.bytes_stream()).boxed());
                continue;
            };
            let Some(Ok(Sse { event, data, id, .. })) = frames.next().await else {
                self.frames = None;
                tokio::time::sleep(BETWEEN_STREAMS).await;
                continue;
            };
            self.last_id = id.or(self.last_id.take());
            let data: Value = data.and_then(|data| serde_json::from_str(&data).ok()).unwrap_or_default();
            if event.as_deref() == Some("delta") {
                return Ok(Page {
                    deltas: serde_json::from_value(data).into_iter().collect(),
                    ..Page::default()
                });
            }
            if data["seq"].is_u64() {
                return Ok(Page {
                    finished: data["type"] == "finished",
                    items: vec![data],
                    ..Page::default()
                });
            }
        }
    }
}
