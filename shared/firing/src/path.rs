//! Dotted paths into an event.

use oa_domain::number;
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

/// A string as it is, and anything else as JSON. `1.50` and `1.5` name one thread, so they give one text.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(written) if written.is_f64() => {
            let shortest = Value::from(written.as_f64());
            if number::equal(&shortest, value) { shortest.to_string() } else { value.to_string() }
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_has_one_text_and_no_number_loses_a_digit() {
        let long = "123456789012345678901234567890";
        for (json, text) in [
            ("1.50", "1.5"),
            ("15e-1", "1.5"),
            ("7", "7"),
            (long, long),
            (&format!("0.{long}1"), &format!("0.{long}1")),
        ] {
            assert_eq!(as_text(&serde_json::from_str(json).unwrap()), text);
        }
    }
}
