//! The text of one message, as a client that cannot take any back has been sent it.

use oa_domain::event::Delta;

#[derive(Default)]
pub struct Sent {
    text: String,
    /// The model request that is being written, and how far it has got.
    request: u32,
    written: usize,
}

#[derive(Debug, PartialEq)]
pub enum News {
    /// Perhaps nothing.
    More(String),
    /// A later attempt has written this, which does not begin with what was sent.
    Instead(String),
}

impl Sent {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn take(&mut self, delta: &Delta) -> News {
        if delta.request != self.request || delta.offset == 0 {
            (self.request, self.written) = (delta.request, 0);
        }
        // After a gap the rest comes with the whole reply.
        if delta.offset != self.written {
            return News::More(String::new());
        }
        self.written += delta.text.len();
        let ahead = self.text.get(delta.offset..).unwrap_or_default();
        if ahead.starts_with(&delta.text) {
            return News::More(String::new());
        }
        let more = delta.text.strip_prefix(ahead).map(str::to_owned);
        self.text.truncate(self.text.len() - ahead.len());
        self.text.push_str(&delta.text);
        more.map_or_else(|| News::Instead(self.text.clone()), News::More)
    }

    /// Takes the whole reply, and is then ready for the next.
    pub fn finish(&mut self, whole: &str) -> News {
        let sent = std::mem::take(self).text;
        let more = whole.strip_prefix(&sent).or_else(|| whole.trim_start().strip_prefix(sent.trim()));
        more.map_or_else(|| News::Instead(whole.into()), |more| News::More(more.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delta(request: u32, offset: usize, text: &str) -> Delta {
        Delta { request, offset, text: text.into() }
    }

    #[test]
    fn an_attempt_that_repeats_what_was_sent_adds_only_the_rest() {
        let mut sent = Sent::default();
        let deltas = [
            delta(1, 0, "Hé"),
            delta(1, 3, "llo"),
            delta(2, 0, "H"),
            delta(2, 1, "éllo w"),
            delta(2, 20, "lost"),
        ];
        assert_eq!(
            deltas.map(|it| sent.take(&it)),
            ["Hé", "llo", "", " w", ""].map(|it| News::More(it.into()))
        );
        assert_eq!(sent.finish("Héllo world"), News::More("orld".into()));
        assert_eq!(sent.finish("Next"), News::More("Next".into()));
    }

    #[test]
    fn one_that_differs_or_is_shorter_takes_its_place() {
        let mut sent = Sent::default();
        sent.take(&delta(1, 0, "It is 4"));
        sent.take(&delta(2, 0, "It "));
        assert_eq!(sent.take(&delta(2, 3, "was")), News::Instead("It was".into()));
        assert_eq!(sent.finish("It"), News::Instead("It".into()));
    }
}
