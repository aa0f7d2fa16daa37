//! Which events a trigger takes.

use http::HeaderMap;
use oa_domain::text::clip;
use oa_domain::trigger::When;
use oa_domain::{Problem, number};
use serde_json::Value;

use crate::path;

pub fn check(when: &When) -> Result<(), Problem> {
    for (path, allowed) in when {
        let fault = if !path::is_valid(path) {
            "is not a dotted path, such as `issue.labels.0.name` or `headers.x-github-event`"
        } else if allowed.is_empty() {
            "allows no value, so no event would pass"
        } else if allowed.iter().any(|value| value.is_object() || value.is_array()) {
            "may list only strings, numbers, booleans and null"
        } else {
            continue;
        };
        return Err(Problem::invalid(format!("when: `{}` {fault}", clip(path, 80))));
    }
    Ok(())
}

/// The first path whose value is not allowed. Values compare as text, and what is missing is null.
pub fn first_unmet<'a>(when: &'a When, event: &Value, headers: &HeaderMap) -> Option<&'a str> {
    let unmet = when.iter().find(|(path, allowed)| {
        let passes = |found: &Value| {
            let text = path::as_text(found);
            allowed.iter().any(|value| path::as_text(value) == text || number::equal(value, found))
        };
        let header = path.strip_prefix("headers.").and_then(|name| headers.get(name));
        let header = header.map(|value| Value::from(String::from_utf8_lossy(value.as_bytes())));
        match header.as_ref().or_else(|| path::lookup(event, path)).unwrap_or(&Value::Null) {
            Value::Array(items) => !items.iter().any(passes),
            found => !passes(found),
        }
    });
    unmet.map(|(path, _)| path.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn when(value: Value) -> When {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn every_path_must_hold_one_of_its_values() {
        let event = json!({"action": "opened", "issue": {"number": 7, "tags": ["bug", "ui"]}});
        let mut headers = HeaderMap::new();
        headers.insert("x-github-event", "issues".parse().unwrap());
        for (rules, unmet) in [
            (json!({}), None),
            (json!({"action": ["closed", "opened"], "headers.X-GitHub-Event": ["issues"]}), None),
            (json!({"issue.number": ["7"], "issue.tags": ["ui"], "issue.milestone": [null]}), None),
            (json!({"action": ["opened"], "issue.number": [8]}), Some("issue.number")),
            (json!({"issue.number": [7.0]}), None),
            (json!({"action": ["Opened"]}), Some("action")),
            (json!({"headers.x-other": ["issues"]}), Some("headers.x-other")),
        ] {
            assert_eq!(first_unmet(&when(rules), &event, &headers), unmet);
        }
    }

    #[test]
    fn a_rule_that_nothing_could_meet_is_refused() {
        for rules in
            [json!({"a": []}), json!({"a..b": [1]}), json!({"": [1]}), json!({"a": [{"prefix": "x"}]})]
        {
            assert!(check(&when(rules)).is_err());
        }
    }
}
