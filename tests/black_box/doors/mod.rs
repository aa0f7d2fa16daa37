//! The front doors and live streams. tests/doors has the same through the makers' own clients.

mod ag_ui;
mod chat;
mod live;
mod responses;

use futures::StreamExt;
use futures::stream::BoxStream;
use reqwest::RequestBuilder;
use sse_stream::{Sse, SseStream};

use crate::support::*;

const CHAT: &str = "openai/v1/chat/completions";
const RESPONSES: &str = "openai/v1/responses";
const INSTRUCTIONS: &str = "Keep the house rules.";

/// Makes the calls that the last message lists as `[[tool, arguments], ...]`, then answers with their results.
/// It repeats any other message.
fn obey(turn: &Turn) -> Reply {
    let results = turn.messages().iter().rev().take_while(|message| message["role"] == "tool").count();
    if results > 0 {
        let all = turn.results();
        return Reply::text(format!("got {}", all[all.len() - results..].join(" "))).thinking("Done, then.");
    }
    let said = turn.said_by("user").pop().unwrap();
    let last = said.rsplit("\n\n").next().unwrap();
    match serde_json::from_str::<Vec<(String, Value)>>(last) {
        Ok(calls) => {
            calls.into_iter().fold(Reply::default(), |reply, (tool, given)| reply.and_call(&tool, given))
        }
        Err(_) => Reply::text(format!("heard {last}")).thinking("Hm."),
    }
}

fn calling(tool: &str, arguments: Value) -> String {
    json!([[tool, arguments]]).to_string()
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

/// A team whose agent `a` can ask, delegate, take client tools, and call `s__echo` once that is approved.
struct Desk {
    team: Team,
    model: Model,
    mcp: Mcp,
}

impl Desk {
    async fn on(oa: &Oa) -> Self {
        Self::scripted(oa, obey).await
    }

    async fn scripted(oa: &Oa, script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Self {
        let (model, mcp) = (Model::scripted(script).await, Mcp::builder().echo().start().await);
        let team = oa.team_with(&model).await;
        team.add_server("s", &mcp).await;
        let tools = json!({"ask_user": true, "client_tools": true, "delegation": "team", "mcp_servers": [{"name": "s", "ask": ["echo"]}]});
        team.add_agent(with(json!({"name": "a", "instructions": INSTRUCTIONS}), tools)).await;
        Self { team, model, mcp }
    }

    async fn runs(&self) -> Vec<Value> {
        self.team.list("runs?root=true").await
    }
}

struct Frames {
    stream: BoxStream<'static, Sse>,
    /// Of the last frame that had one.
    id: String,
}

impl Frames {
    async fn of(request: RequestBuilder) -> Self {
        let reply = request.header("accept", "text/event-stream").send().await.unwrap();
        assert_eq!(reply.status(), 200, "{}", reply.text().await.unwrap());
        Self {
            stream: SseStream::from_bytes_stream(reply.bytes_stream()).map(Result::unwrap).boxed(),
            id: String::new(),
        }
    }

    /// Its name and its data, which is text where it is not JSON.
    async fn next(&mut self) -> Option<(String, Value)> {
        loop {
            let Sse { event, data, id, .. } = self.stream.next().await?;
            self.id = id.unwrap_or(std::mem::take(&mut self.id));
            if let Some(data) = data {
                return Some((event.unwrap_or_default(), serde_json::from_str(&data).unwrap_or(data.into())));
            }
        }
    }

    /// Up to and with the first that fits, or all of them.
    async fn until(&mut self, fits: impl Fn(&str, &Value) -> bool) -> Vec<Value> {
        let mut all = Vec::new();
        while let Some((name, data)) = self.next().await {
            let is_last = fits(&name, &data);
            all.push(data);
            if is_last {
                break;
            }
        }
        all
    }

    async fn rest(mut self) -> Vec<Value> {
        self.until(|_, _| false).await
    }
}

/// The texts at this place in each frame, joined.
fn joined(frames: &[Value], pointer: &str) -> String {
    frames.iter().filter_map(|frame| frame.pointer(pointer)?.as_str()).collect()
}

fn of_type(frames: &[Value], kind: &str) -> Vec<Value> {
    frames.iter().filter(|frame| frame["type"] == kind).cloned().collect()
}

#[track_caller]
fn assert_error(answer: Answer, status: u16, words: &str) {
    assert_contains(text(&answer.expect(status)["error"]["message"]), words);
}
