//! Finds prose that YAML has cut short at a `#`, as in `Post it to #releases`.

use serde_saphyr::granit_parser::{Event, Parser};

use oa_domain::Problem;

/// Under these keys even one word, or none, is the start of a sentence.
const PROSE_KEYS: [&str; 3] = ["description", "input", "instructions"];

/// The last key, whose value is being read.
#[derive(Clone, Copy, Default)]
struct Key<'a> {
    is_for_prose: bool,
    line: usize,
    column: usize,
    /// The text from its colon on.
    rest: &'a str,
}

/// `yaml` has parsed. A comment with a space after its `#` is taken to be meant.
pub(super) fn check(yaml: &str) -> Result<(), Problem> {
    if !yaml.contains('#') {
        return Ok(());
    }
    let mut key = Key::default();
    for (event, span) in Parser::new_from_str(yaml).map_while(Result::ok) {
        let Some((text, style)) = event.scalar() else {
            if matches!(event, Event::MappingEnd { .. }) {
                key = Key::default();
            }
            continue;
        };
        let after = span.byte_range().and_then(|range| yaml.get(range.end..)).unwrap_or_default();
        let is_empty = span.is_empty() || span.slice(yaml) != Some(text) && text == "~";
        if let Some(rest) = skip_blanks(after).strip_prefix(':').filter(|_| !is_empty) {
            let (line, column) = (span.start.line(), span.start.col());
            key = Key { is_for_prose: PROSE_KEYS.contains(&text), line, column, rest };
        } else if style.is_plain() && (key.is_for_prose || is_prose(text)) {
            let (line, after) = if is_empty { (key.line, key.rest) } else { (span.end.line(), after) };
            if let Some(below) = word_comment(after, key.column) {
                return Err(Problem::invalid(format!(
                    "line {}: `#` starts a comment there, so the rest of the text would be lost; put the text in \
                     quotes, or a space after the `#` if it is a comment",
                    line + below
                )));
            }
        }
    }
    Ok(())
}

fn skip_blanks(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

/// Several words, which a cron's fields are not.
fn is_prose(text: &str) -> bool {
    text.contains(char::is_whitespace)
        && text.contains(|c: char| c.is_alphabetic() && !c.is_ascii_uppercase())
}

/// How many lines down a `#word` is, if one comes next: on this line, or where the text would wrap to.
fn word_comment(after: &str, key_column: usize) -> Option<usize> {
    let is_word = |text: &str| {
        skip_blanks(text).strip_prefix('#').is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace()))
    };
    if !skip_blanks(after).starts_with(['\r', '\n']) {
        return is_word(after).then_some(0);
    }
    let is_spacing = |line: &str| matches!(line.trim(), "" | "#") || skip_blanks(line).starts_with("# ");
    let (below, line) = after.lines().enumerate().find(|(_, line)| !is_spacing(line))?;
    // A list's entries are indented past their key too, and one of them may be commented out.
    let is_wrapped =
        line.len() - skip_blanks(line).len() > key_column && !skip_blanks(line).starts_with("#-");
    (is_wrapped && is_word(line)).then_some(below)
}

#[cfg(test)]
mod tests {
    use crate::parse;

    #[test]
    fn prose_that_a_comment_would_cut_short_is_refused_at_its_line() {
        for (yaml, line) in [
            ("name: a\ninstructions: Post the summary to #releases and never to customers\n", 2),
            ("name: é\r\ndescription: Watches\t#alerts\r\n", 2),
            ("description: #releases only\nname: a", 1),
            ("name: a\ninstructions: #1 rule is to be kind", 2),
            ("instructions: Be brief.\n  Fix issue #42 first", 2),
            ("instructions: Post the summary to\n  #releases and never to customers\n", 2),
            ("instructions:\n  Be brief.\n\n  # why\n  #releases is for summaries\n", 5),
            ("schema:\n  title: The number in #channel", 2),
            ("stop:\n  - that is all #done", 2),
        ] {
            let windows = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            for file in [yaml.as_bytes().to_vec(), format!("\u{feff}{yaml}").into_bytes(), windows] {
                let detail = parse(&file).expect_err(yaml).detail;
                assert!(
                    detail.starts_with(&format!("line {line}: ")) && detail.contains("in quotes"),
                    "{detail}"
                );
            }
        }
    }

    #[test]
    fn a_comment_that_cuts_nothing_is_left_alone() {
        for yaml in [
            "instructions: Post the summary # to whom?",
            "instructions: 'Post it to #releases' #quoted",
            "instructions: | #block\n  Post it to #releases\n",
            "instructions: Use C# and see issue#4",
            "instructions: Be brief\n#skills: [pdf]\n",
            "instructions: #see below\n  Be brief\n",
            "model: p/m #fast\nmax_steps: 5 #enough\nskills: #none yet\n",
            "cron: 0 17 * * MON-FRI #weekdays",
            "stop:\n  - that is all\n  #- done\n",
            "#Triage\n---\ndescription:\n#none\n",
        ] {
            assert!(parse(yaml.as_bytes()).is_ok(), "{yaml}");
        }
    }
}
