//! `{{event}}` and `{{event.a.b}}`. A template is read once, so an event's own braces stay text.

use oa_domain::Problem;
use oa_domain::limits::INPUT_BYTES;
use oa_domain::text::clip;
use serde_json::Value;

use crate::path;

#[derive(Debug, Default, PartialEq)]
pub struct Rendered {
    pub text: String,
    /// The placeholders for which the event had no value. Each was left empty.
    pub missing: Vec<String>,
    /// Those for which it had neither a number nor some text.
    pub unnamed: Vec<String>,
}

/// Refuses a placeholder that no event could fill.
pub fn check(field: &str, template: &str) -> Result<(), Problem> {
    render(field, template, &Value::Null).map(drop)
}

pub fn render(field: &str, template: &str, event: &Value) -> Result<Rendered, Problem> {
    let (mut rendered, mut rest) = (Rendered::default(), template);
    while let Some((before, name, after)) = next_placeholder(rest) {
        let path = match name.strip_prefix("event.") {
            Some(path) if path::is_valid(path) => path,
            None if name == "event" => "",
            _ => {
                return Err(Problem::invalid(format!(
                    "{field}: `{{{{{}}}}}` is not a placeholder; use `{{{{event}}}}` or a dotted path such as \
                     `{{{{event.items.0.name}}}}`",
                    clip(name, 80)
                )));
            }
        };
        rendered.text += before;
        match path::lookup(event, path) {
            None | Some(Value::Null) => rendered.missing.push(name.into()),
            Some(value) => {
                let is_a_name = value.is_number() || value.as_str().is_some_and(|text| !text.is_empty());
                rendered.unnamed.extend((!is_a_name).then(|| name.into()));
                rendered.text += &path::as_text(value);
            }
        }
        Problem::check_size(&format!("`{field}` with this event in it"), rendered.text.len(), INPUT_BYTES)?;
        rest = after;
    }
    rendered.text += rest;
    Ok(rendered)
}

/// Only braces around something that starts with a letter count, so a template may hold JSON.
fn next_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let inside = text[at..].strip_prefix("{{")?.trim_start();
        let (name, after) = inside.split_at(inside.find(['{', '}'])?);
        let after = after.strip_prefix("}}").filter(|_| name.starts_with(char::is_alphabetic))?;
        Some((&text[..at], name.trim_end(), after))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn strings_go_in_as_they_are_and_other_values_as_json() {
        let event = json!({"a": {"b": "x\"y"}, "list": [1, {"detail-type": true}]});
        for (template, text) in [
            ("{{event.a.b}}, {{ event.list.0 }}, {{event.list.1.detail-type}}", "x\"y, 1, true"),
            ("{{event.a}}", r#"{"b":"x\"y"}"#),
            (r#"{"n": {"m": {{event.list.0}}}} {{"k"}} {{ é"#, r#"{"n": {"m": 1}} {{"k"}} {{ é"#),
            ("{{{event.list.0}}}", "{1}"),
        ] {
            let rendered = render("input", template, &event).unwrap();
            assert_eq!((rendered.text.as_str(), rendered.missing.len()), (text, 0));
        }
    }

    #[test]
    fn an_events_text_is_never_read_as_a_template() {
        let event = json!({"title": "{{event.secret}} {{nonsense}}", "secret": "s"});
        assert_eq!(render("input", "{{event.title}}", &event).unwrap().text, "{{event.secret}} {{nonsense}}");
    }

    #[test]
    fn what_the_event_lacks_is_left_empty_and_reported() {
        let rendered = render("input", "<{{event.body}}{{event.a.b}}>", &json!({"body": null})).unwrap();
        assert_eq!(
            (rendered.text.as_str(), rendered.missing),
            ("<>", vec!["event.body".into(), "event.a.b".into()])
        );
    }

    #[test]
    fn a_placeholder_that_cannot_be_filled_is_refused() {
        for template in ["{{evnt}}", "{{events.a}}", "{{event.}}", "{{event..a}}", "{{event.a[0]}}"] {
            assert!(check("input", template).unwrap_err().detail.contains(template), "{template}");
        }
    }

    #[test]
    fn repeating_a_large_event_stops_at_the_limit() {
        let error =
            render("input", &"{{event}}".repeat(10_000), &json!("x".repeat(INPUT_BYTES))).unwrap_err();
        assert!(error.detail.ends_with("is 2097152 bytes; the limit is 1 MiB"), "{error}");
    }

    proptest::proptest! {
        #[test]
        fn a_placeholder_becomes_its_value_among_any_text(
            before in "[{} é1.]{0,8}", value in r"(\{\{event\}\}|[{}a é]){0,6}", after in "[{} é1.]{0,8}",
        ) {
            let rendered = render("input", &format!("{before}{{{{ event.a }}}}{after}"), &json!({"a": value}));
            assert_eq!(rendered.unwrap().text, format!("{before}{value}{after}"));
        }
    }
}
