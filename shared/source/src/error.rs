//! How a call fails.

/// No message holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    /// The server's settings are at fault, or it is past a limit. Nothing was done.
    #[error("{0}")]
    Refused(String),
    /// The server could not be reached, or turned the request away. Nothing was done.
    #[error("{0}")]
    Unavailable(String),
    /// The server wants another token. Nothing was done.
    #[error("{text}")]
    Unauthorized { text: String, challenge: Challenge },
    /// The call was sent and no answer came that could be read.
    #[error("the call may or may not have taken effect: {0}")]
    OutcomeUnknown(String),
}

impl ToolError {
    pub fn map_text(self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Refused(text) => Self::Refused(change(&text)),
            Self::Unavailable(text) => Self::Unavailable(change(&text)),
            Self::OutcomeUnknown(text) => Self::OutcomeUnknown(change(&text)),
            Self::Unauthorized { text, challenge } => Self::Unauthorized { text: change(&text), challenge },
        }
    }

    /// For a request that changes nothing, so that its outcome cannot be in doubt.
    pub fn harmless(self) -> Self {
        match self {
            Self::OutcomeUnknown(text) => Self::Unavailable(text),
            other => other,
        }
    }
}

/// A server's `WWW-Authenticate`, which may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Challenge {
    BadToken(String),
    TooFewScopes(String),
}

impl Challenge {
    pub fn of(reply: &oa_net::Response) -> Option<Self> {
        let lines = reply.headers().get_all("www-authenticate").iter().filter_map(|line| line.to_str().ok());
        let header = Vec::from_iter(lines).join(", ");
        match reply.status().as_u16() {
            401 => Some(Self::BadToken(header)),
            403 if header.contains("insufficient_scope") => Some(Self::TooFewScopes(header)),
            _ => None,
        }
    }
}

impl From<oa_net::NetError> for ToolError {
    fn from(error: oa_net::NetError) -> Self {
        match error.to_string() {
            text if error.may_have_arrived() => Self::OutcomeUnknown(text),
            text if error.is_transient() => Self::Unavailable(text),
            text => Self::Refused(text),
        }
    }
}
