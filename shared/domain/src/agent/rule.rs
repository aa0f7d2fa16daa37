//! Which calls wait for a person. A call goes unasked only when its rule is sure not to hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Condition;
use super::shape::Shape;
use crate::text::{clip, remedy};

const EVERY_TOOL: &str = "*";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// A tool's own name, or `*`.
    pub tool: String,
    /// All must hold, so with none the rule always does.
    pub when: BTreeMap<String, Condition>,
}

impl Rule {
    /// None for a rule about every tool.
    pub fn named_tool(&self) -> Option<&str> {
        Some(self.tool.as_str()).filter(|tool| *tool != EVERY_TOOL)
    }

    pub fn covers(&self, tool: &str) -> bool {
        self.named_tool().is_none_or(|named| named == tool)
    }

    /// Whether this call of a covered tool, whose input schema is `schema`, needs approval.
    pub fn asks(&self, schema: &Value, arguments: &Value) -> bool {
        let shape = Shape::of(schema);
        let may_hold = |(path, condition): (&String, &Condition)| {
            any_at(&shape, Some(arguments), path, &|given| condition.may_hold(given))
        };
        self.obstacle(schema).is_some() || self.when.iter().all(may_hold)
    }

    /// Why no call that fits `schema` can meet the rule as it is written.
    pub fn obstacle(&self, schema: &Value) -> Option<String> {
        let root = Shape::of(schema);
        self.when.iter().find_map(|(path, condition)| {
            let (shape, path) = (shape_at(&root, path), clip(path, 80));
            if shape.is_impossible() {
                return Some(format!("it takes no argument `{path}`{}", suggestion(&root, &path)));
            }
            condition.obstacle(&shape).map(|obstacle| format!("`{path}` {obstacle}"))
        })
    }

    /// An argument of the rule that `schema` does not declare, with what to write instead.
    pub fn undeclared<'a>(&'a self, schema: &'a Value) -> Option<(&'a str, String)> {
        let root = Shape::of(schema);
        let path = self.when.keys().find(|path| !root.declares(path) && !root.declares(split(path).0))?;
        root.declared().next().map(|_| (path.as_str(), remedy(split(path).0, root.declared())))
    }
}

fn split(path: &str) -> (&str, &str) {
    path.split_once('.').unwrap_or((path, ""))
}

fn suggestion(root: &Shape<'_>, path: &str) -> String {
    let (argument, _) = split(path);
    let is_known = root.declared().any(|known| known == argument) || root.declared().next().is_none();
    if is_known { String::new() } else { format!("; {}", remedy(argument, root.declared())) }
}

/// Whether `test` passes for any value that the tool could read at `path`. What is missing is null.
fn any_at(shape: &Shape<'_>, value: Option<&Value>, path: &str, test: &dyn Fn(&Value) -> bool) -> bool {
    let value = value.or(shape.default).unwrap_or(&Value::Null);
    let (step, rest) = split(path);
    match (value, step.parse::<usize>()) {
        _ if path.is_empty() => test(value),
        (Value::Object(fields), _) => {
            let has = |name| fields.contains_key(name) || shape.declares(name);
            let under = |name, rest| any_at(&shape.property(name), fields.get(name), rest, test);
            // An argument's own name may hold dots.
            match !rest.is_empty() && has(path) {
                true => under(path, "") || (has(step) && under(step, rest)),
                false => under(step, rest),
            }
        }
        (Value::Array(items), Ok(index)) => any_at(&shape.items(), items.get(index), rest, test),
        (Value::Array(items), Err(_)) if items.is_empty() => test(value),
        (Value::Array(items), Err(_)) => {
            let shape = shape.items();
            items.iter().any(|item| any_at(&shape, Some(item), path, test))
        }
        _ => test(&Value::Null),
    }
}

fn shape_at<'a>(root: &Shape<'a>, mut path: &str) -> Shape<'a> {
    let mut shape = root.clone();
    while !path.is_empty() {
        let (step, rest) = if shape.declares(path) { (path, "") } else { split(path) };
        let in_list =
            if step.parse::<usize>().is_ok() { shape.items() } else { shape.items().property(step) };
        (shape, path) = (shape.property(step).or(in_list), rest);
    }
    shape
}

#[cfg(test)]
mod tests;
