//! One spelling for what is the same to a reader, so that the way of writing it splits no group.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// The spaces at which a line may not break.
pub(crate) const FIXED_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// What a library adds to the name of a class that it generates, which differs with each start.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\$\$?\w*(?:Proxy|Mock|ByteBuddy|auxiliary|Enhancer\w*|CGLIB)\$[\w$]+")
        .expect("a valid pattern")
});

/// In Unicode's composed form, with plain spaces, and with `$$` for a generated class's suffix.
pub(super) fn canonical(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if !text.is_ascii() {
        let plain = |c| if FIXED_SPACES.contains(&c) { ' ' } else { c };
        text = text.nfc().map(plain).collect();
    }
    if memchr::memchr(b'$', text.as_bytes()).is_some()
        && let Cow::Owned(named) = GENERATED.replace_all(&text, "$$$$")
    {
        text = named.into();
    }
    text
}
