//! Undoes what API Gateway does to a path.
//!
//! An HTTP API decodes the path, all but `%25`, before a function sees it. Read as a URL again, the
//! user `a#b` would be the user `a`, and so would `b/../a`.

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The path as its client sent it.
pub fn encoded_path(method: &Method, decoded: &str) -> String {
    let decoded = decoded.replace("%25", "%");
    let segments = match *decoded.splitn(5, '/').collect::<Vec<_>>() {
        ["", "teams", team, "users", rest] => {
            [&["", "teams", team, "users"], &*of_user(method, rest)].concat()
        }
        _ => decoded.split('/').collect(),
    };
    let encoded = segments.iter().map(|segment| utf8_percent_encode(segment, RESERVED).to_string());
    encoded.collect::<Vec<_>>().join("/")
}

/// A user's id may have slashes, so it is all that comes before the route's own end.
fn of_user<'a>(method: &Method, rest: &'a str) -> Vec<&'a str> {
    match (rest.strip_suffix("/tokens"), rest.split_once("/sign-ins/")) {
        (Some(id), _) if method == Method::POST => vec![id, "tokens"],
        (_, Some((id, name))) => vec![id, "sign-ins", name],
        _ => vec![rest],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_id_stays_one_segment_that_is_decoded_once() {
        for (method, decoded, sent) in [
            (Method::GET, "%2561", "%2561"),
            (Method::DELETE, "a#b", "a%23b"),
            (Method::DELETE, "a/tokens", "a%2Ftokens"),
            (Method::POST, "b/../a/tokens", "b%2F..%2Fa/tokens"),
            (Method::POST, "a/tokens/tokens", "a%2Ftokens/tokens"),
            (Method::DELETE, "https://id/é/sign-ins/crm", "https%3A%2F%2Fid%2F%C3%A9/sign-ins/crm"),
        ] {
            let path = encoded_path(&method, &format!("/teams/t/users/{decoded}"));
            assert_eq!(path, format!("/teams/t/users/{sent}"));
        }
    }

    #[test]
    fn other_paths_keep_their_segments() {
        assert_eq!(encoded_path(&Method::GET, "/"), "/");
        assert_eq!(encoded_path(&Method::GET, "/teams/t/x/a b/100%25.md"), "/teams/t/x/a%20b/100%25.md");
    }
}
