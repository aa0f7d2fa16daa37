//! JSON as other programs write it.

use std::borrow::Cow;

/// Makes strict JSON of what scripts emit: half of a character that was cut becomes U+FFFD, `NaN` or `Infinity`
/// null, and a control character or a stray backslash in a string is escaped.
pub fn mend(written: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(written);
    let (bytes, mut mended) = (text.as_bytes(), String::new());
    let (mut at, mut copied, mut is_in_string) = (0, 0, false);
    while let Some(rest @ [first, ..]) = bytes.get(at..) {
        let (length, replacement) = match (first, is_in_string) {
            (b'"', _) => {
                is_in_string = !is_in_string;
                (1, None)
            }
            (b'\\', true) => match (escaped_unit(rest), rest.get(6..).and_then(escaped_unit)) {
                (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, None),
                (Some(0xD800..0xE000), _) => (6, Some("\u{fffd}".into())),
                (Some(_), _) => (6, None),
                _ if rest.get(1).is_some_and(|next| br#""\/bfnrt"#.contains(next)) => (2, None),
                _ => (1, Some(r"\\".into())),
            },
            (..b' ', true) => (1, Some(format!("\\u{first:04x}"))),
            (b'N' | b'I' | b'-', false) => ["NaN", "Infinity", "-Infinity"]
                .into_iter()
                .find(|word| rest.starts_with(word.as_bytes()))
                .map_or((1, None), |word| (word.len(), Some("null".into()))),
            _ => (1, None),
        };
        if let Some(replacement) = replacement {
            mended.extend([&text[copied..at], &replacement]);
            copied = at + length;
        }
        at += length;
    }
    if copied == 0 { text } else { (mended + &text[copied..]).into() }
}

fn escaped_unit(bytes: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(bytes.strip_prefix(br"\u")?.get(..4)?).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_cut_or_is_no_number_is_replaced() {
        for (written, mended) in [
            (&br#""shipped \ud83d""#[..], "\"shipped \u{fffd}\""),
            (br#""\ude00 \ud83d\ud83d\ude00""#, "\"\u{fffd} \u{fffd}\\ud83d\\ude00\""),
            (b"\"a\tC:\\Users\\u\"", r#""a\u0009C:\\Users\\u""#),
            (b"\"cut \xf0\x9f\"", "\"cut \u{fffd}\""),
            (br#"[NaN, -Infinity, -1, "NaN \\ud83d \""]"#, r#"[null, null, -1, "NaN \\ud83d \""]"#),
        ] {
            assert_eq!(mend(written), mended);
        }
    }

    proptest::proptest! {
        #[test]
        fn strict_json_is_left_as_it_is(text in r#"(NaN|\\|ud83d|"|é|😀){0,8}"#) {
            let json = serde_json::json!({&text: [text, -1]}).to_string();
            assert_eq!(mend(json.as_bytes()), json);
        }

        #[test]
        fn any_text_can_be_mended(text in r#"(NaN|\\|\\ud83d|u|"|é){0,8}"#) {
            assert_eq!(mend(mend(text.as_bytes()).as_bytes()).matches('é').count(), text.matches('é').count());
        }
    }
}
