//! Results as tables, JSON or YAML.

use comfy_table::{Table, presets};
use serde::{Serialize, Serializer};
use serde_json::{Number, Value};

use crate::error::Result;
use crate::terminal::{self, harmless, one_line};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
}

/// A heading, and the JSON pointer to what goes under it.
pub type Column = (&'static str, &'static str);

const CELL_WIDTH: usize = 64;

impl Format {
    /// Prints one object. A table has no advantage there, so that format gets YAML without the nulls.
    pub fn one(self, value: &Value) -> Result {
        terminal::print(match self {
            Self::Table => yaml(&without_nulls(value))?,
            Self::Json => format!("{value:#}"),
            Self::Yaml => yaml(value)?,
        })
    }

    pub fn list(self, items: &[Value], columns: &[Column], if_empty: &str) -> Result {
        match self {
            Self::Table if items.is_empty() => {
                terminal::note(if_empty);
                Ok(())
            }
            Self::Table => terminal::print(table(items, columns)),
            Self::Json | Self::Yaml => self.one(&items.into()),
        }
    }

    /// Reports a change: a sentence for a person, or the reply for a script.
    pub fn changed(self, reply: &Value, sentence: impl AsRef<str>) -> Result {
        warnings(reply);
        match self {
            Self::Table => terminal::print(sentence),
            Self::Json | Self::Yaml if reply.is_null() => Ok(()),
            Self::Json | Self::Yaml => self.one(reply),
        }
    }
}

pub fn warnings(reply: &Value) {
    elements(&reply["warnings"]).iter().for_each(|warning| terminal::warn(text(warning)));
}

/// YAML that reads back as `value` and is safe to show.
pub fn yaml(value: &Value) -> Result<String> {
    // A block scalar cannot spell a character as an escape. JSON can, and is YAML too.
    Ok(match serde_saphyr::to_string(&NativeNumbers(value)) {
        Ok(yaml) if !yaml.contains(terminal::is_unsafe) => yaml,
        _ => format!("{}\n", harmless(&format!("{value:#}"))),
    })
}

/// Only `serde_json` can write a [`Value`]'s digits as they are. This fails where another would change them.
struct NativeNumbers<'a>(&'a Value);

impl Serialize for NativeNumbers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (key, Self(value))))
            }
            Value::Number(number) => match (number.as_i128(), number.as_f64()) {
                (Some(integer), _) => serializer.serialize_i128(integer),
                (_, Some(float)) if Number::from_f64(float).as_ref() == Some(number) => {
                    serializer.serialize_f64(float)
                }
                _ => Err(serde::ser::Error::custom("a number would lose its digits")),
            },
            other => other.serialize(serializer),
        }
    }
}

/// Adds a column for the user, before the last, if any item has one.
pub fn with_users(columns: &[Column], items: &[Value]) -> Vec<Column> {
    let mut columns = columns.to_vec();
    if items.iter().any(|item| item["user"].is_string()) {
        columns.insert(columns.len().saturating_sub(1), ("USER", "/user"));
    }
    columns
}

pub fn table(items: &[Value], columns: &[Column]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns.iter().map(|(heading, _)| heading));
    for item in items {
        table.add_row(columns.iter().map(|(_, pointer)| cell(pointer, item.pointer(pointer))));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

fn cell(pointer: &str, value: Option<&Value>) -> String {
    let shown = match value.unwrap_or(&Value::Null) {
        Value::Number(cost) if pointer.ends_with("_usd") => dollars(cost.as_f64().unwrap_or_default()),
        Value::String(time) if pointer.ends_with("_at") => format!("{}Z", time.get(..19).unwrap_or(time)),
        Value::Object(options) if pointer == "/model" => options.get("name").map(text).unwrap_or_default(),
        Value::Array(values) => values.iter().map(text).collect::<Vec<_>>().join(", "),
        value => text(value),
    };
    // Half of an id is of no use.
    let width = if matches!(pointer, "/id" | "/name" | "/user" | "/by") { usize::MAX } else { CELL_WIDTH };
    if shown.is_empty() { "-".into() } else { harmless(&one_line(&shown, width)).into() }
}

/// A string without its quotes, nothing for null, and JSON for the rest.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn dollars(amount: f64) -> String {
    // The sum of nothing is -0.
    if amount >= 1.0 { format!("${amount:.2}") } else { format!("${:.4}", amount + 0.0) }
}

/// `1 step`, `2 steps`.
pub fn count<N: std::fmt::Display>(number: N, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn without_nulls(value: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    fields.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_table_has_one_harmless_line_for_each_item() {
        let items = [json!({"name": "日本", "about": "a\nb\x1b[0m", "cost_usd": 0.5}), json!({"name": "x"})];
        let table = table(&items, &[("NAME", "/name"), ("ABOUT", "/about"), ("COST", "/cost_usd")]);
        assert_eq!(table, "NAME  ABOUT         COST\n日本  a b\\u001b[0m  $0.5000\nx     -             -");
    }

    #[test]
    fn a_number_is_shown_digit_for_digit() {
        for digits in ["7", "-0.25", "12.50", "123456789012345678901234567890", "0.1234567890123456789012"] {
            let shown = yaml(&serde_json::from_str(&format!(r#"{{"n": {digits}}}"#)).unwrap()).unwrap();
            assert!(shown.contains(&format!(": {digits}\n")), "{shown}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn printed_yaml_reads_back_as_the_same_value(
            text in "(word |word word word word word |no|1e3|0x1|null|<<|---|[ \n\t\r#:'\"|>~é\u{1b}\u{85}\u{a0}\u{2028}\u{202e}\u{feff}-]){0,24}"
        ) {
            let value = json!({"list": [text], "map": {format!("k{text}"): 1}, "last": text});
            let printed = yaml(&value).unwrap();
            prop_assert!(!printed.contains(terminal::is_unsafe));
            prop_assert_eq!(oa_document::parse(printed.as_bytes()).unwrap(), value, "{}", printed);
        }
    }
}
