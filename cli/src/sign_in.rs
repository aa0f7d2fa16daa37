//! The end of a sign-in: the one-time code, which the browser brings back in an address.

use url::{Url, form_urlencoded};

use crate::error::{Error, Result};
use crate::terminal::{BOLD, PLAIN, Styled, one_line};

mod listener;

pub use listener::Listener;

/// The link has a line to itself, so that it can be copied whole.
pub fn invitation(server: &str, link: &str) -> Styled {
    Styled::new(BOLD, format!("Open this link to sign in to {server}:"))
        .then(PLAIN, format!("\n  {}", one_line(link, usize::MAX)))
        .line()
}

/// Takes the code itself, or the address at which the browser ended.
pub fn code_in(pasted: &str) -> Result<String> {
    let pasted = pasted.trim();
    if !pasted.contains(['?', '/']) {
        return Ok(pasted.into());
    }
    // A browser may show an address without its scheme.
    let url = Url::parse(pasted).or_else(|_| Url::parse(&format!("http://{pasted}"))).ok();
    // The console has its query in the fragment.
    let queries = url.iter().flat_map(|url| {
        url.query().into_iter().chain(url.fragment().and_then(|it| it.split_once('?')).map(|it| it.1))
    });
    let pairs: Vec<_> = queries.flat_map(|query| form_urlencoded::parse(query.as_bytes())).collect();
    let field = |name: &str| pairs.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.to_string());
    match (field("error"), field("code")) {
        (Some(error), _) => Err(Error::invalid(format!("the sign-in failed: {}", one_line(&error, 300)))),
        (None, Some(code)) => Ok(code),
        (None, None) => {
            Err(Error::invalid("that address has no `code`; paste the one at which the browser ended"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_is_found_in_whatever_is_pasted() {
        for pasted in [
            " a-b \r",
            "https://shop.example/back?page=1&code=a%2Db&wait=w",
            "http://127.0.0.1:8787/#/sign-in?team=t&code=a-b",
            "127.0.0.1:4000/back?code=a-b",
            "localhost:4000/back?code=a-b",
        ] {
            assert_eq!(code_in(pasted).unwrap(), "a-b", "{pasted}");
        }
        assert!(
            code_in("https://shop.example/?error=access_denied").unwrap_err().to_string().contains("denied")
        );
        assert!(code_in("https://shop.example/authorize?code_challenge=x").is_err());
    }
}
