//! What a signed request says, by its sender's conventions.

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use oa_domain::tool::sha256_hex;
use oa_domain::trigger::Source;
use oa_domain::{Problem, json};
use serde_json::Value;

use crate::Arrival;
use crate::signature::Sender;

pub enum Webhook {
    Event(Box<Arrival>),
    /// Slack tries an address by asking for this back.
    Challenge(Value),
}

pub fn read(sender: &Sender, headers: HeaderMap, body: &[u8]) -> Result<Webhook, Problem> {
    let (mut event, digest) = (read_event(sender, &headers, body)?, sha256_hex(body));
    if let (Sender::Slack, Some(fields)) = (sender, event.as_object_mut()) {
        // An older way to prove the sender, and so a secret.
        fields.shift_remove("token");
        if event["type"] == "url_verification" {
            return Ok(Webhook::Challenge(event["challenge"].clone()));
        }
    }
    let id = match sender {
        Sender::Standard { id } => Some(id.as_str()),
        Sender::Stripe => event["id"].as_str(),
        Sender::Slack => event["event_id"].as_str(),
        Sender::GitHub { id } => id.as_deref(),
    };
    let arrival =
        Arrival { headers, ..Arrival::new(Source::Webhook, id.unwrap_or(&digest).into(), Value::Null) };
    // Whoever has seen one of GitHub's can send it again under any id.
    let key = if matches!(sender, Sender::GitHub { .. }) { digest } else { arrival.id.clone() };
    Ok(Webhook::Event(Box::new(Arrival { key, event, ..arrival })))
}

/// JSON, a form with the JSON in `payload`, or a Slack command's form. Any other body is a string.
fn read_event(sender: &Sender, headers: &HeaderMap, body: &[u8]) -> Result<Value, Problem> {
    let parse = |text: &[u8]| oa_document::parse_json(json::mend(text).as_bytes());
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let form = || url::form_urlencoded::parse(body);
    match form().next() {
        _ if content_type.contains("json") => parse(body),
        Some((field, json)) if field == "payload" => parse(json.as_bytes()),
        _ if *sender == Sender::Slack && content_type.contains("form") => Ok(form().collect()),
        _ => Ok(oa_document::parse_json(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())),
    }
}
