//! Reduces a message to the words that its author wrote. Each run of data becomes one `<*>`, and
//! punctuation is dropped. A word is judged by itself and its neighbours, never by other messages.

use std::borrow::Cow;

use super::shape::{
    address_len, is_host_or_file, is_path, is_random, is_source_file, is_type_name, is_vendor_code,
    looks_like_code,
};
use super::vocabulary as words;

const VARIABLE: &str = "<*>";
/// The end of a long message is a dump of data.
const MOST_WORDS: usize = 128;
const LONGEST: usize = 4096;

/// Whether status and error codes are part of the identity.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codes {
    Kept,
    Masked,
}

pub(super) fn mask(message: &str, codes: Codes) -> String {
    let mut masked = String::with_capacity(message.len().min(256));
    let mut after_variable = false;
    classify(message, |text, class| {
        let variable = class == Class::Variable || (class == Class::Code && codes == Codes::Masked);
        if !(variable && after_variable) {
            if !masked.is_empty() {
                masked.push(' ');
            }
            masked += if variable { VARIABLE } else { text };
        }
        after_variable = variable;
    });
    // Data before the first word may be a time or an id that only some lines' headers gave up.
    if masked.starts_with(VARIABLE) && masked.len() > VARIABLE.len() {
        masked.drain(..=VARIABLE.len());
    }
    masked
}

/// The status and error codes that a message names.
pub(super) fn codes(message: &str) -> Vec<String> {
    let mut codes = Vec::new();
    classify(message, |text, class| {
        if class == Class::Code {
            codes.push(text.to_owned());
        }
    });
    codes
}

fn classify(message: &str, each: impl FnMut(&str, Class)) {
    let mut text = message;
    if text.len() > LONGEST {
        text = &text[..text.floor_char_boundary(LONGEST)];
        text = text.rsplit_once(' ').map_or(text, |(whole, _)| whole);
    }
    // nginx and Apache describe the request after the error, with parts that come and go.
    if memchr::memchr(b',', text.as_bytes()).is_some() {
        for context in [", client: ", ", referer: "] {
            if text.contains(context) {
                text = text.split(context).next().unwrap_or(text);
            }
        }
    }
    // Inside a quotation, an escaped quote works as a quote of the other kind.
    let text = match memchr::memchr(b'\\', text.as_bytes()) {
        Some(_) => Cow::Owned(text.replace("\\'", "\0").replace("\\\"", "'").replace('\0', "\"")),
        None => Cow::Borrowed(text),
    };
    let lower = text.to_ascii_lowercase();
    Words {
        text: &text,
        lower: lower.as_bytes(),
        at: 0,
        previous: b"",
        earlier: b"",
        previous_end: 0,
        previous_class: Class::Word,
        request: false,
    }
    .classify(each);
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

struct Words<'a> {
    text: &'a str,
    lower: &'a [u8],
    at: usize,
    /// The last two words in lower case, and where the last one ended.
    previous: &'a [u8],
    earlier: &'a [u8],
    previous_end: usize,
    previous_class: Class,
    /// An HTTP method or a URL has been named, so a status may follow the path.
    request: bool,
}

impl<'a> Words<'a> {
    fn classify(mut self, mut each: impl FnMut(&str, Class)) {
        let mut count = 0;
        while let Some(&byte) = self.lower.get(self.at).filter(|_| count < MOST_WORDS) {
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
            count += usize::from(class == Class::Word);
            self.request |= words::is_http_method(text);
            self.earlier = self.previous;
            self.previous = &self.lower[start..start + text.len()];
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
        let after = &rest.as_bytes()[len..];
        if after.starts_with(b"://") || (shape & PATH != 0 && after.starts_with(b"?")) {
            self.request = true;
            len = rest.find([' ', '"', '\'', ')', '\n']).unwrap_or(rest.len());
            shape |= PATH | DIGIT;
        } else if len == 1 && after.starts_with(b":\\") {
            len = rest.find([' ', '"', '\'', ')', '\n']).unwrap_or(rest.len());
            shape |= PATH | DIGIT;
        } else if len <= 4
            && after.starts_with(b":")
            && let Some(address) = address_len(rest)
        {
            len = address.max(len);
            shape = PATH | DIGIT;
        } else if shape & (DOT | PATH | DIGIT) == DOT | DIGIT
            && let Some(dots) = rest.as_bytes()[..len].windows(3).position(|dots| dots == b"...")
            && dots > 0
        {
            // Dots lead from a label to its value.
            len = dots;
            shape = rest[..len].bytes().fold(0, |shape, byte| shape | SHAPES[usize::from(byte)]);
        }
        self.at += len;
        (rest[..len].trim_end_matches('.'), shape)
    }

    /// In lower case, and whether it was capitalised.
    fn next_word(&self, from: usize) -> (&'a [u8], bool) {
        let gap = self.lower[from..].iter().take_while(|byte| b" :(-".contains(byte)).count();
        let rest = &self.lower[from + gap..];
        let len = rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        (&rest[..len], self.text[from + gap..].starts_with(|c: char| c.is_ascii_uppercase()))
    }

    /// The punctuation between the last word and the one at `start`.
    fn gap(&self, start: usize) -> &'a [u8] {
        &self.text.as_bytes()[self.previous_end..start]
    }

    fn class_of(&self, text: &str, shape: u8, start: usize) -> Class {
        let previous = self.previous;
        let lower = &self.lower[start..start + text.len()];
        let gap = self.gap(start);
        if shape & DIGIT != 0 {
            return if self.is_code(text, shape, gap) {
                Class::Code
            } else if shape & LETTER != 0
                && (words::is_numbered_name(lower) || (shape & DOT != 0 && is_type_name(text)))
            {
                Class::Word
            } else {
                Class::Variable
            };
        }
        if previous == b"code" && text.len() > 3 && !text.contains(char::is_lowercase) {
            return Class::Code;
        }
        let variable = (matches!(gap, b"=" | b" = ") && !words::keeps_its_value(previous))
            || (shape & PATH != 0 && is_path(text))
            || (shape & DOT != 0 && is_host_or_file(text))
            || is_random(text)
            || self.is_host_with_port(text, shape)
            || matches!(lower, b"redacted" | b"true" | b"false")
            || words::is_day_or_month(text)
            || (self.previous_class != Class::Word && words::is_unit(lower))
            || (gap == b" " && words::names_data(previous) && self.is_a_name(lower))
            || (previous == b"for"
                && words::is_a_credential(self.earlier)
                && self.next_word(self.at).0 == b"from");
        if variable { Class::Variable } else { Class::Word }
    }

    /// `to cache:6379` and `cache.prod:6379`, but not `line:12` or `cart.py:12`.
    fn is_host_with_port(&self, text: &str, shape: u8) -> bool {
        matches!(self.lower[self.at..], [b':', b'0'..=b'9', b'0'..=b'9', ..])
            && !is_source_file(text)
            && (shape & DOT != 0 || text == "localhost" || words::precedes_a_host(self.previous))
    }

    /// After a noun such as `user`: `for user ana` and `user ana is`, but not `user lookup failed`.
    fn is_a_name(&self, word: &[u8]) -> bool {
        let subject = self.lower.get(self.at) == Some(&b':')
            || words::starts_a_predicate(self.next_word(self.at).0);
        !words::is_grammar(word)
            && (words::introduces_data(self.earlier) || (subject && !word.ends_with(b"s")))
    }

    fn is_code(&self, text: &str, shape: u8, gap: &[u8]) -> bool {
        let previous = self.previous;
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
            return previous != b"error" || !is_counted(self.next_word(self.at).0);
        }
        if !words::is_error_status(text) {
            return false;
        }
        let (next, capitalised) = self.next_word(self.at);
        // In `order 404 not found` it is the order's number.
        let numbers_a_noun = next == b"not" && !capitalised && gap == b" ";
        let after_path = self.request && (previous.is_empty() || previous.contains(&b'/'));
        (words::follows_a_status(text, next) && !numbers_a_noun)
            || ((words::may_precede_a_status(previous) || after_path || self.previous_end == 0)
                && !is_counted(next))
    }

    /// Where the quotation that opens here ends, if it holds data. Otherwise it is read as words.
    fn quoted_data(&self, quote: u8) -> Option<usize> {
        if !matches!(quote, b'\'' | b'"' | b'`') {
            return None;
        }
        let bytes = self.lower;
        let previous = self.previous;
        let gap = self.gap(self.at);
        let prefixed = previous == b"b" && gap.is_empty();
        if self.at > 0 && !b" \t\n=:([{,".contains(&bytes[self.at - 1]) && !prefixed {
            return None;
        }
        let in_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let start = self.at + 1;
        let end = (start..bytes.len()).find(|&at| bytes[at] == quote && !in_word(at + 1))?;
        let inner = &self.text[start..end];
        let after = &self.text[end + 1..];
        if inner.starts_with([',', ':', ')']) && inner.len() > 1 {
            return None;
        }
        let field = gap == b"=" || gap.starts_with(b"\":") || gap.starts_with(b"':");
        let code = words::keeps_its_value(previous) || words::quotes_code(previous);
        let data = if field || (previous == b"name" && gap == b": ") {
            !words::keeps_its_value(previous)
        } else if words::quotes_data(previous) || prefixed || words::rejects_a_value(after) {
            true
        } else if self.previous_class == Class::Variable && gap == b": " && after.is_empty() {
            // `invalid literal for int() with base 10: 'two'`
            self.earlier == b"base" || !(inner.contains(' ') || looks_like_code(inner))
        } else if inner.contains(' ') {
            // `unknown plan 'gold plus'`, but not `failed: "no route"`.
            let short = inner.split(' ').count() <= 3 && !inner.contains(['/', '(', ':']);
            short && gap == b" " && !code && !words::may_precede_a_status(previous)
        } else {
            let key = after.starts_with(':') && (gap.contains(&b'{') || gap.contains(&b','));
            !(code
                || key
                || self.previous_end == 0
                || quote == b'`'
                || looks_like_code(inner)
                || words::quotes_code(self.next_word(end + 1).0))
        };
        (data && !words::names_a_code(previous)).then_some(end + 1)
    }
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// After a number, this word makes it a quantity.
fn is_counted(word: &[u8]) -> bool {
    words::is_unit(word) || (word.len() > 3 && word.ends_with(b"s") && word != b"status")
}
