//! Chains of `$ref`s that apply to one value. The validator follows them on its stack.

use std::collections::BTreeMap;

use serde_json::Value;

use oa_domain::limits::NESTING;

/// Whether every chain ends within the limit on nesting. It follows only a `$ref` that is a plain pointer.
pub(super) fn are_short(root: &Value) -> bool {
    let mut known = BTreeMap::new();
    let mut unseen = vec![root];
    while let Some(node) = unseen.pop() {
        if node["$ref"].is_string() && length(root, node, NESTING, &mut known).is_none() {
            return false;
        }
        match node {
            Value::Array(items) => unseen.extend(items),
            Value::Object(fields) => unseen.extend(fields.values()),
            _ => {}
        }
    }
    true
}

/// Counts the subschemas in the longest chain from `schema`. None if they are more than `room`.
fn length<'a>(
    root: &'a Value,
    schema: &'a Value,
    room: usize,
    known: &mut BTreeMap<&'a str, usize>,
) -> Option<usize> {
    let room = room.checked_sub(1)?;
    let Some(keywords) = schema.as_object() else { return Some(1) };
    let mut longest: usize = 0;
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("$ref", Value::String(reference)) => {
                let Some(target) = reference.strip_prefix('#').and_then(|path| root.pointer(path)) else {
                    continue;
                };
                let rest = match known.get(reference.as_str()).copied() {
                    Some(rest) => rest,
                    None => length(root, target, room, known)?,
                };
                known.insert(reference.as_str(), rest);
                longest = longest.max(rest);
            }
            ("not" | "if" | "then" | "else", _) => longest = longest.max(length(root, inner, room, known)?),
            ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) => {
                for branch in branches {
                    longest = longest.max(length(root, branch, room, known)?);
                }
            }
            ("dependentSchemas" | "dependencies", Value::Object(dependents)) => {
                for dependent in dependents.values() {
                    longest = longest.max(length(root, dependent, room, known)?);
                }
            }
            _ => {}
        }
    }
    (longest <= room).then_some(longest + 1)
}
