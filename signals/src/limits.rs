//! How much input is held at once, and how text past that is cut.

use crate::Signal;

/// Bytes in one line. Past it, a line of text is cut and a line of JSON is refused.
pub const MAX_LINE: usize = 1 << 20;
/// Bytes in a record's message, and in its trace. Past it, the middle is cut out.
pub const MAX_RECORD: usize = 256 << 10;
/// Bytes in one JSON or XML document, or in a file of protobuf. A longer one is refused.
pub const MAX_DOCUMENT: usize = 64 << 20;
/// Levels of nesting in JSON, which is `serde_json`'s own limit. A deeper line is refused.
pub const MAX_DEPTH: usize = 127;

pub(crate) const CUT: &str = "\n [… cut …]\n";

/// Keeps both ends, since a root cause is at one or the other. Returns whether it cut.
pub(crate) fn cut_middle(text: &mut String, limit: usize) -> bool {
    if text.len() <= limit {
        return false;
    }
    let half = limit.saturating_sub(CUT.len()) / 2;
    let head = text.floor_char_boundary(half);
    let tail = text.ceil_char_boundary(text.len() - half);
    let whole_head = text[..head].rfind('\n').filter(|&end| end > half / 2);
    let whole_tail = text[tail..].find('\n').filter(|&end| end < half / 2);
    let middle = whole_head.unwrap_or(head)..whole_tail.map_or(tail, |end| tail + end + 1);
    text.replace_range(middle, CUT);
    text.shrink_to_fit();
    true
}

pub(crate) fn cut_signal(signal: &mut Signal, limit: usize) -> bool {
    let detail = signal.detail.as_mut();
    detail.is_some_and(|detail| cut_middle(detail, limit)) | cut_middle(&mut signal.reason, limit)
}
