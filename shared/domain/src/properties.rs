//! What holds for any input to this crate's parsers.

use proptest::collection::vec;
use proptest::prelude::*;

use crate::model::ModelName;
use crate::skill::split_front_matter;
use crate::tool::{is_portable, offered_name};
use crate::{Name, RunId, Timestamp, WaitId};

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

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

}
