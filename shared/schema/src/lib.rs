//! JSON Schemas from users and tools. A `$ref` is never fetched or read from disk.

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use oa_domain::limits::NESTING;
use oa_domain::number;
use oa_domain::text::clip;

mod chains;
mod cost;
mod loose;

use cost::Affordable;
pub use loose::{modernise, relax};

const ERRORS_SHOWN: usize = 10;
/// What one schema's patterns may compile to, in equal shares: `\p{L}{100}` alone takes megabytes.
const PATTERN_BYTES: usize = 16 << 20;
const UNEXPLAINED: &str = "it misses the schema, and is too large or too deeply nested to say where";

pub struct Schema {
    validator: Validator,
    source: Value,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a valid JSON Schema: {0}")]
pub struct BadSchema(String);

/// The first few ways in which a value misses a schema, one to a line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Misfit(pub String);

impl Schema {
    pub fn compile(schema: &Value) -> Result<Self, BadSchema> {
        number::check_range(schema).map_err(|error| BadSchema(error.to_string()))?;
        if !chains::are_short(schema) {
            return Err(BadSchema(format!(
                "its `$ref`s loop, or nest more than {NESTING} deep, without going into a property or an item"
            )));
        }
        let share = PATTERN_BYTES / count_patterns(schema).max(1);
        jsonschema::options()
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(100_000).size_limit(share))
            .build(schema)
            .map(|validator| Self { validator, source: schema.clone() })
            .map_err(|error| match describe(&error) {
                cause if cause.ends_with(r#""regex""#) => BadSchema(format!(
                    "{cause}, or compiles to more than its share of the {} MiB for a schema's patterns",
                    PATTERN_BYTES >> 20
                )),
                cause => BadSchema(cause),
            })
    }

    pub fn check(&self, value: &Value) -> Result<(), Misfit> {
        number::check_range(value).map_err(|error| Misfit(error.to_string()))?;
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let errors: Vec<String> = match cost::affordable(&self.source, value) {
            Affordable::All => {
                self.validator.iter_errors(value).take(ERRORS_SHOWN).map(|e| describe(&e)).collect()
            }
            Affordable::First => self.validator.validate(value).err().iter().map(describe).collect(),
            Affordable::Nothing => Vec::new(),
        };
        Err(Misfit(if errors.is_empty() { UNEXPLAINED.to_owned() } else { errors.join("\n") }))
    }
}

fn count_patterns(schema: &Value) -> usize {
    match schema {
        Value::Array(items) => items.iter().map(count_patterns).sum(),
        Value::Object(keywords) => {
            let keys = schema["patternProperties"].as_object().map_or(0, |patterns| patterns.len());
            usize::from(schema["pattern"].is_string())
                + keys
                + keywords.values().map(count_patterns).sum::<usize>()
        }
        _ => 0,
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let message = error.to_string();
    let message = match message.len() {
        ..=300 => message,
        // The message starts with the offending value, which must not crowd out the rule.
        _ => clip(&error.masked().to_string(), 300).into_owned(),
    };
    match error.instance_path().as_str() {
        "" => message,
        path => format!("at {}: {message}", clip(path, 200)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_outside_the_schema_is_refused() {
        assert!(Schema::compile(&json!({"$ref": "other.json"})).is_err());
    }

    #[test]
    fn a_misfit_names_the_place() {
        let schema = Schema::compile(&json!({"properties": {"n": {"type": "integer"}}})).unwrap();
        assert_eq!(schema.check(&json!({"n": 1})), Ok(()));
        assert!(schema.check(&json!({"n": "x"})).unwrap_err().0.starts_with("at /n: "));
    }

    #[test]
    fn a_miss_deep_in_a_recursive_union_is_refused_without_gathering_every_error() {
        let branch =
            |op: &str| json!({"type": "object", "properties": {"arg": {"$ref": "#"}, "op": {"const": op}}});
        let union = json!({"anyOf": [branch("neg"), branch("abs"), branch("not"), {"type": "integer"}]});
        let schema = Schema::compile(&union).unwrap();
        let nested =
            |depth: usize, leaf: Value| (0..depth).fold(leaf, |arg, _| json!({"arg": arg, "op": "not"}));
        assert_eq!(schema.check(&nested(14, json!(1))), Ok(()));
        assert_eq!(schema.check(&nested(14, json!("x"))).unwrap_err().0, UNEXPLAINED);
        assert_ne!(schema.check(&nested(3, json!("x"))).unwrap_err().0, UNEXPLAINED);
    }

    #[test]
    fn references_that_loop_or_go_on_past_the_limit_are_refused() {
        let chain = |links: usize| {
            let mut defs = json!({});
            for n in 0..links {
                let next = json!({"$ref": format!("#/$defs/d{}", n + 1)});
                defs[format!("d{n}")] = json!({"allOf": [next.clone(), next]});
            }
            defs[format!("d{links}")] = json!({"type": "integer"});
            Schema::compile(&json!({"$ref": "#/$defs/d0", "$defs": defs}))
        };
        let longest = chain(31).unwrap();
        assert_eq!(longest.check(&json!(1)), Ok(()));
        assert_eq!(longest.check(&json!("x")).unwrap_err().0, UNEXPLAINED);
        for refused in [chain(32), chain(3_500), Schema::compile(&json!({"$ref": "#"}))] {
            assert!(refused.err().unwrap().0.contains("more than 64 deep"));
        }
    }

    #[test]
    fn a_value_that_misses_everywhere_gets_its_first_error() {
        let schema = Schema::compile(&json!({"items": {"type": "string"}})).unwrap();
        let Misfit(errors) = schema.check(&Value::Array(vec![json!(1); 200_000])).unwrap_err();
        assert!(errors.starts_with("at /0: ") && errors.lines().count() == 1, "{errors}");
    }

    #[test]
    fn patterns_share_one_allowance_of_memory() {
        let many = |count: usize, pattern: &str| {
            let each = (0..count).map(|n| json!({"pattern": format!("{pattern}{n}")}));
            Schema::compile(&json!({"anyOf": Value::from_iter(each)})).err().map(|error| error.0)
        };
        assert_eq!((many(1, r"\p{L}{20}"), many(300, r"^[\w.-]{1,64}@\d+")), (None, None));
        assert!(many(300, r"\p{L}{20}").unwrap().contains("16 MiB"));
    }
}
