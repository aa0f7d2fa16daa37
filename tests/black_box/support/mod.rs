//! What the tests share: a running oa, a client for it, and scripted peers on loopback.
//!
//! ```ignore
//! let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
//! let model = Model::replying([Reply::call("tools__echo", json!({"text": "hi"})), Reply::text("done")]).await;
//! let team = oa.team_with(&model).await;
//! team.add_server("tools", &mcp).await;
//! team.add_agent(json!({"name": "a", "mcp_servers": [{"name": "tools"}]})).await;
//! assert_eq!(team.run("a", "go").await["output"], "done");
//! ```

mod api;
mod clocked;
mod command;
mod mcp;
mod model;
mod oa;
mod site;
mod team;
mod wait;

pub use api::{Answer, Api};
pub use clocked::Clocked;
pub use command::{Command, program};
pub use mcp::{Builder as McpBuilder, Mcp, McpReply};
pub use model::{Model, Reply, Turn};
pub use oa::Oa;
pub use serde_json::{Value, json};
pub use site::{Hit, Site};
pub use team::{MODEL, Team};
pub use wait::{Gate, eventually, until};

/// The text at `value`, which must be a string.
#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string, found {value}"))
}

/// The route of a run, or of something under it.
pub fn path(run: &Value, rest: &str) -> String {
    format!("runs/{}{rest}", text(&run["id"]))
}

/// The field `name` of each of `items`.
pub fn each(items: &[Value], name: &str) -> Vec<Value> {
    items.iter().map(|item| item[name].clone()).collect()
}

#[track_caller]
pub fn assert_contains(haystack: impl AsRef<str>, needle: &str) {
    let haystack = haystack.as_ref();
    assert!(haystack.contains(needle), "expected {needle:?} in:\n{}", oa_domain::text::clip(haystack, 4_000));
}

/// What oa takes for a PNG, and passes on unread.
pub fn png(content: impl AsRef<[u8]>) -> Vec<u8> {
    [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01", content.as_ref()].concat()
}
