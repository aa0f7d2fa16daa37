//! Blanking what looks like a secret, in a run's text that is about to be written to a file.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

const BLANK: &str = "[secret]";
const NAMES: [&str; 11] = [
    "token",
    "secret",
    "password",
    "passwd",
    "apikey",
    "privatekey",
    "accesskey",
    "authorization",
    "cookie",
    "credential",
    "credentials",
];

/// Each has what comes before the secret as `kept`. With a `name`, that must be a secret's.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"(?<kept>-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]+",
        r"(?<kept>(?:Bearer|bearer|Basic) +)[A-Za-z0-9._~+/=-]{8,}",
        r"(?<kept>://[^:/@ \n]+:)[^/@ \n]+(?<rest>@)",
        r#"(?<kept>(?<name>[A-Za-z0-9_-]*(?i-u:token|secret|passw(?:or)?d|key|cookie|credentials?))\\?["']? *[=:] *\\?["']?)[^ \t\r\n"'\\&,;\[]+"#,
    ];
    patterns.into_iter().flat_map(Regex::new).collect()
});

pub fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let is_a_cursor = name.ends_with("pagetoken") || name.ends_with("nexttoken");
    !is_a_cursor && NAMES.iter().any(|word| name.ends_with(word))
}

pub fn blanked(value: Value) -> Value {
    blanked_with(value, is_secret)
}

/// For a schema, where `password` names a property and holds no secret.
pub fn blanked_strings(value: Value) -> Value {
    blanked_with(value, |_| false)
}

fn blanked_with(value: Value, is_secret: fn(&str) -> bool) -> Value {
    let within = |value| blanked_with(value, is_secret);
    let field = |(name, value): (String, Value)| {
        let value = if is_secret(&name) && !value.is_null() { BLANK.into() } else { within(value) };
        (name, value)
    };
    match value {
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        Value::Array(items) => items.into_iter().map(within).collect(),
        Value::String(text) => blanked_text(&text).into(),
        other => other,
    }
}

/// A tool's result, as JSON where it is that.
pub fn blanked_result(output: &str) -> Value {
    let json = serde_json::from_str(output).ok().filter(|it: &Value| it.is_object() || it.is_array());
    blanked(json.unwrap_or_else(|| output.into()))
}

pub fn blanked_text(text: &str) -> String {
    let blank = |found: &Captures<'_>| match found.name("name") {
        Some(name) if !is_secret(name.as_str()) => found[0].to_owned(),
        _ => format!("{}{BLANK}{}", &found["kept"], found.name("rest").map_or("", |rest| rest.as_str())),
    };
    PATTERNS.iter().fold(text.into(), |text: String, pattern| pattern.replace_all(&text, blank).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_in_text_is_blanked_and_the_words_around_it_stay() {
        for (text, left) in [
            ("DB_PASSWORD=hunter2 and more", "DB_PASSWORD=[secret] and more"),
            ("Authorization: Bearer abc123.def456", "Authorization: Bearer [secret]"),
            ("postgres://u:pw@db/x", "postgres://u:[secret]@db/x"),
            (r#"{"api_key": "abc"}"#, r#"{"api_key": "[secret]"}"#),
            ("https://x.example/?token=abc&page=2", "https://x.example/?token=[secret]&page=2"),
            ("-----BEGIN PRIVATE KEY-----\nAA\n-----END", "-----BEGIN PRIVATE KEY-----[secret]-----END"),
            ("next_page_token: abc, sort_key=name", "next_page_token: abc, sort_key=name"),
        ] {
            assert_eq!(blanked_text(text), left);
        }
    }
}
