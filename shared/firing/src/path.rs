//! Dotted paths into an event.

use serde_json::Value;

/// A number picks an item of a list. An empty path is the event itself.
pub fn lookup<'a>(event: &'a Value, path: &str) -> Option<&'a Value> {
    path.split_terminator('.').try_fold(event, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

pub fn is_valid(path: &str) -> bool {
    !path.split('.').any(str::is_empty) && !path.contains(['[', ']', '{', '}'])
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
