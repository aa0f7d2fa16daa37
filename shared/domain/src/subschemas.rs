//! The schemas inside a JSON Schema.

use serde_json::{Map, Value};

/// Visits a schema and those inside it, but not data such as a `default` or a property's name.
pub fn walk(schema: &mut Value, visit: &impl Fn(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    visit(node);
    for (keyword, value) in node {
        inner_schemas(keyword, value).into_iter().for_each(|inner| walk(inner, visit));
    }
}

pub enum Holds {
    One,
    Listed,
    Named,
}

pub fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" | "schemas" => {
            Some(Holds::Named)
        }
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Holds::Listed),
        "components"
        | "items"
        | "additionalProperties"
        | "propertyNames"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else" => Some(Holds::One),
        _ => None,
    }
}

pub fn inner_schemas<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    match (holds(keyword), value) {
        (Some(Holds::Named), Value::Object(named)) => named.values_mut().collect(),
        (Some(Holds::Listed), Value::Array(listed)) => listed.iter_mut().collect(),
        (Some(Holds::One), inner) => vec![inner],
        _ => Vec::new(),
    }
}
