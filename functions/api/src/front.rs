//! What stands between the API and its callers, and so how long a reply may take.

use std::time::Duration;

use url::Url;

use crate::Host;

#[derive(Debug, Clone, PartialEq)]
pub enum Front {
    /// Nothing.
    Direct,
    /// An HTTP API, which sends a reply only when it is whole, and cuts it at 30 s.
    Buffered { stream_url: Option<Url> },
    /// A REST API that streams for 15 minutes, and cuts a reply that is silent for 5. `consoles` are the
    /// addresses of the pages that call it.
    Streaming { consoles: Vec<Url> },
}

/// For which a buffered request is held.
pub const LONGEST_WAIT: Duration = Duration::from_secs(25);

impl Front {
    pub(crate) fn host(&self) -> Host {
        if *self == Self::Direct { Host::Local } else { Host::Aws }
    }

    pub(crate) fn stream_url(&self) -> Option<&Url> {
        if let Self::Buffered { stream_url } = self { stream_url.as_ref() } else { None }
    }

    pub(crate) fn serves_console_at(&self, origin: &str) -> bool {
        matches!(self, Self::Streaming { consoles } if consoles.iter().any(|it| it.origin().ascii_serialization() == origin))
    }

    /// Of an event stream. Lambda is not told when a client leaves, and bills on, so there it is short.
    pub(crate) fn longest_stream(&self) -> Option<Duration> {
        match self {
            Self::Direct => None,
            Self::Buffered { .. } => Some(Duration::ZERO),
            Self::Streaming { .. } => Some(Duration::from_secs(60)),
        }
    }

    /// Of a front door's reply, which no client could resume.
    pub(crate) fn longest_reply(&self, is_streamed: bool) -> Option<Duration> {
        match self {
            Self::Direct => None,
            Self::Buffered { .. } => Some(LONGEST_WAIT),
            Self::Streaming { .. } => Some(Duration::from_secs(if is_streamed { 14 * 60 } else { 270 })),
        }
    }
}
