//! The URLs that users give.

use crate::Problem;
use crate::limits::KIB;

/// Every member can read a URL, so it must not hold a secret.
pub fn web_url(field: &str, text: &str) -> Result<url::Url, Problem> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let fault = match url {
        _ if text.len() > 2 * KIB => "is longer than the limit of 2 KiB",
        Some(url) if url.username().is_empty() && url.password().is_none() => return Ok(url),
        Some(_) => "holds a user name or password, which every member could read; give it as a secret",
        None => "must be a URL that starts with http:// or https://",
    };
    Err(Problem::invalid(format!("{field}: {fault}")))
}

pub fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether nobody on the way can read or change what is sent there.
pub fn is_protected(url: &url::Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}
