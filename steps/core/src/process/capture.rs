//! Keeps a stream whole while it is small, and only its head and tail once it is not.

/// What is kept of a stream, in bounded memory.
#[derive(Debug)]
pub struct Capture {
    limit: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: Vec::new(), total: 0 }
    }

    /// How much of each end is shown of a stream that passed the limit.
    fn edge(&self) -> usize {
        (self.limit / 2).min(32 << 10)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.head.extend_from_slice(&bytes[..bytes.len().min(self.limit - self.head.len())]);
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(self.edge())..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.edge()));
    }

    /// The stream, unless it passed the limit.
    pub fn whole(&self) -> Option<&[u8]> {
        (self.total == self.head.len() as u64).then_some(&self.head)
    }

    /// The stream as text, saying so if some is left out.
    pub fn text(&self) -> String {
        if let Some(whole) = self.whole() {
            return String::from_utf8_lossy(whole).into_owned();
        }
        let head = String::from_utf8_lossy(&self.head[..self.edge()]);
        let tail = String::from_utf8_lossy(&self.tail);
        format!("{head}\n[… {} bytes left out …]\n{tail}", self.total - 2 * self.edge() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(text: &str) -> String {
        let mut capture = Capture::new(8);
        text.as_bytes().chunks(3).for_each(|chunk| capture.push(chunk));
        capture.text()
    }

    #[test]
    fn one_byte_past_the_limit_is_reported() {
        assert_eq!(captured("12345678"), "12345678");
        assert_eq!(captured("123456789"), "1234\n[… 1 bytes left out …]\n6789");
    }
}
