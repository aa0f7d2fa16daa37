//! What holds for any document.

use oa_domain::agent::AgentRequest;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::Value;

const YAML_SOUP: &str =
    r#"(name|model|skills|p/m|: |- |\n|\n  |&a |\*a|<<|---|1\.0|[\[\]{},#|>'"?!é ]){0,24}"#;

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::from),
        (-1e9f64..1e9f64).prop_map(Value::from),
        ".{0,8}".prop_map(Value::String),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::Array),
            btree_map(".{0,4}", inner, 0..4).prop_map(|fields| Value::Object(fields.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn json_reads_back_as_the_value_that_was_written(value in values()) {
        assert_eq!(crate::parse(value.to_string().as_bytes()), Ok(value));
    }

    #[test]
    fn any_file_is_an_agent_or_the_senders_mistake(soup in YAML_SOUP, bytes in vec(any::<u8>(), 0..32)) {
        for file in [soup.into_bytes(), bytes] {
            if let Err(problem) = crate::read::<AgentRequest>(&file) {
                assert!(problem.code.status() < 500 && !problem.detail.is_empty());
            }
        }
    }

    #[test]
    fn no_number_is_lost_however_it_and_its_neighbours_are_written(
        numbers in vec((1u32..1000, r"(\.0){0,1}"), 3),
    ) {
        let written: Vec<String> = numbers.iter().map(|(number, end)| format!("{number}{end}")).collect();
        let (steps, budget, tokens) = (&written[0], &written[1], &written[2]);
        let file = format!(
            "name: a\nskills:\nmax_steps: {steps}\ntoken_budget: {budget}\nmodel: {{name: p/m, max_tokens: {tokens}}}"
        );
        let agent: AgentRequest = crate::read(file.as_bytes()).unwrap();
        assert_eq!(agent.max_steps, numbers[0].0);
        assert_eq!(agent.token_budget, u64::from(numbers[1].0));
        assert_eq!(agent.model.params.max_tokens, Some(numbers[2].0));
    }

}
