//! A tool's result as a model should get it: its meaning, and never base64 as text.

use std::borrow::Cow;
use std::collections::HashSet;
use std::iter::once;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use oa_domain::limits::TOOL_RESULT_BYTES;
use oa_domain::tool::{ToolFile, ToolOutput};
use rmcp::model::ErrorData;
use serde_json::Value;

pub const TOO_LARGE: &str =
    "the server handled the request, but its answer is larger than the limit of 8 MiB; ask for less";

/// A value up to this long costs little to show twice, or as base64.
const REPEATED_BYTES: usize = 256;

pub fn read(result: &Value) -> ToolOutput {
    if let Some(kind) = result["resultType"].as_str().filter(|kind| *kind != "complete") {
        return ToolOutput::error(format!("the tool answered `{kind}` in place of a result"));
    }
    let blocks = match result.get("content").or(result.get("toolResult")) {
        Some(Value::Array(blocks)) => blocks.as_slice(),
        None | Some(Value::Null) => &[],
        Some(only) => std::slice::from_ref(only),
    };
    let mut files = Vec::new();
    let mut parts: Vec<_> = blocks.iter().map(|block| describe(block, &mut files)).collect();
    parts.retain(|part| !part.trim().is_empty());
    let mut structured = result["structuredContent"].clone();
    if !structured.is_null() {
        let said = said_in(blocks);
        if !leaves(&structured).all(|leaf| said.contains(&leaf)) || parts.is_empty() {
            take_out_binary(&mut structured, &said, &mut files);
            parts.push(structured.to_string());
        }
    }
    let is_error = result["isError"] == true || result["isError"] == "true";
    let text = match parts.join("\n") {
        text if !text.is_empty() => text,
        _ if is_error => "The tool failed and gave no reason.".into(),
        _ => "The tool succeeded and returned nothing.".into(),
    };
    if text.len() + files.iter().map(|file| file.bytes.len()).sum::<usize>() > TOOL_RESULT_BYTES {
        return ToolOutput::error(TOO_LARGE);
    }
    ToolOutput { text, is_error, files, notice: None }
}

pub fn of_error(error: &ErrorData) -> ToolOutput {
    match &error.data {
        None | Some(Value::Null) => ToolOutput::error(&error.message),
        Some(data) => ToolOutput::error(format!("{}: {data}", error.message)),
    }
}

/// Every value in the blocks, and in the JSON that their text may be. A server is asked to repeat its
/// structured result there, and many give only a summary.
fn said_in(blocks: &[Value]) -> HashSet<Cow<'_, str>> {
    let mut said: HashSet<_> = blocks.iter().flat_map(leaves).collect();
    for json in blocks.iter().filter_map(|block| serde_json::from_str::<Value>(field(block, "text")).ok()) {
        said.extend(leaves(&json).map(|leaf| Cow::Owned(leaf.into_owned())));
    }
    said
}

fn leaves(value: &Value) -> Box<dyn Iterator<Item = Cow<'_, str>> + '_> {
    match value {
        Value::Array(items) if !items.is_empty() => Box::new(items.iter().flat_map(leaves)),
        Value::Object(fields) => Box::new(fields.values().flat_map(leaves)),
        Value::String(text) => Box::new(once(text.into())),
        other => Box::new(once(other.to_string().into())),
    }
}

fn take_out_binary(value: &mut Value, said: &HashSet<Cow<'_, str>>, files: &mut Vec<ToolFile>) {
    let content_type = field(value, "mimeType").to_owned();
    match value {
        Value::String(text) if text.len() > REPEATED_BYTES && said.contains(text.as_str()) => {
            *text = "[given above]".into()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| take_out_binary(item, said, files)),
        Value::Object(fields) => {
            for (name, inner) in fields {
                take_out_binary(inner, said, files);
                if let Value::String(data) = inner
                    && matches!(name.as_str(), "data" | "blob")
                    && !content_type.is_empty()
                    && data.len() > REPEATED_BYTES
                    && BASE64.decode(&data).is_ok()
                {
                    *data = binary("file", &content_type, data, files);
                }
            }
        }
        _ => {}
    }
}

fn describe(block: &Value, files: &mut Vec<ToolFile>) -> String {
    match field(block, "type") {
        "text" | "" => {
            let mut said = block.get("text").unwrap_or(block).clone();
            let has_a_file = |text: &&str| text.contains("\"mimeType\"");
            let mut json =
                said.as_str().filter(has_a_file).and_then(|text| serde_json::from_str::<Value>(text).ok());
            let written = json.clone();
            json.iter_mut()
                .chain([&mut said])
                .for_each(|value| take_out_binary(value, &HashSet::new(), files));
            match json.filter(|json| Some(json) != written.as_ref()).unwrap_or(said) {
                Value::String(text) => text,
                Value::Null => String::new(),
                other => other.to_string(),
            }
        }
        kind @ ("image" | "audio") => binary(kind, field(block, "mimeType"), field(block, "data"), files),
        "resource" => {
            let resource = &block["resource"];
            let label = format!("resource {}", field(resource, "uri"));
            match resource["text"].as_str() {
                Some(text) => format!("[{label}]\n{text}"),
                None => binary(&label, field(resource, "mimeType"), field(resource, "blob"), files),
            }
        }
        "resource_link" => {
            let about = ["uri", "name", "description"].map(|name| field(block, name));
            format!(
                "[link: {}]",
                Vec::from_iter(about.into_iter().filter(|part| !part.is_empty())).join(", ")
            )
        }
        other => format!("[content of type `{other}`, which oa cannot show]"),
    }
}

/// The label stays in the text, so that a model which is sent no media still knows that there was some.
fn binary(label: &str, content_type: &str, base64: &str, files: &mut Vec<ToolFile>) -> String {
    let Ok(bytes) = BASE64.decode(base64.split_whitespace().collect::<String>()) else {
        return format!("[{label}: not valid base64]");
    };
    let name = label.strip_prefix("resource ").and_then(oa_domain::files::name_in);
    let content_type = oa_media::content_type(&bytes, Some(content_type), name.as_deref());
    let about = format!("{label}: {content_type}, {} bytes", bytes.len());
    match str::from_utf8(&bytes) {
        Ok(text) if oa_media::is_text(&content_type) => return format!("[{about}]\n{text}"),
        _ if bytes.is_empty() => {}
        _ => files.push(ToolFile { name, content_type, bytes: bytes.into() }),
    }
    format!("[{about}]")
}

fn field<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_shape_of_result_reads_as_its_meaning() {
        let one = |block: Value| json!({"content": [block]});
        let resource = |resource: Value| one(json!({"type": "resource", "resource": resource}));
        for (result, text) in [
            (json!({"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}), "a\nb"),
            (json!({"structuredContent": {"n": 1}}), r#"{"n":1}"#),
            (json!({"content": [{"type": "text", "text": ""}], "structuredContent": [1]}), "[1]"),
            (json!({"content": [{"type": "text", "text": "1"}], "structuredContent": {"result": 1}}), "1"),
            (json!({"content": "hi"}), "hi"),
            (json!({"toolResult": {"n": 1}}), r#"{"n":1}"#),
            (one(json!({"text": {"n": 1}})), r#"{"n":1}"#),
            (json!({"content": []}), "The tool succeeded and returned nothing."),
            (json!({}), "The tool succeeded and returned nothing."),
            (resource(json!({"uri": "a:b", "text": "hi"})), "[resource a:b]\nhi"),
            (
                resource(json!({"uri": "a:b", "mimeType": "text/plain", "blob": "aGk="})),
                "[resource a:b: text/plain, 2 bytes]\nhi",
            ),
            (one(json!({"type": "resource_link", "uri": "a:b", "name": "B"})), "[link: a:b, B]"),
            (
                one(json!({"type": "image", "mimeType": "image/png", "data": "!"})),
                "[image: not valid base64]",
            ),
            (
                one(json!({"type": "video", "data": "aGk="})),
                "[content of type `video`, which oa cannot show]",
            ),
        ] {
            assert_eq!(read(&result), ToolOutput::text(text));
        }
    }

    #[test]
    fn structured_content_is_shown_unless_the_blocks_have_said_all_of_it() {
        let shown = |text: &str, structured: Value| {
            read(&json!({"content": [{"type": "text", "text": text}], "structuredContent": structured})).text
        };
        assert_eq!(shown("Found 2 boards.", json!({"ids": [1, 2]})), "Found 2 boards.\n{\"ids\":[1,2]}");
        assert_eq!(shown("Done.", json!({"ids": []})), "Done.\n{\"ids\":[]}");
        assert_eq!(shown("{ \"ids\": [1, 2] }", json!({"ids": [1, 2]})), "{ \"ids\": [1, 2] }");
        assert_eq!(shown("a.txt", json!({"content": "a.txt"})), "a.txt");
    }

    #[test]
    fn base64_in_structured_content_is_never_text() {
        let data = format!("iVBORw0KGgoA{}", "aGkh".repeat(97));
        let image = json!({"type": "image", "mimeType": "image/png", "data": data});
        for result in [
            json!({"content": [image], "structuredContent": {"content": [image]}}),
            json!({"content": [image], "structuredContent": {"page": 1, "picture": image["data"]}}),
            json!({"structuredContent": {"content": [image]}}),
            json!({"content": [{"type": "text", "text": image.to_string()}], "structuredContent": image}),
        ] {
            let ToolOutput { text, files, .. } = read(&result);
            assert!(text.contains("300 bytes") && !text.contains("aGkh") && files.len() == 1, "{text}");
        }
    }

    #[test]
    fn binary_content_becomes_a_file_and_leaves_a_label() {
        let output =
            read(&json!({"content": [{"type": "image", "mimeType": "image/png", "data": "iVBORw0K\nGgoA"}]}));
        assert_eq!(output.text, "[image: image/png, 9 bytes]");
        assert_eq!(
            output.files,
            [ToolFile {
                name: None,
                content_type: "image/png".into(),
                bytes: b"\x89PNG\r\n\x1a\n\0"[..].into()
            }]
        );
        let zip = json!({"type": "resource", "resource": {"uri": "file:///d/a.zip", "mimeType": "application/zip", "blob": "UEsDBAoAAAA="}});
        assert_eq!(read(&json!({"content": [zip]})).files[0].name.as_deref(), Some("a.zip"));
    }

    #[test]
    fn a_failure_an_unfinished_call_and_an_oversized_result_are_errors() {
        assert_eq!(read(&json!({"isError": true})), ToolOutput::error("The tool failed and gave no reason."));
        assert!(read(&json!({"resultType": "input_required"})).is_error);
        let sized = |bytes| read(&json!({"content": [{"type": "text", "text": "x".repeat(bytes)}]}));
        assert!(!sized(TOOL_RESULT_BYTES).is_error);
        assert_eq!(sized(TOOL_RESULT_BYTES + 1), ToolOutput::error(TOO_LARGE));
    }
}
