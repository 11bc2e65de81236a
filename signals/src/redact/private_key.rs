//! Follows a PEM private key from its `BEGIN` line. The body's lines may carry a log prefix, and
//! the key may be cut short, so each line is judged by itself.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex_automata::meta::Regex;

use super::Span;
use super::compile;

/// An encrypted key has a few header lines before its body.
const HEADER_LINES: u8 = 4;

#[derive(Clone, Copy, Default)]
pub(super) enum KeyBlock {
    #[default]
    Outside,
    Headers(u8),
    Body,
}

impl KeyBlock {
    /// Starts a key at its `BEGIN` marker, and returns where it ends in `text`.
    pub(super) fn begin(
        &mut self,
        text: &[u8],
        marker: Range<usize>,
        spans: &mut Vec<Span>,
    ) -> usize {
        *self = Self::Headers(0);
        let first = spans.len();
        let end = self.follow(text, marker.end, spans);
        if let Some(span) = spans.get_mut(first) {
            span.context = marker.start;
        }
        end
    }

    /// Goes on with a key that began in earlier text.
    pub(super) fn resume(&mut self, text: &[u8], spans: &mut Vec<Span>) -> usize {
        self.follow(text, 0, spans)
    }

    fn follow(&mut self, text: &[u8], mut at: usize, spans: &mut Vec<Span>) -> usize {
        static STOP: LazyLock<Regex> = LazyLock::new(|| compile(&["\n|-----END"]));
        while at < text.len() && !matches!(self, Self::Outside) {
            let end = STOP.find(&text[at..]).map_or(text.len(), |stop| at + stop.start());
            let closed = text.get(end) == Some(&b'-');
            let secret = self.line(&text[at..end], closed);
            spans.extend(secret.map(|secret| Span::bare(at + secret.start..at + secret.end)));
            if closed {
                *self = Self::Outside;
            }
            at = end + 1;
        }
        at
    }

    fn line(&mut self, line: &[u8], closed: bool) -> Option<Range<usize>> {
        static RUN: LazyLock<Regex> =
            LazyLock::new(|| compile(&[r"[A-Za-z0-9+/=]{20,}|^[A-Za-z0-9+/=]+\r?$"]));
        static TAIL: LazyLock<Regex> =
            LazyLock::new(|| compile(&[r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]="]));
        let header = memmem::find(line, b"DEK-Info:").is_some();
        let mut runs = RUN.find_iter(line).filter(|_| !header);
        if let Some(first) = runs.next() {
            *self = Self::Body;
            let last = if closed { line.len() } else { runs.last().unwrap_or(first).end() };
            return Some(first.start()..line[..last].trim_ascii_end().len());
        }
        let before = *self;
        *self = match before {
            Self::Headers(seen) if seen < HEADER_LINES => Self::Headers(seen + 1),
            _ => Self::Outside,
        };
        match before {
            Self::Body => TAIL.find_iter(line).last().map(|tail| tail.range()),
            Self::Headers(0) if closed && line.iter().any(u8::is_ascii_alphanumeric) => {
                Some(0..line.len())
            }
            _ => None,
        }
    }
}
