//! Reading the documents that users write.
//!
//! No error quotes a value that had the wrong type, since it could be a misplaced secret.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;
use serde_saphyr::UserMessageFormatter;
use serde_saphyr::budget::BudgetBreach;

use oa_domain::limits::{MIB, NESTING};
use oa_domain::text::{clip, remedy};
use oa_domain::{Problem, ProblemCode, number};

pub mod agent;
mod comments;
mod json;
#[cfg(test)]
mod properties;
pub mod skill;

/// Bounds the memory of a parsed document, which is many times that of its text.
const VALUES: usize = 150_000;
/// Each empty key, and each whole number written as a decimal, costs another pass over the document.
const REPAIRS: usize = 32;

/// Reads a YAML or JSON file. The caller adds the file's name to the problem.
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    typed(parse(bytes)?)
}

/// Parses YAML or JSON.
pub fn parse(bytes: &[u8]) -> Result<Value, Problem> {
    match parse_json(bytes) {
        Err(Problem { code: ProblemCode::Malformed, .. }) => parse_yaml(bytes),
        json => json,
    }
}

/// Parses JSON, and refuses a repeated key where other parsers would drop one of its values.
pub fn parse_json(bytes: &[u8]) -> Result<Value, Problem> {
    json::parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

fn parse_yaml(bytes: &[u8]) -> Result<Value, Problem> {
    let value = yaml_value(bytes)?;
    comments::check(&encoding_rs::UTF_8.decode(bytes).0)?;
    Ok(value)
}

fn yaml_value(bytes: &[u8]) -> Result<Value, Problem> {
    let options = serde_saphyr::options! {
        // `thinking: off` and the country `NO` are text.
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: NESTING, max_nodes: VALUES, max_total_scalar_bytes: 8 * MIB },
    };
    serde_saphyr::from_reader_with_options(bytes, options).map_err(|error| match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => too_deep(),
        Some(_) => too_many_values(),
        None => {
            let cause = error.render_with_formatter(&UserMessageFormatter);
            // The scanner reads ahead through brackets, and meets its own limit before the budget's.
            if cause.starts_with("recursion limit exceeded") {
                return too_deep();
            }
            let (cause, mut hint) = (clip(&cause, 300), likely_slip(&String::from_utf8_lossy(bytes)));
            if hint.is_none() && cause.contains("mapping values are not allowed") {
                hint = Some(" (put text that holds `: ` in quotes, or check the indentation)".to_owned());
            }
            ProblemCode::Malformed
                .because(format!("not valid YAML or JSON: {cause}{}", hint.unwrap_or_default()))
        }
    })
}

/// The parser reports these slips by their effects, often on another line.
fn likely_slip(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| {
        let slip = match line.trim_start_matches([' ', '\t']) {
            _ if line.trim_start_matches('\u{feff}').starts_with("```") => {
                "is a Markdown fence; keep only what is between the fences"
            }
            line if line.starts_with('\u{a0}') || line.contains(":\u{a0}") => {
                "has a no-break space; type a plain one"
            }
            line if line.starts_with("//") || line.starts_with("/*") => {
                "has a comment; only YAML's `#` starts one"
            }
            _ => return None,
        };
        Some(format!(" (line {number} {slip})"))
    })
}

fn too_deep() -> Problem {
    Problem::invalid(format!("the document's nesting is deeper than the limit of {NESTING} levels"))
}

fn too_many_values() -> Problem {
    ProblemCode::TooLarge.because(format!(
        "with any aliases expanded, the document is past the limit of {VALUES} values or 8 MiB"
    ))
}

/// Gives a parsed document its type. A top-level key with nothing after it, such as `skills:`, reads
/// as left out unless null means something for it.
pub fn typed<T: DeserializeOwned>(mut value: Value) -> Result<T, Problem> {
    let mut repairs = 0;
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(typed) => return Ok(typed),
            Err(error) => error,
        };
        let (path, cause): (Vec<_>, _) = (error.path().iter().collect(), error.inner().to_string());
        repairs += 1;
        if repairs <= REPAIRS && repair(&mut value, &path, &cause) {
            continue;
        }
        let place = if path.is_empty() { String::new() } else { format!("{}: ", error.path()) };
        let cause = match at(&mut value, &path) {
            Some(Value::Number(found)) if cause == NOT_AN_INTEGER => not_an_integer(found).into(),
            _ => explain(&cause),
        };
        return Err(Problem::invalid(format!("{}{cause}", clip(&place, 200))));
    }
}

/// All that `serde_json` says of a number that does not fit an integer's type.
const NOT_AN_INTEGER: &str = "invalid number";

/// Drops an empty top-level key, or reads `1024.0` as an integer, as JSON Schema does. Says whether it did.
fn repair(value: &mut Value, path: &[&Segment], cause: &str) -> bool {
    if let ([Segment::Map { key }], Some(fields)) = (path, value.as_object_mut())
        && !cause.starts_with("unknown field")
        && fields.get(key).is_some_and(Value::is_null)
    {
        return fields.shift_remove(key).is_some();
    }
    if cause == NOT_AN_INTEGER
        && let Some(Value::Number(written)) = at(value, path)
        && let Some(whole) = number::whole(written).filter(|whole| whole != written)
    {
        *written = whole;
        return true;
    }
    false
}

fn at<'a>(value: &'a mut Value, path: &[&Segment]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, segment| match segment {
        Segment::Seq { index } => value.get_mut(index),
        Segment::Map { key } | Segment::Enum { variant: key } => value.get_mut(key),
        Segment::Unknown => None,
    })
}

fn not_an_integer(found: &serde_json::Number) -> &'static str {
    match number::whole(found) {
        None => "expected a whole number, found a number with a fraction",
        Some(whole) if whole.as_str().starts_with('-') => {
            "expected a whole number from 0, found a negative one"
        }
        Some(_) => "expected a whole number, found one that is too large",
    }
}

/// Puts serde's message in the words of someone who edits the file.
fn explain(cause: &str) -> String {
    let Some((found, expected)) = cause.rsplit_once(", expected ") else { return clip(cause, 400).into() };
    let known = || expected.split('`').skip(1).step_by(2);
    let quoted = |prefix| found.strip_prefix(prefix).map(|word: &str| clip(word.trim_end_matches('`'), 80));
    if let Some(field) = quoted("unknown field `") {
        format!("unknown field `{field}`; {}", remedy(&field, known()))
    } else if let Some(choice) = quoted("unknown variant `") {
        format!("`{choice}` is not one of {}", known().collect::<Vec<_>>().join(", "))
    } else if let Some(found) = found.strip_prefix("invalid type: ").or(found.strip_prefix("invalid value: "))
    {
        let (found, expected) = (plain(found), plain(expected));
        let needs_quotes = expected == "text" && (found.starts_with("a number") || found == "true or false");
        format!("expected {expected}, found {found}{}", if needs_quotes { "; put it in quotes" } else { "" })
    } else {
        clip(cause, 400).into()
    }
}

fn plain(kind: &str) -> &str {
    match kind.trim_start_matches("a ").split(' ').next().unwrap_or_default() {
        "string" => "text",
        "number" | "integer" | "floating" | "f32" | "f64" => "a number",
        "boolean" => "true or false",
        "sequence" => "a list",
        "map" | "struct" | "internally" => "a mapping",
        "null" | "unit" => "nothing",
        "u32" => "a whole number from 0 to about 4 billion",
        "u64" | "usize" => "a whole number from 0",
        _ => kind,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use oa_domain::agent::AgentRequest;

    const CLEAN: &str = "name: a\nmodel: {name: p/m, thinking: off}\nparser_model: {name: p/m, thinking: off}\n\
                         instructions: |\n  Grüße, 世界 🙂\n  no\n";

    fn refusal(text: &str) -> String {
        read::<AgentRequest>(text.as_bytes()).unwrap_err().detail
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean: AgentRequest = read(CLEAN.as_bytes()).unwrap();
        assert_eq!(clean.instructions, "Grüße, 世界 🙂\nno\n");
        let windows = format!("\u{feff}# Triage\n---\n{CLEAN}").replace('\n', "\r\n");
        let anchored = "name: a # the name\nmodel: &m {name: p/m, thinking: off}\nparser_model: {<<: *m}\n\
                        skills:\npattern:\ninstructions: \"Grüße, 世界 🙂\\nno\\n\"";
        let json = serde_json::to_string_pretty(&clean).unwrap().replace("  ", "\t");
        let forms = [
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into_bytes(),
            anchored.into(),
            format!("\u{feff}{}", json.replace('🙂', "\\ud83d\\ude42")).into_bytes(),
        ];
        for form in forms {
            assert_eq!(read(&form), Ok(clean.clone()), "{}", String::from_utf8_lossy(&form));
        }
    }

    #[test]
    fn text_in_an_unknown_encoding_is_refused_and_not_garbled() {
        assert_eq!(parse(b"name: caf\xe9 au lait\n").unwrap_err().code, ProblemCode::Malformed);
    }

    #[test]
    fn a_misspelt_field_is_refused_with_its_place_and_the_nearest_one() {
        assert_eq!(
            refusal("name: a\nmodel: {name: p/m, max_token: 1}"),
            "model.max_token: unknown field `max_token`; did you mean `max_tokens`?"
        );
        assert!(refusal("name: a\nmodel: p/m\nskils:").contains("did you mean `skills`?"));
    }

    #[test]
    fn a_wrong_type_is_named_without_quoting_the_value() {
        let refused = |field: &str| refusal(&format!("name: a\nmodel: p/m\n{field}"));
        assert_eq!(refused("skills: sk-secret, expected x"), "skills: expected a list, found text");
        assert_eq!(refused("description: 7"), "description: expected text, found a number; put it in quotes");
        assert_eq!(refused("delegation: all"), "delegation: `all` is not one of none, team, listed");
    }

    #[test]
    fn a_repeated_key_or_a_second_document_is_refused() {
        for text in [r#"{"name": "a", "name": "b"}"#, "name: a\nname: b", "name: a\n---\nname: b"] {
            assert!(parse(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn a_syntax_error_gives_its_line() {
        assert!(refusal("name: a\nmodel: p/m\nskills: [a\nweb: true").contains("line"));
    }

    #[test]
    fn a_slip_that_the_parser_cannot_see_is_named() {
        assert!(refusal("```yaml\nname: a\nmodel: p/m\n```\n").contains("line 1 is a Markdown fence"));
        assert!(refusal("name: a\nmodel: p/m\n```\n").contains("line 3 is a Markdown fence"));
        assert!(refusal("name:\u{a0}a\nmodel: p/m").contains("line 1 has a no-break space"));
        assert!(
            refusal("// Triage\n{\"name\": \"a\",\n\"model\": \"p/m\"}").contains("line 1 has a comment")
        );
    }

    #[test]
    fn a_colon_in_plain_text_gets_its_remedy() {
        assert!(refusal("name: a\nmodel: p/m\ndescription: Use when: asked\n").contains("in quotes"));
    }

    #[test]
    fn a_whole_number_may_be_written_as_a_decimal() {
        let agent: AgentRequest =
            read(b"name: a\nmodel: {name: p/m, max_tokens: 1024.0}\ntoken_budget: 2e6").unwrap();
        assert_eq!((agent.model.params.max_tokens, agent.token_budget), (Some(1024), 2_000_000));
        assert!(refusal("name: a\nmodel: p/m\nmax_steps: 2.5").ends_with("found a number with a fraction"));
    }

    #[test]
    fn a_top_level_decimal_is_read_or_refused_and_never_dropped() {
        for model in ["p/m", "{name: p/m, temperature: 1.0}"] {
            let agent: AgentRequest =
                read(format!("name: a\ntoken_budget: 2e3\nmodel: {model}").as_bytes()).unwrap();
            assert_eq!(agent.token_budget, 2_000);
            assert!(refusal(&format!("name: a\nmax_steps: 2.5\nmodel: {model}")).starts_with("max_steps: "));
        }
    }

    #[test]
    fn a_number_keeps_its_digits_or_is_refused() {
        let text = r#"{"id":123456789012345678901234567890,"amount":12.50}"#;
        assert_eq!(parse(text.as_bytes()).unwrap().to_string(), text);
        assert!(parse(b"[1e999]").unwrap_err().detail.contains("out of range"));
        assert!(refusal("name: a\nmodel: p/m\nmax_steps: -1").ends_with("found a negative one"));
        assert!(refusal("name: a\nmodel: p/m\nmax_steps: 1e20").ends_with("too large"));
    }

    #[test]
    fn allow_with_nothing_after_it_is_refused_with_both_meanings() {
        let detail = refusal("name: a\nmodel: p/m\nmcp_servers:\n- name: s\n  allow:\n  # - read");
        assert!(detail.starts_with("mcp_servers[0].allow: "), "{detail}");
        assert!(
            detail.contains("`allow: []` to grant no tool") && detail.contains("out to grant every tool")
        );
    }

    #[test]
    fn a_condition_of_another_form_is_refused_with_its_place() {
        for condition in ["main", "{gt: 1, lt: 5}", "{gt: '1'}", "{over: 1}", "{not: main}", "null"] {
            let grant = format!("[{{name: s, ask: [{{tool: t, when: {{n: {condition}}}}}]}}]");
            let detail = refusal(&format!("name: a\nmodel: p/m\nmcp_servers: {grant}"));
            assert!(detail.starts_with("mcp_servers[0].ask[0].when.n: write a list"), "{detail}");
        }
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        for leaf in ["1", "yaml"] {
            let nested = |depth| format!("{}{leaf}{}", "[".repeat(depth), "]".repeat(depth));
            assert!(parse(nested(NESTING).as_bytes()).is_ok());
            assert_eq!(parse(nested(NESTING + 1).as_bytes()), Err(too_deep()));
            assert_eq!(parse(nested(100_000).as_bytes()), Err(too_deep()));
            assert_eq!(parse(format!("a: {}", nested(300)).as_bytes()), Err(too_deep()));
        }
    }

    #[test]
    fn a_document_cannot_expand_without_bound() {
        let mut text = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..10 {
            text += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
        }
        assert_eq!(parse(text.as_bytes()), Err(too_many_values()));
        assert_eq!(parse_json(json!(vec![0; VALUES]).to_string().as_bytes()), Err(too_many_values()));
    }
}
