//! From format 1, in which the API's own types were stored, to format 2.

use oa_domain::Nonce;
use oa_domain::tool::sha256_hex;
use serde_json::{Map, Value, json};

pub(super) fn agent(item: &mut Value) {
    let Some(agent) = fields(item, "/body") else { return };
    agent.insert("generation".into(), 0.into());
    agent.get_mut("definition").into_iter().for_each(definition);
}

pub(super) fn provider(item: &mut Value) {
    for model in items(item, "/body/models").filter_map(Value::as_object_mut) {
        let kind = model.shift_remove("type").unwrap_or("chat".into());
        model.extend([("kind".into(), kind), ("revision".into(), json!(Nonce(0)))]);
    }
}

/// Only a run that succeeded had heard from all its children.
pub(super) fn row(item: &mut Value) {
    let run = &item["run"];
    let has_children = run["status"] != "succeeded" || run["usage"] != run["tree_usage"];
    fields(item, "").into_iter().for_each(|row| drop(row.insert("has_children".into(), has_children.into())));
}

pub(super) fn journal_item(item: &mut Value) {
    item.get_mut("inline").into_iter().for_each(record);
    if let Some(blob) = item.get_mut("spilled") {
        *blob = json!({"blob": blob, "format": 1});
    }
}

pub(super) fn record(record: &mut Value) {
    for entry in items(record, "/entries") {
        if let Some(origin) = fields(entry, "/created") {
            origin.get_mut("definition").into_iter().for_each(definition);
            if let Some(Value::String(key)) = origin.shift_remove("idempotency_key") {
                origin.insert("idempotency".into(), json!({"key_sha256": sha256_hex(key)}));
            }
        }
        if let Some(error) = entry.pointer_mut("/finished/failed") {
            *error = json!({"error": error});
        }
    }
}

fn definition(definition: &mut Value) {
    for field in ["model", "parser_model"] {
        let Some(model) = definition.get_mut(field) else { continue };
        *model = match model.take() {
            Value::Object(mut params) => json!({"name": params.shift_remove("name"), "params": params}),
            name => json!({"name": name, "params": {}}),
        };
    }
    for grant in items(definition, "/mcp_servers").filter_map(Value::as_object_mut) {
        for rule in items(grant.entry("ask").or_insert(json!([])), "").filter(|rule| rule.is_string()) {
            *rule = json!({"tool": rule, "when": {}});
        }
    }
}

fn fields<'a>(value: &'a mut Value, pointer: &str) -> Option<&'a mut Map<String, Value>> {
    value.pointer_mut(pointer)?.as_object_mut()
}

fn items<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}
