//! What holds for any input to this crate's parsers.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::Value;

use crate::agent::AgentRequest;
use crate::model::ModelName;
use crate::plugin::split_host;
use crate::skill::split_front_matter;
use crate::tool::{is_portable, offered_name};
use crate::{Name, RunId, Timestamp, WaitId, document};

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
        assert_eq!(document::parse(value.to_string().as_bytes()), Ok(value));
    }

    #[test]
    fn any_file_is_an_agent_or_the_senders_mistake(soup in YAML_SOUP, bytes in vec(any::<u8>(), 0..32)) {
        for file in [soup.into_bytes(), bytes] {
            if let Err(problem) = document::read::<AgentRequest>(&file) {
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
        let agent: AgentRequest = document::read(file.as_bytes()).unwrap();
        assert_eq!(agent.max_steps, numbers[0].0);
        assert_eq!(agent.token_budget, u64::from(numbers[1].0));
        assert_eq!(agent.model.params.max_tokens, Some(numbers[2].0));
    }

    #[test]
    fn front_matter_and_body_come_apart_as_they_were_joined(
        start in "(\u{feff}){0,1}",
        end in r"\r{0,1}\n",
        yaml in r"[a-z: é\n]{0,24}\n",
        body in r"[a-z](---|\n|é){0,8}",
    ) {
        let file = format!("{start}---{end}{yaml}---{end}{body}");
        assert_eq!(split_front_matter(&file), Some((yaml.as_str(), body.as_str())));
    }

    #[test]
    fn ids_and_times_read_back(bits in any::<u128>(), number in any::<u32>(), millis in 0i64..253_402_300_800_000) {
        let approval = WaitId { run: RunId(bits), number, is_approval: number % 2 == 0 };
        assert_eq!(approval.to_string().parse::<WaitId>(), Ok(approval));
        assert_eq!(approval.run.to_string().parse::<RunId>(), Ok(approval.run));
        assert_eq!(Timestamp(millis).to_string().parse::<Timestamp>(), Ok(Timestamp(millis)));
    }

    #[test]
    fn a_name_that_is_taken_is_kept_as_written(text in "[aB9_/ é-]{0,6}") {
        if let Ok(name) = text.parse::<Name>() {
            assert!(name.as_str() == text && !text.contains(['/', ' ', 'é']) && !text.contains("__"));
        }
        if let Ok(model) = text.parse::<ModelName>() {
            assert_eq!(model.to_string(), text);
        }
    }

    #[test]
    fn tools_that_differ_get_portable_names_that_differ(
        servers in vec("[a9]_{0,1}", 2),
        tools in vec("x{0,70}[a_.é]{1,3}", 2),
    ) {
        let offered = |n: usize| offered_name(&servers[n].parse().unwrap(), &tools[n]);
        assert!(is_portable(&offered(0)));
        assert_eq!(offered(0) == offered(1), servers[0] == servers[1] && tools[0] == tools[1]);
    }

    #[test]
    fn a_host_that_was_read_reads_back_as_itself(entry in r"[a-c0-9.:\[\]-]{0,12}") {
        if let Some((host, port)) = split_host(&entry) {
            let written = port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"));
            assert_eq!(split_host(&written), Some((host, port)));
        }
    }
}
