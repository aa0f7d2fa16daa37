//! From format 1, in which the API's own types were stored, to format 2.

use oa_domain::limits::{DEFAULT_RETRY, DEFAULT_WAIT};
use oa_domain::tool::sha256_hex;
use oa_domain::{Nonce, Timestamp};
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

pub(super) fn server(item: &mut Value) {
    fields(item, "/body").into_iter().for_each(|server| drop(server.insert("shared".into(), false.into())));
}

/// For a kind that can now hold a value that format 1 did not have.
pub(super) fn unchanged(_: &mut Value) {}

/// A waiting run kept its live item. The next sweep finds it due, and parks it.
pub(super) fn live(item: &mut Value) {
    fields(item, "").into_iter().for_each(|live| drop(live.insert("due".into(), json!(Timestamp(0)))));
}

pub(super) fn asking(item: &mut Value) {
    *item = json!({"run": item, "kinds": ["approval"]});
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
    let at = record["at"].clone();
    for entry in items(record, "/entries") {
        for medium in items(entry, "/created/media") {
            *medium = json!({"sha256": medium["data"], "content_type": medium["content_type"]});
        }
        items(entry, "/ended/outcome/media").for_each(medium);
        entry.get_mut("started").into_iter().for_each(opening);
        approval_as_wait(entry, &at);
        if let Some(origin) = fields(entry, "/created") {
            origin.get_mut("definition").into_iter().for_each(definition);
            let media = origin.shift_remove("media").unwrap_or(json!([]));
            origin.insert("attachments".into(), media);
            if let Some(Value::String(key)) = origin.shift_remove("idempotency_key") {
                origin.insert("idempotency".into(), json!({"key_sha256": sha256_hex(key)}));
            }
        }
        if let Some(error) = entry.pointer_mut("/finished/failed") {
            *error = json!({"error": error});
        }
    }
    // A run was charged as it ended.
    if let Some(Value::Array(entries)) = record.get_mut("entries")
        && entries.iter().any(|entry| entry.get("finished").is_some())
    {
        entries.push("booked".into());
    }
}

fn medium(medium: &mut Value) {
    let Some(medium) = medium.as_object_mut() else { return };
    let name = medium.shift_remove("data");
    medium.insert("blob".into(), json!({"name": name}));
}

fn opening(opening: &mut Value) {
    let mut media = Vec::new();
    for message in items(opening, "/messages") {
        for place in ["/user/media", "/tool/media"] {
            media.extend(items(message, place).map(|it| it["data"].clone()));
            items(message, place).for_each(medium);
        }
    }
    let results = items(opening, "/blobs").filter(|name| !media.contains(name));
    let results: Value = results.map(|name| json!({"blob": {"name": name}, "tool": "earlier"})).collect();
    // A retry that is back at work with a draft was revising it.
    let rejected =
        Some(opening["draft"].clone()).filter(|draft| draft.is_string() && opening["stage"] == "work");
    let Some(opening) = opening.as_object_mut() else { return };
    opening.extend([("results".into(), results), ("rejected".into(), rejected.into_iter().collect())]);
}

fn approval_as_wait(entry: &mut Value, at: &Value) {
    let subject = |it: &Value| json!({"approval": {"tool": it["tool"], "arguments": it["arguments"]}});
    let resolution = |it: &Value| match it["status"].as_str() {
        Some("approved") => json!({"approved": {"reason": it["reason"]}}),
        Some("denied") => json!({"denied": {"reason": it["reason"]}}),
        _ => it["status"].clone(),
    };
    if let Some(asked) = entry.get("asked") {
        *entry = json!({"waiting": {"call": asked["call"], "subject": subject(asked), "expires_at": asked["expires_at"]}});
    } else if let Some(decided) = entry.get("decided") {
        *entry = json!({"resolved": {"call": decided["call"], "resolution": resolution(decided), "by": decided["by"]}});
    } else if let Some(relayed) = fields(entry, "/relayed") {
        let mut waits = relayed.shift_remove("approvals").unwrap_or_default();
        for it in items(&mut waits, "") {
            let end = (it["status"] != "pending")
                .then(|| json!({"resolution": resolution(it), "at": at, "by": it["decided_by"]}));
            *it = json!({
                "id": it["id"], "root": it["root_run"], "agent": it["agent"], "subject": subject(it),
                "started_at": at, "expires_at": it["expires_at"], "end": end,
            });
        }
        relayed.insert("waits".into(), waits);
    }
}

fn definition(definition: &mut Value) {
    if let Some(definition) = definition.as_object_mut() {
        definition.extend(
            ["ask_user", "sleep", "client_tools", "workspace", "speak"]
                .map(|grant| (grant.into(), false.into())),
        );
        definition
            .extend([("ask".into(), json!([])), ("wait_seconds".into(), DEFAULT_WAIT.as_secs().into())]);
        definition.extend([("apis".into(), json!([])), ("memory".into(), "none".into())]);
        definition.insert("retry_seconds".into(), DEFAULT_RETRY.as_secs().into());
    }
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
