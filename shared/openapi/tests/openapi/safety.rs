//! What no argument and no document can do to a request.

use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};
use url::{Url, form_urlencoded};

use oa_openapi::{BadArguments, import};

use crate::{BASE_URL, Only, body, header, imported};

const FORM: &str = "application/x-www-form-urlencoded";
#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "/", "//", ".", "..", "%2e", "%2E%2e", "%2f", "%252f", "%", "?", "#", "\\", "@", ":", ";", "&", "=", ",", "+",
    "[", "]", "{", "}", "\"", "\r", "\n", "\t", "\0", " ", "é", "／", "a", "1", "amount", "Amount", "key",
    "other.example", "https:",
];

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(select(FRAGMENTS), 0..4).prop_map(|fragments| fragments.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![6 => text().prop_map(Value::from), 1 => select(vec![json!(1.5), json!(null)])];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..3).prop_map(|fields| Map::from_iter(fields).into()),
        ]
    })
}

/// The values that a lenient server would read for `name`.
fn read_as<'a>(name: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<&'a str> {
    let is_named = |key: &str| key.split(['[', '.']).next().unwrap().trim().eq_ignore_ascii_case(name);
    pairs.into_iter().filter(|(key, _)| is_named(key)).map(|(_, value)| value).collect()
}

fn read_from_form(name: &str, form: &[u8]) -> Vec<String> {
    let pairs = Vec::from_iter(form_urlencoded::parse(form));
    read_as(name, pairs.iter().map(|(key, value)| (&**key, &**value))).into_iter().map(Into::into).collect()
}

/// Replaces one of the values in `document`, counting from `place`.
fn replace(document: &mut Value, place: &mut usize, new: &Value) {
    *place = place.wrapping_sub(1);
    match document {
        _ if *place == 0 => *document = new.clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, place, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, place, new)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn an_argument_stays_in_its_path_segment(
        style in select(vec!["simple", "label", "matrix"]),
        explode: bool,
        segment in select(vec!["{p}", ".{p}", "{p}{p}", "%2{p}"]),
        value in value(),
    ) {
        let parameter = json!({"name": "p", "in": "path", "style": style, "explode": explode});
        let only = Only::post(&format!("/a/{segment}/z"), json!({"parameters": [parameter]}));
        if let Ok(request) = only.call(json!({"p": value})) {
            let url = Url::parse(request.url.as_str()).unwrap();
            let inside = url.as_str().strip_prefix("https://api.example/v1/a/").unwrap().strip_suffix("/z").unwrap();
            let decoded = percent_decode_str(inside).decode_utf8_lossy();
            prop_assert!(!["", ".", ".."].contains(&&*decoded) && !decoded.contains(['/', '\\']), "{url}");
            prop_assert_eq!((url.query(), url.fragment()), (None, None));
        }
    }

    #[test]
    fn a_document_cannot_lead_away_from_the_base_url(start in text(), end in text(), server in text(), p in text()) {
        let item = json!({"get": {}, "put": {"servers": [{"url": format!("{BASE_URL}{server}")}]}});
        let paths = json!({format!("/{start}{end}"): item, format!("/{start}{{p}}{end}"): item, start: item});
        let base_url = Url::parse("https://api.example/v1?key=k").unwrap();
        for operation in imported(json!({"servers": [{"url": BASE_URL}], "paths": paths})).operations.values() {
            for request in [json!({}), json!({"p": p})].iter().flat_map(|it| operation.request(&base_url, it, &[])) {
                let url = Url::parse(request.url.as_str()).unwrap();
                prop_assert!(url.as_str().starts_with("https://api.example/v1/"), "{url}");
                prop_assert!(url.query().unwrap().starts_with("key=k") && url.fragment().is_none(), "{url}");
            }
        }
    }

    #[test]
    fn an_argument_sets_no_other_parameter_or_field(
        style in select(vec!["form", "spaceDelimited", "pipeDelimited", "deepObject"]),
        explode: bool,
        place in select(vec!["query", "field", "undeclared"]),
        name in text(),
        value in value(),
    ) {
        let free = json!({"name": "query", "in": "query", "style": style, "explode": explode, "schema": {"type": "object"}});
        let schema = json!({"properties": {"amount": {}, "field": {"type": "object"}}, "additionalProperties": true});
        let media = json!({"schema": schema, "encoding": {"field": {"style": style, "explode": explode}}});
        let only = Only::post("/a", json!({"parameters": [free], "requestBody": body(FORM, media)}));
        let mut arguments = json!({if place == "undeclared" { &name } else { place }: value});
        arguments["amount"] = 5.into();
        if let Ok(request) = only.operation.request(&"https://api.example?key=k".parse().unwrap(), &arguments, &[]) {
            let both = [request.url.query().unwrap().as_bytes(), b"&", &request.body.unwrap()].concat();
            prop_assert_eq!(read_from_form("amount", &both), ["5"]);
            prop_assert_eq!(read_from_form("key", &both), ["k"]);
            prop_assert_eq!((request.url.path(), request.url.fragment()), ("/a", None));
        }
    }

    #[test]
    fn an_argument_stays_in_its_header_or_cookie(name in select(vec!["h", "c"]), explode: bool, value in value()) {
        let only = Only::post("/a", json!({"parameters": [
            {"name": "h", "in": "header", "explode": explode},
            {"name": "c", "in": "cookie", "explode": explode, "schema": {"type": "object"}},
            {"name": "amount", "in": "cookie"},
        ]}));
        if let Ok(request) = only.call(json!({name: value, "amount": 5})) {
            for (name, value) in &request.headers {
                prop_assert!(["accept", "h", "cookie"].contains(&name.as_str()));
                prop_assert!(value.is_ascii() && !value.contains(char::is_control), "{value:?}");
            }
            let cookies = header(&request, "cookie").unwrap().split([';', ',']).map(|it| it.split_once('=').unwrap());
            prop_assert_eq!(read_as("amount", cookies), ["5"]);
        }
    }

    #[test]
    fn a_damaged_operation_leaves_the_others(mut place in 2..30_usize, new in value(), argument in value()) {
        let schema = json!({"required": ["f"], "allOf": [{"properties": {"f": {"type": "array", "items": {"enum": [1]}}}}]});
        let mut operation = json!({
            "operationId": "a",
            "parameters": [{"name": "p", "in": "path", "style": "simple", "schema": {"minimum": 1, "default": 1}}],
            "requestBody": body(FORM, json!({"schema": schema})),
        });
        replace(&mut operation, &mut place, &new);
        let document = json!({"openapi": "3.1.0", "paths": {"/{p}": {"post": operation}, "/ok": {"get": {}}}});
        let api = import(document.to_string().as_bytes()).unwrap();
        prop_assert!(api.operations.contains_key("get_ok"));
        for operation in api.operations.values() {
            let _ = operation.request(&BASE_URL.parse().unwrap(), &json!({"p": 1, "f": argument}), &[]);
        }
    }
}

#[test]
fn a_slash_is_sent_encoded_and_only_where_the_document_expects_one() {
    let parameters = json!([{"name": "file", "in": "path", "example": "docs/a.md"}]);
    let only = Only::post("/{id}/{file}", json!({"parameters": parameters}));
    let request = only.call(json!({"id": "a?b#c é", "file": "src/.env"})).unwrap();
    assert_eq!(request.url.path(), "/v1/a%3Fb%23c%20%C3%A9/src%2F.env");
    for id in ["", ".", "..", "%2e%2e", "..;", "1/refund", "1%2Frefund", "a\\b"] {
        assert_eq!(
            only.call(json!({"id": id, "file": "a"})),
            Err(BadArguments::LeavesSegment("id".into())),
            "{id}"
        );
    }
    for file in ["../a", "a/../../b", "/a", "a/%2e%2e"] {
        assert_eq!(
            only.call(json!({"id": "a", "file": file})),
            Err(BadArguments::LeavesSegment("file".into()))
        );
    }
}

#[test]
fn an_argument_has_one_spelling() {
    let fields = json!({"user_id": {}, "payment": {}, "role": {"readOnly": true}});
    let schema = json!({"properties": fields, "additionalProperties": true});
    let media = json!({"schema": schema, "encoding": {"payment": {"style": "deepObject"}}});
    for media_type in ["application/json", FORM, "multipart/form-data"] {
        let only = Only::with_body(media_type, media.clone());
        assert!(only.sent(json!({"colour": "red", "payment": {"amount": 1}})).contains("colour"));
        for name in [
            "userId",
            "USER_ID",
            "uſer_id",
            "user.id",
            " user_id",
            "payment[amount]",
            "payment.amount",
            "role",
            "_method",
        ] {
            assert!(only.call(json!({name: 1})).is_err(), "{media_type} {name}");
        }
        assert!(only.call(json!({"payment": {"amount": 1, "Amount": 900}})).is_err());
    }
    assert!(Only::with_body(FORM, media).call(json!({"payment": {"card][number": 1}})).is_err());
}

#[test]
fn an_object_in_the_query_cannot_stand_in_for_a_parameter() {
    let only = Only::post(
        "/{id}",
        json!({"parameters": [
            {"name": "filter", "in": "query", "style": "deepObject"},
            {"name": "filter[owner]", "in": "query"},
            {"name": "page", "in": "query", "schema": {"properties": {"size": {}, "id": {}}}},
        ]}),
    );
    let request = only.call(json!({"id": 1, "filter": {"tag": 2}, "page": {"size": 3, "id": 4}})).unwrap();
    assert_eq!(request.url.query(), Some("filter%5Btag%5D=2&size=3&id=4"));
    for (name, value) in
        [("filter", json!({"owner": 1})), ("page", json!({"Size": 1})), ("page", json!({"filter": 1}))]
    {
        assert!(matches!(only.call(json!({"id": 1, name: value})), Err(BadArguments::SecondSpelling { .. })));
    }
}
