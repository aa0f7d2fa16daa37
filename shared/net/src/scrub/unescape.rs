//! Undoes one layer of JSON's, URLs' and HTML's escapes, and remembers where each byte came from.

const ENTITIES: [(&str, u8); 5] =
    [("amp", b'&'), ("apos", b'\''), ("gt", b'>'), ("lt", b'<'), ("quot", b'"')];
const LONGEST_ENTITY: usize = "&#x10FFFF;".len();

pub(super) struct Unescaped {
    pub bytes: Vec<u8>,
    /// For each escape, where it ends in `bytes` and in the source.
    ends: Vec<(usize, usize)>,
}

enum Meaning {
    Byte(u8),
    Char(char),
}

impl Unescaped {
    /// None when `source` has no escape.
    pub fn of(source: &[u8]) -> Option<Self> {
        let (mut bytes, mut ends, mut copied) = (Vec::new(), Vec::new(), 0);
        for start in memchr::memchr3_iter(b'\\', b'%', b'&', source) {
            let Some((meaning, length)) = escape(&source[start..]).filter(|_| start >= copied) else {
                continue;
            };
            bytes.extend(&source[copied..start]);
            match meaning {
                Meaning::Byte(byte) => bytes.push(byte),
                Meaning::Char(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
            copied = start + length;
            ends.push((bytes.len(), copied));
        }
        (copied > 0).then(|| {
            bytes.extend(&source[copied..]);
            Self { bytes, ends }
        })
    }

    pub fn source_of(&self, place: usize) -> usize {
        let before = &self.ends[..self.ends.partition_point(|(end, _)| *end <= place)];
        before.last().map_or(place, |(end, source_end)| source_end + (place - end))
    }
}

/// What the escape at the start of `text` stands for, and its length.
fn escape(text: &[u8]) -> Option<(Meaning, usize)> {
    let byte = |byte, length| Some((Meaning::Byte(byte), length));
    match text {
        [b'%', ..] => byte(digits(text.get(1..3)?, 16)? as u8, 3),
        [b'\\', b'u', ..] => {
            let unit = |at: usize| text.get(at..at + 6)?.strip_prefix(br"\u").and_then(|hex| digits(hex, 16));
            let c = char::decode_utf16([unit(0), unit(6)].into_iter().map_while(|it| Some(it? as u16)))
                .next()?
                .ok()?;
            Some((Meaning::Char(c), 6 * c.len_utf16()))
        }
        [b'\\', b'n', ..] => byte(b'\n', 2),
        [b'\\', b'r', ..] => byte(b'\r', 2),
        [b'\\', b't', ..] => byte(b'\t', 2),
        [b'\\', itself, ..] if itself.is_ascii_punctuation() => byte(*itself, 2),
        [b'&', rest @ ..] => {
            let name = &rest[..rest.iter().take(LONGEST_ENTITY).position(|byte| *byte == b';')?];
            let code = match name {
                [b'#', b'x' | b'X', hex @ ..] => digits(hex, 16)?,
                [b'#', decimal @ ..] => digits(decimal, 10)?,
                _ => ENTITIES.iter().find(|(known, _)| known.as_bytes() == name)?.1.into(),
            };
            Some((Meaning::Char(char::from_u32(code)?), name.len() + 2))
        }
        _ => None,
    }
}

fn digits(text: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(text).ok().filter(|text| !text.starts_with('+'))?, radix).ok()
}
