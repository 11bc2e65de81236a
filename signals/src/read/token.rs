//! The words of a line's header, and the ones that spell a time. Every line of a log comes through
//! here, so a token is measured in one pass.

pub(super) const DIGIT: u8 = 1;
pub(super) const UPPER: u8 = 2;
pub(super) const LOWER: u8 = 4;
pub(super) const DOT: u8 = 8;
const END: u8 = 16;

const LONGEST_BRACKET: usize = 240;

const SHAPES: [u8; 256] = {
    let mut shapes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        shapes[byte] = match byte as u8 {
            b'0'..=b'9' => DIGIT,
            b'A'..=b'Z' => UPPER,
            b'a'..=b'z' => LOWER,
            b'.' => DOT,
            b' ' | b'\t' | b'|' => END,
            _ => 0,
        };
        byte += 1;
    }
    shapes
};

/// Text up to white space or a bar, or a pair of square brackets with all that is in them.
pub(super) struct Token {
    pub end: usize,
    /// The kinds of byte that it holds.
    pub shape: u8,
    pub letters: usize,
}

impl Token {
    pub(crate) fn at(line: &[u8], start: usize) -> Self {
        let bracket = if line.get(start) == Some(&b'[') { bracket_end(line, start) } else { None };
        let mut token = Self { end: start, shape: 0, letters: 0 };
        for &byte in &line[start..bracket.unwrap_or(line.len())] {
            let shape = SHAPES[usize::from(byte)];
            if shape == END && bracket.is_none() {
                break;
            }
            token.shape |= shape;
            token.letters += usize::from(shape & (UPPER | LOWER) != 0);
            token.end += 1;
        }
        token
    }
}

/// A colon after the bracket joins it to what follows.
fn bracket_end(line: &[u8], start: usize) -> Option<usize> {
    let mut depth = 0usize;
    for (at, &byte) in line.iter().enumerate().skip(start).take(LONGEST_BRACKET) {
        match byte {
            b'[' => depth += 1,
            b']' if depth > 0 => {
                depth -= 1;
                if depth == 0 && line.get(at + 1) != Some(&b':') {
                    return Some(at + 1);
                }
            }
            b' ' | b'\t' | b'|' if depth == 0 => return Some(at),
            _ => {}
        }
    }
    (depth == 0 && line.len() <= start + LONGEST_BRACKET).then_some(line.len())
}

/// `260102 030405`, `01-02 03:04`, or seconds or milliseconds since 1970. `rest` follows the token.
pub(super) fn is_numeric_stamp(token: &[u8], rest: &[u8], stamped: bool) -> bool {
    let digits = |text: &[u8]| text.iter().all(u8::is_ascii_digit);
    match token.len() {
        5 if stamped => token[2] == b':' && digits(&token[..2]) && digits(&token[3..]),
        5 => token[2] == b'-' && matches!(rest, [b' ', b'0'..=b'2', _, b':', ..]),
        6 => digits(token) && (stamped || rest.get(1..3).is_some_and(digits)),
        10 | 13 => digits(token) && token[0] == b'1',
        _ => false,
    }
}

/// It holds `4:05:06` or `4:5:6`, and is not an IPv6 or a hardware address.
pub(super) fn is_clock(token: &[u8]) -> bool {
    let Some(colon) = token.iter().position(|&byte| byte == b':') else {
        return false;
    };
    let (hours, rest) = token.split_at(colon);
    let Some(rest) = after_field(rest) else {
        return false;
    };
    // A fourth field is milliseconds, and an address has more.
    let ends = |rest: &[u8]| !rest.starts_with(b":") || rest.len() < 5 || token[0] == b'[';
    hours.last().is_some_and(u8::is_ascii_digit)
        && !hours.contains(&b'=')
        && (matches!(rest, b"AM" | b"PM") || after_field(rest).is_some_and(ends))
}

/// What follows a colon and one or two digits.
fn after_field(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b':', b'0'..=b'9', b'0'..=b'9', rest @ ..] | [b':', b'0'..=b'9', rest @ ..] => Some(rest),
        _ => None,
    }
}

/// `2026-01-02`, `2026/01/02`, or `02-Jan-2026`.
pub(super) fn is_date(token: &[u8]) -> bool {
    match token {
        [a, _, _, _, b'-' | b'/' | b'.', _, _, b'-' | b'/' | b'.', _, z]
        | [a, _, b'-' | b'/', _, _, b'-' | b'/', .., z]
        | [a, _, b'-' | b'/', _, _, _, b'-' | b'/', _, _, _, z] => {
            a.is_ascii_digit() && z.is_ascii_digit() && token.len() <= 11
        }
        _ => false,
    }
}

pub(super) fn is_zone(token: &[u8]) -> bool {
    matches!(token, b"AM" | b"PM" | b"UTC" | b"GMT" | [b'+' | b'-', b'0' | b'1', _, _, ..])
}

pub(super) fn is_calendar_word(token: &[u8]) -> bool {
    #[rustfmt::skip]
    const NAMES: [&[u8]; 19] = [
        b"Monday", b"Tuesday", b"Wednesday", b"Thursday", b"Friday", b"Saturday", b"Sunday",
        b"January", b"February", b"March", b"April", b"May", b"June", b"July", b"August",
        b"September", b"October", b"November", b"December",
    ];
    let word = token.strip_suffix(b",").unwrap_or(token);
    NAMES.iter().any(|name| word == *name || word == &name[..3])
}
