//! The OpenAPI document, worked out from the route table.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::access::Access;
use crate::error::{PROBLEM_JSON, ProblemBody};
use crate::route::Route;

mod describe;
mod generators;

pub use describe::{Describe, Documented, Signature};

const JSON: &str = "application/json";

/// What a handler's types cannot say about its route.
#[derive(Default)]
pub struct Notes {
    pub id: String,
    pub summary: String,
    pub example: Option<Value>,
    pub answer: Option<Value>,
    pub headers: Vec<(&'static str, &'static str)>,
    pub replies: Vec<(u16, &'static str, &'static str)>,
    pub hidden: bool,
    pub body_is_optional: bool,
}

/// One operation of the document, while its handler's types fill it in.
pub struct Operation<'a> {
    requests: &'a mut SchemaGenerator,
    replies: &'a mut SchemaGenerator,
    notes: &'a Notes,
    parameters: Vec<Value>,
    object: Value,
}

impl Operation<'_> {
    fn takes(&mut self, content_type: &str, schema: Value) {
        self.object["requestBody"]["required"] = (!self.notes.body_is_optional).into();
        self.object["requestBody"]["content"][content_type] = media(schema, self.notes.example.as_ref());
    }

    fn gives(&mut self, status: u16, description: &str, content: Option<(&str, Value)>) {
        let reply = &mut self.object["responses"][status.to_string()];
        reply["description"] = description.into();
        if let Some((content_type, media)) = content {
            reply["content"][content_type] = media;
            // Generators take the first type, and `application/json` sorts before `text/event-stream`.
            if let Some(types) = reply["content"].as_object_mut() {
                types.sort_keys();
            }
        }
    }

    pub fn gives_json<T: JsonSchema>(&mut self, status: u16, description: &str) {
        let media =
            media(generators::spelt_out(self.replies.subschema_for::<T>()), self.notes.answer.as_ref());
        self.gives(status, description, Some((JSON, media)));
    }

    fn tags_its_replies(&mut self) {
        for reply in self.object["responses"].as_object_mut().into_iter().flat_map(Map::values_mut) {
            reply["headers"]["ETag"] =
                json!({"description": "For `If-Match`.", "schema": {"type": "string"}});
        }
    }

    fn header(&mut self, name: &str, description: &str) {
        self.parameters.push(
            json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}}),
        );
    }

    fn query<T: JsonSchema>(&mut self) {
        let schema = T::json_schema(self.requests).to_value();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let mut parameter =
                json!({"name": name, "in": "query", "required": required, "schema": not_null(property)});
            if let Some(description) = property.get("description") {
                parameter["description"] = description.clone();
            }
            self.parameters.push(parameter);
        }
    }
}

fn media(schema: Value, example: Option<&Value>) -> Value {
    example.map_or_else(|| json!({"schema": schema}), |example| json!({"schema": schema, "example": example}))
}

/// A query leaves a parameter out; it has no way to write null.
fn not_null(schema: &Value) -> Value {
    let mut schema = schema["anyOf"].get(0).unwrap_or(schema).clone();
    if let Some(first) = schema["type"].get(0).cloned() {
        schema["type"] = first;
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, value| keyword != "description" && !value.is_null());
    }
    schema
}

pub fn document(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|s| s.definitions_path = "/components/schemas".into());
    let (mut requests, mut replies) =
        (settings.clone().into_generator(), settings.for_serialize().into_generator());
    let problem = json!({
        "description": "The request failed. `code` says how, and `detail` what to do.",
        "content": {PROBLEM_JSON: {
            "schema": replies.subschema_for::<ProblemBody>(),
            "example": {"title": "Not Found", "status": 404, "code": "not_found", "detail": "there is no agent `triage`"},
        }},
    });
    let mut paths = json!({});
    for route in routes.iter().filter(|route| !route.notes.hidden) {
        paths[route.template()][route.method.as_str().to_lowercase()] =
            operation(route, &mut requests, &mut replies);
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "oa",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Runs a team's LLM agents. Ignore fields, event types and error codes that you do not know.",
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Problem": problem},
            "schemas": schemas(requests, replies),
        },
    })
}

/// A type that goes both ways keeps its schema as a request. Replies may gain fields, so theirs are open.
fn schemas(mut requests: SchemaGenerator, mut replies: SchemaGenerator) -> Map<String, Value> {
    let mut schemas = replies.take_definitions(true);
    for keywords in schemas.values_mut().filter_map(Value::as_object_mut) {
        keywords.retain(|keyword, value| keyword != "additionalProperties" || *value != false);
    }
    schemas.extend(requests.take_definitions(true));
    generators::simplify(schemas)
}

fn operation(route: &Route, requests: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
    let notes = &route.notes;
    let (access, description) = match route.access {
        Access::Public => ("public".into(), "Needs no token.".into()),
        Access::Member => ("member".into(), "Any member may call it.".into()),
        Access::Needs(permission) => {
            (permission.to_string(), format!("Needs the permission `{permission}`."))
        }
        Access::Operator => ("operator".into(), "Needs the operator's token.".into()),
    };
    let template = route.template();
    let segments: Vec<_> = template.split('/').collect();
    let tag = match segments[..] {
        [_, "teams", _, resource, ..] => resource,
        [_, "teams", ..] => "teams",
        _ => "server",
    };
    let object = json!({
        "operationId": notes.id, "tags": [tag], "summary": notes.summary, "description": description, "x-access": access,
    });
    let in_path = segments.iter().filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let mut operation = Operation { requests, replies, notes, parameters: in_path.collect(), object };
    notes.headers.iter().for_each(|(name, description)| operation.header(name, description));
    for &(status, content_type, description) in &notes.replies {
        operation.gives(
            status,
            description,
            (!content_type.is_empty()).then(|| (content_type, json!({"schema": {}}))),
        );
        // A status that is listed hides the default, though any route may still give it as a problem.
        if status >= 400 {
            let schema = operation.replies.subschema_for::<ProblemBody>();
            operation.gives(status, description, Some((PROBLEM_JSON, json!({"schema": schema}))));
        }
    }
    (route.signature)(&mut operation);
    let Operation { mut object, parameters, .. } = operation;
    object["parameters"] = parameters.into();
    object["responses"]["default"] = json!({"$ref": "#/components/responses/Problem"});
    if route.is_for_users {
        object["x-end-users"] = true.into();
    }
    if route.access == Access::Public {
        object["security"] = json!([]);
    }
    object
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use oa_schema::Schema;

    use super::*;
    use crate::routes;

    fn operations(document: &Value) -> impl Iterator<Item = &Value> {
        document["paths"].as_object().unwrap().values().flat_map(|path| path.as_object().unwrap().values())
    }

    #[test]
    fn every_operation_has_its_own_id_a_summary_and_a_success() {
        let (document, mut ids) = (document(&routes::all()), BTreeSet::new());
        for operation in operations(&document) {
            let id = operation["operationId"].as_str().unwrap();
            assert!(!id.is_empty() && ids.insert(id), "{operation}");
            assert_ne!(operation["summary"], "", "{id}");
            assert!(
                operation["responses"].as_object().unwrap().keys().any(|status| status.starts_with('2')),
                "{id}"
            );
        }
    }

    #[test]
    fn every_json_body_has_an_example_and_every_example_fits_its_schema() {
        let document = document(&routes::all());
        for operation in operations(&document) {
            let (id, body) = (&operation["operationId"], &operation["requestBody"]["content"][JSON]);
            assert!(body.is_null() || body.get("example").is_some(), "{id} has no example");
            let replies =
                operation["responses"].as_object().unwrap().values().map(|reply| &reply["content"][JSON]);
            for media in replies.chain([body]).filter(|media| media.get("example").is_some()) {
                let schema = json!({"allOf": [media["schema"]], "components": document["components"]});
                assert_eq!(Schema::compile(&schema).unwrap().check(&media["example"]), Ok(()), "{id}");
            }
        }
    }

    #[test]
    fn any_value_is_spelt_out_inside_a_map_too() {
        let document = document(&routes::all());
        let rule = &document["components"]["schemas"]["AskWhen"];
        let condition = document["components"]["schemas"]["Condition"]["anyOf"].as_array().unwrap();
        assert!(condition.iter().any(|form| form["properties"]["not"]["items"] == json!({})));
        assert_eq!(rule["additionalProperties"], false);
        assert!(!document.to_string().contains(r#""items":true"#));
    }

    #[test]
    fn json_comes_first_where_a_reply_has_two_types() {
        let document = document(&routes::all());
        let reply = &document["paths"]["/teams/{team}/runs/{id}/events"]["get"]["responses"]["200"];
        let types = Vec::from_iter(reply["content"].as_object().unwrap().keys());
        assert_eq!(types, [JSON, "text/event-stream"]);
    }

    #[test]
    fn whatever_can_be_replaced_or_deleted_has_a_tag_and_takes_if_match() {
        let document = document(&routes::all());
        // No write changes these in place, so there is no version to match.
        let unversioned = ["/files/", "/runs/", "/memories/", "/users/", "/login"];
        let is_versioned = |path: &str| !unversioned.iter().any(|part| path.contains(part));
        for (path, item) in
            document["paths"].as_object().unwrap().iter().filter(|(path, _)| is_versioned(path))
        {
            for write in ["put", "patch", "delete"].into_iter().filter_map(|method| item.get(method)) {
                assert!(
                    write["parameters"].as_array().unwrap().iter().any(|it| it["name"] == "If-Match"),
                    "{path}"
                );
                assert!(item["get"]["responses"]["200"]["headers"]["ETag"].is_object(), "{path}");
            }
        }
    }

    #[test]
    fn a_permission_is_only_asked_for_within_a_team() {
        for route in routes::all().iter().filter(|route| matches!(route.access, Access::Needs(_))) {
            assert!(route.path.starts_with("/teams/{team}"), "{}", route.path);
        }
    }
}
