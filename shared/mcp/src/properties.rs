//! What holds for anything that a server can send.

use std::collections::BTreeSet;

use oa_source::Listing;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::output;

const KEYS: &str = "type|text|data|blob|mimeType|resource|name|inputSchema|annotations";
const WORDS: &str = "text|image|resource|resource_link|object|image/png|text/plain|aGk=|é| ";

/// Objects with the protocol's own keys and words, in any arrangement.
fn objects() -> impl Strategy<Value = Value> {
    let leaf =
        prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::Bool), WORDS.prop_map(Value::String)];
    leaf.prop_recursive(3, 24, 5, |inner| {
        btree_map(KEYS, inner, 0..5).prop_map(|fields| Value::Object(fields.into_iter().collect()))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_result_tells_the_model_something(blocks in vec(objects(), 0..4), is_error in any::<bool>()) {
        let read = output::read(&json!({"content": blocks, "isError": is_error}));
        assert!(!read.text.trim().is_empty());
        assert_eq!(read.is_error, is_error);
    }

    #[test]
    fn any_list_gives_tools_with_their_own_names_that_take_objects(entries in vec(objects(), 0..6)) {
        let mut listing = Listing::default();
        assert_eq!(listing.add(json!({"tools": entries})), Ok(None));
        let tools = listing.finish();
        assert_eq!(tools.iter().map(|tool| &tool.name).collect::<BTreeSet<_>>().len(), tools.len());
        assert!(tools.iter().all(|tool| tool.input_schema["type"] == "object"));
    }
}
