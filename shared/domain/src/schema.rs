//! JSON Schemas from users and tools. A `$ref` is never fetched or read from disk.

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use crate::text::clip;

const ERRORS_SHOWN: usize = 10;

pub struct Schema(Validator);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a valid JSON Schema: {0}")]
pub struct BadSchema(String);

/// The first few ways in which a value misses a schema, one to a line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Misfit(pub String);

impl Schema {
    pub fn compile(schema: &Value) -> Result<Self, BadSchema> {
        jsonschema::options()
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(100_000))
            .build(schema)
            .map(Self)
            .map_err(|error| BadSchema(describe(&error)))
    }

    pub fn check(&self, value: &Value) -> Result<(), Misfit> {
        let errors: Vec<_> = self.0.iter_errors(value).take(ERRORS_SHOWN).map(|e| describe(&e)).collect();
        if errors.is_empty() { Ok(()) } else { Err(Misfit(errors.join("\n"))) }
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
}
