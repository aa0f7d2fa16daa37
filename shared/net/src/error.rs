//! How a request fails. No message holds a URL's path or query, or a header's value.

use std::error::Error;
use std::net::IpAddr;

use oa_domain::limits::{KIB, MIB};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NetError {
    /// The URL, a header or the certificates cannot be used.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "{host} is at {address}, which is not a public address; \
         the operator can allow its range with --allow-net or the stack's AllowNet"
    )]
    Blocked { host: String, address: IpAddr },
    #[error("{0} is not among the hosts that may be fetched")]
    HostNotListed(String),
    #[error("could not connect to {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("{0}")]
    Redirect(String),
    #[error("{0} did not answer in time")]
    Timeout(String),
    #[error("the connection to {host} broke: {cause}")]
    Broken { host: String, cause: String },
    #[error("the reply is larger than the limit of {}", size(*.limit))]
    TooLarge { limit: usize },
    #[error("the reply is encoded as {0:?}; oa reads up to three layers of gzip, deflate, br and zstd")]
    Encoded(String),
}

impl NetError {
    /// Whether the same request could succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Timeout(_) | Self::Broken { .. })
    }

    /// Whether the server may have acted on the request.
    pub fn may_have_arrived(&self) -> bool {
        matches!(
            self,
            Self::Timeout(_)
                | Self::Broken { .. }
                | Self::TooLarge { .. }
                | Self::Encoded(_)
                | Self::Redirect(_)
        )
    }

    pub(crate) fn of(error: reqwest::Error, host: &str) -> Self {
        let error = error.without_url();
        let causes =
            || std::iter::successors(Some(&error as &(dyn Error + 'static)), |&cause| cause.source());
        if let Some(refusal) = causes().find_map(|cause| cause.downcast_ref::<Self>()) {
            return refusal.clone();
        }
        let (host, cause) = (host.to_owned(), causes().last().map(ToString::to_string).unwrap_or_default());
        if error.is_connect() {
            Self::Unreachable { host, cause }
        } else if error.is_timeout() {
            Self::Timeout(host)
        } else {
            Self::Broken { host, cause }
        }
    }
}

fn size(bytes: usize) -> String {
    match bytes {
        _ if bytes.is_multiple_of(MIB) => format!("{} MiB", bytes / MIB),
        _ if bytes.is_multiple_of(KIB) => format!("{} KiB", bytes / KIB),
        _ => format!("{bytes} bytes"),
    }
}
