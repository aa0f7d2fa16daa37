//! The one place that blanks secrets. Servers quote the credentials that they refuse, often escaped.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};
use memchr::memmem;

mod parts;
mod unescape;

pub use parts::names_a_credential;
use unescape::Unescaped;

/// Shorter values, such as a header's `1` or `eu`, would blank out ordinary words and protect nothing.
const SHORTEST_SECRET: usize = 4;
/// The same for a line of a long key, and for a secret in base64.
const SHORTEST_PIECE: usize = 12;
/// A URL in a vendor's JSON, in a gateway's JSON, in a plugin's message.
const LAYERS: usize = 4;

/// `text` without the secrets. Scrub before cutting text short, or half a secret can remain.
pub fn scrub<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut spellings: Vec<_> = secrets.into_iter().flat_map(spellings).collect();
    spellings.sort();
    spellings.dedup();
    if spellings.is_empty() {
        return text.into();
    }
    let mut found = find(text.as_bytes(), &spellings, LAYERS);
    found.sort_by_key(|place| place.start);
    let (mut scrubbed, mut copied) = (String::with_capacity(text.len()), 0);
    for Range { start, end } in found {
        if start >= copied {
            scrubbed.extend([&text[copied..text.floor_char_boundary(start)], "[secret]"]);
        }
        copied = copied.max(text.ceil_char_boundary(end));
    }
    scrubbed + &text[copied..]
}

/// What to look for, in text from which escapes are taken a layer at a time.
fn spellings(secret: &str) -> Vec<Vec<u8>> {
    let secret = secret.trim();
    let parts::Parts { credentials, lines } = parts::of(secret);
    let whole = credentials.iter().map(String::as_str).chain([secret]).flat_map(|it| {
        // A header's secret is often `Bearer VALUE`, and the server quotes only the value.
        let value = it.split_whitespace().next_back().unwrap_or_default();
        [it.to_owned(), value.to_owned(), it.replace(' ', "+")]
    });
    let pieces = lines.into_iter().chain(in_base64(secret)).filter(|it| it.len() >= SHORTEST_PIECE);
    let written = whole.filter(|it| it.len() >= SHORTEST_SECRET).chain(pieces);
    // What looks like an escape in the secret itself is undone along with those around it.
    let unescaped =
        |bytes: &Vec<u8>| Unescaped::of(bytes).map(|it| it.bytes).filter(|it| it.len() >= SHORTEST_SECRET);
    written.flat_map(|it| std::iter::successors(Some(it.into_bytes()), unescaped).take(LAYERS)).collect()
}

/// As in `Basic` authentication: the characters that are the secret's alone, wherever in a group of three it starts.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    (0..3).filter_map(|skipped| secret.as_bytes().get(skipped..)).map(|bytes| {
        let mut encoded = BASE64_STANDARD_NO_PAD.encode(bytes);
        encoded.truncate(bytes.len() * 8 / 6);
        encoded
    })
}

fn find(text: &[u8], spellings: &[Vec<u8>], layers: usize) -> Vec<Range<usize>> {
    let places =
        spellings.iter().flat_map(|it| memmem::find_iter(text, it).map(|start| start..start + it.len()));
    let mut found: Vec<_> = places.collect();
    if layers > 0
        && let Some(inner) = Unescaped::of(text)
    {
        let within = find(&inner.bytes, spellings, layers - 1);
        found
            .extend(within.into_iter().map(|place| inner.source_of(place.start)..inner.source_of(place.end)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_removed_with_or_without_its_scheme() {
        let text = "key-1 and key-123 are wrong, as is tok-9, in eu";
        assert_eq!(
            scrub(text, ["key-1", "key-123", "Bearer tok-9", "eu", ""]),
            "[secret] and [secret] are wrong, as is [secret], in eu"
        );
    }

    #[test]
    fn a_secret_is_removed_however_it_is_escaped() {
        for quoted in [
            r"AbC\/dEf+GhI=",
            r"AbC/dEf\u002BGhI\u003d",
            r"AbC\\\/dEf+GhI=",
            "AbC%2FdEf%2BGhI%3D",
            "AbC/dEf%2bGhI%3d",
            "AbC%252FdEf%252BGhI%253D",
            r"AbC\/dEf%2BGhI%3D",
            "AbC&#x2F;dEf&#43;GhI=",
        ] {
            let text = format!(r"é\n100% bad: {quoted}\u00e9 &amp; more");
            assert_eq!(scrub(&text, ["AbC/dEf+GhI="]), r"é\n100% bad: [secret]\u00e9 &amp; more", "{quoted}");
        }
    }

    #[test]
    fn the_credentials_inside_a_secret_are_removed_and_its_other_parts_stay() {
        for (secret, said, shown) in [
            (
                "postgres://app:S3cret%21@db.invalid/x",
                "password=S3cret! on db.invalid",
                "password=[secret] on db.invalid",
            ),
            ("https://h.invalid/?region=west&api_key=k-1234", "west, k-1234", "west, [secret]"),
            ("Server=db;User=app;Password=hunter2;", "app hunter2", "app [secret]"),
            (
                r#"{"Authorization": "Bearer ntn_12", "Version": "2022-06"}"#,
                "ntn_12 2022-06",
                "[secret] 2022-06",
            ),
            (
                "{\n  \"project_id\": \"acme-prod\",\n  \"private_key\": \"MIIEvQIBADANBg\\nkqhkiG9w0BAQEF\"\n}",
                "\"project_id\": \"acme-prod\",\nkqhkiG9w0BAQEF",
                "\"project_id\": \"acme-prod\",\n[secret]",
            ),
        ] {
            assert_eq!(scrub(said, [secret]), shown);
        }
    }

    #[test]
    fn a_secret_may_hold_anything_that_gets_escaped() {
        let secret = "p\"ä\\n%41 &amp;🙂";
        let json = serde_json::to_string(secret).unwrap();
        let ascii = json.replace('ä', r"\u00e4").replace('🙂', r"\ud83d\ude42");
        let form =
            format!("\"{}\"", url::form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>());
        for quoted in [json, ascii, form] {
            assert_eq!(scrub(&quoted, [secret]), "\"[secret]\"", "{quoted}");
        }
    }

    #[test]
    fn a_secret_is_removed_from_basic_authentication_and_line_by_line() {
        for user in ["a:", "ab:", "abc:"] {
            let header = BASE64_STANDARD_NO_PAD.encode(format!("{user}0123456789abcdefghij"));
            let left = scrub(&header, ["0123456789abcdefghij"]).replace("[secret]", "");
            assert!(left.len() <= user.len() * 2 + 2, "{left}");
        }
        let key = "MIIEvQIBADANBgkqhkiG\n9w0BAQEFAASCBKcwggSj\nAgEAAoIBAQC7";
        assert_eq!(scrub("> MIIEvQIBADANBgkqhkiG\n> 9w0BAQEFAASCBKcwggSj", [key]), "> [secret]\n> [secret]");
    }
}
