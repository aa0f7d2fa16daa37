//! The front matter of a `SKILL.md`.

use oa_domain::skill::split_front_matter;
use oa_domain::{Name, Problem};
use serde::Deserialize;

const DESCRIPTION_CHARS: usize = 1024;

/// Published skills carry other keys too.
#[derive(Deserialize)]
pub struct FrontMatter {
    pub name: Name,
    pub description: String,
}

pub fn read_front_matter(entry: &[u8]) -> Result<FrontMatter, Problem> {
    let text = str::from_utf8(entry).map_err(|_| Problem::invalid("save it as UTF-8"))?;
    let (yaml, _) = split_front_matter(text).ok_or_else(|| {
        Problem::invalid("it must start with `name` and `description` between two lines of `---`")
    })?;
    // The blank line stands for the fence, so that a syntax error gives the file's own line.
    let FrontMatter { name, description } = crate::read(format!("\n{yaml}").as_bytes())?;
    match description.trim().chars().count() {
        1..=DESCRIPTION_CHARS => Ok(FrontMatter { name, description: description.trim().into() }),
        count => Err(Problem::invalid(format!(
            "description: has {count} characters; give 1 to {DESCRIPTION_CHARS}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_may_carry_other_keys_and_come_from_windows() {
        let text =
            "\u{feff}---\r\nname: pdf\r\nlicense: MIT\r\ndescription: >\r\n  Fills\r\n  forms\r\n---\r\nBody";
        let FrontMatter { name, description } = read_front_matter(text.as_bytes()).unwrap();
        assert_eq!((name.as_str(), description.as_str()), ("pdf", "Fills forms"));
    }

    #[test]
    fn a_syntax_error_in_front_matter_gives_the_line_of_the_file() {
        let problem =
            read_front_matter(b"---\nname: pdf\ndescription: Use when: forms\n---\n").err().unwrap();
        assert!(problem.detail.contains("line 3"), "{problem}");
    }
}
