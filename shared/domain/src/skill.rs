//! Agent Skills folders.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::text::clip;

pub const ENTRY_FILE: &str = "SKILL.md";
const PATH_BYTES: usize = 255;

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

/// An export writes these paths to disk, so none may lead out of the folder on any system.
pub fn check_path(path: &str) -> Result<(), Problem> {
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..") && !part.contains(|c: char| c.is_control() || "\\:".contains(c))
    };
    if path.len() <= PATH_BYTES && path.split('/').all(is_plain) {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "files: {:?} is not a path inside the folder; use up to {PATH_BYTES} bytes, forward slashes, and no `..` or `:`",
        clip(path, 100)
    )))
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

    #[test]
    fn no_path_leads_out_of_the_folder() {
        for good in ["SKILL.md", "scripts/fill form.py", "参考/..notes"] {
            assert_eq!(check_path(good), Ok(()));
        }
        for bad in ["", "/a", "a/", "a//b", "../a", "a/./b", "a\\b", "C:a", "a\n", &"x".repeat(256)] {
            assert!(check_path(bad).is_err(), "{bad}");
        }
    }

    proptest::proptest! {
        #[test]
        fn a_path_that_is_taken_only_goes_down(path in r"(\.\.|[a./\\:é]){0,6}") {
            let goes_down = |part: std::path::Component<'_>| matches!(part, std::path::Component::Normal(_));
            assert!(check_path(&path).is_err() || std::path::Path::new(&path).components().all(goes_down));
        }
    }
}
