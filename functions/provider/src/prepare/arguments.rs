//! Takes out of tools' schemas what would have a vendor refuse the whole request.
//!
//! The engine checks each call against the schema as it was written.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oa_domain::model::{Feature, Message, Request, ToolCall};
use oa_domain::subschemas::walk;
use oa_domain::text::head;
use oa_domain::tool::{is_portable_char, sha256_hex};
use serde_json::{Map, Value};

use crate::dialect::Rules;

/// Vendors' regex engines lack these.
const UNREGULAR: [&str; 8] = ["(?=", "(?!", "(?<", "(?P", r"\p{", r"\P{", r"\1", r"\k<"];

/// Ends references that loop.
const BRANCHES: usize = 64;

type Names = BTreeMap<String, String>;

/// By tool, the name that the model is shown for each argument whose own is refused, such as `$filter`.
#[derive(Default)]
pub(crate) struct Aliases(BTreeMap<String, Renaming>);

struct Renaming {
    aliases: Names,
    /// As it was written. It tells a declared argument from a key in free-form data.
    schema: Value,
}

#[derive(Clone, Copy)]
enum Towards {
    Model,
    Tool,
}

impl Aliases {
    pub fn restore(&self, calls: &mut [ToolCall]) {
        self.rename(calls, Towards::Tool);
    }

    /// Arguments that are not JSON are left for the engine to refuse.
    fn rename(&self, calls: &mut [ToolCall], towards: Towards) {
        for call in calls {
            if let (Some(renaming), Ok(mut arguments)) =
                (self.0.get(&call.name), serde_json::from_str(&call.arguments))
            {
                renaming.apply(&mut arguments, vec![&renaming.schema], towards);
                call.arguments = arguments.to_string();
            }
        }
    }
}

impl Renaming {
    fn apply<'a>(&'a self, value: &mut Value, schemas: Vec<&'a Value>, towards: Towards) {
        let schemas = self.with_branches(schemas);
        let at = |keyword: &str| Vec::from_iter(schemas.iter().filter_map(|schema| schema.get(keyword)));
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item, at("items"), towards)),
            Value::Object(fields) => {
                let declared =
                    |name: &str| Vec::from_iter(at("properties").into_iter().filter_map(|all| all.get(name)));
                for (key, mut field) in std::mem::take(fields) {
                    let pair = self.aliases.iter().find(|(name, alias)| {
                        (key == **name || key == **alias) && !declared(name).is_empty()
                    });
                    let (name, alias) = pair.unwrap_or((&key, &key));
                    let inner = Some(declared(name))
                        .filter(|it| !it.is_empty())
                        .unwrap_or_else(|| at("additionalProperties"));
                    self.apply(&mut field, inner, towards);
                    fields
                        .insert(if matches!(towards, Towards::Model) { alias } else { name }.clone(), field);
                }
            }
            _ => {}
        }
    }

    fn with_branches<'a>(&'a self, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next).filter(|_| schemas.len() < BRANCHES) {
            schemas.extend(schema["$ref"].as_str().and_then(|to| self.schema.pointer(to.strip_prefix('#')?)));
            schemas
                .extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|it| schema[it].as_array()).flatten());
            next += 1;
        }
        schemas
    }
}

pub(super) fn fit(request: &mut Request, rules: &Rules) -> Aliases {
    let mut all = Aliases::default();
    for tool in Arc::make_mut(&mut request.tools) {
        let aliases = aliases_in(&mut tool.parameters);
        let schema = (!aliases.is_empty()).then(|| tool.parameters.clone());
        walk(&mut tool.parameters, &|node| {
            put_in_words(node, rules.has(Feature::Patterns));
            rename_properties(node, &aliases);
        });
        all.0.extend(schema.map(|schema| (tool.name.clone(), Renaming { aliases, schema })));
    }
    for message in
        request.messages.iter_mut().filter(|it| !all.0.is_empty() && matches!(***it, Message::Assistant(_)))
    {
        if let Message::Assistant(turn) = Arc::make_mut(message) {
            all.rename(&mut turn.tool_calls, Towards::Model);
        }
    }
    all
}

/// The model can still read a rule that its vendor cannot.
fn put_in_words(node: &mut Map<String, Value>, takes_patterns: bool) {
    let is_refused = |rule: &str| !takes_patterns || UNREGULAR.iter().any(|it| rule.contains(it));
    for keyword in ["pattern", "format"] {
        if let Some(rule) = node.get(keyword).and_then(Value::as_str).filter(|rule| is_refused(rule)) {
            describe(node, &format!("({keyword}: {rule})"));
            node.shift_remove(keyword);
        }
    }
    if let Some(Value::Object(by_pattern)) = node.get_mut("patternProperties") {
        by_pattern.retain(|pattern, _| !is_refused(pattern));
    }
}

fn describe(node: &mut Map<String, Value>, more: &str) {
    let said = node.get("description").and_then(Value::as_str).unwrap_or_default();
    node.insert("description".into(), format!("{said} {more}").trim_start().into());
}

fn aliases_in(schema: &mut Value) -> Names {
    let names = RefCell::new(BTreeSet::new());
    walk(schema, &|node| {
        let properties = node.get("properties").and_then(Value::as_object);
        names.borrow_mut().extend(properties.into_iter().flat_map(Map::keys).cloned());
    });
    let (names, is_taken) = (names.into_inner(), |c: char| is_portable_char(c) || c == '.');
    let (mut used, mut aliases) = (names.clone(), Names::new());
    for name in
        names.into_iter().filter(|name| !(1..=64).contains(&name.len()) || !name.chars().all(is_taken))
    {
        let mut alias = name.replace(|c| !is_taken(c), "_");
        if !(1..=64).contains(&alias.len()) || !used.insert(alias.clone()) {
            alias = format!("{}_{}", head(&alias, 55), head(&sha256_hex(&name), 8));
        }
        aliases.insert(name, alias);
    }
    aliases
}

fn rename_properties(node: &mut Map<String, Value>, aliases: &Names) {
    if let Some(Value::Object(properties)) = node.get_mut("properties").filter(|_| !aliases.is_empty()) {
        for (name, property) in properties.iter_mut().filter(|(name, _)| aliases.contains_key(*name)) {
            property.as_object_mut().into_iter().for_each(|it| describe(it, &format!("(known as `{name}`)")));
        }
        rename_keys(properties, aliases);
    }
    for name in node.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(alias) = name.as_str().and_then(|name| aliases.get(name)) {
            *name = alias.as_str().into();
        }
    }
}

fn rename_keys(fields: &mut Map<String, Value>, names: &Names) {
    let all = std::mem::take(fields).into_iter();
    *fields = all.map(|(name, value)| (names.get(&name).cloned().unwrap_or(name), value)).collect();
}
