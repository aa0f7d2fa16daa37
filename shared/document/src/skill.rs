//! The front matter of a `SKILL.md`.
//!
//! Much of what is published is not YAML, since the programs that it was written for read it line by line.

use oa_domain::skill::split_front_matter;
use oa_domain::{Name, Problem};
use serde_json::Value;

/// The standard's limit, and oa's.
const ADVISED_CHARS: usize = 1024;
const DESCRIPTION_CHARS: usize = 4096;

pub struct FrontMatter {
    /// None when it has none that oa can use. The skill then goes by its folder's.
    pub name: Option<Name>,
    pub description: String,
}

pub fn read_front_matter(entry: &[u8]) -> Result<FrontMatter, Problem> {
    let text = str::from_utf8(entry).map_err(|_| Problem::invalid("save it as UTF-8"))?;
    let (yaml, _) = split_front_matter(text)
        .ok_or_else(|| Problem::invalid("it must start with a `description` between two lines of `---`"))?;
    let parsed = crate::parse(yaml.as_bytes()).unwrap_or_default();
    let field = |key| parsed[key].as_str().map_or_else(|| by_line(yaml, key), |text| Ok(text.trim().into()));
    let (name, description) = (field("name")?.parse().ok(), field("description")?);
    match description.chars().count() {
        0 => Err(Problem::invalid("missing field `description`")),
        1..=DESCRIPTION_CHARS => Ok(FrontMatter { name, description }),
        count => Err(Problem::invalid(format!(
            "description: has {count} characters; give 1 to {DESCRIPTION_CHARS}"
        ))),
    }
}

pub fn warnings(description: &str) -> Vec<String> {
    let count = description.chars().count();
    let long = format!(
        "description: has {count} characters, and is in every request; other programs take {ADVISED_CHARS}"
    );
    Vec::from_iter((count > ADVISED_CHARS).then_some(long))
}

/// One key with the lines up to the next: as YAML if that is text, and else as it stands.
fn by_line(yaml: &str, key: &str) -> Result<String, Problem> {
    let starts = |line: &&str| line.split_once(':').is_some_and(|(first, _)| first.trim_end() == key);
    if yaml.lines().filter(starts).count() > 1 {
        return Err(Problem::invalid(format!("{key}: is given twice; keep one")));
    }
    let mut lines = yaml.lines().skip_while(|line| !starts(line));
    let first = lines.next().unwrap_or_default();
    let is_a_key = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    let rest = lines.take_while(|line| {
        !line.starts_with('#') && !line.split_once(':').is_some_and(|(word, _)| is_a_key(word))
    });
    let entry = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n");
    match crate::parse(entry.as_bytes()).unwrap_or_default().get(key) {
        Some(Value::String(text)) => return Ok(text.trim().into()),
        Some(Value::Null) => return Ok(String::new()),
        _ => {}
    }
    let (_, written) = entry.split_once(':').unwrap_or_default();
    Ok(written.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(yaml: &str) -> Result<FrontMatter, Problem> {
        read_front_matter(format!("---\n{yaml}\n---\nBody").as_bytes())
    }

    #[test]
    fn front_matter_may_carry_other_keys_and_come_from_windows() {
        let text =
            "\u{feff}---\r\nname: pdf\r\nlicense: MIT\r\ndescription: >\r\n  Fills\r\n  forms\r\n---\r\nBody";
        let FrontMatter { name, description } = read_front_matter(text.as_bytes()).unwrap();
        assert_eq!((name.unwrap().as_str(), description.as_str()), ("pdf", "Fills forms"));
    }

    #[test]
    fn a_description_that_is_not_yaml_reads_as_it_stands() {
        for written in
            ["Drafts notes. Use when: tagged", "[beta] Drafts", "\"Notes\" drafted", "Fixes #12", "`x` @y"]
        {
            let FrontMatter { name, description } =
                read(&format!("name: a\ndescription: {written}\nx: 1")).unwrap();
            assert_eq!((name.unwrap().as_str(), description.as_str()), ("a", written));
        }
        assert_eq!(
            read("description: Drafts.\n  Use when: tagged").unwrap().description,
            "Drafts. Use when: tagged"
        );
        assert_eq!(read("description: Drafts\nnotes\nx: 1").unwrap().description, "Drafts notes");
        assert_eq!(read("hint: [a] [b]\ndescription: 'It''s quoted'").unwrap().description, "It's quoted");
    }

    #[test]
    fn a_name_may_be_missing_and_a_description_may_not() {
        assert!(
            ["", "name: PDF Tools\n"]
                .iter()
                .all(|name| read(&format!("{name}description: a")).unwrap().name.is_none())
        );
        for yaml in ["name: a", "description:", "description: a\ndescription: b"] {
            assert!(read(yaml).is_err_and(|problem| problem.detail.contains("description")), "{yaml}");
        }
    }
}
