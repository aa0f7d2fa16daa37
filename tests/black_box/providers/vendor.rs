//! A scripted vendor of any kind: a test says what happens, and this says it in the kind's format.
//!
//! With `OA_TEST_EXCHANGES` naming a folder, every request and reply is saved there, for
//! `tests/vendors/check` to hold against the vendors' own types.

mod faults;
mod replies;

use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use axum::Json;
use axum::response::{IntoResponse, Response};
use oa_domain::model::Stop;
use oa_domain::tool::sha256_hex;

pub use self::faults::Fault;
use crate::support::*;

pub const KEY: &str = "vendor-key-0123456789";
pub const SIGNATURE: &str = "c2lnbmVkIHRob3VnaHQ=";
pub const THOUGHT: &str = "Let me think.";

/// Hands each request to the scripted vendor, which answers in the plugin interface's own shape.
const PLUGIN: &str = r#"
globalThis.manifest = {
  modelProvider: { kindId: "relay", displayName: "Relay", mediaSupport: ["image"] },
  egress: [{ setting: "baseUrl" }],
  settings: [{ key: "baseUrl", title: "URL", type: "string" }, { key: "apiKey", title: "Key", type: "secret" }],
};
modelProvider.complete = async (request, tools) => {
  const headers = { authorization: "Bearer " + host.settings.getSecret("apiKey") };
  const url = host.settings.get("baseUrl");
  const reply = JSON.parse((await host.fetch({ method: "POST", url, headers, body: JSON.stringify(request) })).body);
  return reply.fail ? tools.fail(reply.fail, reply.message) : reply;
};
"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Anthropic,
    OpenAi,
    Compatible,
    Bedrock,
    Gemini,
    Plugin,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::OpenAi, Self::Compatible, Self::Bedrock, Self::Gemini, Self::Plugin];

    pub fn id(self) -> &'static str {
        ["anthropic", "openai", "openai-compatible", "bedrock", "gemini", "relay"][self as usize]
    }

    pub fn model(self) -> &'static str {
        let bedrock = "us.anthropic.claude-sonnet-4-6-v1:0";
        ["claude-sonnet-5-5", "gpt-5", "qwen3:8b", bedrock, "gemini-3-flash", "any"][self as usize]
    }

    /// The member of a request that holds the conversation.
    pub fn conversation(self) -> &'static str {
        match self {
            Self::OpenAi => "input",
            Self::Gemini => "contents",
            _ => "messages",
        }
    }
}

/// A turn of 1,000 input tokens, 600 of them cached, and 50 output tokens.
#[derive(Clone)]
pub struct Said {
    pub thinks: bool,
    pub text: &'static str,
    pub calls: Vec<(&'static str, Value)>,
    pub stop: Stop,
}

#[derive(Clone)]
pub enum Scene {
    Says(Said),
    Fails(Fault),
    /// The stream ends before its last event.
    Cut,
    /// A 200 whose stream ends in an error.
    BreaksOff,
}

impl Said {
    pub fn text(text: &'static str) -> Self {
        Self { thinks: false, text, calls: vec![], stop: Stop::Stop }
    }

    pub fn echoing(texts: &[&str]) -> Self {
        let calls = texts.iter().map(|text| ("tools__echo", json!({"text": text}))).collect();
        Self { calls, stop: Stop::ToolCalls, ..Self::text("One moment.") }
    }
}

impl From<Said> for Scene {
    fn from(said: Said) -> Self {
        Self::Says(said)
    }
}

/// A team whose provider `vendor` plays the scenes in order, and then the last for ever.
pub struct Vendor {
    pub kind: Kind,
    pub team: Team,
    site: Site,
}

impl Vendor {
    pub async fn start(oa: &Oa, kind: Kind, scenes: &[Scene]) -> Self {
        let scenes = scenes.to_vec();
        let site = Site::start(move |hit| play(kind, hit, &scenes[hit.index.min(scenes.len() - 1)])).await;
        let team = oa.team().await;
        if kind == Kind::Plugin {
            team.post("plugins", json!({"source": PLUGIN})).await.expect(201);
        }
        let settings = match kind {
            Kind::Bedrock => {
                json!({"baseUrl": site.url, "accessKeyId": "AKIDEXAMPLE", "secretAccessKey": KEY})
            }
            Kind::OpenAi | Kind::Compatible => json!({"baseUrl": format!("{}/v1", site.url), "apiKey": KEY}),
            _ => json!({"baseUrl": site.url, "apiKey": KEY}),
        };
        team.post("providers", json!({"name": "vendor", "kind": kind.id(), "settings": settings}))
            .await
            .expect(201);
        Self { kind, team, site }
    }

    pub fn model(&self) -> String {
        format!("vendor/{}", self.kind.model())
    }

    /// Defines agent `a` with these fields, and runs it.
    pub async fn run(&self, mut agent: Value) -> Value {
        agent["name"] = "a".into();
        agent["instructions"] = "Be brief.".into();
        agent["model"]["name"] = self.model().into();
        self.team.add_agent(agent).await;
        self.team.run("a", "Go on.").await
    }

    pub fn hits(&self) -> Vec<Hit> {
        self.site.hits()
    }

    /// The conversation in the request of this number.
    pub fn sent(&self, request: usize) -> Vec<Value> {
        self.hits()[request].json()[self.kind.conversation()].as_array().unwrap().clone()
    }

    pub async fn alert(&self) -> Value {
        self.team.get("providers/vendor").await.expect(200)["alert"].take()
    }
}

fn play(kind: Kind, hit: &Hit, scene: &Scene) -> Response {
    if let Some(vectors) = replies::vectors(hit) {
        save(kind, hit, std::slice::from_ref(&vectors));
        return Json(vectors).into_response();
    }
    let half = || {
        let mut events = replies::events(kind, &Said::text("Half of it"));
        events.truncate(events.iter().position(|event| event.to_string().contains("Half")).unwrap() + 1);
        events
    };
    let events = match scene {
        Scene::Fails(fault) => return fault.response(kind),
        Scene::Says(said) => replies::events(kind, said),
        Scene::Cut if kind == Kind::Plugin => {
            return r#"{"schemaVersion": 1, "assistant": {"te"#.into_response();
        }
        Scene::Cut => half(),
        Scene::BreaksOff => [half(), vec![faults::error_event(kind)]].concat(),
    };
    save(kind, hit, &events);
    match kind {
        Kind::Plugin => Json(events.last()).into_response(),
        Kind::Bedrock => {
            let frames: Vec<_> = events.iter().flat_map(frame).collect();
            ([("content-type", "application/vnd.amazon.eventstream")], frames).into_response()
        }
        _ => {
            let named = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n"));
            let data = |event: &Value| event.as_str().map_or_else(|| event.to_string(), Into::into);
            let lines = events
                .iter()
                .map(|event| format!("{}data: {}\n\n", named(event).unwrap_or_default(), data(event)));
            ([("content-type", "text/event-stream")], lines.collect::<String>()).into_response()
        }
    }
}

fn frame(event: &Value) -> Vec<u8> {
    let (name, payload) = event.as_object().unwrap().iter().next().unwrap();
    let class = if name.ends_with("Exception") { "exception" } else { "event" };
    let header = |name: String, value: &str| Header::new(name, HeaderValue::String(value.to_owned().into()));
    let headers = vec![header(":message-type".into(), class), header(format!(":{class}-type"), name)];
    let mut bytes = Vec::new();
    let message = Message::new_from_parts(headers, payload.to_string());
    aws_smithy_eventstream::frame::write_message_to(&message, &mut bytes).unwrap();
    bytes
}

fn save(kind: Kind, hit: &Hit, events: &[Value]) {
    let Some(folder) = std::env::var_os("OA_TEST_EXCHANGES").filter(|_| kind != Kind::Plugin) else { return };
    let headers: Value = hit.headers.keys().map(|name| (name.as_str(), hit.header(name.as_str()))).collect();
    let (url, body) =
        (format!("http://{}{}", hit.header("host"), hit.uri), String::from_utf8_lossy(&hit.body));
    let exchange = json!({"kind": kind.id(), "url": url, "headers": headers, "body": body, "events": events});
    let name = format!("{}-{}.json", kind.id(), &sha256_hex(exchange.to_string())[..12]);
    std::fs::write(std::path::Path::new(&folder).join(name), exchange.to_string()).unwrap();
}
