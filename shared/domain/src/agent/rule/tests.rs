use serde_json::json;

use super::*;

fn rule(when: &str) -> Rule {
    serde_json::from_value(serde_saphyr::from_str(&format!("{{tool: t, when: {when}}}")).unwrap()).unwrap()
}

/// Each case is a call's arguments, and whether it asks.
#[track_caller]
fn assert_asks(when: &str, schema: &Value, cases: &[(&str, bool)]) {
    for (arguments, asks) in cases {
        let given = serde_json::from_str(arguments).unwrap();
        assert_eq!(rule(when).asks(schema, &given), *asks, "{when} on {arguments}");
    }
}

fn taking(name: &str, schema: Value) -> Value {
    json!({"type": "object", "properties": {name: schema}})
}

#[test]
fn a_list_asks_unless_the_value_is_surely_another() {
    let cases = [
        (r#"{"branch": "main"}"#, true),
        (r#"{"branch": " MAIN\n"}"#, true),
        (r#"{"branch": ["dev", "Main"]}"#, true),
        (r#"{"branch": ["dev", 7]}"#, true),
        (r#"{"branch": [["dev"]]}"#, true),
        (r#"{"branch": {"name": "dev"}}"#, true),
        (r#"{"branch": 7}"#, true),
        (r#"{"branch": null}"#, true),
        ("{}", true),
        (r#"{"branch": "dev"}"#, false),
        (r#"{"branch": "maintenance"}"#, false),
        (r#"{"branch": ["dev", "test"]}"#, false),
        (r#"{"branch": []}"#, false),
    ];
    assert_asks("{branch: [main]}", &json!({}), &cases);
}

#[test]
fn a_listed_number_is_caught_however_it_is_spelt() {
    let cases = [
        (r#"{"to": 7.0}"#, true),
        (r#"{"to": 7.00000000000000000001}"#, true),
        (r#"{"to": "8"}"#, true),
        (r#"{"to": 123456789012345678901234567890}"#, true),
        (r#"{"to": 123456789012345678901234567891}"#, false),
        (r#"{"to": 8}"#, false),
    ];
    assert_asks("{to: [7, 123456789012345678901234567890]}", &json!({}), &cases);
}

#[test]
fn a_comparison_lets_through_only_a_number_on_its_other_side() {
    for (operator, below, at, above) in [
        ("gt", false, false, true),
        ("gte", false, true, true),
        ("lt", true, false, false),
        ("lte", true, true, false),
    ] {
        let cases = [
            (r#"{"n": 99.99}"#, below),
            (r#"{"n": 1e2}"#, at),
            (r#"{"n": 5000}"#, above),
            (r#"{"n": "100"}"#, true),
            (r#"{"n": [100]}"#, true),
            (r#"{"n": 1e999}"#, true),
            ("{}", true),
        ];
        assert_asks(&format!("{{n: {{{operator}: 100}}}}"), &json!({}), &cases);
    }
    assert_asks("{n: {gt: 9007199254740992}}", &json!({}), &[(r#"{"n": 9007199254740993}"#, true)]);
    assert_asks("{n: {gte: 100}}", &json!({}), &[(r#"{"n": 99.99999999999999999999}"#, true)]);
}

#[test]
fn not_lets_through_only_what_is_listed_exactly() {
    let cases = [
        (r#"{"to": "dev"}"#, false),
        (r#"{"to": ["dev", "test"]}"#, false),
        (r#"{"to": "Dev"}"#, true),
        (r#"{"to": "dev "}"#, true),
        (r#"{"to": ["dev", "prod"]}"#, true),
        (r#"{"to": []}"#, true),
        (r#"{"to": null}"#, true),
        ("{}", true),
    ];
    assert_asks("{to: {not: [dev, test]}}", &json!({}), &cases);
}

#[test]
fn one_condition_that_surely_fails_is_enough() {
    let cases =
        [(r#"{"branch": "dev"}"#, false), (r#"{"branch": "main"}"#, true), (r#"{"force": false}"#, false)];
    assert_asks("{branch: [main], force: [true]}", &json!({}), &cases);
}

#[test]
fn a_missing_argument_has_its_schemas_default() {
    let with_default = |default| taking("branch", json!({"default": default}));
    assert_asks("{branch: [main]}", &with_default("dev"), &[("{}", false), (r#"{"branch": null}"#, true)]);
    assert_asks("{branch: [main]}", &with_default("main"), &[("{}", true)]);

    let mut nested = taking("pay", json!({"anyOf": [{"$ref": "#/$defs/Pay"}, {"type": "null"}]}));
    nested["$defs"] = json!({"Pay": taking("amount", json!({"type": "number", "default": 1}))});
    assert_asks("{pay.amount: {gt: 100}}", &nested, &[(r#"{"pay": {}}"#, false), ("{}", true)]);

    let disagreeing = json!({"anyOf": [with_default("dev"), with_default("main")]});
    assert_asks("{branch: [main]}", &disagreeing, &[("{}", true)]);
}

#[test]
fn a_path_goes_into_mappings_and_lists() {
    let cases = [
        (r#"{"items": {"price": 5}}"#, false),
        (r#"{"items": [{"price": 5}, {"price": 6}]}"#, false),
        (r#"{"items.price": 5}"#, false),
        (r#"{"items": [{"price": 5}, {"price": 500}]}"#, true),
        (r#"{"items": [{"price": 5}, {}]}"#, true),
        (r#"{"items": "{\"price\": 5}"}"#, true),
        (r#"{"items.price": 5, "items": {"price": 500}}"#, true),
    ];
    assert_asks("{items.price: {gt: 100}}", &json!({}), &cases);
    assert_asks("{to.0: [a]}", &json!({}), &[(r#"{"to": ["b", "a"]}"#, false), (r#"{"to": []}"#, true)]);
}

#[test]
fn a_rule_that_the_schema_cannot_meet_says_why_and_asks_every_time() {
    let mut closed = taking("amount", json!({"type": "number"}));
    closed["additionalProperties"] = false.into();
    for (when, schema, why) in [
        (r#"{n: [">100"]}"#, taking("n", json!({"type": "number"})), "as in {gt: 100}"),
        (r#"{n: ["<= 100"]}"#, taking("n", json!({"type": "string"})), "as in {gt: 100}"),
        ("{n: [5, many]}", taking("n", json!({"type": "integer"})), "is never text"),
        (
            "{n: {not: [5]}}",
            taking("n", json!({"type": "array", "items": {"type": "string"}})),
            "never a number",
        ),
        ("{n: {gt: 100}}", taking("n", json!({"type": ["string", "null"]})), "is never a number"),
        ("{n: {gt: 100}}", taking("n", json!({"type": "number", "maximum": 100})), "that side of 100"),
        ("{n: [mian]}", taking("n", json!({"enum": ["main", "dev"]})), "takes none of the values"),
        ("{n.x: [a]}", taking("n", json!({"type": "string"})), "takes no argument `n.x`"),
        ("{amont: {gt: 1}}", closed, "did you mean `amount`?"),
    ] {
        let obstacle = rule(when).obstacle(&schema).unwrap_or_default();
        assert!(obstacle.contains(why), "{when}: {obstacle}");
        assert_asks(when, &schema, &[(r#"{"n": 1, "amont": 0}"#, true), (r#"{"n": "dev"}"#, true)]);
    }
}

#[test]
fn a_rule_that_the_schema_can_meet_has_no_obstacle() {
    for (when, schema) in [
        ("{n: [MAIN, gone]}", taking("n", json!({"enum": ["main", "dev"]}))),
        ("{n: [a]}", taking("n", json!({"type": "array", "items": {"type": "string"}}))),
        ("{n: {gte: 100}}", taking("n", json!({"type": "integer", "maximum": 100}))),
        (r#"{n: [">100"]}"#, taking("n", json!({"enum": [">100", "<100"]}))),
        ("{a.b: [x]}", taking("a.b", json!({"type": "string"}))),
        ("{n.x: [a]}", json!({"properties": {"n": {"$ref": "#/properties/n"}}})),
    ] {
        assert_eq!(rule(when).obstacle(&schema), None, "{when}");
    }
}
