//! What a word is, by its spelling alone.

use super::vocabulary as words;

/// `ORA-00942`, `E11000` or `TS2345`; and after a word such as `code`, `42P01` or `0x80004005`.
pub(super) fn is_vendor_code(text: &str, announced: bool) -> bool {
    let number = text.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let prefix = &text[..text.len() - number.len()];
    let number = number.strip_prefix('-').unwrap_or(number);
    let numbered = (3..=5).contains(&number.len()) && number.bytes().all(|b| b.is_ascii_digit());
    let vendor = matches!(prefix, "E" | "ERR" | "ORA" | "PLS" | "TS" | "CS" | "SQL" | "HTTP");
    (numbered && vendor)
        || (announced && (text.starts_with("0x") || !text.contains(char::is_lowercase)))
}

/// Not `I/O` or `read/write`.
pub(super) fn is_path(text: &str) -> bool {
    text.starts_with(['/', '\\', '~'])
        || text.contains(['.', '@'])
        || text.matches(['/', '\\']).count() > 1
}

pub(super) fn is_host_or_file(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(name, ending)| {
        words::ends_a_host_or_file(ending)
            || (ending.len() == 2 && name.contains('.') && !text.contains(char::is_uppercase))
    })
}

/// An id that happens to have no digit: hex, or letters whose case changes too often for words.
pub(super) fn is_random(text: &str) -> bool {
    if text.len() < 6 {
        return false;
    }
    let joiner = text.bytes().rposition(|byte| matches!(byte, b'-' | b'_'));
    let last = &text[joiner.map_or(0, |at| at + 1)..];
    let hex = last.len() >= 6 && last.bytes().all(|byte| byte.is_ascii_hexdigit());
    let humps = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    hex || (last.len() >= 12 && last.as_bytes().windows(2).filter(humps).count() * 4 >= last.len())
}

/// `snake_case`, `camelCase`, `call()` or `a::b`.
pub(super) fn looks_like_code(text: &str) -> bool {
    let hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    text.contains(['_', '(']) || text.contains("::") || text.as_bytes().windows(2).any(hump)
}

/// `psycopg2.OperationalError`: the digits are a package's, not data.
pub(super) fn is_type_name(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(package, name)| {
        package.starts_with(|c: char| c.is_ascii_lowercase())
            && !package.contains(['/', '\\', '@', '-'])
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.ends_with(|c: char| c.is_ascii_lowercase())
            && name.bytes().filter(u8::is_ascii_digit).count() <= 1
    })
}

/// The length of the hardware or IPv6 address that `text` starts with. Its groups may be letters.
pub(super) fn address_len(text: &str) -> Option<usize> {
    let len = text.bytes().take_while(|&byte| byte.is_ascii_hexdigit() || byte == b':').count();
    let address = text[..len].trim_end_matches(':');
    let whole = !text[address.len()..].starts_with(char::is_alphanumeric);
    let colons = address.bytes().filter(|&byte| byte == b':').count();
    (whole && (colons >= 3 || address.contains("::"))).then_some(address.len())
}

#[rustfmt::skip]
pub(super) fn is_source_file(text: &str) -> bool {
    matches!(
        text.rsplit_once('.'),
        Some((_, "py" | "go" | "rs" | "js" | "mjs" | "ts" | "rb" | "java" | "kt" | "scala" | "php"
            | "cs" | "c" | "cc" | "cpp" | "ex" | "erl" | "lua"))
    )
}
