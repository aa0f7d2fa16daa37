//! Reasoning that a server has left in a reply's text.

const TAGS: [(&str, &str); 5] = [
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
];

/// The reasoning and the answer, if the text begins with the one. `is_unopened` is for a model whose template
/// writes the opening tag itself.
pub(crate) fn split(text: &str, is_unopened: bool) -> Option<(&str, &str)> {
    let opened = TAGS.iter().find_map(|(open, close)| Some((text.trim_start().strip_prefix(open)?, close)));
    let (thought, answer) = match opened {
        Some((rest, close)) => rest.split_once(close).unwrap_or((rest, "")),
        None => text.split_once("</think>").filter(|(before, after)| {
            // An answer about such tags has both, or quotes them.
            let is_quoted = before.contains("<think>") || before.matches('`').count() % 2 == 1;
            !is_quoted
                && (is_unopened || (after.starts_with('\n') && (before.is_empty() || before.ends_with('\n'))))
        })?,
    };
    Some((thought.trim(), answer.trim_start()))
}

/// What of a reply's start is sure to be its answer.
pub(crate) fn answer_so_far(text: &str, is_unopened: bool) -> &str {
    match split(text, is_unopened) {
        Some((_, answer)) => answer,
        None if is_unopened || TAGS.iter().any(|(open, _)| open.starts_with(text.trim_start())) => "",
        None => text,
    }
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
            assert_eq!(split(text, false), Some(("Hm.", "4")), "{text}");
        }
        assert_eq!(split("Hm.</think>4", true), Some(("Hm.", "4")));
        assert_eq!(split("<think>Hm.", false), Some(("Hm.", "")));
    }

    #[test]
    fn an_answer_that_mentions_the_tags_is_whole() {
        for text in ["It writes <think>x</think> first.", "It ends with </think> too.", "```\n</think>\n```"]
        {
            assert_eq!(split(text, false), None, "{text}");
        }
    }

    #[test]
    fn no_start_of_a_stream_shows_its_reasoning() {
        let text = " <think>Hm.</think> Four";
        assert!((0..=text.len()).all(|end| "Four".starts_with(answer_so_far(&text[..end], false))));
    }
}
