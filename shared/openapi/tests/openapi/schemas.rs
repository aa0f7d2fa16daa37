//! The schema that a model is given.

use serde_json::{Map, Value, json};

use oa_domain::limits::{KIB, MIB};

use crate::{Only, body, imported};

fn to(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// Each operation's body is the schema `Body`.
fn document(schemas: Value, operations: usize) -> Value {
    let post = json!({"post": {"requestBody": body("application/json", json!({"schema": to("Body")}))}});
    let paths = Map::from_iter((0..operations).map(|n| (format!("/{n}"), post.clone())));
    json!({"paths": paths, "components": {"schemas": schemas}})
}

fn only(schemas: Value) -> Only {
    Only::of(document(schemas, 1))
}

#[test]
fn parameters_and_fields_stand_side_by_side_under_names_of_their_own() {
    let fields = json!({"required": ["id", "made"], "properties": {
        "id": {"type": "integer"}, "body_id": {}, "made": {"readOnly": true}}});
    let only = Only::of(json!({"paths": {"/a/{id}": {
        "parameters": [{"name": "$top", "in": "query", "required": true}, {"name": "id", "in": "query"}],
        "put": {
            "parameters": [{"name": "$top", "in": "query"}, {"name": "page[size]", "in": "query"}],
            "requestBody": body("application/json", json!({"schema": fields})),
        },
    }}}));
    assert_eq!(only.arguments(), ["id", "top", "query_id", "page_size", "body_id_2", "body_id"]);
    assert_eq!(only.schema["required"], json!(["id", "body_id_2"]));
    let request =
        only.call(json!({"id": "p", "top": 1, "query_id": "q", "page_size": 2, "body_id_2": 3})).unwrap();
    assert_eq!(request.url.as_str(), "https://api.example/v1/a/p?$top=1&id=q&page%5Bsize%5D=2");
    assert_eq!(request.body.unwrap(), br#"{"id":3}"#);
}

#[test]
fn credentials_and_the_connections_headers_are_no_arguments() {
    let headers =
        ["AUTHORIZATION", "Host", "Content-Length", "Accept", "Idempotency_Key", "TE", "x-key", "X-Ok"];
    let mut parameters =
        Vec::from(headers.map(|name| json!({"name": name, "in": "header", "required": true})));
    parameters.extend([json!({"name": "key", "in": "query"}), json!({"name": "sid", "in": "cookie"})]);
    let schemes = json!({
        "a": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "b": {"type": "apiKey", "in": "query", "name": "key"},
        "c": {"type": "apiKey", "in": "cookie", "name": "sid"},
    });
    let paths = json!({"/a": {"get": {"parameters": parameters}}});
    assert_eq!(
        Only::of(json!({"paths": paths, "components": {"securitySchemes": schemes}})).arguments(),
        ["X-Ok"]
    );
}

#[test]
fn each_schema_takes_what_its_author_meant() {
    let named = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}});
    let closed = json!({"properties": {"a": {"type": "integer"}}, "additionalProperties": false});
    for (schema, fits, misses) in [
        (json!({"type": "string", "enum": ["a"], "nullable": true}), json!(null), json!("b")),
        (json!({"allOf": [to("Named")], "nullable": true}), json!(null), json!({})),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0)),
        (json!({"type": "string", "enum": [1, true]}), json!("1"), json!("2")),
        (json!({"type": "integer", "enum": ["1"]}), json!(1), json!("1")),
        (json!({"required": ["lost"], "allOf": [closed]}), json!({"a": 1}), json!({"b": 1})),
        (json!({"const": "a"}), json!("a"), json!("b")),
        (json!({"type": "string", "pattern": "/^\\p{Alpha}+$/"}), json!("a"), json!(1)),
        (json!({"oneOf": [{"type": "number"}, {"type": "integer"}]}), json!(1), json!("a")),
        (
            json!({"allOf": [closed, to("Named")]}),
            json!({"a": 1, "name": "b"}),
            json!({"a": "", "name": "b"}),
        ),
        (json!({"allOf": [to("Named"), {"properties": {"name": {"readOnly": true}}}]}), json!({}), json!(1)),
        (
            json!({"type": "array", "prefixItems": [{}], "items": {"type": "string"}}),
            json!([1, "a"]),
            json!(1),
        ),
        (json!({"additionalProperties": {"type": "integer"}}), json!({"a": 1}), json!({"a": ""})),
        (
            json!({"properties": {"id": {"readOnly": true}}, "anyOf": [{"required": ["id", "a"]}]}),
            json!({"a": 1}),
            json!({}),
        ),
    ] {
        let only = only(json!({"Body": {"properties": {"n": schema}}, "Named": named}));
        assert_eq!(
            (only.takes(json!({"n": fits})), only.takes(json!({"n": misses}))),
            (true, false),
            "{schema}"
        );
    }
}

#[test]
fn a_body_with_no_fields_of_its_own_is_one_argument() {
    let union = json!({"oneOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]});
    for (schema, value) in [
        (json!({"type": "array"}), json!([1])),
        (json!({"type": "object"}), json!({"a": 1})),
        (union, json!({"b": 1})),
    ] {
        let only = only(json!({"Body": schema}));
        assert_eq!((only.arguments(), only.sent(json!({"body": value}))), (vec!["body"], value.to_string()));
    }
}

#[test]
fn a_union_that_only_requires_fields_is_put_in_words() {
    let union = json!([{"required": ["a"]}, {"required": ["b", "c"]}]);
    let only = only(json!({"Body": {"properties": {"a": {}, "b": {}, "c": {}}, "oneOf": union}}));
    assert_eq!(only.schema["description"], "The body needs `a`, or `b` and `c`.");
}

#[test]
fn only_an_arguments_own_default_is_one_that_a_rule_reads() {
    let only = only(
        json!({"Body": {"properties": {"a": {"default": 1}, "b": {"properties": {"c": {"default": 2}}}}}}),
    );
    let inner = json!({"properties": {"c": {"description": "Default: 2."}}});
    assert_eq!(only.schema["properties"], json!({"a": {"default": 1}, "b": inner}));
}

#[test]
fn a_schema_inside_itself_takes_any_depth() {
    let only = only(json!({
        "Body": {"properties": {"pet": to("Pet"), "same": to("Same")}},
        "Same": {"allOf": [to("Same")]},
        "Pet": {"type": "object", "properties": {"friends": {"items": to("Pet")}}, "oneOf": [to("Cat")]},
        "Cat": {"allOf": [to("Pet"), {"properties": {"lives": {"type": "integer"}}}]},
    }));
    let deep = (0..20).fold(json!({}), |pet, _| json!({"friends": [pet], "lives": 9}));
    assert!(only.takes(json!({"pet": deep, "same": 1})) && !only.takes(json!({"pet": {"lives": "nine"}})));
    assert!(only.schema.to_string().len() < KIB);
}

#[test]
fn a_schema_that_doubles_at_each_level_stays_small() {
    let levels: [fn(Value) -> Value; 4] = [
        |next| json!({"properties": {"a": next, "b": next, "c": next}}),
        |next| json!({"allOf": [next, next]}),
        |next| json!({"anyOf": [{"items": next}, {"type": "array", "items": next}]}),
        |next| json!({"type": "object", "oneOf": [next, next]}),
    ];
    for level in levels {
        let mut schemas = Map::from_iter((0..200).map(|n| (n.to_string(), level(to(n + 1)))));
        schemas.extend([("200".into(), json!({})), ("Body".into(), json!({"properties": {"n": to(0)}}))]);
        assert!(only(schemas.into()).schema.to_string().len() < 17 * KIB);
    }
}

#[test]
fn descriptions_are_shortened_before_any_argument_is_lost() {
    let field = json!({"type": "string", "description": "word ".repeat(500)});
    let only = only(
        json!({"Body": {"properties": Map::from_iter((0..100).map(|n| (format!("f{n}"), field.clone())))}}),
    );
    assert_eq!(only.arguments().len(), 100);
    assert!(only.schema["properties"]["f99"]["description"].is_string());
    assert!(only.schema.to_string().len() < 17 * KIB);
}

#[test]
fn a_long_list_of_choices_becomes_examples() {
    let only = only(json!({"Body": {"properties": {"n": {"enum": Vec::from_iter(0..500)}}}}));
    assert_eq!(only.schema["properties"]["n"], json!({"examples": [0, 1, 2]}));
}

#[test]
fn an_operation_that_takes_too_long_leaves_time_for_the_next() {
    let mut schemas =
        Map::from_iter((0..100).map(|n| (n.to_string(), json!({"allOf": vec![to(n + 1); 50]}))));
    let fields = Map::from_iter((0..2_000).map(|n| (n.to_string(), to(0))));
    schemas.extend([("100".into(), json!({})), ("Body".into(), json!({"properties": fields}))]);
    let mut document = document(schemas.into(), 1);
    document["paths"]["/ok"] = json!({"get": {}});
    let api = imported(document);
    assert!(api.tools[0].set_aside.as_ref().is_some_and(|why| why.contains("too long")));
    assert_eq!(api.tools[1].set_aside, None);
}

#[test]
fn all_the_tools_together_stay_under_the_limit() {
    let fields = Map::from_iter((0..400).map(|n| (format!("{n:060}"), json!({}))));
    let api = imported(document(json!({"Body": {"properties": fields}}), 300));
    assert!(serde_json::to_vec(&(&api.tools, &api.operations)).unwrap().len() < 13 * MIB);
    assert!(api.tools[299].set_aside.as_ref().is_some_and(|why| why.contains("12 MiB")));
}
