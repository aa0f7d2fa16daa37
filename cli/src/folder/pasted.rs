//! MCP servers as other clients' settings spell them.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::error::{About, Error, Result};
use crate::output::{elements, text};
use crate::terminal;

/// Where a settings file lists its servers by name.
const LISTS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];
/// These grant nothing and take nothing away: an agent's file says what it may call.
const UNUSED: [&str; 5] = ["$schema", "alwaysAllow", "autoApprove", "description", "timeout"];

pub fn is_a_list(file: &Value) -> bool {
    list(file).is_some()
}

fn list(file: &Value) -> Option<&Map<String, Value>> {
    LISTS.iter().find_map(|pointer| file.pointer(pointer)?.as_object())
}

/// Each server of a file, in oa's own form. One without a name takes the file's.
pub fn servers(file: Value, path: &Path) -> Result<Vec<Value>> {
    let Some(listed) = list(&file) else {
        let stem = path.file_stem().map(|stem| stem.to_string_lossy()).filter(|stem| stem != "-");
        return Ok(Vec::from_iter(translate(file, stem.as_deref())?));
    };
    let each = listed.iter().map(|(name, server)| translate(server.clone(), Some(name)).about(name));
    each.filter_map(Result::transpose).collect()
}

/// None for a server that is turned off.
fn translate(server: Value, name: Option<&str>) -> Result<Option<Value>> {
    let Value::Object(mut fields) = server else { return Err(Error::invalid("expected a mapping")) };
    if let Some(name) = name {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|it| !it.is_empty());
        fields.entry("name").or_insert(words.collect::<Vec<_>>().join("-").into());
    }
    if fields.shift_remove("disabled").is_some_and(|it| !it.is_null() && text(&it) != "false") {
        terminal::warn(format!("{} is disabled, and is skipped", name.unwrap_or("the server")));
        return Ok(None);
    }
    fields.retain(|key, value| {
        !UNUSED.contains(&key.as_str()) && (key != "disabledTools" || *value != json!([]))
    });
    for kind in ["type", "transport"].into_iter().filter_map(|key| fields.shift_remove(key)) {
        let kind = text(&kind);
        if !matches!(
            kind.to_lowercase().replace(['-', '_'], "").as_str(),
            "stdio" | "local" | "http" | "remote" | "streamablehttp"
        ) {
            let advice = "oa speaks stdio and streamable HTTP; give that endpoint, which often ends in /mcp";
            return Err(Error::invalid(format!("type: `{kind}` is not served; {advice}")));
        }
    }
    if let Some(url) = ["serverUrl", "httpUrl"].into_iter().find_map(|key| fields.shift_remove(key)) {
        fields.entry("url").or_insert(url);
    }
    if let Some(Value::String(program)) = fields.get("command").cloned() {
        let command = command(&program, fields.shift_remove("args"))?;
        fields.insert("command".into(), command.into());
    }
    let mut server = Value::Object(fields);
    take_placeholders(&mut server)?;
    Ok(Some(server))
}

fn command(program: &str, arguments: Option<Value>) -> Result<Vec<String>> {
    let words: Vec<_> = match &arguments {
        Some(listed @ Value::Array(_)) => {
            [program.into()].into_iter().chain(elements(listed).iter().map(text)).collect()
        }
        None | Some(Value::Null) if Path::new(program).exists() => vec![program.into()],
        None | Some(Value::Null) if !program.contains(['"', '\'', '\\']) => {
            program.split_whitespace().map(Into::into).collect()
        }
        _ => {
            return Err(Error::invalid(
                "command: give the program alone, and its arguments as a list in `args`",
            ));
        }
    };
    // After `-c` a shell does.
    if words.iter().take_while(|word| *word != "-c").any(|word| word.contains("${")) {
        return Err(Error::invalid(
            "args: oa does not expand `${...}` here; write the value, or pass it in `env`",
        ));
    }
    Ok(words)
}

/// Turns `${NAME}` into `{env: NAME}`.
fn take_placeholders(server: &mut Value) -> Result {
    let is_bearer = |value: &Value| value.as_str()?.strip_prefix("Bearer ").and_then(reference);
    if let Some(Value::Object(headers)) = server.get_mut("headers")
        && let Some((name, token)) = headers.iter().find_map(|(name, value)| {
            Some((name.clone(), is_bearer(value).filter(|_| name.eq_ignore_ascii_case("authorization"))?))
        })
    {
        headers.shift_remove(&name);
        server["token"] = token;
    }
    for (field, value) in server.as_object_mut().into_iter().flatten() {
        let places = match (field.as_str(), value) {
            ("env" | "headers", Value::Object(named)) => named.values_mut().collect(),
            ("url" | "token" | "client_secret", value) => vec![value],
            _ => Vec::new(),
        };
        for place in places {
            match place {
                Value::String(written) if written.contains("${") || reference(written).is_some() => {
                    let advice = "`${...}` must be a whole value and name a variable, as `${API_KEY}` does";
                    *place =
                        reference(written).ok_or_else(|| Error::invalid(format!("{field}: {advice}")))?;
                }
                Value::Number(_) | Value::Bool(_) => *place = place.to_string().into(),
                _ => {}
            }
        }
    }
    Ok(())
}

fn reference(written: &str) -> Option<Value> {
    let name = match written.strip_prefix('$')? {
        braced if braced.starts_with('{') => braced[1..].strip_suffix('}')?,
        bare if bare.starts_with(|c: char| c.is_ascii_uppercase()) && bare == bare.to_uppercase() => bare,
        _ => return None,
    };
    let name = name.strip_prefix("env:").unwrap_or(name);
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then(|| json!({"env": name}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: Value) -> Result<Vec<Value>> {
        servers(file, Path::new("mcp-servers/notes.json"))
    }

    #[test]
    fn each_spelling_gives_the_same_server() {
        let one =
            json!({"type": "stdio", "command": "npx", "args": ["-y", "notes"], "env": {"KEY": "${env:K}"}});
        let own = json!({"name": "notes", "command": ["npx", "-y", "notes"], "env": {"KEY": {"env": "K"}}});
        let in_one_line = json!({"command": "npx -y notes", "env": {"KEY": "${K}"}, "autoApprove": []});
        let beside_another = json!({"servers": {"notes": one, "off": {"disabled": true}}, "inputs": []});
        for file in [json!({"mcpServers": {"notes": one}}), beside_another, one, in_one_line, own.clone()] {
            assert_eq!(read(file).unwrap(), std::slice::from_ref(&own));
        }
        let remote = json!({"type": "http", "url": "${URL}", "headers": {"Authorization": "Bearer ${K}"}});
        assert_eq!(
            read(json!({"mcpServers": {"My Notes": remote}})).unwrap(),
            [json!({"name": "My-Notes", "url": {"env": "URL"}, "headers": {}, "token": {"env": "K"}})]
        );
    }

    #[test]
    fn what_would_mean_something_else_here_is_refused() {
        for (file, named) in [
            (json!({"type": "sse", "url": "https://example.com/sse"}), "streamable HTTP"),
            (json!({"command": "npx", "args": ["${HOME}/notes"]}), "does not expand"),
            (json!({"command": "sh -c 'a b'"}), "`args`"),
            (json!({"command": "npx", "env": {"KEY": "${input:key}"}}), "name a variable"),
        ] {
            assert!(read(file).unwrap_err().to_string().contains(named), "{named}");
        }
    }
}
