//! Reasoning that a server has left in a reply's text.

use oa_domain::model::Feature;

use crate::dialect::Rules;

const TAGS: [(&str, &str); 5] = [
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
];

/// Whether a model's reasoning has its opening tag. Some templates write that themselves.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    Written,
    Unwritten,
    Unknown,
}

impl Opening {
    pub fn of(rules: &Rules) -> Self {
        match rules.has(Feature::UnopenedThinking) {
            true => Self::Unwritten,
            false if rules.is_hosted_only => Self::Written,
            false => Self::Unknown,
        }
    }
}

/// The reasoning and the answer, if the text begins with the one.
pub(crate) fn split(text: &str, opening: Opening) -> Option<(&str, &str)> {
    let opened = TAGS.iter().find_map(|(open, close)| Some((text.trim_start().strip_prefix(open)?, close)));
    let (thought, answer) = match opened {
        Some((rest, close)) => rest.split_once(close).unwrap_or((rest, "")),
        None => text.split_once("</think>").filter(|(before, after)| {
            // An answer about such tags has both, or quotes them.
            let is_quoted = before.contains("<think>")
                || before.matches('`').count() % 2 == 1
                || before.starts_with("{\"");
            let is_alone = after.starts_with('\n') && (before.is_empty() || before.ends_with('\n'));
            !is_quoted && (opening == Opening::Unwritten || (opening == Opening::Unknown && is_alone))
        })?,
    };
    Some((thought.trim(), answer.trim_start()))
}

/// What of a reply's start is sure to be its answer.
pub(crate) fn answer_so_far(text: &str, opening: Opening) -> &str {
    match split(text, opening) {
        Some((_, answer)) => answer,
        None if opening == Opening::Unwritten
            || TAGS.iter().any(|(open, _)| open.starts_with(text.trim_start())) =>
        {
            ""
        }
        None => text,
    }
}

/// What of a reply's start is sure to be its reasoning.
pub(crate) fn thought_so_far(text: &str, opening: Opening) -> &str {
    let Some((thought, _)) = split(text, opening) else { return "" };
    let half_a_tag =
        |close: &str| close.char_indices().skip(1).find_map(|(end, _)| thought.strip_suffix(&close[..end]));
    TAGS.iter()
        .filter_map(|(_, close)| half_a_tag(close))
        .min_by_key(|rest| rest.len())
        .unwrap_or(thought)
        .trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_at_the_start_is_no_part_of_the_answer() {
        for text in [
            "<think>Hm.</think>4",
            "\n<think>\nHm.\n</think>\n\n4",
            "Hm.\n</think>\n4",
            "[THINK]Hm.[/THINK]4",
        ] {
            assert_eq!(split(text, Opening::Unknown), Some(("Hm.", "4")), "{text}");
        }
        assert_eq!(split("Hm.</think>4", Opening::Unwritten), Some(("Hm.", "4")));
        assert_eq!(split("<think>Hm.", Opening::Unknown), Some(("Hm.", "")));
    }

    #[test]
    fn an_answer_that_mentions_the_tags_is_whole() {
        assert_eq!(split("The log has\n</think>\nin it.", Opening::Written), None);
        assert_eq!(split(r#"{"tag": "</think>"}"#, Opening::Unwritten), None);
        for text in ["It writes <think>x</think> first.", "It ends with </think> too.", "```\n</think>\n```"]
        {
            assert_eq!(split(text, Opening::Unknown), None, "{text}");
        }
    }

    #[test]
    fn no_start_of_a_stream_shows_a_tag_as_reasoning() {
        let text = " <think>\nHm.\n</think> Four";
        assert!(
            (0..=text.len()).all(|end| "Hm.".starts_with(thought_so_far(&text[..end], Opening::Unknown)))
        );
        assert_eq!(thought_so_far("<think>Hm.", Opening::Unknown), "Hm.");
    }

    #[test]
    fn no_start_of_a_stream_shows_its_reasoning() {
        let text = " <think>Hm.</think> Four";
        assert!(
            (0..=text.len()).all(|end| "Four".starts_with(answer_so_far(&text[..end], Opening::Unknown)))
        );
    }
}
