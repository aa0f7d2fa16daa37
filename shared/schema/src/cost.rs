//! What it would cost to say why a value misses a schema.
//!
//! The validator gathers every error before it gives the first, those of each branch of a union too.
//! Under a recursive union they multiply with each level of the value, so they are counted beforehand.

use serde_json::Value;

/// An error takes some hundreds of bytes.
const ERRORS: usize = 100_000;
/// Bounds the time that counting takes.
const COUNTED: usize = 1_000_000;
/// Gathering recurses once for each subschema on the way down.
const DEPTH: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Affordable {
    All,
    First,
    Nothing,
}

pub(super) fn affordable(schema: &Value, value: &Value) -> Affordable {
    let mut count = Count { root: schema, errors: 0, largest_union: 0 };
    let is_whole = count.visit(schema, value, 0).is_some();
    if !is_whole || count.largest_union > ERRORS {
        Affordable::Nothing
    } else if count.errors > ERRORS {
        Affordable::First
    } else {
        Affordable::All
    }
}

/// Takes every subschema that could apply to be missed. It follows only a `$ref` that is a plain pointer.
struct Count<'a> {
    root: &'a Value,
    errors: usize,
    largest_union: usize,
}

impl Count<'_> {
    /// None when it gives up.
    fn visit(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<()> {
        let (root, before, below) = (self.root, self.errors, depth + 1);
        self.errors += 1 + schema["required"].as_array().map_or(0, Vec::len);
        if self.errors > COUNTED || depth > DEPTH {
            return None;
        }
        let Some(keywords) = schema.as_object() else { return Some(()) };
        for (keyword, inner) in keywords {
            match (keyword.as_str(), inner, value) {
                ("$ref", Value::String(reference), _) => {
                    if let Some(target) = reference.strip_prefix('#').and_then(|path| root.pointer(path)) {
                        self.visit(target, value, below)?;
                    }
                }
                ("then" | "else", _, _) => self.visit(inner, value, below)?,
                ("allOf" | "anyOf" | "oneOf", Value::Array(branches), _) => {
                    for branch in branches {
                        self.visit(branch, value, below)?;
                    }
                }
                ("dependentSchemas" | "dependencies", Value::Object(dependents), Value::Object(_)) => {
                    for dependent in dependents.values() {
                        self.visit(dependent, value, below)?;
                    }
                }
                ("properties", Value::Object(properties), Value::Object(fields)) => {
                    for (name, field) in fields {
                        if let Some(property) = properties.get(name) {
                            self.visit(property, field, below)?;
                        }
                    }
                }
                ("patternProperties", Value::Object(patterns), Value::Object(fields)) => {
                    for field in fields.values() {
                        for property in patterns.values() {
                            self.visit(property, field, below)?;
                        }
                    }
                }
                ("additionalProperties", _, Value::Object(fields)) => {
                    for (name, field) in fields {
                        if schema["properties"].get(name.as_str()).is_none() {
                            self.visit(inner, field, below)?;
                        }
                    }
                }
                ("prefixItems" | "items", Value::Array(places), Value::Array(items)) => {
                    for (place, item) in places.iter().zip(items) {
                        self.visit(place, item, below)?;
                    }
                }
                ("items" | "additionalItems", _, Value::Array(items)) => {
                    for item in items {
                        self.visit(inner, item, below)?;
                    }
                }
                _ => {}
            }
        }
        if keywords.contains_key("anyOf") || keywords.contains_key("oneOf") {
            self.largest_union = self.largest_union.max(self.errors - before);
        }
        Some(())
    }
}
