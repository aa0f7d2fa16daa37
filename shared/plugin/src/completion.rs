//! The `complete` handler's request and reply.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Count, misshapen, read};
use oa_domain::model::{
    Assistant, Failure, FailureKind, Message, Reply, Request, Stop, Thinking, Tokens, ToolCall,
};
use oa_domain::text::head;

const SCHEMA_VERSION: u32 = 1;

pub fn request(request: &Request) -> Value {
    let system = (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let messages = system.into_iter().chain(request.messages.iter().map(|each| message(each)));
    let tools = request.tools.iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters.to_string()})
    });
    let params = &request.params;
    json!({
        "schemaVersion": SCHEMA_VERSION,
        "model": request.model.id,
        "messages": Value::from_iter(messages),
        "tools": Value::from_iter(tools),
        "params": {
            "temperature": params.temperature,
            "maxTokens": params.max_tokens(),
            "topP": params.top_p,
            "stop": params.stop,
            "thinking": params.thinking.unwrap_or_default(),
        },
    })
}

fn message(message: &Message) -> Value {
    let mut wire = match message {
        Message::User { text, .. } => json!({"role": "user", "content": text}),
        Message::Tool { call_id, text, is_error, .. } => {
            // The interface has no field for a failed call, so the text has to say it.
            let unmarked = *is_error && !head(text, 5).eq_ignore_ascii_case("error");
            let content = format!("{}{text}", if unmarked { "Error: " } else { "" });
            json!({"role": "tool", "content": content, "toolCallId": call_id})
        }
        Message::Assistant(Assistant { text, tool_calls, thinking }) => {
            let mut wire = json!({"role": "assistant", "content": (!text.is_empty()).then_some(text)});
            if !tool_calls.is_empty() {
                let calls = tool_calls.iter();
                wire["toolCalls"] = calls
                    .map(|c| json!({"id": c.id, "name": c.name, "argumentsJson": c.arguments}))
                    .collect();
            }
            if let Some(Thinking { text, replay, .. }) = thinking
                && !(text.is_empty() && replay.is_empty())
            {
                wire["thinking"] = json!({"text": text, "replayJson": replay});
            }
            wire
        }
    };
    if !message.media().is_empty() {
        let media = message.media().iter().map(|media| {
            let url = format!("data:{};base64,{}", media.content_type, media.data());
            json!({"type": media.kind, "url": url, "contentType": media.content_type})
        });
        wire["media"] = media.collect();
    }
    wire
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "{schemaVersion, assistant, usage, stopReason}")]
struct Response {
    schema_version: Option<u32>,
    assistant: Turn,
    usage: Usage,
    stop_reason: Stop,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "{text, toolCalls}")]
struct Turn {
    text: Option<String>,
    tool_calls: Option<Vec<Call>>,
    thinking: Option<Reasoning>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "{id, name, argumentsJson}")]
struct Call {
    id: Option<String>,
    name: String,
    arguments_json: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "{text, replayJson}")]
struct Reasoning {
    text: Option<String>,
    replay_json: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "{inputTokens, outputTokens, cachedTokens}")]
struct Usage {
    input_tokens: Count,
    output_tokens: Count,
    cached_tokens: Count,
    cache_write_tokens: Count,
}

/// Leaves the cost, and the origin of any thinking, for the platform to fill in.
pub fn reply(reply: &Value) -> Result<Reply, Failure> {
    if reply["stopReason"] == "error" {
        let said = reply["assistant"]["text"].as_str().filter(|text| !text.is_empty());
        let said = said.map(|text| format!(": {text}")).unwrap_or_default();
        return Err(
            FailureKind::Unavailable.because(format!("the plugin's `complete` stopped with an error{said}"))
        );
    }
    let Response { schema_version, assistant, usage, stop_reason } =
        read(reply).map_err(|fault| misshapen("complete", fault))?;
    if schema_version.is_some_and(|version| version != SCHEMA_VERSION) {
        return Err(misshapen("complete", format!("`schemaVersion` must be {SCHEMA_VERSION}")));
    }
    let tool_calls = assistant.tool_calls.into_iter().flatten().map(|call| ToolCall {
        id: call.id.unwrap_or_default(),
        name: call.name,
        arguments: call.arguments_json.unwrap_or_default(),
    });
    let thinking = assistant.thinking.map(|thinking| Thinking {
        text: thinking.text.unwrap_or_default(),
        replay: thinking.replay_json.unwrap_or_default(),
        origin: String::new(),
    });
    let assistant =
        Assistant { text: assistant.text.unwrap_or_default(), tool_calls: tool_calls.collect(), thinking };
    let stop = match stop_reason {
        cut @ (Stop::Length | Stop::ContentFilter) => cut,
        _ if assistant.tool_calls.is_empty() => Stop::Stop,
        _ => Stop::ToolCalls,
    };
    let tokens = Tokens {
        input: usage.input_tokens.0,
        output: usage.output_tokens.0,
        cached: usage.cached_tokens.0,
        cache_write: usage.cache_write_tokens.0,
        estimated: false,
    };
    Ok(Reply::new(assistant, stop, tokens))
}
