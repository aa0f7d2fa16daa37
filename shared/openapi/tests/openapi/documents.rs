//! Reading a document, and listing its operations.

use serde_json::{Map, Value, json};

use oa_domain::ProblemCode;
use oa_openapi::{DOCUMENT_BYTES, import};

use crate::{Only, body, imported};

const CLEAN: &str = r#"{"openapi": "3.0.0", "info": {"title": "Läden 🙂", "description": "Sells\nthings."},
  "servers": [{"url": "https://{region}.example:{port}/v1",
    "variables": {"region": {"default": "eu"}, "port": {"default": "8443"}}}],
  "paths": {"/shops": {"get": {"operationId": "list",
    "parameters": [
      {"name": "country", "in": "query", "schema": {"type": ["string", "null"], "enum": ["NO", "01234", null]}},
      {"name": "null", "in": "query", "schema": {"properties": {"null": {"maximum": 1.5}, "1.10": {}}}}],
    "responses": {"200": {"content": {"text/csv": {}}}}}}}}"#;

const YAML: &str = "# Shops
openapi: 3.0
info: {title: Läden 🙂, description: \"Sells\\nthings.\"}
x-shared: &query {in: query, name: overridden}
x-odd: [.inf, 2020-01-01, ~]
servers:
  - url: https://{region}.example:{port}/v1
    variables: {region: {default: eu}, port: {default: 8443}}
paths:
  /shops:
    get:
      operationId: repeated
      operationId: list
      summary:
      parameters:
        - <<: *query
          name: country
          schema: {type: [string, null], enum: [NO, 01234, null]}
        - {name: 'null', <<: [*query, {in: header}], schema: {properties: {null: {maximum: 1.5}, 1.10: {}}}}
      responses:
        200:
          content: {text/csv: {}}
";

fn refusal(document: impl AsRef<[u8]>) -> String {
    import(document.as_ref()).unwrap_err().detail
}

fn names(paths: Value) -> Vec<String> {
    imported(json!({"paths": paths})).tools.into_iter().map(|tool| tool.name).collect()
}

#[test]
fn a_document_reads_the_same_however_it_was_saved() {
    let clean = import(CLEAN.as_bytes()).unwrap();
    assert_eq!(clean.description, "Läden 🙂\nSells things.");
    assert_eq!(clean.base_url.as_deref(), Some("https://eu.example:8443/v1"));
    for text in [CLEAN, YAML, &CLEAN.replace("\"1.10\": {}", "\"1.10\": {},")] {
        let windows = format!("\u{feff}{text}").replace('\n', "\r\n");
        let forms: [Vec<u8>; 4] = [
            text.into(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            windows.into(),
        ];
        for form in forms {
            assert_eq!(import(&form).as_ref(), Ok(&clean), "{text}");
        }
    }
}

#[test]
fn a_document_that_cannot_be_read_is_refused_with_the_cause() {
    for (document, cause) in [
        ("swagger: '2.0'", "Swagger 2.0; convert"),
        ("openapi: 3.2.0", "OpenAPI 3.2.0, and only"),
        ("asyncapi: 3.0.0", "AsyncAPI"),
        (r#"{"info": {"_postman_id": "1"}}"#, "Postman"),
        ("Not Found", "no `openapi` field"),
        ("[]", "no `openapi` field"),
        (" \n", "empty"),
        ("<!doctype html>", "HTML"),
        ("{\"openapi\": \"3.1.0\",\n\"paths\": {", "not valid JSON: EOF while parsing an object at line 2"),
        ("openapi: 3.1.0\npaths: [a\nb: c", "line"),
        ("openapi: 3.1.0\nwebhooks: {}", "no operations"),
        ("openapi: 3.1.0\npaths: {$ref: paths.yaml}", "`paths.yaml`, outside the document"),
    ] {
        assert!(refusal(document).contains(cause), "{}", refusal(document));
    }
    assert!(refusal(b"title: caf\xe9").contains("UTF-8"));
    assert_eq!(import(&vec![b' '; DOCUMENT_BYTES + 1]).unwrap_err().code, ProblemCode::TooLarge);
}

#[test]
fn a_document_cannot_nest_or_expand_without_bound() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for depth in [150, 100_000] {
        assert!(refusal(format!("{{\"a\": {}}}", nested(depth))).contains("nests deeper"));
        assert!(refusal(format!("a: {}", nested(depth))).contains("nests deeper"), "{depth}");
    }
    assert!(
        refusal(format!("{}b{}", "a: {".to_owned() + &"a: {".repeat(95), "}".repeat(96)))
            .contains("not OpenAPI")
    );
    let wide = Map::from_iter((0..100_001).map(|n| (n.to_string(), json!(0))));
    assert!(refusal(json!(wide).to_string()).contains("more than 100000 keys"));
    let mut text = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..10 {
        text += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    assert!(refusal(&text).contains("aliases expanded"), "{}", refusal(&text));
}

#[test]
fn a_document_may_have_as_many_operations_as_the_limit_and_no_more() {
    let paths = |count| Map::from_iter((0..count).map(|n| (format!("/{n}"), json!({"get": {}}))));
    assert_eq!(names(paths(2_000).into()).len(), 2_000);
    let document = json!({"openapi": "3.1.0", "paths": paths(2_001)});
    assert!(refusal(document.to_string()).contains("more than 2000 operations"));
}

#[test]
fn a_long_description_is_cut_to_a_kibibyte() {
    let info = json!({"title": "界".repeat(900), "description": "界".repeat(900)});
    assert!(imported(json!({"info": info, "paths": {"/": {"get": {}}}})).description.len() <= 1024);
}

#[test]
fn names_are_as_written_or_from_the_path_and_do_not_depend_on_order() {
    let paths = [
        ("/a", json!({"get": {"operationId": "repos/get it"}, "put": {"operationId": "twice"}})),
        ("/b", json!({"put": {"operationId": "twice"}, "post": {"operationId": "get_c"}})),
        ("/c", json!({"get": {}})),
        ("/users/{id}", json!({"delete": {}})),
    ]
    .map(|(path, item)| (path.to_owned(), item));
    let mut forward = names(Map::from_iter(paths.clone()).into());
    let mut backward = names(Map::from_iter(paths.into_iter().rev()).into());
    let starts = ["repos/get it", "twice_", "get_c", "twice_", "get_c_", "delete_users_by_id"];
    assert!(forward.iter().zip(starts).all(|(name, start)| name.starts_with(start)), "{forward:?}");
    assert_eq!((&forward[1], forward[2].as_str()), (&backward[5], "get_c"));
    forward.sort();
    forward.dedup();
    backward.sort();
    assert_eq!(forward, backward);
}

#[test]
fn only_get_and_head_are_repeatable() {
    let item =
        json!({"get": {}, "head": {}, "post": {}, "put": {}, "patch": {}, "delete": {}, "options": {}});
    let tools = imported(json!({"paths": {"/a": item}})).tools;
    let repeatable = tools.iter().filter(|tool| tool.repeatable).map(|tool| tool.name.as_str());
    assert_eq!((tools.len(), Vec::from_iter(repeatable)), (7, vec!["get_a", "head_a"]));
}

#[test]
fn an_operation_that_cannot_be_offered_is_set_aside_alone() {
    let post = |field: &str, value: Value| json!({"post": {field: value}});
    let parameter = |parameter: Value| post("parameters", json!([parameter]));
    let server = |url: &str| post("servers", json!([{"url": url}]));
    let upload = json!({"schema": {"properties": {"file": {"format": "binary"}}}});
    for (path, item, reason) in [
        ("/a", parameter(json!({"$ref": "common.yaml#/id"})), "`common.yaml#/id`, outside"),
        ("/a", json!({"$ref": "a.yaml"}), "`a.yaml`, outside"),
        ("/a", parameter(json!({"$ref": "#/lost"})), "does not have"),
        ("/a", parameter(json!({"$ref": "#/paths/~1a/post/parameters/0"})), "loop"),
        ("/a", parameter(json!({"name": "a", "in": "formData"})), "is not in the path"),
        ("/a", parameter(json!({"name": "a\r\nb", "in": "header"})), "no header"),
        ("/a", parameter(json!({"name": "a", "in": "query", "style": "matrix"})), "style `matrix`"),
        ("/a", parameter(json!(7)), "no name"),
        ("/a", post("requestBody", body("image/png", json!({}))), "`image/png`"),
        ("/a", post("requestBody", body("text/plain\r\nhost: b", json!({}))), "its body is"),
        ("/a", post("requestBody", body("multipart/form-data", upload)), "uploads a file"),
        ("/a", post("operationId", "x".repeat(300).into()), "longer than 256"),
        ("/a", json!({"post": 7}), "mapping"),
        ("/a", json!({"trace": {}}), "TRACE"),
        ("/a", server("https://other.example/v1"), "`https://other.example/v1`"),
        ("/a", server("https://api.example/v1.other.example"), "server of its own"),
        ("/a", server("https://api.example/v1/../admin"), "lead away"),
        ("//other.example", json!({"post": {}}), "lead away"),
        ("/%2e%2E/a", json!({"post": {}}), "lead away"),
        ("/\\other.example", json!({"post": {}}), "lead away"),
        ("@other.example", json!({"post": {}}), "does not start"),
        ("/{a", json!({"post": {}}), "no `}`"),
    ] {
        let servers = json!([{"url": "https://api.example/v1"}]);
        let api = imported(json!({"servers": servers, "paths": {path: item, "/ok": {"get": {}}}}));
        assert!(
            api.tools[0].set_aside.as_ref().is_some_and(|why| why.contains(reason)),
            "{:?}",
            api.tools[0]
        );
        assert_eq!(Vec::from_iter(api.operations.keys()), ["get_ok"]);
    }
}

#[test]
fn a_server_under_the_documents_own_adds_to_the_path() {
    let operation =
        json!({"servers": [{"url": "https://other.example"}, {"url": "https://shop.example/beta/"}]});
    let servers = json!([{"url": "https://shop.example"}]);
    let only = Only::of(json!({"servers": servers, "paths": {"/a": {"get": operation}}}));
    assert_eq!(only.call(json!({})).unwrap().url.as_str(), "https://api.example/v1/beta/a");
}
