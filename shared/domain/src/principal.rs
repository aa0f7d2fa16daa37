//! On whose behalf something is done.

use std::fmt;
use std::str::FromStr;

use crate::{BadName, Name, as_text};

const TRIGGER: &str = "trigger:";

/// As text: `operator`, a member's name, or `trigger:NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Principal {
    Operator,
    Member(Name),
    Trigger(Name),
}

impl Principal {
    /// No member can have this name.
    pub const OPERATOR: &str = "operator";
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => formatter.write_str(Self::OPERATOR),
            Self::Member(name) => name.fmt(formatter),
            Self::Trigger(name) => write!(formatter, "{TRIGGER}{name}"),
        }
    }
}

impl FromStr for Principal {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        match text.strip_prefix(TRIGGER) {
            Some(name) => name.parse().map(Self::Trigger),
            None if text == Self::OPERATOR => Ok(Self::Operator),
            None => text.parse().map(Self::Member),
        }
    }
}

as_text!(Principal, {"type": "string"});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_reads_back_from_its_text() {
        let ci: Name = "ci".parse().unwrap();
        for (text, principal) in [
            ("operator", Principal::Operator),
            ("ci", Principal::Member(ci.clone())),
            ("trigger:ci", Principal::Trigger(ci)),
        ] {
            assert_eq!(principal.to_string(), text);
            assert_eq!(text.parse::<Principal>().unwrap(), principal);
        }
    }
}
