//! The older and looser dialects in which tools describe their arguments.
//!
//! A tool's server has the last word on its arguments, so a rule that cannot be read is dropped.

use oa_domain::subschemas::{Holds, holds, inner_schemas, walk};
use serde_json::{Map, Value, json};

use crate::Schema;

type Node = Map<String, Value>;

/// The schema in draft 2020-12, refusing nothing that its author meant to allow.
pub fn modernise(mut schema: Value) -> Value {
    walk(&mut schema, &|node| {
        translate(node);
        node.retain(|keyword, value| is_readable(keyword, value));
    });
    if Schema::compile(&schema).is_err() {
        let whole = schema.clone();
        walk(&mut schema, &|node| drop_unusable(node, &whole));
    }
    schema
}

/// For checking a call: without the rules that servers read in different ways.
pub fn relax(mut schema: Value) -> Value {
    walk(&mut schema, &|node| {
        // Generators write it for any union, and with `format` unchecked its branches overlap.
        if !node.contains_key("anyOf")
            && let Some(branches) = node.shift_remove("oneOf")
        {
            node.insert("anyOf".into(), branches);
        }
        // In Python these take every script's letters.
        let is_of_words = |pattern: &str| pattern.contains(r"\w") || pattern.contains(r"\b");
        node.retain(|keyword, rule| keyword != "pattern" || !rule.as_str().is_some_and(is_of_words));
    });
    schema
}

fn translate(node: &mut Node) {
    if (node.contains_key("$ref") || node.contains_key("allOf"))
        && node.shift_remove("nullable") == Some(true.into())
    {
        *node = Node::from_iter([("anyOf".into(), json!([std::mem::take(node), {"type": "null"}]))]);
    }
    // Drafts 4 to 7 would also have `format` enforced, which few servers do.
    node.retain(|keyword, draft| {
        keyword != "$schema" || draft == "https://json-schema.org/draft/2020-12/schema"
    });
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if node.get(exclusive) == Some(&Value::Bool(true))
            && let Some(bound) = node.shift_remove(bound)
        {
            node.insert(exclusive.into(), bound);
        }
    }
    if let Some(tuple) = node.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
        let rest = node.shift_remove("additionalItems").unwrap_or_else(|| json!({}));
        node.extend([("prefixItems".into(), tuple), ("items".into(), rest)]);
    }
    for (keyword, value) in node.iter_mut().filter(|(_, value)| !value.is_null()) {
        for inner in
            inner_schemas(keyword, value).into_iter().filter(|it| !it.is_object() && !it.is_boolean())
        {
            *inner = json!({"type": inner.take()});
        }
    }
    gather_required(node);
    let is_nullable = node.shift_remove("nullable") == Some(Value::Bool(true));
    if let Some(kind) = node.get_mut("type") {
        *kind = types(kind, is_nullable);
    }
    for (keyword, null) in
        [("enum", Value::Null), ("anyOf", json!({"type": "null"})), ("oneOf", json!({"type": "null"}))]
    {
        if let Some(Value::Array(choices)) = node.get_mut(keyword).filter(|_| is_nullable)
            && !choices.contains(&null)
        {
            choices.push(null);
        }
    }
}

/// Draft 3 marks each property, where later ones list them.
fn gather_required(node: &mut Node) {
    let properties = node.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked =
        properties.filter(|(_, property)| property["required"] == true).map(|(name, _)| name.as_str());
    let listed =
        node.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let mut seen = std::collections::HashSet::new();
    let required: Vec<Value> =
        listed.chain(marked).filter(|name| seen.insert(*name)).map(Into::into).collect();
    if !required.is_empty() || node.get("required").is_some_and(Value::is_array) {
        node.insert("required".into(), required.into());
    }
}

/// Null when any of them is unknown, since that one could be anything.
fn types(written: &Value, is_nullable: bool) -> Value {
    let mut known = Vec::new();
    let named = written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice);
    for name in named.iter().chain(is_nullable.then_some(&json!("null"))) {
        let kind = match name.as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
            "string" | "str" => "string",
            "integer" | "int" | "long" => "integer",
            "number" | "float" | "double" => "number",
            "boolean" | "bool" => "boolean",
            "array" | "list" => "array",
            "object" | "dict" => "object",
            "null" | "none" => "null",
            _ => return Value::Null,
        };
        known.extend((!known.contains(&kind)).then_some(kind));
    }
    match known.as_slice() {
        [] => Value::Null,
        [only] => json!(only),
        _ => json!(known),
    }
}

fn is_readable(keyword: &str, value: &Value) -> bool {
    let is_a_list = value.as_array().is_some_and(|items| !items.is_empty());
    match (keyword, holds(keyword)) {
        ("default" | "const", _) => true,
        (_, Some(Holds::Named)) => value.is_object(),
        ("enum", _) | (_, Some(Holds::Listed)) => is_a_list,
        ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", _) => value.is_number(),
        ("multipleOf", _) => value.as_f64().is_some_and(|step| step > 0.0),
        ("minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties", _) => {
            value.is_u64()
        }
        ("title" | "description" | "format" | "pattern" | "$comment" | "$ref", _) => value.is_string(),
        ("$id", _) => value.as_str().is_some_and(|id| !id.contains('#')),
        ("uniqueItems" | "deprecated" | "readOnly" | "writeOnly", _) => value.is_boolean(),
        ("required" | "examples", _) => value.is_array(),
        _ => !value.is_null(),
    }
}

/// A pattern in another language's syntax, and a reference to a part that the schema lacks.
fn drop_unusable(node: &mut Node, whole: &Value) {
    let mut keys = node.get("patternProperties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    if keys.any(|key| Schema::compile(&json!({"pattern": key})).is_err()) {
        node.retain(|keyword, _| keyword != "patternProperties" && keyword != "additionalProperties");
    }
    node.retain(|keyword, value| match keyword.as_str() {
        "pattern" => Schema::compile(&json!({"pattern": value})).is_ok(),
        "$ref" => value
            .as_str()
            .and_then(|to| to.strip_prefix("#/"))
            .is_none_or(|to| whole.pointer(&format!("/{to}")).is_some()),
        _ => true,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dialect_takes_what_its_author_meant_and_no_more() {
        for (property, fits, misses) in [
            (json!({"minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0)),
            (json!({"maximum": 5, "exclusiveMaximum": false}), json!(5), json!(6)),
            (json!({"type": "string", "enum": ["a"], "nullable": true}), json!(null), json!("b")),
            (json!({"items": [{"type": "int"}], "additionalItems": false}), json!([1]), json!([1, 2])),
            (json!({"properties": {"a": {"required": true}}, "required": false}), json!({"a": 1}), json!({})),
            (json!({"required": ["a", "a"], "description": null}), json!({"a": 1}), json!({})),
            (json!({"type": "STRING", "format": "date-time", "maxLength": "9"}), json!("today"), json!(1)),
            (json!({"type": "string", "pattern": "([", "$id": "#/properties/n"}), json!("a"), json!(1)),
            (json!({"type": "object", "$ref": "#/components/Lost", "enum": []}), json!({}), json!(1)),
            (json!({"type": "any", "minimum": 1}), json!("a"), json!(0)),
            (json!({"allOf": [{"type": "integer"}], "nullable": true}), json!(null), json!("a")),
            (
                json!({"oneOf": [{"type": "string", "format": "date"}, {"type": "string"}]}),
                json!("a"),
                json!(1),
            ),
            (json!({"type": "string", "pattern": r"^\w+$"}), json!("Zoë"), json!(1)),
            (json!("string"), json!("a"), json!(1)),
        ] {
            let written =
                json!({"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"n": property}});
            let schema = Schema::compile(&relax(modernise(written))).unwrap();
            let takes = |value: &Value| schema.check(&json!({"n": value})).is_ok();
            assert_eq!((takes(&fits), takes(&misses)), (true, false), "{property}");
        }
    }

    #[test]
    fn a_property_that_is_named_like_a_keyword_is_left_alone() {
        let schema =
            json!({"properties": {"nullable": {}, "required": {}, "type": {"default": {"type": "int"}}}});
        assert_eq!(modernise(schema.clone()), schema);
    }
}
