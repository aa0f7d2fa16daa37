//! Cutting and comparing text.

use std::borrow::Cow;

/// The longest start of `text` that fits in `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `text`, or its first `bytes` and an ellipsis.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", head(text, bytes)).into() }
}

/// The known word that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 128).to_lowercase();
    known.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(&word, &candidate.to_lowercase()))
}

/// As [`nearest`], if that is near enough to have been meant.
pub fn meant<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 128).to_lowercase();
    let is_near = |candidate: &&str| {
        let candidate = candidate.to_lowercase();
        let (short, long) =
            if word.len() < candidate.len() { (&word, &candidate) } else { (&candidate, &word) };
        strsim::damerau_levenshtein(short, long) <= (long.len() / 3).max(1)
            || (short.len() > 2 && long.contains(short))
    };
    nearest(&word, known.into_iter().filter(is_near))
}

/// What to say after naming an unknown word: the one that was meant, or else those that are known.
pub fn remedy<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(known);
    match meant(word, known.iter().copied()) {
        Some(guess) => format!("did you mean `{guess}`?"),
        None if known.is_empty() => "there are none".into(),
        None => format!("the choices are {}", clip(&known.join(", "), 500)),
    }
}

/// The most that each may keep for all to fit in `room`, taking from the longest first.
pub fn fair_share(lengths: impl IntoIterator<Item = usize>, room: usize) -> usize {
    let (mut lengths, mut left) = (Vec::from_iter(lengths), room);
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = left / (lengths.len() - index);
        if *length > share {
            return share;
        }
        left -= length;
    }
    room
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_word_is_offered_as_the_one_that_was_meant() {
        let known = ["stream", "input", "apiKey"];
        for (word, guess) in
            [("inptu", "input"), ("API_KEY", "apiKey"), ("key", "apiKey"), ("streaming", "stream")]
        {
            assert_eq!(remedy(word, known), format!("did you mean `{guess}`?"));
        }
        assert_eq!(remedy("metadata", known), "the choices are stream, input, apiKey");
    }
}
