//! `oa runs request`.

use clap::Args;
use serde_json::Value;

use super::{Run, Session};
use crate::error::Result;
use crate::output::{Format, count, elements, text};
use crate::terminal::{self, ACCENT, BOLD, DIM, PLAIN, Styled};

#[derive(Args)]
pub struct Request {
    #[command(flatten)]
    run: Run,
    /// From 1; each attempt has a number of its own [default: the last]
    number: Option<u32>,
    /// Show the body that its vendor would be sent
    #[arg(long)]
    vendor: bool,
}

impl Request {
    pub async fn run(self, session: &Session) -> Result {
        let requests = self.run.route(session)?.at("requests");
        let number = match self.number {
            Some(number) => number.to_string(),
            None => requests.at(1).get().await?["of"].to_string(),
        };
        let request = requests.at(number).with_some("format", self.vendor.then_some("vendor")).get().await?;
        match session.format {
            Format::Table if self.vendor => Format::Json.one(&request),
            Format::Table => readable(&request).print(),
            format => format.one(&request),
        }
    }
}

fn readable(request: &Value) -> Styled {
    if let Some(turns @ 1..) = request["missing_turns"].as_u64() {
        terminal::warn(format!(
            "it also held {} of its thread, which retention has deleted",
            count(turns, "turn")
        ));
    }
    let [number, of, purpose, step, model] =
        ["number", "of", "purpose", "step", "model"].map(|key| text(&request[key]));
    let what =
        if purpose == "step" { format!("step {step}") } else { format!("a {purpose} before step {step}") };
    let options = request["options"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let options: String = options.map(|(name, value)| format!(", {name} {}", text(value))).collect();
    let mut shown = Styled::new(BOLD, format!("Request {number} of {of}: {what}"))
        .then(DIM, format!(", on {model}{options}"))
        .line();
    shown = section(shown, "system", &text(&request["system"]));
    for tool in elements(&request["tools"]) {
        shown = section(
            shown,
            &format!("offers {}", text(&tool["name"])),
            &format!("{}\n{}", text(&tool["description"]), tool["parameters"]),
        );
    }
    if !request["output_schema"].is_null() {
        shown = section(shown, "output schema", &request["output_schema"].to_string());
    }
    elements(&request["messages"]).iter().fold(shown, with_message)
}

fn with_message(shown: Styled, message: &Value) -> Styled {
    let heading = match message["tool"].as_str() {
        Some(tool) => format!("{} of {tool}", if message["is_error"] == true { "error" } else { "result" }),
        None => text(&message["role"]),
    };
    let thinking = message["thinking"].as_str().map(|thinking| format!("(thinks: {thinking})"));
    let calls = elements(&message["tool_calls"])
        .iter()
        .map(|call| format!("calls {} {}", text(&call["name"]), text(&call["arguments"])));
    let media = elements(&message["media"])
        .iter()
        .map(|it| format!("[{} {}]", text(&it["content_type"]), text(&it["name"])));
    let lines = thinking.into_iter().chain([text(&message["text"])]).chain(calls).chain(media);
    section(shown, &heading, &Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n"))
}

/// Indented, so that no text can pass for a heading.
fn section(shown: Styled, heading: &str, body: &str) -> Styled {
    body.lines().fold(shown.line().then(ACCENT, heading).line(), |shown, line| {
        shown.then(PLAIN, format!("  {line}")).line()
    })
}
