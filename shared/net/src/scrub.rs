//! Servers quote the credentials that they refuse.

/// Shorter values, such as a header's `1` or `eu`, would blank out ordinary words and protect nothing.
const SHORTEST_SECRET: usize = 4;

/// `text` without the secrets. Scrub before cutting text short, or half a secret can remain.
pub fn scrub<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    // A header's secret is often `Bearer VALUE`, and the server quotes only the value.
    let mut parts: Vec<_> = secrets
        .into_iter()
        .flat_map(|secret| [Some(secret.trim()), secret.split_whitespace().next_back()])
        .flatten()
        .filter(|part| part.len() >= SHORTEST_SECRET)
        .collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    parts.into_iter().fold(text.to_owned(), |text, part| text.replace(part, "[secret]"))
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
}
