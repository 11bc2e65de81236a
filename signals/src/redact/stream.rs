//! Redacts output that arrives in pieces. Whole lines leave at once; of a line that never ends,
//! only a window is held back.

use memchr::{memchr, memrchr};

use super::private_key::KeyBlock;
use super::{Redactor, write_replaced};

/// An unfinished line is held until it is this long.
const LONGEST_HELD: usize = 512 * 1024;
/// The end of an overlong line that is kept, in case a secret has begun in it.
const WINDOW: usize = 32 * 1024;

/// Redacts a stream of bytes in bounded memory. Bytes that are not UTF-8 pass through.
pub struct RedactingStream {
    redactor: Redactor,
    held: Vec<u8>,
    key: KeyBlock,
    /// A secret outgrew the window, so the rest of its line is dropped.
    dropping: bool,
}

impl RedactingStream {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self { redactor, held: Vec::new(), key: KeyBlock::default(), dropping: false }
    }

    /// Takes the next bytes, and appends to `out` what is now known to be safe.
    pub fn push(&mut self, chunk: &[u8], out: &mut Vec<u8>) {
        for mut piece in chunk.chunks(LONGEST_HELD) {
            if self.dropping {
                let Some(end) = memchr(b'\n', piece) else {
                    continue;
                };
                piece = &piece[end..];
                self.dropping = false;
            }
            if let Some(last) = memrchr(b'\n', piece) {
                self.held.extend_from_slice(&piece[..=last]);
                self.release_all(out);
                piece = &piece[last + 1..];
            }
            self.held.extend_from_slice(piece);
            if self.held.len() >= LONGEST_HELD {
                self.release_front(out);
            }
        }
    }

    /// Appends the last, unfinished line.
    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.release_all(out);
    }

    fn release_all(&mut self, out: &mut Vec<u8>) {
        let spans = self.redactor.spans(&self.held, &mut self.key);
        write_replaced(&self.held, &spans, out);
        self.held.clear();
    }

    fn release_front(&mut self, out: &mut Vec<u8>) {
        let mut spans = self.redactor.spans(&self.held, &mut self.key);
        let mut cut = self.held.len() - WINDOW;
        spans
            .truncate(spans.iter().rposition(|span| span.context < cut).map_or(0, |last| last + 1));
        cut = spans.last().map_or(cut, |span| span.secret.end.max(cut));
        self.dropping = cut == self.held.len();
        write_replaced(&self.held[..cut], &spans, out);
        self.held.drain(..cut);
    }
}
