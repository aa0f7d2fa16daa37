//! The crate through its public interface, on small documents.
#![cfg(test)]

use serde_json::{Value, json};

use oa_openapi::{BadArguments, Imported, Operation, Request, import};

mod documents;
mod requests;
mod safety;
mod schemas;

const BASE_URL: &str = "https://api.example/v1";

/// Imports `fields` as an OpenAPI document.
fn imported(mut fields: Value) -> Imported {
    fields["openapi"] = "3.0.3".into();
    import(fields.to_string().as_bytes()).unwrap()
}

/// A document's only tool.
struct Only {
    schema: Value,
    operation: Operation,
}

impl Only {
    fn of(fields: Value) -> Self {
        let Imported { mut tools, operations, .. } = imported(fields);
        let tool = tools.remove(0);
        assert_eq!(tool.set_aside, None);
        // As a worker gets it.
        let stored = serde_json::to_vec(&operations[&tool.name]).unwrap();
        Self { schema: tool.input_schema, operation: serde_json::from_slice(&stored).unwrap() }
    }

    fn post(path: &str, operation: Value) -> Self {
        Self::of(json!({"paths": {path: {"post": operation}}}))
    }

    fn with_body(media_type: &str, media: Value) -> Self {
        Self::post("/a", json!({"requestBody": body(media_type, media)}))
    }

    fn call(&self, arguments: Value) -> Result<Request, BadArguments> {
        self.operation.request(&BASE_URL.parse().unwrap(), &arguments, &[])
    }

    fn sent(&self, arguments: Value) -> String {
        String::from_utf8(self.call(arguments).unwrap().body.unwrap()).unwrap()
    }

    fn arguments(&self) -> Vec<&str> {
        self.schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
    }

    fn takes(&self, arguments: Value) -> bool {
        oa_schema::Schema::compile(&self.schema).unwrap().check(&arguments).is_ok()
    }
}

fn body(media_type: &str, media: Value) -> Value {
    json!({"required": true, "content": {media_type: media}})
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}
