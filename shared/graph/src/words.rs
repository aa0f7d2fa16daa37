//! From text to the terms that are matched.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

/// The hash of a word's stem.
pub(crate) type Term = u32;

/// English function words, sorted. Descriptions seldom use them and tasks always do, so counting
/// descriptions would take them for rare words.
#[rustfmt::skip]
const FUNCTION_WORDS: &[&str] = &[
    "a", "about", "above", "after", "again", "against", "all", "am", "an", "and", "any", "are", "as", "at",
    "be", "because", "been", "before", "being", "below", "between", "both", "but", "by", "can", "could", "d",
    "did", "do", "does", "doing", "down", "during", "each", "few", "for", "from", "further", "had", "has",
    "have", "having", "he", "her", "here", "hers", "him", "his", "how", "i", "if", "in", "into", "is", "it",
    "its", "just", "ll", "m", "me", "more", "most", "my", "no", "nor", "not", "now", "of", "off", "on", "once",
    "only", "or", "other", "our", "ours", "out", "over", "own", "re", "s", "same", "she", "should", "so",
    "some", "such", "t", "than", "that", "the", "their", "theirs", "them", "then", "there", "these", "they",
    "this", "those", "through", "to", "too", "under", "until", "up", "ve", "very", "was", "we", "were", "what",
    "when", "where", "which", "while", "who", "whom", "why", "will", "with", "would", "you", "your", "yours",
];

/// FNV-1a. Its values are stored, so it cannot be the standard library's, which may change.
pub(crate) fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

pub(crate) fn terms(text: &str) -> Vec<Term> {
    words(text).map(|(_, term)| term).collect()
}

/// `GitHub` gives `Git`, `Hub` and itself, so that it is found however it is written.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (&str, Term)> {
    let stemmer = Stemmer::create(Algorithm::English);
    let with_humps = |word| {
        let mut humps = humps(word);
        if humps.len() > 1 {
            humps.push(word);
        }
        humps
    };
    pieces(text).flat_map(with_humps).filter_map(move |word| {
        // The stemmer leaves the plural of a word with no vowel, such as `PDFs`, as it is.
        let bare = word.strip_suffix('s').filter(|rest| is_acronym(rest)).unwrap_or(word);
        let lower = bare.to_lowercase();
        let skipped = !is_acronym(bare) && FUNCTION_WORDS.binary_search(&lower.as_str()).is_ok();
        (!skipped).then(|| (word, hash(stemmer.stem(&lower).as_bytes())))
    })
}

/// An identifier as the words that an embedding model knows.
pub(crate) fn spaced(name: &str) -> String {
    pieces(name).flat_map(humps).collect::<Vec<_>>().join(" ")
}

fn is_acronym(word: &str) -> bool {
    word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let joins = |c: char| c.is_ascii_punctuation() || c == '’';
    text.unicode_words().flat_map(move |word| word.split(joins)).filter(|piece| !piece.is_empty())
}

/// Splits `parseHTMLPage` before `HTML` and before `Page`, and leaves `PDFs` whole.
fn humps(word: &str) -> Vec<&str> {
    let bytes = word.as_bytes();
    let lower = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
    let (mut humps, mut start) = (Vec::new(), 0);
    for at in 1..bytes.len() {
        let ends_acronym = bytes[at - 1].is_ascii_uppercase() && lower(at + 1) && lower(at + 2);
        if bytes[at].is_ascii_uppercase() && (lower(at - 1) || ends_acronym) {
            humps.push(&word[start..at]);
            start = at;
        }
    }
    humps.push(&word[start..]);
    humps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_matched_in_any_form_that_it_is_written_in() {
        let pairs = [
            ("refunding", "Refunds"),
            ("github", "GitHub"),
            ("issue", "create_issue"),
            ("html", "parseHTMLPage"),
            ("pdf", "PDFs"),
            ("customer", "customer’s"),
            ("IT", "the IT desk"),
            ("счёт", "Счёт"),
            ("票", "处理发票"),
        ];
        for (word, text) in pairs {
            assert!(terms(text).contains(&terms(word)[0]), "{word} in {text}");
        }
    }

    #[test]
    fn function_words_are_not_terms() {
        assert!(FUNCTION_WORDS.is_sorted());
        assert_eq!(terms("Can you do it for me?"), Vec::<Term>::new());
    }

    /// Stored shards hold these numbers: when they change, `Shard::LAYOUT` must.
    #[test]
    fn terms_are_the_same_in_every_release() {
        assert_eq!(hash(b"foobar"), 0xbf9c_f968);
        assert_eq!(terms("Routing invoices"), [hash(b"rout"), hash(b"invoic")]);
    }
}
