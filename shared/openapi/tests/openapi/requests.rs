//! What is sent for a tool's arguments.

use serde_json::{Value, json};

use oa_openapi::BadArguments;

use crate::{Only, body, header};

const FORM: &str = "application/x-www-form-urlencoded";

fn styled(place: &str, style: &str, explode: bool, value: &Value) -> oa_openapi::Request {
    let schema = if value.is_object() { json!({"type": "object"}) } else { json!({}) };
    let parameter = json!({"name": "c", "in": place, "style": style, "explode": explode, "schema": schema});
    let path = if place == "path" { "/{c}" } else { "/" };
    Only::post(path, json!({"parameters": [parameter]})).call(json!({"c": value})).unwrap()
}

#[test]
fn each_style_is_written_as_the_specification_shows() {
    let values = [json!("x"), json!(["x", "y"]), json!({"R": 1, "G": 2})];
    for (place, style, explode, written) in [
        ("path", "simple", false, ["x", "x,y", "R,1,G,2"]),
        ("path", "simple", true, ["x", "x,y", "R=1,G=2"]),
        ("path", "label", false, [".x", ".x,y", ".R,1,G,2"]),
        ("path", "label", true, [".x", ".x.y", ".R=1.G=2"]),
        ("path", "matrix", false, [";c=x", ";c=x,y", ";c=R,1,G,2"]),
        ("path", "matrix", true, [";c=x", ";c=x;c=y", ";R=1;G=2"]),
        ("query", "form", false, ["?c=x", "?c=x,y", "?c=R,1,G,2"]),
        ("query", "form", true, ["?c=x", "?c=x&c=y", "?R=1&G=2"]),
        ("query", "spaceDelimited", false, ["?c=x", "?c=x%20y", "?c=R%201%20G%202"]),
        ("query", "pipeDelimited", false, ["?c=x", "?c=x%7Cy", "?c=R%7C1%7CG%7C2"]),
        ("query", "deepObject", true, ["?c=x", "?c%5B0%5D=x&c%5B1%5D=y", "?c%5BR%5D=1&c%5BG%5D=2"]),
        ("header", "simple", false, ["x", "x,y", "R,1,G,2"]),
        ("header", "simple", true, ["x", "x,y", "R=1,G=2"]),
        ("cookie", "form", true, ["c=x", "c=x; c=y", "R=1; G=2"]),
    ] {
        for (value, written) in values.iter().zip(written) {
            let request = styled(place, style, explode, value);
            let found = match place {
                "header" => header(&request, "c"),
                "cookie" => header(&request, "cookie"),
                _ => request.url.as_str().strip_prefix("https://api.example/v1/"),
            };
            assert_eq!(found, Some(written), "{place} {style} {explode}");
        }
    }
}

#[test]
fn a_parameter_with_content_is_sent_as_json() {
    let parameter = json!({"name": "q", "in": "query", "content": {"application/json": {"schema": {}}}});
    let request =
        Only::post("/a", json!({"parameters": [parameter]})).call(json!({"q": {"a": ["&"]}})).unwrap();
    assert_eq!(Vec::from_iter(request.url.query_pairs()), [("q".into(), r#"{"a":["&"]}"#.into())]);
}

#[test]
fn numbers_are_sent_digit_for_digit() {
    let parameters = json!([{"name": "q", "in": "query"}, {"name": "h", "in": "header"}]);
    for digits in ["123456789012345678901234567890", "12.50", "-0.000000000000000000001"] {
        let n: Value = digits.parse().unwrap();
        for (media_type, sent) in
            [("application/json", format!("{{\"f\":{digits}}}")), (FORM, format!("f={digits}"))]
        {
            let content = body(media_type, json!({"schema": {"properties": {"f": {}}}}));
            let only = Only::post("/{p}", json!({"parameters": parameters, "requestBody": content}));
            let request = only.call(json!({"p": n, "q": n, "h": n, "f": n})).unwrap();
            assert_eq!(request.url.as_str(), format!("https://api.example/v1/{digits}?q={digits}"));
            assert_eq!(header(&request, "h"), Some(digits));
            assert_eq!(request.body, Some(sent.into()));
        }
    }
}

#[test]
fn a_form_nests_with_brackets_where_its_encoding_says_so_and_otherwise_with_json() {
    let schema = json!({"properties": {"items": {}, "tags": {}, "blocks": {}, "note": {}}});
    let only =
        Only::with_body(FORM, json!({"schema": schema, "encoding": {"items": {"style": "deepObject"}}}));
    let sent =
        only.sent(json!({"items": [{"n": 1}], "tags": ["a", "b"], "blocks": {"n": 1}, "note": "a&b=c+"}));
    assert_eq!(sent, "items%5B0%5D%5Bn%5D=1&tags=a&tags=b&blocks=%7B%22n%22:1%7D&note=a%26b%3Dc%2B");
}

#[test]
fn a_multipart_body_has_a_part_for_each_text_field() {
    let schema = json!({"properties": {"title": {}, "meta": {}, "photo": {"format": "binary"}}});
    let only = Only::with_body("multipart/form-data", json!({"schema": schema}));
    assert_eq!(only.arguments(), ["title", "meta"]);
    let request = only.call(json!({"title": "a\r\n--b", "meta": {"n": 1}})).unwrap();
    let boundary = header(&request, "content-type").unwrap().split_once("boundary=").unwrap().1;
    assert_eq!(
        String::from_utf8_lossy(request.body.as_ref().unwrap()).replace(boundary, "B"),
        "--B\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\na\r\n--b\r\n\
         --B\r\nContent-Disposition: form-data; name=\"meta\"\r\nContent-Type: application/json\r\n\r\n\
         {\"n\":1}\r\n--B--\r\n"
    );
}

#[test]
fn json_is_preferred_both_ways_and_text_is_sent_as_it_is() {
    let content = json!({"content": {"application/xml": {}, "application/vnd.shop+json": {}}});
    let only = Only::post("/a", json!({"requestBody": content, "responses": {"201": content}}));
    let request = only.call(json!({"body": "a"})).unwrap();
    assert_eq!(header(&request, "content-type"), Some("application/vnd.shop+json"));
    assert_eq!(header(&request, "accept"), Some("application/vnd.shop+json, */*;q=0.1"));
    assert_eq!(only.call(json!({})).unwrap().body, None);
    assert_eq!(Only::with_body("text/plain", json!({})).sent(json!({"body": "\"é\"\n"})), "\"é\"\n");
}

#[test]
fn null_is_sent_in_a_body_and_leaves_a_parameter_out() {
    let content = body("application/json", json!({"schema": {"properties": {"f": {}}}}));
    let only =
        Only::post("/a", json!({"parameters": [{"name": "q", "in": "query"}], "requestBody": content}));
    let request = only.call(json!({"q": null, "f": null})).unwrap();
    assert_eq!((request.url.query(), request.body.as_deref()), (None, Some(&br#"{"f":null}"#[..])));
}

#[test]
fn what_is_configured_stands() {
    let parameters = json!([
        {"name": "version", "in": "query"}, {"name": "X_User", "in": "header"},
        {"name": "X-Tenant", "in": "header", "required": true}, {"name": "q", "in": "path"},
    ]);
    let only = Only::post("/a?do=it&q={q}#variant", json!({"parameters": parameters}));
    let base_url = "https://api.example/v1/?version=2".parse().unwrap();
    let call = |arguments| only.operation.request(&base_url, &arguments, &["x-user", "X-TENANT"]);
    let request = call(json!({"q": 1, "X-Tenant": "other"})).unwrap();
    assert_eq!(request.url.as_str(), "https://api.example/v1/a?version=2&do=it&q=1");
    assert_eq!(header(&request, "x-tenant"), None);
    for name in ["version", "X_User"] {
        assert_eq!(call(json!({name: "other"})), Err(BadArguments::Reserved(name.into())));
    }
}

#[test]
fn arguments_that_cannot_be_sent_are_refused_with_the_remedy() {
    let parameters = json!([
        {"name": "ids", "in": "query", "required": true},
        {"name": "tags", "in": "query", "explode": false},
    ]);
    let only = Only::post("/a", json!({"parameters": parameters}));
    for (arguments, refusal) in [
        (json!([]), "must be a JSON object"),
        (json!({}), "`ids` is required"),
        (json!({"ids": []}), "not empty"),
        (json!({"ids": 1, "tag": 1}), "there is no argument `tag`; did you mean `tags`?"),
        (json!({"ids": 1, "tags": ["a,b"]}), "none can hold that"),
        (json!({"ids": 1, "tags": [[1]]}), "must be flat"),
        (json!({"ids": vec![1; 10_001]}), "at most 10000 values"),
        (json!({"ids": {"k".repeat(2_000): 1}}), "longer than"),
    ] {
        let found = only.call(arguments).unwrap_err().to_string();
        assert!(found.contains(refusal), "{found}");
    }
}
