//! The names by which users address things.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{ResourceId, as_text, text};

/// A checked name. Names compare as written; [`Name::key`] is what makes them unique.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a valid name: use 1 to 64 ASCII letters, digits, `-` and `_`, \
     starting with a letter or digit and without `__`"
)]
pub struct BadName(String);

impl Name {
    /// The reserved name of the built-in agent.
    pub fn hub() -> Self {
        Self("hub".into())
    }

    /// For a name written in this crate, which a test holds to the rule.
    pub fn known(name: &'static str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn key(&self) -> String {
        self.0.to_ascii_lowercase()
    }

    /// Whether `other` names the same thing.
    pub fn is(&self, other: impl AsRef<str>) -> bool {
        self.0.eq_ignore_ascii_case(other.as_ref())
    }
}

impl FromStr for Name {
    type Err = BadName;

    fn from_str(name: &str) -> Result<Self, BadName> {
        let valid = name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
            && !name.contains("__");
        if valid { Ok(Self(name.into())) } else { Err(BadName(text::clip(name, 80).into())) }
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

as_text!(Name, {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"});

/// A name with the id that it had when it was bound, so that a later holder of the name is not it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bound {
    pub id: ResourceId,
    pub name: Name,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_the_published_form_are_taken() {
        for good in ["a", "9-lives_B", &"x".repeat(64)] {
            assert!(good.parse::<Name>().is_ok(), "{good}");
        }
        for bad in ["", "_a", "a__b", "a b", "é", "a/b", "a\n", &"x".repeat(65)] {
            assert!(bad.parse::<Name>().is_err(), "{bad}");
        }
    }
}
