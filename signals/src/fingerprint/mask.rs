//! Reduces a message to the words that its author wrote. Each run of data becomes one `<*>`, and
//! punctuation is dropped. A word is judged by itself and its neighbours, never by other messages.

use super::vocabulary as words;

const VARIABLE: &str = "<*>";
/// The end of a long message is a dump of data.
const LONGEST: usize = 1024;

/// Whether status and error codes are part of the identity.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codes {
    Kept,
    Masked,
}

pub(super) fn mask(message: &str, codes: Codes) -> String {
    let mut masked = String::with_capacity(message.len().min(LONGEST));
    let mut after_variable = false;
    Words::new(message).classify(|text, class| {
        let variable = class == Class::Variable || (class == Class::Code && codes == Codes::Masked);
        if !(variable && after_variable) {
            if !masked.is_empty() {
                masked.push(' ');
            }
            masked += if variable { VARIABLE } else { text };
        }
        after_variable = variable;
    });
    masked
}

/// The status and error codes that a message names.
pub(super) fn codes(message: &str) -> Vec<&str> {
    let mut codes = Vec::new();
    Words::new(message).classify(|text, class| {
        if class == Class::Code {
            codes.push(text);
        }
    });
    codes
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Word,
    Code,
    Variable,
}

const LETTER: u8 = 1;
const DIGIT: u8 = 2;
const PATH: u8 = 4;
const DOT: u8 = 8;
const JOINER: u8 = 16;

/// What each byte adds to a word's shape. Zero ends the word.
const SHAPES: [u8; 256] = {
    let mut shapes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        shapes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | 0x80.. => LETTER,
            b'0'..=b'9' => DIGIT,
            b'/' | b'\\' | b'@' => PATH,
            b'.' => DOT,
            b'_' | b'-' | b'+' | b'%' | b'~' | b'$' | b'#' => JOINER,
            _ => 0,
        };
        byte += 1;
    }
    shapes
};

/// A short word in lower case. A longer one is in no vocabulary, and is empty.
#[derive(Clone, Copy, Default)]
struct Lower {
    bytes: [u8; 16],
    len: usize,
}

impl Lower {
    fn of(text: &str) -> Self {
        let mut lower = Self::default();
        if let Some(room) = lower.bytes.get_mut(..text.len()) {
            room.copy_from_slice(text.as_bytes());
            lower.bytes.make_ascii_lowercase();
            lower.len = text.len();
        }
        lower
    }

    fn get(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

struct Words<'a> {
    text: &'a str,
    at: usize,
    /// The last two words, and where the last one ended.
    previous: Lower,
    earlier: Lower,
    previous_end: usize,
    previous_class: Class,
    /// An HTTP method has been named, so a status may follow the path.
    request: bool,
}

impl<'a> Words<'a> {
    fn new(message: &'a str) -> Self {
        let mut text = message;
        if text.len() > LONGEST {
            text = &text[..text.floor_char_boundary(LONGEST)];
            text = text.rsplit_once(' ').map_or(text, |(whole, _)| whole);
        }
        Self {
            text,
            at: 0,
            previous: Lower::default(),
            earlier: Lower::default(),
            previous_end: 0,
            previous_class: Class::Word,
            request: false,
        }
    }

    fn classify(mut self, mut each: impl FnMut(&'a str, Class)) {
        while let Some(&byte) = self.text.as_bytes().get(self.at) {
            let start = self.at;
            let (text, class) = if SHAPES[usize::from(byte)] != 0 {
                let (text, shape) = self.take_word();
                if shape & (LETTER | DIGIT | PATH) == 0 {
                    continue;
                }
                (text, self.class_of(text, shape, start))
            } else if let Some(end) = self.quoted_data(byte) {
                self.at = end;
                ("", Class::Variable)
            } else {
                self.at += 1;
                continue;
            };
            each(text, class);
            self.request |= words::is_http_method(text);
            self.earlier = std::mem::replace(&mut self.previous, Lower::of(text));
            self.previous_end = self.at;
            self.previous_class = class;
        }
    }

    fn take_word(&mut self) -> (&'a str, u8) {
        let rest = &self.text[self.at..];
        let mut shape = 0;
        let mut len = 0;
        for byte in rest.bytes() {
            match SHAPES[usize::from(byte)] {
                0 => break,
                more => shape |= more,
            }
            len += 1;
        }
        let url = rest[len..].starts_with("://");
        if url || (shape & PATH != 0 && rest[len..].starts_with('?')) {
            len = rest.find([' ', '"', '\'', ')', '\n']).unwrap_or(rest.len());
            shape |= PATH | DIGIT;
        }
        self.at += len;
        (rest[..len].trim_end_matches('.'), shape)
    }

    fn next_word(&self, from: usize) -> Lower {
        let rest = self.text[from..].trim_start_matches([' ', ':', '(', '-']);
        let len = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
        Lower::of(&rest[..len])
    }

    /// The punctuation between the last word and the one at `start`.
    fn gap(&self, start: usize) -> &'a [u8] {
        &self.text.as_bytes()[self.previous_end..start]
    }

    fn class_of(&self, text: &str, shape: u8, start: usize) -> Class {
        let previous = self.previous.get();
        let gap = self.gap(start);
        if shape & DIGIT != 0 {
            return if self.is_code(text, shape) {
                Class::Code
            } else if shape & LETTER != 0 && words::is_numbered_name(Lower::of(text).get()) {
                Class::Word
            } else {
                Class::Variable
            };
        }
        if previous == b"code" && text.len() > 3 && !text.contains(char::is_lowercase) {
            return Class::Code;
        }
        let variable = (gap == b"=" && !words::keeps_its_value(previous))
            || (shape & PATH != 0 && is_path(text))
            || (shape & DOT != 0 && is_host_or_file(text))
            || is_random(text)
            || text == "REDACTED"
            || words::is_day_or_month(text)
            || (self.previous_class != Class::Word && words::is_unit(Lower::of(text).get()))
            || (gap == b" "
                && words::names_data(previous)
                && words::introduces_data(self.earlier.get())
                && !words::is_grammar(Lower::of(text).get()));
        if variable { Class::Variable } else { Class::Word }
    }

    fn is_code(&self, text: &str, shape: u8) -> bool {
        let previous = self.previous.get();
        if shape & (PATH | DOT) != 0 || text.len() > 10 {
            return false;
        }
        if shape & LETTER != 0 {
            return is_vendor_code(text, words::names_a_code(previous));
        }
        if text.len() > 5 || self.text[self.at..].strip_prefix(':').is_some_and(starts_with_digit) {
            return false;
        }
        if words::names_a_code(previous) || previous.starts_with(b"http/") {
            let next = self.next_word(self.at);
            return previous != b"error" || !is_counted(next.get());
        }
        if !words::is_error_status(text) {
            return false;
        }
        let next = self.next_word(self.at);
        let after_path = self.request && previous.is_empty() | previous.contains(&b'/');
        words::follows_a_status(text, next.get())
            || ((words::may_precede_a_status(previous) || after_path || self.previous_end == 0)
                && !is_counted(next.get()))
    }

    /// Where the quotation that opens here ends, if it holds data. Otherwise it is read as words.
    fn quoted_data(&self, quote: u8) -> Option<usize> {
        if !matches!(quote, b'\'' | b'"' | b'`') {
            return None;
        }
        let bytes = self.text.as_bytes();
        let in_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let prefixed = self.previous.get() == b"b";
        let opens = self.at == 0 || b" \t\n=:([{,".contains(&bytes[self.at - 1]) || prefixed;
        let start = self.at + 1;
        let end = (start..bytes.len()).find(|&at| bytes[at] == quote && !in_word(at + 1))?;
        let inner = &self.text[start..end];
        if !opens || inner.starts_with([',', ':', ')']) && inner.len() > 1 {
            return None;
        }
        let previous = self.previous.get();
        let gap = self.gap(self.at);
        let data = if gap == b"=" || gap.starts_with(b"\":") {
            !words::keeps_its_value(previous)
        } else if words::quotes_data(previous) || prefixed {
            true
        } else if inner.contains(' ') {
            // `invalid literal for int() with base 10: 'two words'`
            self.previous_class == Class::Variable && gap == b": " && end + 1 == bytes.len()
        } else {
            let after = self.text[end + 1..].starts_with(':');
            let code = self.previous_end == 0
                || quote == b'`'
                || (after && gap.contains(&b'{') | gap.contains(&b','))
                || looks_like_code(inner)
                || words::keeps_its_value(previous)
                || words::quotes_code(previous)
                || words::quotes_code(self.next_word(end + 1).get());
            !code
        };
        let code = words::names_a_code(previous);
        (data && !code).then_some(end + 1)
    }
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// After a number, this word makes it a quantity.
fn is_counted(word: &[u8]) -> bool {
    words::is_unit(word) || (word.len() > 3 && word.ends_with(b"s") && word != b"status")
}

/// `ORA-00942`, `E11000` or `TS2345`; and after a word such as `code`, `42P01` or `0x80004005`.
fn is_vendor_code(text: &str, announced: bool) -> bool {
    let number = text.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let prefix = &text[..text.len() - number.len()];
    let number = number.strip_prefix('-').unwrap_or(number);
    let numbered = (3..=5).contains(&number.len()) && number.bytes().all(|b| b.is_ascii_digit());
    let vendor = matches!(prefix, "E" | "ERR" | "ORA" | "PLS" | "TS" | "CS" | "SQL" | "HTTP");
    (numbered && vendor)
        || (announced && (text.starts_with("0x") || !text.contains(char::is_lowercase)))
}

/// Not `I/O` or `read/write`.
fn is_path(text: &str) -> bool {
    text.starts_with(['/', '\\', '~'])
        || text.contains(['.', '@'])
        || text.matches(['/', '\\']).count() > 1
}

fn is_host_or_file(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(name, ending)| {
        words::ends_a_host_or_file(ending)
            || (ending.len() == 2 && name.contains('.') && !text.contains(char::is_uppercase))
    })
}

/// An id that happens to have no digit: hex, or letters whose case changes too often for words.
fn is_random(text: &str) -> bool {
    if text.len() < 6 {
        return false;
    }
    let last = text.rsplit(['-', '_']).next().unwrap_or(text);
    let hex = last.len() >= 6 && last.bytes().all(|byte| byte.is_ascii_hexdigit());
    let humps = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    hex || (last.len() >= 12 && last.as_bytes().windows(2).filter(humps).count() * 4 >= last.len())
}

/// `snake_case`, `camelCase`, `call()` or `a::b`.
fn looks_like_code(text: &str) -> bool {
    let hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    text.contains(['_', '(']) || text.contains("::") || text.as_bytes().windows(2).any(hump)
}
