//! The requests and replies of the `transcribe` and `speak` handlers.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use oa_domain::model::Failure;
use oa_domain::speech::{Audio, Transcript};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{misshapen, read};

pub fn transcribe_request(model: &str, Audio { content_type, bytes }: &Audio) -> Value {
    let url = format!("data:{content_type};base64,{}", BASE64_STANDARD.encode(bytes));
    json!({"model": model, "audio": {"url": url, "contentType": content_type}})
}

pub fn transcribe_reply(reply: &Value) -> Result<Transcript, Failure> {
    #[derive(Deserialize)]
    #[serde(expecting = "{text, seconds}")]
    struct Reply {
        text: String,
        seconds: Option<f64>,
    }
    let Reply { text, seconds } = read(reply).map_err(|fault| misshapen("transcribe", fault))?;
    if seconds.is_some_and(|seconds| !(0.0..1e6).contains(&seconds)) {
        return Err(misshapen("transcribe", "`seconds` is not the length of a recording"));
    }
    Ok(Transcript { text, seconds })
}

pub fn speak_request(model: &str, text: &str, voice: Option<&str>) -> Value {
    let mut request = json!({"model": model, "text": text});
    if let Some(voice) = voice {
        request["voice"] = voice.into();
    }
    request
}

pub fn speak_reply(reply: &Value) -> Result<Audio, Failure> {
    #[derive(Deserialize)]
    #[serde(expecting = "{audio}")]
    struct Reply {
        audio: Recording,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", expecting = "{url, contentType}")]
    struct Recording {
        url: String,
        content_type: Option<String>,
    }
    let Reply { audio: Recording { url, content_type } } =
        read(reply).map_err(|fault| misshapen("speak", fault))?;
    let data = url.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    let bytes = data.and_then(|(_, base64)| BASE64_STANDARD.decode(base64).ok());
    let bytes = bytes.ok_or_else(|| misshapen("speak", "`audio.url` must be a data: URL in base64"))?;
    recording(bytes, content_type.as_deref()).map_err(|fault| misshapen("speak", fault))
}

/// A vendor's error page must not be handed over as speech.
pub fn recording(bytes: Vec<u8>, declared: Option<&str>) -> Result<Audio, String> {
    match oa_media::content_type(&bytes, declared, None) {
        content_type if content_type.starts_with("audio/") => Ok(Audio { content_type, bytes: bytes.into() }),
        other => Err(format!("it has {} bytes of {other}, and no recording", bytes.len())),
    }
}
