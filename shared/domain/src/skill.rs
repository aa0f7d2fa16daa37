//! Agent Skills folders.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const ENTRY_FILE: &str = "SKILL.md";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    pub description: String,
    /// By path inside the folder, with forward slashes. Includes [`ENTRY_FILE`].
    pub files: BTreeMap<String, SkillFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SkillFile {
    pub sha256: String,
    pub bytes: usize,
}

/// Splits a `SKILL.md` into its YAML front matter and its body.
pub fn split_front_matter(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().filter(|line| is_fence(line))?.len();
    let mut end = start;
    for line in lines {
        if is_fence(line) {
            return Some((&text[start..end], text[end + line.len()..].trim_start_matches(['\r', '\n'])));
        }
        end += line.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_found_in_a_file_saved_on_windows() {
        let text = "\u{feff}---\r\nname: a\r\n---\r\n\r\nBody\r\n---\r\n";
        assert_eq!(split_front_matter(text), Some(("name: a\r\n", "Body\r\n---\r\n")));
        assert_eq!(split_front_matter("---\nname: a\n"), None);
    }
}
