//! On whose behalf something is done.

use std::fmt;
use std::str::FromStr;

use crate::user::UserId;
use crate::{BadName, Name, Problem, as_text};

const TRIGGER: &str = "trigger:";
const USER: &str = "user:";

/// As text: `operator`, a member's name, `trigger:NAME` or `user:ID`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Principal {
    Operator,
    Member(Name),
    Trigger(Name),
    /// An end user, with a token of their own.
    User(UserId),
}

impl Principal {
    /// No member can have this name.
    pub const OPERATOR: &str = "operator";

    /// As a record that outlives an end user's erasure may name them.
    pub fn pseudonym(&self) -> String {
        match self {
            Self::User(user) => format!("{USER}{}", user.sha256()),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => formatter.write_str(Self::OPERATOR),
            Self::Member(name) => name.fmt(formatter),
            Self::Trigger(name) => write!(formatter, "{TRIGGER}{name}"),
            Self::User(user) => write!(formatter, "{USER}{user}"),
        }
    }
}

impl FromStr for Principal {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if let Some(user) = text.strip_prefix(USER) {
            return user.parse().map(Self::User);
        }
        let named = match text.strip_prefix(TRIGGER) {
            Some(name) => name.parse().map(Self::Trigger),
            None if text == Self::OPERATOR => Ok(Self::Operator),
            None => text.parse().map(Self::Member),
        };
        named.map_err(|error: BadName| Problem::invalid(error.to_string()))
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
