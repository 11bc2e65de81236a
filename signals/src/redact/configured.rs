//! Finds the values of configured secrets, in the spellings that programs print them in.

use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::bytes::{Regex, RegexBuilder};

use super::Span;

const SHORTEST_SECRET: usize = 4;
/// A line of a multi-line secret, or a piece of base64, must be this long to be sought by itself.
const SHORTEST_PIECE: usize = 8;
/// Longer secrets are sought in pieces, which bounds the size of a pattern and of a match.
const LONGEST_PIECE: usize = 1024;

#[derive(Default)]
pub(super) struct Configured {
    secrets: Vec<String>,
    patterns: OnceLock<Vec<Regex>>,
}

impl Configured {
    pub(super) fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let mut pieces = Vec::new();
        for secret in secrets {
            let secret = secret.trim();
            if secret.len() < SHORTEST_SECRET {
                continue;
            }
            let lines = secret.lines().map(str::trim);
            let lines =
                lines.filter(|line| line.len() >= SHORTEST_PIECE && !line.starts_with("-----"));
            for text in lines.chain([secret]) {
                let chars: Vec<char> = text.chars().collect();
                let size = chars.len().div_ceil(chars.len().div_ceil(LONGEST_PIECE));
                pieces.extend(chars.chunks(size).map(String::from_iter));
            }
        }
        pieces.sort();
        pieces.dedup();
        Self { secrets: pieces, patterns: OnceLock::new() }
    }

    pub(super) fn find(&self, text: &[u8], spans: &mut Vec<Span>) {
        for pattern in self.patterns() {
            spans.extend(pattern.find_iter(text).map(|found| Span::bare(found.range())));
        }
    }

    pub(super) fn is_in(&self, text: &[u8]) -> bool {
        self.patterns().iter().any(|pattern| pattern.is_match(text))
    }

    fn patterns(&self) -> &[Regex] {
        self.patterns.get_or_init(|| self.secrets.iter().map(|secret| pattern(secret)).collect())
    }
}

fn pattern(secret: &str) -> Regex {
    let mut spellings = vec![secret.chars().map(any_escape).collect::<String>()];
    spellings.extend(in_base64(secret).iter().map(|text| regex::escape(text)));
    RegexBuilder::new(&spellings.join("|"))
        .build()
        .expect("an escaped piece of bounded length is a valid pattern")
}

/// Encoders disagree on which characters to escape, so each may be spelled in any way.
fn any_escape(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.to_string();
    }
    let percent: String = c.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect();
    let unicode: String =
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\{{1,2}}u{unit:04x}")).collect();
    let short = match c {
        ' ' => r"|\+",
        '\n' => r"|\\{1,2}n|\r\n",
        '\r' => r"|\\{1,2}r",
        '\t' => r"|\\{1,2}t",
        _ => "",
    };
    let slashes = if matches!(c, '"' | '\'' | '/' | '\\') { r"\\{0,3}" } else { "" };
    format!(r"(?:(?i-u:{percent}|{unicode}){short}|{slashes}\x{{{:x}}})", u32::from(c))
}

/// Inside longer data, such as `user:secret`, the encoding depends on the offset modulo three.
fn in_base64(secret: &str) -> Vec<String> {
    let mut spellings = vec![STANDARD.encode(secret)];
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        for offset in 0..3 {
            let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
            let own = (offset * 4).div_ceil(3)..shifted.len() * 4 / 3;
            spellings.push(engine.encode(&shifted)[own].to_owned());
        }
    }
    spellings.retain(|text| text.len() >= SHORTEST_PIECE);
    spellings
}
